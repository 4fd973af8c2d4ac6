"""A report that the program deletes, moves or overwrites is put back, and the program unharmed."""

import os
import shlex
from pathlib import Path

import pytest
from harness import (
    KYMOPROF,
    coverage,
    kymoprof,
    kymoprofs_of,
    let_timers_fire,
    needs_nvtx,
    program,
    started,
    tuples,
    value,
    wait_for_rows,
    wait_until,
)

pytestmark = [needs_nvtx, pytest.mark.unhurried]
ANNOTATED = shlex.quote(str(program("annotated")))
REPORT, RECOVERED = Path("out/deep/run.kymo"), Path("out/deep/run-recovered.kymo")
WAYS = {
    "here": (),
    "gathered": ("--launcher", "env PMI_RANK=0 PMI_SIZE=1"),
    "limited": ("--keep-last", "1h"),
}
# The script waits until its first range is in the report, so that there is something to lose.
BEFORE = f"""{ANNOTATED} names before
    until '{KYMOPROF}' sql {REPORT} 'SELECT name FROM ranges' 2>&1 | grep -q ^before
    do sleep 0.1; done"""
AFTER = f"{ANNOTATED} names after"


def words_to_record(script, *options):
    REPORT.parent.mkdir(parents=True, exist_ok=True)
    return "record", "-t", "nvtx", "-o", REPORT, *options, "sh", "-ec", script


def files():
    return sorted(path for path in Path().rglob("*") if path.is_file())


def is_whole(path):
    names = tuples("SELECT name FROM ranges ORDER BY start_ns", path)
    return names == [("before",), ("after",)] and value("SELECT complete FROM sources", path)


@pytest.mark.parametrize(
    ("deed", "way"),
    [
        (f"rm {REPORT}", "here"),
        ("rm -r out; sleep 1; mkdir out out/deep", "here"),
        (f": > {REPORT}", "here"),
        (f"echo mine > {REPORT}; sleep 1; rm {REPORT}", "here"),
        *(("rm -r out", way) for way in WAYS),
    ],
)
def test_the_report_is_put_back(deed, way):
    result = kymoprof(*words_to_record(f"{BEFORE}; {deed}; {AFTER}", *WAYS[way]))
    assert files() == [REPORT] and is_whole(REPORT) and REPORT.stat().st_mode & 0o777 == 0o600
    assert "has been put back" in result.stderr and "warning" not in result.stderr


@pytest.mark.parametrize("way", ["here", "gathered"])
@pytest.mark.parametrize(
    "deed",
    [
        f"rm {REPORT}; echo mine > {REPORT}",
        f"echo mine > new; mv new {REPORT}",
        f"echo mine > {REPORT}",
        f"head -c 99999 /dev/zero > {REPORT}; echo mine >> {REPORT}",
        f"echo mine >> {REPORT}",
    ],
)
def test_a_file_of_the_programs_is_left_alone(deed, way):
    script = f"{BEFORE}; {deed}; cp {REPORT} copy; {AFTER}"
    result = kymoprof(*words_to_record(script, *WAYS[way]))
    assert REPORT.read_bytes() == Path("copy").read_bytes() and b"mine" in REPORT.read_bytes()
    assert files() == [Path("copy"), RECOVERED, REPORT] and is_whole(RECOVERED)
    assert f"kymoprof stats {RECOVERED.resolve()}" in result.stderr


@pytest.mark.lengthy
def test_keep_last_does_not_turn_over_a_file_of_the_programs():
    march = f"sleep 3 | {ANNOTATED} march 1"
    script = f"sleep 0.5; rm {REPORT}; echo mine > {REPORT}; {march}; {AFTER}"
    kymoprof(*words_to_record(script, "--keep-last", "0.2"))
    assert REPORT.read_text() == "mine\n" and files() == [RECOVERED, REPORT]
    assert value("SELECT count(*) FROM ranges WHERE name = 'after'", RECOVERED) == 1


def test_a_folder_that_was_moved_away_and_its_successor_both_have_the_report():
    kymoprof(*words_to_record(f"{BEFORE}; mv out old; mkdir out; {AFTER}"))
    assert is_whole(REPORT) and is_whole("old/deep/run.kymo")


def test_a_draft_that_is_deleted_at_once_is_put_back_too():
    words = words_to_record(f"rm -r out; {ANNOTATED} names before after", "-f")
    REPORT.write_text("earlier")
    assert "warning" not in kymoprof(*words).stderr
    assert files() == [REPORT] and is_whole(REPORT)


def test_it_is_back_in_time_for_a_kill():
    script = f"{BEFORE}; rm -r out; mkdir -p out/deep; {AFTER}; echo; read line"
    query = "SELECT name FROM ranges"
    with started(KYMOPROF, *words_to_record(script)) as job:
        job.stdout.readline()
        wait_until(
            lambda: "after" in kymoprof("sql", REPORT, query, check=False).stdout, pause_s=0.1
        )
    assert tuples(query, REPORT) == [("before",), ("after",)]


def test_nothing_is_added_to_a_folder_while_it_is_being_removed():
    """Imitates `rm -r`: the report is deleted first, and deleting the rest takes a long time."""
    script = f"""mkdir out/deep/sub; touch $(seq -f out/deep/sub/%g 30); rm {REPORT}
        for i in $(seq 30); do rm out/deep/sub/$i; sleep 0.1; done
        rmdir out/deep/sub out/deep; {ANNOTATED} names before after"""
    kymoprof(*words_to_record(script))
    assert is_whole(REPORT)


def test_where_its_folder_became_a_file_it_goes_to_tmpdir():
    Path("tmp").mkdir()
    words = words_to_record(f"{BEFORE}; rm -r out; touch out; {AFTER}")
    result = kymoprof(*words, env=os.environ | {"TMPDIR": str(Path("tmp").resolve())})
    assert is_whole("tmp/run.kymo") and "the report is in" in result.stderr


def test_of_a_long_report_that_is_overwritten_the_start_and_the_names_are_left():
    script = f"{ANNOTATED} noise 35000; echo; read line; exec {ANNOTATED} march 1"
    with started(KYMOPROF, *words_to_record(script)) as job:
        job.stdout.readline()
        wait_for_rows("ranges GROUP BY length(name) HAVING count(*) = 35000", REPORT)
        print(file=job.stdin, flush=True)
        job.stdout.readline()
        wait_for_rows("ranges WHERE name LIKE 'stride%'", REPORT)
        REPORT.write_bytes(b"")
        let_timers_fire(0.5, *kymoprofs_of(job.pid))
        strides, errors = job.communicate("\n")
    assert "which the program overwrote" in errors and files() == [REPORT]
    assert "overwrote" in coverage("nvtx", REPORT)["detail"]
    assert value("SELECT complete FROM sources", REPORT) == 0
    last = f"name IN ('whole run', 'stride number {int(strides) - 1}')"
    assert value(f"SELECT count(duration_ns) FROM ranges WHERE {last}", REPORT) == 2
    assert value("SELECT count(*) FROM ranges WHERE length(name) = 100", REPORT) > 10_000
    assert value("SELECT count(*) FROM ranges WHERE name = '[lost]'", REPORT) == 0


def test_where_even_its_names_were_too_many_to_keep_the_recording_ends():
    script = f"{ANNOTATED} noise 100000; echo; read line; {AFTER}"
    with started(KYMOPROF, *words_to_record(script)) as job:
        job.stdout.readline()
        wait_for_rows("ranges GROUP BY length(name) HAVING count(*) = 100000", REPORT)
        REPORT.write_bytes(b"")
        let_timers_fire(0.5, *kymoprofs_of(job.pid))
        errors = job.communicate("\n")[1]
    assert job.returncode == 0 and "holds only the start of the run" in errors
    assert value("SELECT complete FROM sources", REPORT) == 0
    assert tuples("SELECT DISTINCT length(name) FROM ranges", REPORT) == [(100,)]
