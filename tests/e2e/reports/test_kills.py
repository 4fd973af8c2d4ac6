"""SIGKILL at any moment leaves a readable report and an unharmed program."""

import collections
import contextlib
import ctypes
import functools
import os
import random
import signal
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pytest
from harness import (
    ALL_COLLECTORS,
    KYMOPROF,
    MS,
    REPORT,
    all_summaries,
    children_of,
    kymoprof,
    needs_nvtx,
    needs_perf,
    program,
    run,
    started,
    state_of,
    tuples,
    wait_until,
    without_perf,
)

pytestmark = [needs_nvtx, needs_perf, pytest.mark.measures]
VICTIMS = ("recorder", "parent", "parent recorder", "parent witness recorder")
STATUS, BLOCKS_A_ROUND = 5, 20
MISSED, TOO_EARLY = "found no victim", "before the program started"
# For each phase: the program's arguments, the event to wait for, and the longest delay in seconds
# from that event to the kill.
PHASES = {
    "start": (("10", "1"), lambda: True, 0.04),
    "run": (("100", "20"), Path("rounds").exists, 2.2),
    "finish": (("10", "1"), lambda: Path("out").stat().st_size, 0.04),
}


def adopt_orphans():
    """Adopts orphans, so that the test gets the program's exit status after its parent is
    killed."""
    set_child_subreaper = 36
    assert ctypes.CDLL(None).prctl(set_child_subreaper, 1, 0, 0, 0) == 0


def reap_all():
    statuses = {}
    with contextlib.suppress(ChildProcessError):
        while True:
            pid, status = os.wait()
            statuses[pid] = os.waitstatus_to_exitcode(status)
    return statuses


@functools.cache
def bare_output(arguments):
    with tempfile.TemporaryDirectory() as folder:
        return run(program("steady"), *arguments, cwd=folder, check=False).stdout


def family_of(parent):
    """Returns kymoprof's current processes by role. The witness starts before the recorder, and
    exits first."""
    has_begun, children = Path("rounds").exists(), children_of(parent)
    is_ending = has_begun and len(children) < 3
    roles = ("target", "recorder") if is_ending else ("target", "witness", "recorder")
    return {"parent": parent} | dict(zip(roles, children, strict=False))


def kill(family, victims):
    """Kills the processes, and returns those that existed at that moment."""
    alive = [who for who in victims if who in family and state_of(family[who]) != "Z"]
    for who in alive:
        with contextlib.suppress(ProcessLookupError):
            os.kill(family[who], signal.SIGKILL)
    return alive


def check_never_started(hit, status, messages):
    """The program never started, so the report must be absent, empty or without events."""
    assert Path("out").read_text() == ""
    if "parent" not in hit:
        assert status == 125 and "the recorder died while starting" in messages
        assert not Path(REPORT).exists()
    elif Path(REPORT).exists():
        result = kymoprof("stats", "-r", all_summaries(), REPORT, check=False)
        assert result.returncode == 0 or result.returncode == 1 and "record again" in result.stderr


def check_report(hit, killed_ns, has_perf):
    """Checks the report. Returns the time from the end of the first missing round to the kill."""
    result = kymoprof("stats", "-r", all_summaries(), REPORT)
    [(complete, command, rounds, blocks, sleeps, samples)] = tuples(
        """SELECT complete, command,
                  (SELECT count(duration_ns) FROM ranges WHERE name LIKE 'round %'),
                  (SELECT total(allocations) FROM heap_sites WHERE stack LIKE '%;work;replace_%'),
                  (SELECT count(duration_ns) FROM calls WHERE name = 'nanosleep'),
                  (SELECT count(*) FROM samples WHERE kind = 'cpu')
           FROM sources"""
    )
    assert "[lost]" not in result.stdout
    assert ("incomplete" in result.stderr) == (not complete)
    ends_ns = [int(line) for line in Path("rounds").read_text().split()[1:]]
    if complete:
        assert (rounds, blocks, sleeps) == (len(ends_ns), BLOCKS_A_ROUND * rounds, rounds)
        return 0
    assert "recorder" in hit
    due = sum(end_ns < killed_ns - 1000 * MS for end_ns in ends_ns)
    kept = min(rounds, int(blocks) // BLOCKS_A_ROUND, sleeps)
    assert kept >= due, (rounds, blocks, sleeps)
    assert due == 0 or "steady" in command
    assert samples >= due // 2 or not has_perf
    return max(0, killed_ns - ends_ns[kept]) if kept < len(ends_ns) else 0


def try_kill(phase, victims, has_perf, delay_s):
    """Runs and kills one recording. Returns the outcome, and the nanoseconds of events lost."""
    arguments, has_come, _ = PHASES[phase]
    prefix = () if has_perf else without_perf()
    words = (*prefix, KYMOPROF, "record", "-q", "-o", REPORT, "-t", ALL_COLLECTORS)
    with (
        open("out", "w") as out,
        started(*words, program("steady"), *arguments, stdout=out) as parent,
    ):
        wait_until(has_come, pause_s=0.0005)
        time.sleep(delay_s)
        family, killed_ns = family_of(parent.pid), time.monotonic_ns()
        hit = kill(family, victims.split())
        messages = parent.communicate(timeout=60)[1]
        orphans = reap_all()
    if not hit:
        return MISSED, 0
    if not Path("rounds").exists():
        check_never_started(hit, parent.returncode, messages)
        return TOO_EARLY, 0

    assert Path("out").read_text() == bare_output(arguments)
    if parent.returncode != -signal.SIGKILL:
        assert parent.returncode == STATUS
    elif family.get("target") in orphans:
        assert orphans[family["target"]] == STATUS
    elif STATUS not in orphans.values():  # the parent had already reaped the target
        assert tuples("SELECT exit_status FROM sources") == [(STATUS,)]
    ended_ns = int(Path("rounds").read_text().split()[-1])
    outcome = "while it ran" if killed_ns < ended_ns else "after its last round"
    return outcome, check_report(hit, killed_ns, has_perf)


def kill_once(folder, seed):
    """Repeats until a kill lands after the program has started. Returns the result of each try."""
    moments, results = random.Random(seed), []
    phase, victims = list(PHASES)[seed % len(PHASES)], VICTIMS[seed % len(VICTIMS)]
    has_perf = moments.random() < 0.75
    for attempt in range(100):
        place = folder / f"{seed}.{attempt}"
        place.mkdir()
        os.chdir(place)
        # Start-up and shutdown are quick, so favour short delays.
        delay_s = PHASES[phase][2] * moments.random() ** (1 if phase == "run" else 2)
        delay_s *= 1 + attempt if phase == "start" else 1
        try:
            results.append(try_kill(phase, victims, has_perf, delay_s))
        except AssertionError as error:
            raise AssertionError(f"{place}: {victims}, {phase} + {delay_s:.4f} s") from error
        if results[-1][0] not in (MISSED, TOO_EARLY):
            return results
    raise AssertionError(f"{victims} was never there at the {phase}")


@pytest.mark.parametrize("count", [12, pytest.param(1000, marks=pytest.mark.slow)])
def test_kills_at_random_moments(count, tmp_path):
    without_perf()
    with ProcessPoolExecutor(4, get_context("fork"), adopt_orphans) as workers:
        trials = [workers.submit(kill_once, tmp_path, seed) for seed in range(count)]
    failures = [trial.exception() for trial in trials if trial.exception()]
    assert not failures, "\n".join(f"{len(failures)} failed:{each.__cause__}" for each in failures)
    outcomes, losses_ns = zip(*(each for trial in trials for each in trial.result()), strict=True)
    print(f"{dict(collections.Counter(outcomes))}; at most {max(losses_ns) / MS:.0f} ms lost")
