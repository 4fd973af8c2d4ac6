"""Runs a workload in several ways at once, each in namespaces of its own and under a heartbeat."""

import contextlib
import re
import shutil
import subprocess
import threading
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harness import ALL_COLLECTORS, BUILD, REPORT, without_perf
from wild import heartbeat
from wild.workloads import PROGRAMS, Workload

ISOLATED = Path(__file__).with_name("isolated.sh")
NOBODY = 65534
# A run counts as hung once it has lasted this many times the bare run, plus the grace period.
PATIENCE = 3
GRACE_S = 30
BARE_TIMEOUT_S = 1200
# Captures the program's output and exit status separately from those of perf.
CAPTURING = ("sh", "-c", '"$@" >stdout 2>stderr; echo $? >status', "sh")

# Set when the tests end early, as only the main thread gets an interrupt.
cancelled = threading.Event()


def prefix_of(way):
    """Returns the command prefix for a way of running. A way that ends in `all` has every
    collector."""
    if way == "bare":
        return ()
    denial = [Path("/run/kymoprof", path.relative_to(BUILD)) for path in without_perf()]
    options = ("-t", ALL_COLLECTORS) if way.endswith("all") else ()
    recording = ("/run/kymoprof/bin/kymoprof", "record", "-q", "-o", REPORT, *options, "--")
    return (*(denial if way.startswith("denied") else ()), *recording)


def isolated(folder):
    return ("setpriv", "--pdeathsig=KILL", "bash", ISOLATED, folder, BUILD)


def in_environment_of(workload):
    variables = (f"{name}={text}" for name, text in workload.environment.items())
    return ("env", "-i", "--default-signal", *variables)


def prepare(workload, folder):
    folder.mkdir()
    for name in workload.files:
        shutil.copy(PROGRAMS / name, folder)
    words = (*isolated(folder), *in_environment_of(workload), "sh", "-ec", workload.preparation)
    result = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@dataclass
class Run:
    workload: Workload
    folder: Path

    def start(self, inputs, prefix, only=()):
        workload = self.workload
        subprocess.run(("cp", "-a", inputs, self.folder), check=True)
        selection = workload.suite.select(self.folder, only) if only else ()
        user = ()
        # As root, other people's tests would do such things as set the clock.
        if not workload.needs_root:
            subprocess.run(("chown", "-hR", f"{NOBODY}:{NOBODY}", self.folder), check=True)
            user = ("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups")
        program = (*in_environment_of(workload), *user, *CAPTURING, *prefix, *workload.command)
        printing = " ".join(heartbeat.printing("/run/beats"))
        then_printing = ("sh", "-ec", f'"$@"; {printing} >beats', "sh")
        watched = (*heartbeat.watching("/run/beats"), *program, *selection)
        with open(self.folder / "rig.log", "w") as log:
            self.process = subprocess.Popen(
                (*isolated(self.folder), *then_printing, *watched),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def wait(self, deadline):
        while self.process.poll() is None and time.monotonic() < deadline:
            assert not cancelled.wait(0.1)

    def end(self):
        """Kills the run's first process, which ends all other processes in its PID namespace."""
        self.process.kill()
        self.process.wait()

    def text(self, name):
        return (self.folder / name).read_text(errors="backslashreplace")

    @property
    def has_hung(self):
        return self.process.returncode < 0

    @property
    def status(self):
        return int(self.text("status"))

    def output(self, stream):
        text = self.text(stream)
        for meaning, pattern in self.workload.varies.items():
            text = re.sub(pattern, f"<{meaning}>", text)
        return text

    @cached_property
    def outcomes(self):
        return self.workload.suite.outcomes(self.folder)

    @cached_property
    def heartbeat(self):
        with open(self.folder / "beats", errors="replace") as lines:
            return heartbeat.read(lines)


def run_together(workload, inputs, folder, prefixes, only=()):
    """Runs each way at once, so that all meet the same load and their waits overlap."""
    folder.mkdir(exist_ok=True)
    runs = {way: Run(workload, folder / way) for way in prefixes}
    with contextlib.ExitStack() as stack:
        began = time.monotonic()
        for way, run in runs.items():
            run.start(inputs, prefixes[way], only)
            stack.callback(run.end)
        runs["bare"].wait(began + BARE_TIMEOUT_S)
        deadline = began + GRACE_S + PATIENCE * (time.monotonic() - began)
        for run in runs.values():
            run.wait(deadline)
    assert not runs["bare"].has_hung, f"The bare run in {folder} hung."
    for run in runs.values():
        assert run.has_hung or run.process.returncode == 0, run.text("rig.log")
    return runs
