"""Ranks in containers have equal pids and tids, and must still be told apart."""

import json

import pytest
from harness import MS, kymoprof, stats, tuples
from job_traces import Job
from served import viewing

pytestmark = pytest.mark.unhurried

JOB = "job"


@pytest.fixture(autouse=True)
def three_ranks_with_pid_42():
    """Rank r runs 4 kernels of r + 1 ms, and loads data for 10 * (r + 1) us before each kernel."""
    for rank in range(3):
        job = Job()
        for step in range(4):
            start = job.now
            job.work("load", 10 * (rank + 1))
            job.launch("gemm", 1000 * (rank + 1))
            job.wait()
            job.reading("device_memory", 1e6 * (rank + 1), "bytes")
            job.step(step, start)
        job.save(f"{JOB}/{rank}.json", rank)


def process_of(rank):
    [(process,)] = tuples(f"SELECT process FROM processes WHERE pid = 42 AND rank = {rank}", JOB)
    return str(process)


def kernel_ms(*choice):
    return stats("kernels", *choice, report=JOB)[0]["total_ns"] / MS


def test_a_rank_or_a_process_is_chosen_alone():
    assert kernel_ms() == 4 + 8 + 12
    assert kernel_ms("--rank", "1") == kernel_ms("--process", process_of(1)) == 8
    assert kernel_ms("--rank", "0,2") == kernel_ms("--rank", "0", "--rank", "2") == 4 + 12
    assert kernel_ms("--rank", "1-9") == 8 + 12
    assert kernel_ms("--rank", "2", "--pid", "42", "--tid", "43") == 12
    [overview] = stats("overview", "--rank", "1", report=JOB)
    assert (overview["sources"], overview["kernels"], overview["origin"][-6:]) == (1, 4, "1.json")
    [device] = stats("devices", "--rank", "2", report=JOB)
    assert device["busy_ns"] == 12 * MS
    [load] = (row for row in stats("gpu-ranges", "--rank", "2", report=JOB) if "#0" in row["name"])
    assert 3 * MS in load.values()


@pytest.mark.parametrize("choice", [("--pid", "42"), ("--tid", "43")])
def test_a_number_that_several_ranks_have_is_not_merged_silently(choice):
    result = kymoprof("stats", "-r", "kernels", *choice, JOB)
    assert f"3 processes have the {choice[0][2:]} {choice[1]}" in result.stderr
    assert kymoprof("stats", "-r", "kernels", "--rank", "1", *choice, JOB).stderr == ""


@pytest.mark.parametrize(
    "name", ["processes", "threads", "iterations", "counters", "gpu-trace", "gaps"]
)
def test_rows_with_a_pid_or_tid_say_whose_they_are(name):
    owners = set(tuples("SELECT process, rank FROM processes", JOB))
    found = {(row["process"], row["rank"]) for row in stats(name, report=JOB)}
    assert {rank for _, rank in found} == {0, 1, 2}
    assert {owner for owner in found if owner[0]} <= owners
    assert {row["rank"] for row in stats(name, "--rank", "1", report=JOB)} == {1}
    assert "rank" in kymoprof("stats", "-r", name, JOB).stdout.splitlines()[0].split()


@pytest.mark.parametrize(
    ("choice", "status", "message"),
    [
        (("--rank", "7"), 1, "no rank 7"),
        (("--rank", "one"), 2, "--rank takes a list"),
        (("--process", "99"), 1, "no process numbered 99"),
        (("--process", "1", "--rank", "2"), 1, "process 1 is not of rank 2"),
        (("--pid", "5", "--rank", "2"), 1, "no process 5"),
    ],
)
def test_a_choice_of_nothing_is_refused(choice, status, message):
    result = kymoprof("stats", *choice, JOB, check=False)
    assert result.returncode == status and message in result.stderr


def test_exports_and_comparisons_take_ranks():
    events = json.loads(kymoprof("export", "--type", "chrome", "--rank", "1", JOB).stdout)
    assert [e["dur"] for e in events["traceEvents"] if e["name"] == "gemm"] == [2000] * 4
    assert {e["pid"] for e in events["traceEvents"] if e["name"] == "load"} == {42}
    kymoprof("export", "--type", "sqlite", "--rank", "2", "-o", "part.db", JOB)
    assert tuples("SELECT sum(duration_ns) FROM kernels", "part.db") == [(12 * MS,)]
    text = kymoprof("diff", "-r", "kernels", "--rank", "1", "--format", "json", JOB, JOB).stdout
    [row] = (row for row in json.loads(text) if row["name"] == "gemm")
    assert row["before"] == row["after"] == 8 * MS
    lacking = kymoprof("diff", "--rank", "1", JOB, f"{JOB}/0.json", check=False)
    assert lacking.returncode == 1 and "later report" in lacking.stderr


def test_the_viewer_takes_ranks_and_processes():
    with viewing(JOB, "--rank", "1-2") as viewer:

        def total_ms(**choice):
            return viewer.records("stats", report="kernels", **choice)[0]["total_ns"] / MS

        facts = viewer.ask("report")
        assert facts["ranks"] == "1-2" and {lane["source"] for lane in facts["lanes"]} == {1, 2}
        assert (total_ms(), total_ms(rank=2), total_ms(process=process_of(1))) == (20, 12, 8)
        assert viewer.ask("search", text="gemm", **{"from": -1})["source"] == 1
        assert "2 processes" in viewer.ask("stats", report="kernels", pid=42)["warnings"][0]
        assert "must be a list" in viewer.ask("stats", report="kernels", rank="x")["error"]
