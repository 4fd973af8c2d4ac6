"""Fuzzes each target for some minutes of CPU time. The corpus is kept for the next run."""

import argparse
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from fuzzers import HERE, LIMITS, NAMES, findings, make_seeds
from harness import BUILD

WORK = BUILD / "fuzz" / "work"
INTERRUPTED = 72  # libFuzzer's exit code


def cpu_seconds_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cpu_seconds_of(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(") ")[2].split()
    return sum(map(int, fields[11:13])) / os.sysconf("SC_CLK_TCK")


def fails_within(seconds, words, **options):
    """Limits CPU time here. libFuzzer's own limit is wall-clock time, and a restart would reload
    the corpus."""
    with subprocess.Popen(words, **options) as process:
        while process.poll() is None and cpu_seconds_of(process) < seconds:
            time.sleep(1)
        process.send_signal(signal.SIGINT)
    return process.returncode not in (INTERRUPTED, -signal.SIGINT)


def fuzz(name, seconds):
    folder = WORK / name
    shutil.rmtree(folder / "seeds", ignore_errors=True)
    make_seeds(name, folder / "seeds")
    for path in findings(name):
        shutil.copy(path, folder / "seeds")
    (folder / "corpus").mkdir(exist_ok=True)
    words = [BUILD / "fuzz/tests/fuzz" / f"fuzz_{name}", *LIMITS, "-print_final_stats=1"]
    words += [f"-dict={path}" for path in HERE.glob(f"{name}.dict")]
    began = cpu_seconds_of_children()
    with open(folder / "log", "w") as log:
        words += ["corpus", "seeds"]
        failed = fails_within(seconds, words, cwd=folder, stdout=log, stderr=log)
    text = (folder / "log").read_text(errors="replace")
    runs = sum(map(int, re.findall(r"number_of_executed_units: (\d+)", text)))
    edges = max(map(int, re.findall(r" cov: (\d+)", text)), default=0)
    verdict = f"a finding, in {folder}" if failed else "no finding"
    spent = cpu_seconds_of_children() - began
    print(f"{name}: {spent:.0f} s, {runs:,} inputs, {edges:,} edges: {verdict}", flush=True)
    return failed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("names", nargs="*", metavar="TARGET", help=", ".join(NAMES))
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"there is no target {min(unknown)}")
    failures = [fuzz(name, 60 * options.minutes) for name in options.names or NAMES]
    sys.exit(any(failures))
