"""A recording outlasts a full disk, and leaves the last free bytes to the program."""

from pathlib import Path

import pytest
from full_disk import (
    ANNOTATED,
    DISK_BYTES,
    check_that_recording_resumes,
    recording_on_small_disk,
)
from harness import (
    REPORT,
    children_of,
    coverage,
    helpers_of,
    kymoprof,
    memory_kb,
    needs_namespaces,
    needs_nvtx,
    tuples,
    value,
    wait_until,
)

pytestmark = [needs_nvtx, needs_namespaces, pytest.mark.unhurried]
WAYS = {
    "here": (),
    "gathered": ("--launcher", "env PMI_RANK=0 PMI_SIZE=1"),
    "limited": ("--max-size", "7M", "--keep-last", "1h"),
}


@pytest.mark.parametrize("way", WAYS)
def test_recording_resumes_when_the_disk_has_room_and_tells_the_gap(way):
    check_that_recording_resumes(*WAYS[way])
    kymoprof("merge", "-o", "merged.kymo", REPORT)
    assert coverage("nvtx", "merged.kymo") == coverage("nvtx")


def test_a_short_time_without_space_costs_nothing_and_little_space_is_left_alone():
    script = f"{ANNOTATED} distinct 500; echo; read line"
    with recording_on_small_disk((), script) as disk:
        disk.fill()
        disk.free(100_000)
        spared = disk.free_bytes()
        disk.finish_step()
        assert disk.free_bytes() == spared and disk.count("request%") == 0
        disk.free()
        wait_until(lambda: disk.count("request%") == 500, pause_s=0.1)
        assert "warning" not in disk.job.communicate("\n")[1]
    assert kymoprof("stats", REPORT).stderr == ""
    assert coverage("nvtx")["status"] == "collected" and "no gap" in coverage("nvtx")["detail"]


def test_the_report_itself_leaves_room_until_the_program_has_ended(monkeypatch):
    monkeypatch.setenv("TMPDIR", "disk")
    with recording_on_small_disk((), f"{ANNOTATED} noise 150000; echo; read line") as disk:
        disk.go_on()
        disk.job.stdout.readline()
        wait_until(lambda: disk.free_bytes() <= DISK_BYTES // 16)
        disk.let_recorder_flush()
        assert disk.free_bytes() > DISK_BYTES // 17
        errors = disk.job.communicate("\n")[1]
    assert disk.job.returncode == 0 and "No space left on device" in errors
    assert "incomplete" in kymoprof("stats", REPORT).stderr
    assert 80_000 < value("SELECT count(*) FROM ranges") < 120_000


def test_where_the_disk_stays_full_the_report_is_finished_in_tmpdir(monkeypatch):
    Path("spare").mkdir()
    monkeypatch.setenv("TMPDIR", "spare")
    with recording_on_small_disk((), f"{ANNOTATED} distinct 9000; exit 3") as disk:
        disk.fill()
        errors = disk.job.communicate("\n")[1]
    assert disk.job.returncode == 3 and f"finished as spare/{REPORT}" in errors
    query = "SELECT complete, count(*) FROM sources, ranges"
    assert tuples(query, f"spare/{REPORT}") == [(1, 9001)] and tuples(query)[0][0] == 0


def test_a_required_collector_does_not_pass_with_a_gap():
    script = f"{ANNOTATED} noise 30000; echo; read line; {ANNOTATED} names lost; echo; read line"
    with recording_on_small_disk(("--require", "nvtx"), script) as disk:
        disk.fill()
        disk.finish_step()
        disk.finish_step()
        disk.free()
        assert "nvtx is required" in disk.job.communicate("\n")[1]
    assert disk.job.returncode == 125
    query = """SELECT status FROM coverage JOIN processes USING (process) ORDER BY start_ns"""
    assert tuples(query)[:2] == [("partial",), ("collected",)]


@pytest.mark.slow
def test_memory_stays_flat_while_a_flood_of_names_waits():
    """Each round makes 75 MB of names. The recorder must drop the names that no row uses."""
    flood = f"{ANNOTATED} noise 1000000; echo; read line"
    script = f"{flood}; {flood}; {flood}; {ANNOTATED} names after"
    peaks_kb = []
    with recording_on_small_disk((), script, size=64 << 20) as disk:
        recorder = helpers_of(children_of(disk.job.pid)[0])["recorder"]
        disk.fill()
        for _ in range(3):
            disk.go_on()
            disk.job.stdout.readline()
            peaks_kb.append(memory_kb(recorder, "VmHWM"))
        disk.free(64 << 20)
        wait_until(lambda: disk.report.stat().st_size > 10 << 20)
        disk.job.communicate("\n")
    assert peaks_kb[2] < peaks_kb[0] + 25_000, peaks_kb
    assert value("SELECT count(*) FROM ranges WHERE name IN ('before', 'after')") == 2
    assert value("SELECT count(*) FROM processes WHERE command LIKE '%noise%0'") == 3
    assert value("SELECT count(*) FROM ranges WHERE name = '[lost]'") == 0
