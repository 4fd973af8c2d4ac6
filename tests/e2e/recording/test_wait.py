"""--trace wait on threads that block for known times."""

import collections
import os
import re
import signal
import time

import pytest
from gpu import CUDA_PROGRAM, cuda, needs_cuda_standin
from harness import (
    MS,
    REPORT,
    coverage,
    helpers_of,
    kymoprof,
    let_timers_fire,
    needs_32_bit,
    needs_perf,
    program,
    record,
    recording,
    state_of,
    stats,
    tuples,
    value,
    wait_until,
)

WAITING = program("waiting")


def own_times(result):
    """Returns the waits that the program measured itself, by name. A busy machine lengthens
    them."""
    times = collections.Counter()
    for name, time_ns in map(str.split, result.stdout.splitlines()):
        times[name] += int(time_ns)
    return {name: pytest.approx(time_ns, rel=0.1, abs=20 * MS) for name, time_ns in times.items()}


def waits():
    return {(row["origin"], row["function"]): row["waited_ns"] for row in stats("waits")}


@pytest.mark.parametrize("path", [WAITING, pytest.param(program("waiting_32"), marks=needs_32_bit)])
@pytest.mark.threaded
def test_each_kind_of_wait_has_its_time_and_its_stack(path):
    own = own_times(record("-t", "wait", path, "kinds"))
    found = {place: time_ns for place, time_ns in waits().items() if place[0] != "never_blocked"}
    assert found == {
        ("on_mutex", "pthread_mutex_lock"): own["on_mutex"],
        ("on_condition", "pthread_cond_wait"): own["on_condition"],
        ("on_semaphore", "sem_wait"): own["on_semaphore"],
        ("on_pipe", "read"): own["on_pipe"],
        ("on_stream", "fgets"): own["on_stream"],
        ("on_poll", "poll"): own["on_poll"],
        ("on_futex", "futex"): own["on_futex"],
        ("sleep_ms", "nanosleep"): own["sleep_ms"],
        ("kinds", "pthread_join"): own["kinds"],
        # Waking another thread can make the waking thread lose its CPU, so a write may count as a
        # wait.
        **{place: found[place] for place in found if place[1] == "write"},
    }
    assert value("SELECT min(rooted) FROM samples") == 1
    assert tuples("SELECT api, count(*) FROM calls WHERE name = 'pthread_mutex_lock'") == [
        ("wait", 1)
    ]


@needs_perf
@pytest.mark.measures
def test_samples_and_waits_together_explain_each_threads_time():
    record("-t", "cpu,wait", "--in-process", WAITING, "kinds")
    explained = dict(tuples("SELECT tid, sum(weight_ns) FROM samples GROUP BY tid"))
    for thread in stats("threads"):
        # Time spent waiting for a CPU has a sample only if it falls inside a hooked call.
        least_ns = thread["running_ns"] + thread["waiting_ns"]
        assert 0.92 * least_ns < explained[thread["tid"]] < 1.08 * (least_ns + thread["ready_ns"])
    assert {row["name"]: row["samples"] for row in stats("threads")}["waiter"] < 10
    assert coverage("wait")["status"] == "collected"


@pytest.mark.parametrize("victims", [["target"], ["target", "recorder"]])
def test_a_hung_thread_shows_its_call_and_stack_after_a_kill(victims):
    began_ns = time.monotonic_ns()
    with recording("-t", "wait", WAITING, "deadlock") as process:
        process.stdout.readline()
        pids = helpers_of(process.pid)
        let_timers_fire(1.3, pids["target"], pids["recorder"])
        for victim in reversed(victims):
            os.kill(pids[victim], signal.SIGKILL)
        wait_until(lambda: state_of(pids["recorder"]) == "Z")
        most_ns = time.monotonic_ns() - began_ns
    assert tuples("SELECT name FROM calls WHERE duration_ns IS NULL") == [("pthread_mutex_lock",)]
    least_ms = 300 if "recorder" in victims else 1200
    assert least_ms * MS < waits()["on_mutex", "pthread_mutex_lock"] < most_ns


def test_a_jump_or_a_cancellation_ends_a_wait():
    own = own_times(record("-t", "wait", WAITING, "abandon"))
    assert tuples("SELECT duration_ns FROM calls WHERE name = 'read' ORDER BY start_ns") == [
        (own["left"],),
        (own["cancelled"],),
    ]


def test_time_on_the_cpu_in_a_long_call_is_not_waiting():
    record("-t", "wait", WAITING, "busy")
    off_cpu_ns = value("SELECT duration_ns FROM calls") - 1200 * MS
    assert sum(waits().values()) == pytest.approx(off_cpu_ns, abs=60 * MS)


@needs_cuda_standin
@needs_perf
def test_the_agents_own_thread_is_not_among_those_that_wait():
    record("-t", "cpu,cuda,wait", CUDA_PROGRAM, "steady", "0", "0", env=cuda())
    assert value("SELECT count(*) FROM kernels") == 1
    ours = value("SELECT DISTINCT tid FROM threads WHERE name = 'kymoprof-flush'")
    assert value(f"SELECT count(*) FROM calls WHERE tid = {ours} AND name = 'nanosleep'") == 0
    assert "Threads waited for" not in coverage("wait")["detail"]


def test_folded_stacks_of_waits_count_their_time():
    own = own_times(record("-t", "wait", WAITING, "kinds"))
    result = kymoprof("export", "--type", "folded", REPORT)
    [line] = [line for line in result.stdout.splitlines() if "on_poll" in line]
    assert int(line.split()[-1]) * 1000 == own["on_poll"] and "microseconds" in result.stderr


def test_a_long_wait_counts_only_inside_the_window():
    record("-t", "wait", "-y", "0.2", "-d", "0.3", "sleep", "0.9")
    assert sum(waits().values()) == 300 * MS


@needs_perf
def test_waiting_that_no_hook_sees_is_stated():
    own = own_times(record("-t", "cpu,wait", WAITING, "unhooked"))
    assert coverage("wait")["status"] == "partial"
    told_ms = int(re.search(r"Threads waited for (\d+) ms", coverage("wait")["detail"])[1])
    assert told_ms >= 400 and told_ms * MS <= own["unhooked"].expected + 10 * MS
