"""The report outlives kills, damage and a move."""

import fcntl
import os
import random
import shutil
import signal
import time
from pathlib import Path

import pytest
from harness import (
    COLLECTORS,
    KYMOPROF,
    MS,
    REPORT,
    all_summaries,
    area_of,
    coverage,
    helpers_of,
    kymoprof,
    let_timers_fire,
    needs_namespaces,
    needs_nvtx,
    needs_perf,
    ordinary_user,
    program,
    record,
    recording,
    run,
    share,
    started,
    state_of,
    tuples,
    value,
    wait_until,
)

ANNOTATED = program("annotated")


@needs_perf
@needs_nvtx
@pytest.mark.parametrize("victims", ["parent", "witness", "recorder", "parent witness recorder"])
def test_after_sigkill_the_target_runs_on_and_at_most_a_second_is_lost(victims):
    with recording(ANNOTATED, "tick") as process:
        process.stdout.readline()
        began = time.monotonic()
        pids = helpers_of(process.pid) | {"parent": process.pid}
        let_timers_fire(1.9, pids["recorder"])
        killed_ns = (time.monotonic() - began) * 1e9
        for victim in victims.split():
            os.kill(pids[victim], signal.SIGKILL)
        time.sleep(0.3)
        assert state_of(pids["target"]) != "Z"
        ticks = int(process.communicate("\n", timeout=30)[0])
        assert ticks > 0 and process.returncode == (-9 if "parent" in victims else 5)
        wait_until(lambda: state_of(pids["recorder"]) == "Z")

    lost_recorder = "recorder" in victims
    assert ("incomplete" in kymoprof("stats", REPORT).stderr) == lost_recorder
    assert value("SELECT complete FROM sources") == (not lost_recorder)
    assert value("SELECT max(time_ns) FROM samples") > killed_ns - 1000 * MS
    assert value("SELECT max(start_ns) FROM ranges") > killed_ns - 1000 * MS
    assert share("stack LIKE '%;main;%tick;spin_for%'") > 80
    assert tuples("SELECT name FROM ranges WHERE duration_ns IS NULL ORDER BY depth") == [
        ("iteration 5",),
        ("stuck here",),
    ]
    assert tuples("SELECT iteration, duration_ns FROM iterations") == [(5, None)]
    assert value("SELECT count(*) FROM coverage WHERE pid") == len(COLLECTORS)
    assert ("cut short" in coverage("nvtx")["detail"]) == lost_recorder


@needs_nvtx
def test_a_killed_target_leaves_all_its_ranges():
    with recording(ANNOTATED, "tick") as process:
        os.kill(int(process.stdout.readline()), signal.SIGKILL)
        assert process.wait(30) == -signal.SIGKILL
    assert value("SELECT duration_ns FROM ranges WHERE name = 'stuck here'") is None


def test_shared_memory_is_removed_after_a_clean_run_and_by_the_run_after_a_killed_one():
    """Any other recording on this machine may remove the file first, so don't expect it to stay."""
    with recording("sh", "-c", "echo; read line") as process:
        process.stdout.readline()
        pids = helpers_of(process.pid)
        abandoned = area_of(process.pid)
        file = abandoned.open()
    with file:
        wait_until(lambda: all(state_of(pid) == "Z" for pid in pids.values()))
        fcntl.flock(file, fcntl.LOCK_SH)
    clean = Path(record("sh", "-c", "readlink /proc/$PPID/fd/* | grep area-").stdout.strip())
    assert not abandoned.exists() and not clean.exists()
    assert os.listdir() == [REPORT]


@needs_nvtx
@needs_namespaces
def test_two_users_record_at_once_after_a_killed_run_and_leave_nothing_behind():
    """The first user's run is killed. Each later run continues until the other is running too."""
    script = """mount -t tmpfs none /dev/shm; mkdir -m 1777 tmp; export TMPDIR=$PWD/tmp
        as() { setpriv --reuid="$1" --regid="$1" --clear-groups "${@:2}"; }
        as 54321 setsid -w bin/kymoprof record -o killed sh -c 'kill -KILL 0'
        [ -s /dev/shm/* ] && flock /dev/shm/* echo abandoned
        for user in 54321 54322; do
            until [ -s 54321.out ] && [ -s 54322.out ]; do sleep 0.01; done |
                as $user bin/kymoprof record -o $user ./annotated tick > $user.out &
        done
        wait; find /dev/shm tmp -mindepth 1"""
    with ordinary_user(ANNOTATED) as (_, folder):
        result = run("unshare", "--mount", "bash", "-c", script, cwd=folder, check=False)
        assert result.stdout == "abandoned\n"
        for user in ("54321", "54322"):
            ticks = int((folder / f"{user}.out").read_text().split()[1])
            query = "SELECT complete, count(*) FROM sources, ranges WHERE name = 'tick'"
            assert tuples(query, folder / f"{user}.kymo") == [(1, ticks)]


@needs_nvtx
def test_a_report_is_read_while_it_is_written():
    query = "SELECT count(*), max(substr(name, 15) + 1) FROM ranges WHERE name LIKE 'stride%'"
    counts = [0]
    with recording(ANNOTATED, "march", "100") as process:
        process.stdout.readline()
        while len(set(counts)) < 4:
            result = kymoprof("sql", "--format", "csv", REPORT, query)
            count, reached = result.stdout.splitlines()[1].split(",")
            assert "incomplete" in result.stderr and "damaged" not in result.stderr
            assert int(count) == int(reached or 0) >= counts[-1]
            counts.append(int(count))
            time.sleep(0.05)
        strides = int(process.communicate("\n")[0])
    assert tuples(query) == [(strides, strides)]


@needs_nvtx
def test_every_rank_opens_after_sigterm_and_sigkill_two_seconds_later():
    """Ranks 0 and 1 end at the first signal, and the others ignore it."""
    script = """for rank in 0 1 2 3; do
            [ $rank -lt 2 ] || trap '' TERM
            PMI_RANK=$rank PMI_SIZE=4 "$@" &
        done; wait"""
    words = (KYMOPROF, "record", "-o", "job", program("steady"), "1000", "50")
    with started("bash", "-c", script, "-", *words) as job:
        query = "SELECT count(DISTINCT source) FROM ranges"
        wait_until(
            lambda: kymoprof("sql", "job", query, check=False).stdout.endswith(" 4\n"), pause_s=0.2
        )
        os.killpg(job.pid, signal.SIGTERM)
        time.sleep(2)
        # On a busy machine, completing the reports of the exited ranks may take longer.
        wait_until(lambda: value("SELECT sum(complete) FROM sources", "job") == 2, pause_s=0.2)
    ends = tuples("SELECT rank, complete, exit_status FROM sources ORDER BY rank", "job")
    assert ends == [(0, 1, 143), (1, 1, 143), (2, 0, None), (3, 0, None)]
    last_ns = [
        value("SELECT max(start_ns) FROM ranges", f"job/rank-{rank}.kymo") for rank in (0, 3)
    ]
    assert last_ns[1] > last_ns[0] + 500 * MS


@needs_perf
def test_the_answers_travel_without_the_binary_and_with_another():
    shutil.copy(program("split"), "app")
    record("./app", "0.3")

    def answers(path):
        return [
            kymoprof(*words).stdout
            for words in (
                ("stats", "-r", all_summaries(), path),
                ("sql", path, "SELECT * FROM samples JOIN frames USING (stack_id)"),
                ("export", "--type", "folded", path),
            )
        ]

    before, contents = answers(REPORT), Path(REPORT).read_bytes()
    moved = Path("바탕 화면/보고서 1.kymo")
    moved.parent.mkdir()
    Path(REPORT).rename(moved)
    Path("app").unlink()
    assert answers(moved) == before and all("sixty" in answer for answer in before)
    shutil.copy(program("stacks"), "app")
    assert answers(moved) == before and moved.read_bytes() == contents


@needs_perf
def test_a_real_report_that_is_cut_or_flipped_opens_with_a_warning():
    record(program("split"), "1.2")
    whole, places = Path(REPORT).read_bytes(), random.Random(2)
    for _ in range(25):
        offset = places.randrange(1500, len(whole))
        flipped = whole[:offset] + bytes([whole[offset] ^ 0xFF]) + whole[offset + 1 :]
        for damaged in (whole[:offset], flipped):
            Path("damaged.kymo").write_bytes(damaged)
            assert "warning" in kymoprof("stats", "-r", all_summaries(), "damaged.kymo").stderr


@pytest.mark.parametrize(
    ("contents", "cause"),
    [(b"", "is empty"), (b"PERFILE2" + bytes(500), "not a kymoprof report"), (None, "No such")],
)
def test_a_file_with_nothing_readable_is_an_error(contents, cause):
    if contents is not None:
        Path("x.kymo").write_bytes(contents)
    for words in (["stats"], ["query"], ["export", "--type", "folded"], ["sql"]):
        query = ["SELECT 1"] * (words == ["sql"])
        result = kymoprof(*words, "x.kymo", *query, check=False)
        assert (result.returncode, result.stdout) == (1, "")
        assert "x.kymo" in result.stderr and cause in result.stderr
