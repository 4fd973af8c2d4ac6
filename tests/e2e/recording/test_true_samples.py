"""Sampling through perf: periodic work, short threads, distant callers, and kymoprof's own code."""

import os

import pytest
from harness import (
    MS,
    REPORT,
    SOURCE,
    coverage,
    needs_perf,
    needs_unprivileged_perf,
    ordinary_user,
    program,
    record,
    run,
    share,
    stats,
    value,
)

pytestmark = needs_perf
TIMED = program("timed")
OUTER = program("outer_frames")
PROGRAMS = SOURCE / "tests/programs"
MIXED_UP = (
    "stack LIKE '%first_caller%work_of_second%' OR stack LIKE '%second_caller%work_of_first%'"
)


def time_in(function, report=REPORT):
    return value(f"SELECT total(weight_ns) FROM samples WHERE stack LIKE '%;{function}%'", report)


def assert_tasks(pairs, report=REPORT):
    for function, each_ms in (("small_task", 0.15), ("opening", 0.3), ("closing", 0.45)):
        assert time_in(function, report) == pytest.approx(pairs * each_ms * MS, rel=0.4), function


@pytest.mark.parametrize("period_us", [1000, 250, 2000])
def test_samples_drift_through_periodic_work(period_us):
    record("-t", "cpu", TIMED, "periodic", str(period_us))
    assert 35 < share("stack LIKE '%even_half%'") < 65


@pytest.mark.parametrize("mode", ["threads", "processes"])
def test_short_tasks_show_under_the_code_that_they_ran(mode):
    record("-t", "cpu", TIMED, mode, "400")
    assert_tasks(400)
    assert "has no samples" not in coverage("cpu")["detail"]


def test_short_threads_keep_their_time_when_only_some_are_sampled():
    record("-t", "cpu", "-F", "100", TIMED, "threads", "1500")
    running_ns = value("SELECT sum(duration_ns) FROM thread_states WHERE state = 'running'")
    assert value("SELECT count(DISTINCT tid) FROM samples") < 2000
    assert value("SELECT sum(weight_ns) FROM samples") == pytest.approx(running_ns, rel=0.3)


@needs_unprivileged_perf
def test_the_kernels_part_of_short_processes_is_not_given_to_user_code():
    with ordinary_user(TIMED) as (user, folder):
        words = ("record", "-t", "cpu", "-o", REPORT, "./timed", "processes", "400")
        run(*user, "bin/kymoprof", *words, cwd=folder)
        assert_tasks(400, folder / REPORT)


def test_callers_behind_a_large_frame_are_found():
    record("-t", "cpu", OUTER, "turns", "0.6")
    assert share("rooted") > 85
    assert 15 < share("rooted AND stack LIKE '_start;%;first_caller;large_frame%'") < 30
    assert share(MIXED_UP) == 0


def test_callers_that_change_too_fast_to_be_read_are_not_guessed():
    record("-t", "cpu", OUTER, "turns", "0.0007")
    assert share(MIXED_UP) < 3
    assert "changed too fast" in coverage("cpu")["detail"]


def test_frame_pointers_give_those_callers_exactly():
    flags = ("-D_GNU_SOURCE", "-O1", "-fno-omit-frame-pointer", "-fno-optimize-sibling-calls")
    run("cc", *flags, "-o", "app", PROGRAMS / "outer_frames.c")
    record("-t", "cpu", "./app", "turns", "0.0007")
    assert share("rooted AND stack LIKE '_start;%_caller;large_frame%'") > 85
    assert share(MIXED_UP) == 0


def test_a_handler_on_another_stack_has_the_interrupted_code_as_its_caller():
    record("-t", "cpu", OUTER, "altstack")
    assert share("rooted AND stack LIKE '_start;%;interrupted;%raise;%;handler%'") > 80


def test_a_coroutines_stack_is_whole_at_its_entry():
    record("-t", "cpu", OUTER, "coroutine")
    assert share("rooted AND stack GLOB '*;coroutine*' AND stack NOT GLOB '*;*;coroutine*'") > 90


def test_a_stack_with_too_many_frames_is_counted_as_cut():
    record("-t", "cpu", OUTER, "deep")
    cut = value("SELECT count(*) FROM samples WHERE NOT rooted")
    assert cut > 100
    assert coverage("cpu")["status"] == "partial"
    assert f"{cut} stacks were cut" in coverage("cpu")["detail"]
    assert stats("top-down")[0]["function"] == "[cut stack]"


def test_a_stack_that_was_searched_for_its_callers_is_not_called_whole():
    flags = ("-D_GNU_SOURCE", "-O2", "-fno-asynchronous-unwind-tables", "-fomit-frame-pointer")
    run("cc", *flags, "-o", "app", PROGRAMS / "split.c")
    record("-t", "cpu", "./app", "0.2")
    assert share("rooted", among="function = 'sixty'") == 0


@pytest.mark.real
@pytest.mark.parametrize("sampler", [(), ("--in-process",)], ids=["outside", "inside"])
def test_c_code_has_its_go_callers(tmp_path, sampler):
    go = os.environ | {"GOCACHE": str(tmp_path / "cache"), "CGO_ENABLED": "1"}
    run("go", "build", "-o", "app", PROGRAMS / "calls_c.go", env=go)
    record("-t", "cpu", *sampler, "./app")
    whole = "rooted AND stack LIKE 'runtime.goexit%;main.main;main.{};%'"
    assert 15 < share(whole.format("first"), among="function = 'plain'") < 35
    assert 65 < share(whole.format("second"), among="function = 'plain'") < 85
    assert share(whole.format("third"), among="function = 'takes_register'") > 85
    assert share("rooted AND stack NOT LIKE '%main.main%'", among="stack LIKE '%asmcgocall%'") < 2


@pytest.mark.parametrize("sampler", [(), ("--in-process",)], ids=["outside", "inside"])
def test_our_own_code_is_one_innermost_frame(sampler):
    record("-t", "cpu,heap,wait", *sampler, TIMED, "allocate")
    assert not value("SELECT count(*) FROM frames WHERE module LIKE 'libkymoprof%'")
    assert not value("SELECT count(*) FROM frames WHERE function = '[kymoprof]' AND depth > 0")
    own_ns = value("SELECT sum(weight_ns) FROM samples WHERE function = '[kymoprof]'")
    assert own_ns > 20 * MS
    assert stats("overview")[0]["kymoprof_cpu_ns"] == own_ns
    assert "[kymoprof]" not in {row["function"] for row in stats("hotspots", "-n", "0")}
    # The hooks that start the thread and pass the calls on to libc have left no frame.
    assert share("stack LIKE '%start_thread;allocate_often;%' AND module LIKE 'libc.so%'") > 2
