"""What the kit's steps share: running programs within the time, and counting checks."""

import collections
import contextlib
import importlib.util
import json
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
KYMOPROF = FOLDER / "bin/kymoprof"
MIB = 1 << 20
# A rehearsal may share its machine with other work, and has no limit to keep.
STANDIN_PATIENCE = 20

Cupti = collections.namedtuple("Cupti", "path version")


class Failure(Exception):
    """The step can't go on."""


class Skip(Exception):
    """The machine lacks what the step needs."""


def find_nvcc():
    toolkit = os.environ.get("CUDA_HOME", "/usr/local/cuda")
    return shutil.which("nvcc") or shutil.which("nvcc", path=f"{toolkit}/bin")


def lines_of(output, word):
    """The numbers on each line that begins with those words."""
    lines = (line[len(word) :] for line in output.splitlines() if line.startswith(f"{word} "))
    return [[int(cell) for cell in line.split()] for line in lines]


def require(module):
    if not importlib.util.find_spec(module):
        raise Skip(f"{sys.executable} has no {module}")


def processes_of(group):
    """Their folders in /proc."""
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.getpgid(int(folder.name)) == group:
                yield folder


def describe_threads(group):
    """Where each thread of a process group is, for a program that hangs."""
    lines = []
    for process in processes_of(group):
        with contextlib.suppress(OSError):
            for task in process.glob("task/*"):
                name, _, fields = (task / "stat").read_text().rpartition(") ")
                wait = task / "wchan"
                lines.append(f"{name}) {fields[0]} {wait.read_text() if wait.exists() else ''}\n")
    return "".join(lines)


class Kit:
    """Works in the current folder, and leaves there each report and what each program printed."""

    def __init__(self, standin):
        self.standin = standin
        self.patience = STANDIN_PATIENCE if standin else 1
        self.deadline = float("inf")
        self.tally = collections.Counter()
        self.failures = []
        self.env = dict(os.environ)
        if standin:
            folders = (str(standin / name) for name in ("driver", "cupti-13", "nvml-new"))
            self.env["LD_LIBRARY_PATH"] = ":".join(folders)

    def size(self, on_gpu, rehearsed):
        return rehearsed if self.standin else on_gpu

    def say(self, line):
        print(line, flush=True)
        with Path("results.txt").open("a") as results:
            print(line, file=results)

    def note(self, name, text):
        self.say(f"         {name}: {text}")

    def count(self, verdict, name, detail):
        self.tally[verdict] += 1
        self.say(f"{verdict:<8} {name}: {detail}")
        if verdict == "failed":
            self.failures.append(name)

    def check(self, name, holds, detail):
        self.count("passed" if holds else "failed", name, detail)

    def expect(self, name, found, wanted):
        self.check(name, found == wanted, found if found == wanted else f"{found}, not {wanted}")

    def check_on_gpu(self, name, holds, detail):
        """For a cost or a computed value, of which the stand-in says nothing."""
        if self.standin:
            self.count("skipped", name, f"it needs a GPU; here {detail}")
        else:
            self.check(name, holds, detail)

    @contextlib.contextmanager
    def case(self, name, seconds=float("inf")):
        """Work whose failure or hang stops nothing else."""
        outer = self.deadline
        self.deadline = min(outer, time.monotonic() + seconds * self.patience)
        try:
            yield
        except Skip as reason:
            self.count("skipped", name, reason)
        except Failure as reason:
            self.count("failed", name, reason)
        except Exception:  # such as a report without the rows that the step looks for
            self.count("failed", name, traceback.format_exc())
        finally:
            self.deadline = outer

    def wait(self, process, watch):
        """Returns whether it ended in time. `watch` gets its process group each second."""
        while (left := self.deadline - time.monotonic()) > 0:
            if watch:
                watch(process.pid)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(min(left, 1))
                return True
        return False

    def run(self, *words, status=0, watch=None, **variables):
        """Returns its output. With `status=None`, any way of ending will do."""
        words, start = [str(word) for word in words], time.monotonic()
        env = self.env | {name: str(text) for name, text in variables.items()}
        if start >= self.deadline:
            raise Failure(f"no time was left for {' '.join(words)}")
        # Files keep what a hung program printed, and no survivor can hold them open against us.
        with (
            tempfile.TemporaryFile("w+", errors="replace") as stdout,
            tempfile.TemporaryFile("w+", errors="replace") as stderr,
        ):
            files = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr}
            process = subprocess.Popen(words, env=env, start_new_session=True, **files)
            try:
                has_ended = self.wait(process, watch)
                threads = "" if has_ended else describe_threads(process.pid)
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            # One that is stuck in the driver may never die.
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(1)
            stdout.seek(0), stderr.seek(0)
            output, messages = stdout.read(), stderr.read()
        ending = f"[{process.returncode}, {time.monotonic() - start:.1f} s]"
        with Path("commands.txt").open("a") as log:
            print("$", *(f"{name}={text}" for name, text in variables.items()), *words, file=log)
            print(output[:20_000], messages[-20_000:], threads, ending, sep="", file=log)
        command = " ".join(words).replace(f"{FOLDER}/", "").replace(f"{Path.cwd()}/", "")
        if not has_ended:
            raise Failure(f"out of time in {command}")
        if status is not None and process.returncode != status:
            raise Failure(f"{command} ended with {process.returncode}: {messages[-400:].strip()}")
        return output

    def program(self, source, runtime="static"):
        """Compiles one of the kit's .cu files, once."""
        program, nvcc = Path(f"{source}-{runtime}.bin").resolve(), find_nvcc()
        if not nvcc:
            raise Skip("nvcc was not found; set CUDA_HOME")
        if self.standin:
            flags = ["-cudart", "none", f"-L{self.standin / 'driver'}", "-lcuda"]
        else:
            libraries = Path(nvcc).resolve().parent.parent / "lib64"
            flags = ["-arch=native", "-cudart", runtime, f"-Xlinker=-rpath={libraries}"]
        if not program.exists():
            self.run(nvcc, "-O2", "-o", program, FOLDER / f"{source}.cu", *flags, "-ldl")
        return program

    def record(self, report, *words, flags=(), **options):
        record = (KYMOPROF, "record", "-f", "-o", f"{report}.kymo", *flags)
        return self.run(*record, "--", *words, **options)

    def interleave(self, ways, rounds, seconds):
        """
        Calls each of `ways` in turn for up to `seconds`, in as many of the rounds as there is time
        for, and returns the medians of the figures that each gives. One that fails runs no more.
        """
        runs, working, longest = {name: [] for name in ways}, list(ways), 0.0
        for turn in range(rounds):
            start = time.monotonic()
            if start + 1.25 * longest > self.deadline:
                break
            # Every other round goes backwards, so that a trend of the machine favours none.
            for name in working[:: -1 if turn % 2 else 1]:
                with self.case(name, seconds):
                    runs[name].append(ways[name]())
            working = [name for name in working if len(runs[name]) > turn]
            longest = max(longest, time.monotonic() - start)
            firsts = (f"{name} {runs[name][-1][0]:.4g}" for name in working)
            self.note(f"round {turn + 1}", "; ".join(firsts))
        return {
            name: [statistics.median(column) for column in zip(*series, strict=True)]
            for name, series in runs.items()
            if series
        }

    def rows(self, report, query):
        text = self.run(KYMOPROF, "sql", "--format", "json", f"{report}.kymo", query)
        return json.loads(text, object_pairs_hook=lambda pairs: tuple(cell for _, cell in pairs))

    def value(self, report, query):
        [(only,)] = self.rows(report, query)
        return only

    def coverage(self, report, collector="cuda"):
        """The whole recording's status, and all that its rows say."""
        where = f"FROM coverage WHERE collector = '{collector}'"
        return (
            self.value(report, f"SELECT status {where} AND pid IS NULL"),
            self.value(report, f"SELECT group_concat(DISTINCT detail) {where}") or "",
        )

    def cupti(self, report):
        """The copy of CUPTI that the agent used."""
        _, detail = self.coverage(report)
        if not (used := re.search(r"Traced by (.+?), version (\d+)", detail)):
            raise Failure(f"the coverage of {report} names no CUPTI: {detail}")
        return Cupti(used[1], int(used[2]))

    def expect_complete(self, report):
        status, detail = self.coverage(report)
        self.check(f"{report}, nothing is missing", status == "collected", f"{status}. {detail}")
