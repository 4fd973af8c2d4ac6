"""Losses are stored as rows, from which the reader builds coverage's sentences."""

import os
import signal

import pytest
from foreign import write
from harness import (
    REPORT,
    coverage,
    kymoprof,
    needs_nvtx,
    record,
    recording,
    stats,
    tuples,
    wait_for_rows,
)

pytestmark = pytest.mark.unhurried

LOSSES = """SELECT pid, collector, cause, count, unit, effect, detail FROM losses
            WHERE collector != 'import' ORDER BY pid, collector, cause"""
COVERAGE = """SELECT pid, collector, status, detail FROM coverage
              WHERE collector != 'import' ORDER BY pid, collector, detail"""


def record_nothing(*words):
    return record("-t", "nvtx,wait", "--delay", "1h", *words, "true")


@needs_nvtx
def test_coverage_reads_as_the_recorder_said_it():
    said = record_nothing("--keep-last", "1h", "--iteration", "{a|b}").stderr
    detail = coverage("nvtx")["detail"]
    assert f"nvtx is partial: {detail}\n" in said
    query = "SELECT cause, count, unit, effect, detail FROM losses WHERE collector = 'nvtx'"
    [window, kept] = tuples(query)
    assert window[:4] == ("nothing_captured", None, None, "recording")
    assert kept[:4] == ("keep_last", None, None, "recording")
    assert detail.startswith("No ranges") and detail.endswith(f". {window[4]} {kept[4]}")


@needs_nvtx
def test_losses_survive_a_merge_and_exports():
    record_nothing()
    kymoprof("merge", "-o", "merged.kymo", REPORT)
    kymoprof("export", "--type", "sqlite", "-o", "a.db", REPORT)
    kymoprof("export", "--type", "sqlite", "-o", "b.db", "a.db")
    assert tuples(LOSSES)
    for path in ("merged.kymo", "a.db", "b.db"):
        assert tuples(LOSSES, path) == tuples(LOSSES), path
        assert tuples(COVERAGE, path) == tuples(COVERAGE), path


@needs_nvtx
def test_each_rank_of_a_job_keeps_its_losses():
    launcher = """sh -c 'for PMI_RANK in 0 1; do export PMI_RANK PMI_SIZE=2; "$@"; done' sh"""
    record_nothing("--launcher", launcher)
    query = "SELECT count(DISTINCT source), cause FROM losses WHERE collector = 'nvtx' GROUP BY 2"
    assert tuples(query) == [(2, "nothing_captured")]


@needs_nvtx
def test_losses_survive_a_kill():
    with recording("-t", "nvtx", "--delay", "1h", "sleep", "600") as parent:
        wait_for_rows("losses")
        os.killpg(parent.pid, signal.SIGKILL)
    [(cause, sentence)] = tuples("SELECT cause, detail FROM losses")
    detail = coverage("nvtx")["detail"]
    assert cause == "nothing_captured" and detail.startswith("The recording was cut short")
    assert detail.endswith(f": No ranges were recorded. {sentence}")


@needs_nvtx
def test_a_loss_that_no_longer_holds_is_withdrawn():
    words = ("-t", "nvtx", "--paused", "--keep-last", "1h", "cat")
    with recording(*words) as parent:
        wait_for_rows("losses WHERE cause = 'nothing_captured'")
        kymoprof("control", str(parent.pid), "start")
        parent.communicate("")
    assert tuples("SELECT cause FROM losses") == [("capture_window",), ("keep_last",)]
    assert "Nothing was captured" not in coverage("nvtx")["detail"]


def test_an_import_counts_what_it_did_not_keep():
    sample = "app 1 [000] 1.000000: 1000 cycles:\n\t1 main (app)\n\n"
    other = "app 1 [000] 1.100000: PERF_RECORD_{}\n"
    path = write("perf.txt", sample + other.format("LOST lost 5") + 2 * other.format("COMM: app"))
    assert tuples("SELECT collector, cause, count, unit, effect FROM losses", path) == [
        ("import", "lost", 1, "records of lost samples", "recording"),
        ("import", "skipped", 2, "records that are not samples", "minor"),
        ("import", "omitted", 1, "the CPUs of samples", "minor"),
    ]
    listed = " Skipped: records of lost samples (1), records that are not samples (2)."
    assert listed in coverage("import", path)["detail"]
    result = kymoprof("diff", "--fail-above", "10", path, path, check=False)
    assert result.returncode == 1 and "of import: records of lost samples (1)" in result.stderr


def test_the_table_for_people_says_once_what_no_process_could_have():
    environment = os.environ | {"NVTX_INJECTION64_PATH": "/another/tool.so"}
    record("-t", "nvtx", "sh", "-c", "true", env=environment)
    details = [row["detail"] for row in stats("coverage")]
    assert len(details) > 1 and len(set(details)) == 1 and "another tool" in details[0]
    assert kymoprof("stats", "-r", "coverage", REPORT).stdout.count("unavailable") == 1
