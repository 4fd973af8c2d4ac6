"""Each allocation and each write of an import fails in turn."""

import contextlib
import gzip
import json
import os
import re
import shutil
import sqlite3
from pathlib import Path

import foreign
import import_samples
import pytest
from faults import QUICK, THOROUGH, cases, failing_runs
from foreign import database, write
from harness import kymoprof, run

pytestmark = pytest.mark.reading

FILES = (
    import_samples.traces()
    | import_samples.protobufs()
    | import_samples.stacks()
    | import_samples.sheets()
)
CAUSES = {
    "allocation": "out of memory|Cannot allocate memory|Resource temporarily unavailable",
    "write": "No space left on device",
}


def capture():
    write("PROF_1/device_0/info.json.0", json.dumps({"jobInfo": "é", "rank_id": 2, "pid": 7}))
    write("PROF_1/mindstudio_profiler_output/op_summary_1.csv", foreign.OP_SUMMARY)
    database("PROF_1/device_0/sqlite/step_trace.db", **import_samples.databases()["step_trace.db"])
    return "PROF_1"


def job():
    """Makes a folder to import. A failed allocation must not make a file seem skipped or faulty."""
    write("job/rank0.csv.gz", gzip.compress(foreign.NCU_CSV.encode()))
    write("job/rank1.txt", foreign.FOLDED + "a;b\nc;d 1\n")
    run("zstd", "--rm", foreign.nvprof("job/rank2.db"))
    kymoprof("import", "-o", "job/rank3.report", write("stacks", foreign.FOLDED))
    run("gzip", "job/rank3.report")
    kymoprof("export", "--type", "sqlite", "-o", "job/export", "stacks")
    run("gzip", "job/export")
    shutil.move(capture(), "job")
    return "job"


def many_ranges():
    """Writes more ranges than the importer sorts in memory."""
    events = ",".join(f'{{"ph":"i","ts":{n % 1000}}}' for n in range(400_000))
    return write("ranges.json", f"[{events}]")


def many_switches():
    """Writes more context switches than SQLite sorts in memory."""
    rows = ((n * 7919 % 200_000, 1, n % 2) for n in range(200_000))
    return database("cpu.db", StringIds=["id"], SCHED_EVENTS=["start globalTid isSchedIn", *rows])


def make(name):
    if name in FILES:
        return write(name, FILES[name])
    return database(name, **import_samples.databases()[name])


def contents(report):
    kymoprof("export", "--type", "sqlite", "-f", "-o", "contents.db", report)
    with contextlib.closing(sqlite3.connect("contents.db")) as connection:
        return list(connection.iterdump())


def check(fault, path):
    """A run either writes the very same report, or fails, says why and changes nothing."""
    for folder in ("out", "temporary"):
        os.mkdir(folder)
    words, old = ("import", "-f", "-o", "out/run.kymo", path), "the old report"
    kymoprof(*words)
    wanted, report = contents("out/run.kymo"), write("out/run.kymo", old)
    env = os.environ | {"TMPDIR": str(Path("temporary").resolve())}
    wrong = []
    for result in failing_runs(fault, *words, env=env):
        # Counting the rows for the last message can fail after the report is already in place.
        is_replaced = report.read_bytes() != old.encode()
        is_told = result.returncode == 1 and re.search(CAUSES[fault[0]], result.stderr)
        is_right = contents(report) == wanted if is_replaced else is_told
        is_tidy = os.listdir("out") == ["run.kymo"] and os.listdir("temporary") == []
        if not (is_right and is_tidy and (is_told or result.returncode == 0)):
            wrong.append(f"{result.returncode=} {is_right=} {is_tidy=} {result.stderr}")
        write(report, old)
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("fault", cases(QUICK))
def test_a_trace_survives_each_fault(fault):
    check(fault, make("events.pftrace"))


def test_a_job_survives_each_failed_write():
    check(("write", 1, False), job())


@pytest.mark.slow
@pytest.mark.parametrize("fault", cases(THOROUGH))
@pytest.mark.parametrize("build", [job, capture])
def test_a_folder_survives_each_fault(build, fault):
    check(fault, build())


@pytest.mark.slow
@pytest.mark.parametrize("build", [many_ranges, many_switches])
def test_sorting_through_a_file_survives_each_failed_write(build):
    check(("write", 2, False), build())


@pytest.mark.slow
@pytest.mark.parametrize("fault", cases(QUICK))
@pytest.mark.parametrize("name", [*FILES, *import_samples.databases()])
def test_each_format_survives_each_fault(name, fault):
    check(fault, make(name))
