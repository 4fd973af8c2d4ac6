"""Every empty table says why it is empty, and no finding refers to an empty table."""

import csv
import io
import json
import re
from pathlib import Path

import pytest
from foreign import FOLDED, span, trace, write
from harness import CORPUS, kymoprof, needs_corpus, program, record, run, stats, table_names
from job_traces import Job
from served import viewing

pytestmark = pytest.mark.unhurried


def made_job(parts, ranks):
    Path("job").mkdir()
    for rank in range(ranks):
        run(program("make_job"), f"job/rank-{rank}.kymo", str(rank), parts)
    return "job"


def ranks_that(kernel):
    for rank in range(2):
        job = Job()
        for _ in range(10):
            job.launch("gemm", 1000)
            job.launch(kernel, 900)
        job.save(f"job/{rank}.json", rank)
    return "job"


def recorded():
    record("true")
    return "run.kymo"


REPORTS = {
    "bare": lambda: made_job("", 1),
    "host": lambda: made_job("host", 1),
    "full": lambda: made_job("host device mpi", 2),
    "sends": lambda: ranks_that("ncclKernel_SendRecv"),
    "silent": lambda: ranks_that("add"),
    "stacks": lambda: write("stacks.folded", FOLDED),
    "one range": lambda: trace("range.json", [span("load", 0, 10)]),
    "recorded": recorded,
}


def reasons_and_tables(report, *selection):
    result = kymoprof(
        "stats", "-r", ",".join(table_names()), "--format", "json", *selection, report
    )
    reasons = dict(re.findall(r"^kymoprof: `(\S+)` is empty: (.+)$", result.stderr, re.MULTILINE))
    return reasons, json.loads(result.stdout)


def check_reasons(report, selections):
    reasons, whole = reasons_and_tables(report)
    assert len(whole) > 40 and "selection" not in " ".join(reasons.values())
    for selection in [(), *selections]:
        reasons, tables = reasons_and_tables(report, *selection)
        assert set(reasons) == {name for name, rows in tables.items() if not rows}
        for name, reason in reasons.items():
            assert not whole[name] or "the selection has no" in reason, name
        for finding in tables["findings"]:
            for names in re.findall(r"-r ([a-z,-]+)", finding["advice"] + finding["evidence"]):
                assert not set(names.split(",")) & set(reasons), finding


@pytest.mark.parametrize("name", REPORTS)
def test_exactly_the_empty_tables_give_a_reason(name):
    selections = [("--from", "100"), ("--from", "2ms", "--to", "90ms"), ("--process", "1")]
    check_reasons(REPORTS[name](), selections)


@needs_corpus
@pytest.mark.parametrize(
    "name", ["kineto/two-ranks", "kineto/a100-nccl.json.gz", "ascend/two-ranks-db"]
)
def test_real_traces_give_reasons(name):
    kymoprof("import", "-o", "real.kymo", CORPUS / name)
    check_reasons("real.kymo", [("--from", "100")])


@pytest.mark.parametrize(
    ("report", "table", "reason"),
    [
        ("host", "stragglers", "it compares ranks, and the report has only one"),
        ("silent", "stragglers", "no communication between its ranks"),
        ("sends", "collectives", "only send, receive"),
        ("sends", "heat-map", "no iterations came from the imported files"),
        ("recorded", "iterations", "mark each with an NVTX range"),
        ("recorded", "leaks", "record with --trace heap"),
        ("recorded", "waits", "record with --trace wait"),
        ("stacks", "kernels", "no kernels came from the imported file"),
    ],
)
def test_the_reason_is_the_true_one_and_stays_out_of_the_csv(report, table, reason):
    result = kymoprof("stats", "-r", table, "--format", "csv", REPORTS[report]())
    assert reason in result.stderr and len(list(csv.reader(io.StringIO(result.stdout)))) == 1


def test_ranks_that_only_send_and_receive_are_still_compared():
    rows = stats("stragglers", report=REPORTS["sends"]())
    assert [(row["communication_ns"], row["times_last"]) for row in rows] == [(9_000_000, None)] * 2


def test_the_viewer_gets_the_same_reasons():
    report = REPORTS["host"]()
    reasons, _ = reasons_and_tables(report)
    with viewing(report) as viewer:
        told = {name: viewer.ask("stats", report=name).get("why_empty") for name in table_names()}
    assert {name: reason for name, reason in told.items() if reason} == reasons
