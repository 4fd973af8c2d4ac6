"""Python frames, in each version of CPython."""

import os
import re
import sys
from pathlib import Path

import pytest
from harness import (
    ALL_COLLECTORS,
    MS,
    SOURCE,
    TOOLS,
    coverage,
    coverage_of_processes,
    needs_perf,
    program,
    record,
    record_under,
    run,
    share,
    stats,
    tuples,
    value,
    without_perf,
)

SCRIPT = SOURCE / "tests/programs/script.py"
VERSIONS = ["3.10", "3.11", "3.12", "3.13", "3.14"]


def installed(name):
    path = TOOLS / f"python-{name}/bin/python"
    if not path.exists():
        pytest.skip(f"Python {name} is not in build/tools; it needs micromamba")
    return path


@pytest.fixture(params=["system", *(pytest.param(v, marks=pytest.mark.real) for v in VERSIONS)])
def python(request):
    if request.param != "system":
        return installed(request.param)
    if not (3, 10) <= sys.version_info < (3, 15):
        pytest.skip("the system's Python is not one whose frames are read")
    return sys.executable


def line_with(text):
    return next(i for i, line in enumerate(SCRIPT.read_text().splitlines(), 1) if text in line)


def time_in(pattern):
    return value(
        f"SELECT total(weight_ns) FROM samples WHERE kind = 'cpu' AND stack GLOB '{pattern}'"
    )


def python_stacks(among):
    """The script's own frames of each stack, outermost first."""
    found = tuples(
        f"""SELECT (SELECT group_concat(function, ';') FROM (
                SELECT function FROM frames WHERE frames.stack_id = samples.stack_id
                AND file = '{SCRIPT}' ORDER BY depth DESC)) FROM samples WHERE {among} GROUP BY 1"""
    )
    return {stack for (stack,) in found}


@pytest.mark.parametrize("denied", [False, True])
def test_python_frames_are_merged_with_native_ones_in_order(python, denied):
    record_under(without_perf() if denied else (), python, SCRIPT, "split")
    whole_ns = time_in("*;split*")
    assert whole_ns == pytest.approx(800 * MS, rel=0.15)
    for name, percent in [("sixty", 60), ("thirty", 30), ("*__init__", 10)]:
        assert 100 * time_in(f"*;split*;{name};*spin*") / whole_ns == pytest.approx(percent, abs=5)
    # `sorted` is native, and calls back into Python.
    assert time_in("_start;*;<module>*;split;*;thirty*") == time_in("*thirty*")
    assert share("rooted") > 98 and share("stack LIKE '%EvalFrameDefault%;spin%'") == 0
    assert python_stacks("stack LIKE '%;spin%'") - {"<module>;split;__init__;spin"} <= {
        "<module>;split;sixty;spin",
        "<module>;split;thirty;spin",
        "<module>;split;Größe.__init__;spin",
    }
    hottest = next(row for row in stats("lines") if row["function"] == "spin")
    assert (hottest["module"], hottest["file"]) == ("script.py", str(SCRIPT))
    assert hottest["line"] - line_with("# spinning") in (0, 1)
    assert coverage("python")["status"] == "collected"


def test_generators_coroutines_recursion_threads_and_workers(python):
    record(python, SCRIPT, "forms")
    turn = pytest.approx(100 * MS, rel=0.3)
    assert time_in("*;forms;*;generate;*spin*") == turn
    assert time_in("*;forms*run_forever*;serve;*spin*") == turn
    assert time_in("*_bootstrap*;compress;*deflate*") == turn
    assert {stack.count("recurse") for stack in python_stacks("stack LIKE '%recurse%spin%'")} == {
        501
    }
    workers = (
        "SELECT sum(weight_ns) FROM samples WHERE stack GLOB '*_bootstrap*run;*spin*' GROUP BY pid"
    )
    assert tuples(workers) == [(turn,), (turn,)]


def test_heap_and_wait_stacks_have_python_frames(python):
    record("-t", "heap,wait,python", python, SCRIPT, "allocate")
    top = next(row for row in stats("leaks") if row["origin"] == "keep")
    assert (top["line"], top["allocations"]) == (line_with("# keeping"), 5)
    assert 5_000_000 < top["leaked_bytes"] < 5_001_000
    generated = {
        row["file"] for row in stats("churn") if 100_000 < row["allocated_bytes"] < 101_000
    }
    assert generated >= {f"generated{number:02}.py" for number in range(50)}
    assert stats("waits")[0]["origin"] == "doze"


@needs_perf
def test_sampling_at_any_moment_harms_nothing(python):
    env = os.environ | {"PYTHONMALLOC": "malloc"}
    result = record("-q", "-F", "20000", "-t", ALL_COLLECTORS, python, SCRIPT, "stress", env=env)
    assert (result.stdout, result.stderr) == ("True\n", "")
    assert value("SELECT count(*) FROM samples WHERE kind = 'cpu' AND function = 'tumble'") > 50


@needs_perf
def test_perf_rests_while_only_python_runs_and_samples_a_native_child_in_full():
    child = (program("masks"), "handler")
    record("--log", "log", sys.executable, SCRIPT, "delegate", *child)
    assert re.search("leaves sampling to the agent.*samples again", Path("log").read_text(), re.S)
    assert time_in("*;delegate;*spin*") == pytest.approx(300 * MS, rel=0.15)
    assert time_in("*;main;*work_for*") == pytest.approx(200 * MS, rel=0.15)


@needs_perf
def test_without_the_collector_stacks_are_native_and_the_heap_says_how_to_get_more():
    record("-t", "cpu,heap", sys.executable, SCRIPT, "sixty")
    assert time_in("*sixty*") == 0 and time_in("*_PyEval_EvalFrameDefault*") > 0
    assert "--trace heap,python" in coverage("heap")["detail"]


@needs_perf
@pytest.mark.real
@pytest.mark.parametrize(
    ("name", "cause"), [("3.9", "Python 3.9, whose frames"), ("free-threaded", "free-threaded")]
)
def test_an_unknown_python_keeps_native_stacks_and_says_why(name, cause):
    result = record(installed(name), SCRIPT, "split")
    assert "python is partial" in result.stderr and cause in result.stderr
    assert time_in("*sixty*") == 0 and time_in("_start;*Py_RunMain*") > 700 * MS


@needs_perf
def test_a_python_that_the_agent_cannot_enter_is_listed():
    record("env", "-i", sys.executable, SCRIPT, "sixty")
    _, status, detail = coverage_of_processes("python")[-1]
    assert status == "unavailable" and "LD_PRELOAD" in detail


@pytest.mark.pytorch
@needs_perf
@pytest.mark.parametrize("collectors", ["cpu,python", ALL_COLLECTORS])
def test_pytorch_gives_the_same_loss_with_mixed_stacks_from_every_process(collectors):
    words = (TOOLS / "pytorch/bin/python", SOURCE / "tests/programs/train.py")
    assert record("-t", collectors, *words).stdout == run(*words).stdout != ""
    mixed = (
        """SELECT count(DISTINCT pid) FROM samples WHERE kind = 'cpu' AND rooted AND stack GLOB"""
    )
    assert value(f"{mixed} '*;train;*backward*'") == 1
    assert value(f"{mixed} '*;train;*;Linear.forward;*at::native::*'") == 1
    assert value(f"{mixed} '*;_worker_loop;*;Waves.__getitem__;*at::native::*'") == 2
    assert {
        coverage(name)["status"] for name in collectors.split(",") if name in "python heap"
    } == {"collected"}
