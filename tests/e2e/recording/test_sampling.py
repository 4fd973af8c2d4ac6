"""CPU samples, threads and counters of programs whose true answer is known."""

import os
import signal
from pathlib import Path

import pytest
from harness import (
    COLLECTORS,
    KYMOPROF,
    MS,
    REPORT,
    children_of,
    coverage,
    helpers_of,
    is_root,
    kymoprof,
    let_compute,
    needs_kernel_frames,
    needs_namespaces,
    needs_perf,
    needs_unprivileged_perf,
    ordinary_user,
    program,
    record,
    recording,
    rows,
    run,
    share,
    started,
    stats,
    stop,
    tuples,
    value,
    wait_for_rows,
    wait_until,
)

pytestmark = [needs_perf, pytest.mark.lengthy]
SPLIT = program("split")
BEHAVIOUR = program("behaviour")
needs_two_cpus = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it needs two CPUs")


def has_samples():
    return "Hotspots" in kymoprof("stats", REPORT, check=False).stdout


def assert_split(report=REPORT):
    totals = {row["function"]: row["total_percent"] for row in stats("hotspots", report=report)}
    for function, percent in (("sixty", 60), ("thirty", 30), ("ten", 10)):
        assert totals[function] == pytest.approx(percent, abs=3)
    assert share("rooted", report=report) >= 99


@pytest.mark.parametrize("name", ["split", "split_static"])
def test_a_known_split_is_reported_within_three_points(name):
    record(program(name), "2")
    assert_split()
    assert value("SELECT sum(weight_ns) FROM samples") == pytest.approx(2000 * MS, rel=0.25)


def test_the_rate_can_be_chosen_and_is_stated():
    record("-F", "200", SPLIT, "1")
    assert tuples("SELECT DISTINCT weight_ns FROM samples") == [(pytest.approx(5 * MS, rel=0.02),)]
    assert 150 <= value("SELECT count(*) FROM samples") <= 250
    assert "asked for 200 Hz, got" in coverage("cpu")["detail"]


@needs_unprivileged_perf
def test_an_ordinary_user_gets_whole_stacks_and_is_told_of_kernel_time():
    with ordinary_user(SPLIT) as (user, folder):
        run(*user, "bin/kymoprof", "record", "-o", "run", "./split", "2", cwd=folder)
        assert_split(folder / REPORT)
        assert "% of the CPU time, was not sampled" in coverage("cpu", folder / REPORT)["detail"]


@needs_unprivileged_perf
@pytest.mark.skipif(len(os.sched_getaffinity(0)) > 8, reason="64 KiB holds rings for 8 CPUs")
def test_eight_recorders_share_a_small_lock_limit():
    script = """ulimit -l 64
        for i in 1 2 3 4 5 6 7 8; do bin/kymoprof record -q -o r$i ./split 0.5 & done; wait"""
    with ordinary_user(SPLIT) as (user, folder):
        run(*user, "bash", "-c", script, cwd=folder)
        for number in range(1, 9):
            report = folder / f"r{number}.kymo"
            assert value("SELECT count(*) FROM samples WHERE stack LIKE '%sixty%'", report) > 100


def test_every_process_of_a_tree_has_its_rows():
    record("sh", "-c", f"'{SPLIT}' 0.2; ('{SPLIT}' 0.1); exit 3", check=False)
    root, *others = rows("SELECT * FROM processes ORDER BY start_ns")
    assert (root["parent"], root["exit_status"]) == (None, 3)
    assert all(row["parent"] == root["process"] and row["end_ns"] for row in others)
    assert tuples(
        """SELECT substr(command, -3), count(*) > 50 FROM samples JOIN processes USING (process)
           WHERE stack LIKE '%sixty%' GROUP BY process ORDER BY process"""
    ) == [("0.2", 1), ("0.1", 1)]
    covered = value("SELECT count(DISTINCT process || collector) FROM coverage WHERE pid")
    assert covered == len(COLLECTORS) * (1 + len(others))


def test_a_process_that_outlives_the_program_is_listed():
    with recording("sh", "-c", "sleep 300 >/dev/null 2>&1 & read line") as process:
        wait_for_rows("processes WHERE command = 'sleep 300'")
        assert "Data is missing for 1 process" in process.communicate("\n")[1]
    assert "still running" in value(
        "SELECT detail FROM coverage WHERE pid AND collector = 'cpu' AND status = 'partial'"
        " AND process IN (SELECT process FROM processes WHERE command = 'sleep 300')"
    )


def test_threads_have_names_and_their_running_and_waiting_time():
    record(BEHAVIOUR, "threads", "0.8")
    threads = {row["name"]: row for row in stats("threads")}
    assert 750 * MS < threads["worker"]["running_ns"] < 1600 * MS
    assert threads["sleeper"]["waiting_ns"] > 790 * MS
    assert threads["sleeper"]["running_ns"] < 50 * MS
    # A thread's spans follow each other without gaps, and samples fall in the running ones.
    assert not tuples(
        """SELECT tid FROM thread_states GROUP BY tid
           HAVING sum(duration_ns) != max(start_ns + duration_ns) - min(start_ns)"""
    )
    assert tuples(
        """SELECT DISTINCT state FROM samples s JOIN thread_states t USING (tid)
           WHERE time_ns > start_ns AND time_ns < start_ns + duration_ns"""
    ) == [("running",)]


def test_process_counters_follow_memory_faults_and_io():
    record(BEHAVIOUR, "consume")
    peaks = dict(tuples("SELECT name, max(value) FROM counters WHERE pid GROUP BY name"))
    assert 100e6 < peaks["rss"] < 120e6 and 100e6 < peaks["peak_rss"] < 120e6
    assert 5e6 <= peaks["write_bytes"] < 5.1e6
    used_ns = value(
        """SELECT sum(value / 100 * span_ns) FROM (SELECT value,
           time_ns - lag(time_ns, 1, 0) OVER (ORDER BY time_ns) AS span_ns
           FROM counters WHERE name = 'cpu')"""
    )
    assert used_ns == pytest.approx(stats("threads")[0]["running_ns"], rel=0.25)
    assert peaks["cpu"] < 130
    assert peaks["minor_faults"] > 50


def test_time_in_short_threads_is_stated_where_thread_states_are_off():
    result = record("-F", "500", "--no-thread-states", BEHAVIOUR, "brief")
    assert "of the CPU time has no samples" in result.stderr


def test_thread_states_can_be_turned_off():
    record("--no-thread-states", SPLIT, "0.1")
    [thread] = stats("threads")
    assert thread["samples"] > 50 and thread["running_ns"] is None


@needs_kernel_frames
def test_kernel_frames_continue_the_user_stack():
    record("dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=10000")
    assert share("module = '[kernel]' AND stack LIKE '%read%;%sys_read;%'") > 50


def test_delay_and_duration_bound_the_recording_and_the_program_goes_on():
    assert record("-y", "1.2", BEHAVIOUR, "phases", check=False).returncode == 7
    assert share("stack LIKE '%;early;%'") == 0 and share("stack LIKE '%;late;%'") > 90
    assert value("SELECT min(start_ns) FROM thread_states") == 1200 * MS

    assert record("-d", "1.2", BEHAVIOUR, "phases", check=False).returncode == 7
    assert share("stack LIKE '%;late;%'") == 0 and share("stack LIKE '%;early;%'") > 90
    assert tuples("SELECT exit_status, complete, end_ns FROM sources") == [(7, 1, 1200 * MS)]


def test_a_delay_longer_than_the_program_is_explained():
    assert "Nothing was captured" in record("-y", "60", "true").stderr


def names_of_children(pid):
    return [Path(f"/proc/{child}/comm").read_text().strip() for child in children_of(pid)]


def test_attaching_covers_threads_and_children_and_leaves_them_running():
    script = f"'{BEHAVIOUR}' threads 60 & '{SPLIT}' 60; wait"
    with started("sh", "-c", script) as target:
        wait_until(lambda: names_of_children(target.pid) == ["behaviour", "split"])
        target.stdout.readline()
        record("-p", str(target.pid), "-d", "1")
        assert target.poll() is None
    assert share("stack LIKE '%;work;%'") > 20 and share("stack LIKE '%main;sixty%'") > 10
    assert share("rooted") >= 99
    assert coverage("nvtx")["status"] == "unavailable"
    assert value("SELECT count(*) FROM processes") == 3
    # No thread is counted twice.
    assert value("SELECT max(n) FROM (SELECT count(*) AS n FROM samples GROUP BY tid)") < 1050


@pytest.mark.parametrize("ending", ["interrupt", "exit"])
def test_an_attached_recording_ends_whole(ending):
    with started(SPLIT, "60") as target, recording("-p", str(target.pid)) as process:
        wait_until(has_samples)
        if ending == "exit":
            target.kill()
        else:
            process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
    assert value("SELECT complete FROM sources") == 1


def test_attaching_follows_an_exec_from_a_second_thread():
    with started(BEHAVIOUR, "exec", SPLIT, "0.3") as target:
        target.stdout.readline()
        with recording("-p", str(target.pid)) as process:
            wait_until(lambda: "Threads" in kymoprof("stats", REPORT, check=False).stdout)
            target.communicate("\n")
            assert process.wait(30) == 0
    assert share("stack LIKE '%main;sixty%'") > 40


@needs_unprivileged_perf
@pytest.mark.skipif(not is_root, reason="it needs a second user")
def test_attaching_to_another_users_process_is_refused_at_once():
    with ordinary_user() as (user, folder), started("sleep", "60") as target:
        result = run(
            *user, "bin/kymoprof", "record", "-p", str(target.pid), cwd=folder, check=False
        )
    assert result.returncode == 125 and "Permission denied" in result.stderr


def test_records_lost_to_a_stalled_recorder_are_counted():
    with recording(SPLIT, "300") as process:
        wait_until(has_samples)
        pids = helpers_of(process.pid)
        stop(pids["recorder"])
        let_compute(0.6, pids["target"])
        os.kill(pids["recorder"], signal.SIGCONT)
        # The kernel reports lost samples only when the next sample fits in the ring.
        wait_for_rows("coverage WHERE detail LIKE '%records were lost%'")
        os.kill(pids["target"], signal.SIGKILL)
        assert "records were lost" in process.communicate()[1]
    assert coverage("cpu")["status"] == "partial"


@needs_two_cpus
def test_a_child_on_a_cpu_outside_the_starting_affinity_is_sampled():
    first, second = map(str, sorted(os.sched_getaffinity(0))[:2])
    child = f"taskset -c {second} '{SPLIT}' 0.3; true"
    run("taskset", "-c", first, KYMOPROF, "record", "-o", REPORT, "sh", "-c", child)
    assert value("SELECT count(*) FROM samples WHERE stack LIKE '%main;sixty%'") > 150
    assert not tuples("SELECT detail FROM coverage WHERE detail LIKE '%moved to CPUs%'")


@needs_two_cpus
@needs_unprivileged_perf
def test_a_move_to_a_cpu_for_which_no_memory_could_be_locked_is_reported():
    cpu = str(min(os.sched_getaffinity(0)))
    with ordinary_user(BEHAVIOUR) as (user, folder):
        words = (
            "taskset",
            "-c",
            cpu,
            "bin/kymoprof",
            "record",
            "-o",
            REPORT,
            "./behaviour",
            "widen",
        )
        many_ranks = os.environ | {"RANK": "0", "LOCAL_RANK": "0", "LOCAL_WORLD_SIZE": "100000"}
        run(*user, "prlimit", "--memlock=0", *words, cwd=folder, env=many_ranks)
        query = "SELECT detail FROM coverage WHERE pid AND collector = 'cpu'"
        assert "moved to CPUs" in value(query, folder / REPORT)


@needs_unprivileged_perf
@pytest.mark.skipif(not is_root, reason="making a set-uid program needs root")
def test_a_set_uid_program_runs_and_is_reported_as_out_of_reach():
    with ordinary_user(SPLIT) as (user, folder):
        (folder / "split").chmod(0o4755)
        words = ("bin/kymoprof", "record", "-o", "run", "sh", "-c", "./split 0.3")
        assert run(*user, *words, cwd=folder).stdout == "done\n"
        query = "SELECT count(*) FROM coverage WHERE collector = 'cpu' AND detail LIKE '%set-uid%'"
        assert value(query, folder / REPORT) == 1


@needs_namespaces
def test_a_program_inside_a_container_is_named():
    Path("private").mkdir()
    inside = f"mount -t tmpfs none private && cp '{SPLIT}' private/app && private/app 0.3"
    record("unshare", "--mount", "--pid", "--fork", "sh", "-c", inside)
    assert share("stack LIKE '%main;sixty;spin_for%'") > 40


@needs_namespaces
def test_times_agree_inside_a_time_namespace():
    words = (KYMOPROF, "record", "-o", REPORT, SPLIT, "0.3")
    run("unshare", "--time", "--monotonic", "5000", "--fork", *words)
    first, last = tuples("SELECT min(time_ns), max(time_ns) FROM samples")[0]
    assert 0 < first < last <= value("SELECT end_ns FROM sources")
