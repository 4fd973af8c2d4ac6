"""A failed or incomplete run has less of everything, and must not pass as a faster run."""

import json
import platform
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from foreign import pprof, write
from harness import (
    KYMOPROF,
    kymoprof,
    needs_nvtx,
    needs_perf,
    program,
    run,
    started,
    tuples,
)
from job_traces import Job

REFUSAL = "--fail-above can't judge these runs, as "


def gate(*words):
    return kymoprof("diff", "--fail-above", "10", *words, check=False)


def refusal(*words):
    result = gate(*words)
    assert result.returncode == 1, result.stderr
    return "\n".join(line for line in result.stderr.splitlines() if REFUSAL in line)


def verdicts(*words):
    table = json.loads(kymoprof("diff", "--format", "json", *words).stdout)
    return {(row["topic"], row["name"]): row["verdict"] for row in table}


def shell(name, script, *options):
    kymoprof("record", "-q", "-t", "nvtx", "-o", name, *options, "sh", "-c", script, check=False)
    return name


def steps(name, count, duration=1000, rank=None):
    job = Job()
    for step in range(count):
        start = job.now
        job.launch("gemm", duration)
        job.wait()
        job.step(step, start)
    return job.save(name, rank)


def made(name, rank=0, parts="host,device"):
    Path(name).parent.mkdir(exist_ok=True)
    run(program("make_job"), name, str(rank), parts)
    return name


def edited(name, *statements):
    """Makes a synthetic recording, by editing a report's SQLite export."""
    kymoprof("export", "--type", "sqlite", "-o", name, made(f"{name}.kymo"))
    with closing(sqlite3.connect(name, isolation_level=None)) as database:
        for statement in statements:
            database.execute(statement)
    return name


def with_loss(name, collector, effect, detail, cause="made_up"):
    row = f"0, '{collector}', '{cause}', '{effect}', '{detail}.'"
    return edited(
        name, f"INSERT INTO losses (source, collector, cause, effect, detail) VALUES ({row})"
    )


def as_of_1_4(name, collector, detail):
    """Format 1.4 stores its losses only as sentences."""
    row = f"0, '{collector}', 'partial', 'All else is well. {detail}. So it is.'"
    insert = f"INSERT INTO coverage (source, collector, status, detail) VALUES ({row})"
    return edited(name, "DROP TABLE losses", insert)


@pytest.mark.parametrize(
    ("ending", "reason"),
    [("exit 7", "exit status 7"), ("kill -KILL $$", "exit status 137 (signal 9)")],
)
def test_a_run_that_failed_is_never_better(ending, reason):
    good, bad = shell("good.kymo", "sleep 0.3"), shell("bad.kymo", ending)
    assert f"the later run (bad.kymo) failed with {reason}" in refusal(good, bad)
    assert f"the earlier run (bad.kymo) failed with {reason}" in refusal(bad, good)
    for words in ((good, bad), (bad, good)):
        assert verdicts(*words)["totals", "duration"] == "differs"
    for words in ((), ("--tree",)):
        assert f"failed with {reason}" in kymoprof("diff", *words, good, bad).stderr


def test_runs_that_failed_alike_are_compared_but_not_judged():
    paths = shell("a.kymo", "sleep 0.3; exit 2"), shell("b.kymo", "exit 2")
    assert refusal(*paths).count("failed with exit status 2") == 2
    assert verdicts(*paths)["totals", "duration"] == "better"


needs_exit_info = pytest.mark.skipif(
    tuple(map(int, re.findall(r"\d+", platform.release())[:2])) < (6, 15),
    reason="before Linux 6.15, only its parent learns a process's exit status",
)


def script(name, *endings):
    """A script that ignores its children's exit statuses. Each child lives long enough to be
    recorded."""
    children = "".join(f"sh -c 'sleep 0.5; {ending}' & " for ending in endings)
    kymoprof("record", "-q", "-o", name, "sh", "-c", f"{children} wait")
    return name


@needs_exit_info
def test_the_exit_status_of_each_child_is_recorded():
    script("a.kymo", "exit 0", "exit 3", "kill -KILL $$", 'exec sh -c "exit 4"')
    ends = "SELECT exit_status FROM processes WHERE parent = 1 AND exit_status NOT NULL ORDER BY 1"
    assert tuples(ends, "a.kymo") == [(0,), (3,), (4,), (137,)]


@needs_exit_info
@pytest.mark.real
def test_a_failure_that_a_script_ignores_is_not_judged():
    Path("work").write_text('#!/bin/sh\nsleep 0.5; test -z "$CRASH" || kill -SEGV $$\n')
    Path("work").chmod(0o755)
    for name, crash in (("a.kymo", ""), ("b.kymo", "yes")):
        run("env", f"CRASH={crash}", KYMOPROF, "record", "-q", "-o", name, "sh", "-c", "./work; :")
    reason = r"run \(b.kymo\) ran `.*work`, which failed with exit status 139 \(signal 11\), unlike"
    assert re.search(reason, refusal("a.kymo", "b.kymo"))
    assert re.search(reason, refusal("b.kymo", "a.kymo"))
    assert gate("b.kymo", "b.kymo").returncode == 0


@needs_exit_info
@pytest.mark.real
def test_a_child_that_may_fail_does_not_stop_the_gate():
    plain = script("a.kymo", "exit 0", "exit 0")
    retried = script("b.kymo", "exit 1", "exit 0", "exit 0")
    stopped = script("c.kymo", "exit 0", "kill -TERM $$")
    for path in (retried, stopped):
        assert REFUSAL not in gate(plain, path).stderr


@needs_nvtx
def test_a_run_that_exits_from_within_a_range_is_not_judged():
    for name, words in (("a.kymo", ()), ("b.kymo", ("early",))):
        kymoprof("record", "-q", "-t", "nvtx", "-o", name, program("annotated"), "give_up", *words)
    assert refusal("a.kymo", "b.kymo").endswith(
        "the later run (b.kymo) exited from within the range `solve`, "
        "which the earlier run (a.kymo) finished"
    )
    assert gate("b.kymo", "b.kymo").returncode == 0


def test_a_large_part_that_is_gone_passes_with_a_warning():
    def phases(name, **durations):
        events, now = [], 0
        for phase, duration in durations.items():
            events.append(
                {"ph": "X", "name": phase, "pid": 1, "tid": 1, "ts": now, "dur": duration}
            )
            now += duration
        return write(name, json.dumps(events))

    whole = phases("a.json", load=4000, solve=6000)
    skipped = gate(whole, phases("b.json", load=4000))
    assert skipped.returncode == 0
    assert "`solve` of ranges took 6.00 ms and is gone" in skipped.stderr
    assert "is gone" not in gate(whole, phases("c.json", load=4000, solve=100)).stderr
    assert "is gone" not in gate(whole, phases("d.json", load=4000, renamed=6000)).stderr


@needs_perf
def test_a_recording_that_did_not_see_the_end_is_unlike_one_that_did():
    whole = shell("a.kymo", "true")
    with started("sleep", "60") as sleeper:
        kymoprof("record", "-q", "-o", "b.kymo", "-p", str(sleeper.pid), "-d", "100ms")
    assert "the later run (b.kymo) has no exit status" in refusal(whole, "b.kymo")
    assert gate("b.kymo", "b.kymo").returncode == 0


def test_a_capture_window_on_one_side_is_not_judged():
    paths = shell("a.kymo", "sleep 0.2"), shell("b.kymo", "sleep 0.2", "-d", "100ms")
    assert "Only the capture window was recorded" in refusal(*paths)


@pytest.mark.parametrize("harm", ["cut", "damaged"])
def test_a_harmed_file_is_not_judged(harm):
    contents = bytearray(Path(made("a.kymo")).read_bytes())
    if harm == "cut":
        del contents[-200:]
    else:
        contents[-400] ^= 1
    write("b.kymo", bytes(contents))
    assert gate("a.kymo", "a.kymo").returncode == 0
    assert re.search(
        r"later run \(b.kymo\) is not whole: .*incomplete", refusal("a.kymo", "b.kymo")
    )
    assert "earlier run (b.kymo) is not whole" in refusal("b.kymo", "a.kymo")


def test_a_gap_is_not_judged_unless_it_lost_nothing():
    whole = made("a.kymo", 1)
    assert "250 events" in refusal(whole, made("b.kymo", 1, "host,device,gap"))
    assert gate(made("c.kymo"), made("d.kymo", 0, "host,device,gap")).returncode == 0


def test_a_job_needs_all_of_its_ranks():
    for rank in (0, 1):
        made(f"a/{rank}.kymo", rank)
        steps(f"c/{rank}.json", 5, rank=rank)
        steps(f"e/{rank}.json", 5 - rank, rank=rank)
    made("b/0.kymo")
    steps("d/0.json", 5, rank=0)
    assert gate("a", "a").returncode == gate("c", "c").returncode == 0
    assert "b is missing rank 1" in refusal("b", "b")
    assert "the later run (d) has 1 rank, and the earlier run (c) has 2" in refusal("c", "d")
    assert "finished 9 iterations in all of its ranks, and the earlier run (c) 10" in refusal(
        "c", "e"
    )
    assert gate("--rank", "0", "c", "d").returncode == 0
    shutil.copytree("a", "f")
    write("f/2.kymo", Path("a/0.kymo").read_bytes()[:10])
    assert "(f) is not whole" in refusal("a", "f")


def test_a_rank_that_failed_is_named():
    for side in "ab":
        for rank in "01":
            Path(side).mkdir(exist_ok=True)
            launch = ("env", f"PMI_RANK={rank}", "PMI_SIZE=2")
            status = 5 if (side, rank) == ("b", "1") else 0
            words = ("record", "-q", "-t", "nvtx", "-o", side, "sh", "-c", f"exit {status}")
            run(*launch, KYMOPROF, *words, check=False)
    assert "failed in rank 1 with exit status 5" in refusal("a", "b")


def test_a_run_with_fewer_iterations_is_judged_only_by_the_iteration():
    paths = steps("a.json", 10), steps("b.json", 4)
    assert "finished 4 iterations, and the earlier run (a.json) 10" in refusal(*paths)
    found = verdicts(*paths)
    assert found["kernels", "gemm"] == found["iterations", "count"] == "differs"
    assert "better" not in verdicts("--per-iteration", *paths).values()
    assert gate("--per-iteration", *paths).returncode == 0
    assert gate("-r", "iterations", *paths).returncode == 0
    assert gate("--per-iteration", "a.json", steps("c.json", 4, 2000)).returncode == 3


def test_one_bad_run_among_several_is_named():
    for number in range(3):
        for side in "abc":
            steps(f"{side}/{number}.json", 2 if (side, number) == ("b", 1) else 6)
    write("c/2.json", Path("c/2.json").read_bytes()[:-300])
    assert "a later run (b/1.json) finished 2 iterations" in refusal("--runs", "a", "b")
    assert "a later run (c/2.json) is not whole" in refusal("--runs", "a", "c")
    write("c/2.json", "main;f 100\n")
    assert "a later run (c/2.json) has no kernels" in refusal("--runs", "-r", "kernels", "a", "c")


def test_a_report_with_only_the_end_of_its_run_is_not_judged():
    short = shell("short.kymo", "sleep 0.3", "--keep-last", "1h")
    assert gate(short, short).returncode == 0
    end = shell("end.kymo", "sleep 1.5", "--keep-last", "100ms")
    assert "only about its last 100 ms are kept" in refusal(end, end)


@pytest.mark.parametrize(
    ("collector", "detail", "topic", "other_topic"),
    [
        ("cpu", "Recording ended early, at the limit of 1.00 MB", "kernels", None),
        ("cpu", "Only 2 of 4 ranks were seen", "kernels", None),
        (
            "cpu",
            "9 records were lost, as the kernel''s 8 KiB rings were full",
            "functions",
            "kernels",
        ),
        ("cuda", "9 records were dropped by CUPTI", "kernels", "functions"),
    ],
)
def test_the_losses_of_format_1_4_stop_the_gate_on_their_topics(
    collector, detail, topic, other_topic
):
    path = as_of_1_4("a.db", collector, detail)
    assert refusal("-r", topic, path, path).endswith(": " + detail.replace("''", "'"))
    assert not other_topic or gate("-r", other_topic, path, path).returncode == 0


@pytest.mark.parametrize(
    ("collector", "effect", "stopped"),
    [
        ("cpu", "recording", {"functions", "kernels"}),
        ("cpu", "events", {"functions"}),
        ("cuda", "events", {"kernels"}),
        ("cuda", "of_a_later_version", {"kernels"}),
        ("cuda", "minor", set()),
    ],
)
def test_a_loss_stops_the_gate_by_its_effect_whatever_its_words(collector, effect, stopped):
    path = with_loss("a.db", collector, effect, "Etwas fehlt")
    for topic in ("functions", "kernels"):
        if topic in stopped:
            assert refusal("-r", topic, path, path).endswith(f"of {collector}: Etwas fehlt")
        else:
            assert gate("-r", topic, path, path).returncode == 0


def test_words_alone_stop_no_gate():
    path = edited("a.db", "UPDATE coverage SET detail = 'Recording ended early.'")
    assert gate(path, path).returncode == 0


def test_a_blind_spot_stops_the_gate_only_where_one_side_has_it():
    detail = "Kernel time, 40.0% of the CPU time, was not sampled; be root"
    blind = with_loss("a.db", "cpu", "blind_spot", detail, "kernel_time")
    earlier = as_of_1_4("b.db", "cpu", detail)
    nameless = as_of_1_4("c.db", "cpu", "12 stacks were cut in code without unwind tables")
    assert gate(blind, blind).returncode == gate(earlier, blind).returncode == 0
    assert gate(edited("d.db"), nameless).returncode == 0
    for path in (blind, earlier):
        assert f"later run ({path}) is not whole, by its coverage of cpu" in refusal("d.db", path)


def test_an_export_of_format_1_4_keeps_its_losses_when_it_is_exported_again():
    earlier = as_of_1_4("a.db", "cuda", "9 records were dropped by CUPTI")
    kymoprof("export", "--type", "sqlite", "-o", "b.db", earlier)
    query = "SELECT cause, count, effect FROM losses WHERE collector = 'cuda'"
    assert tuples(query, earlier) == tuples(query, "b.db") == [("dropped_by_cupti", None, "events")]


def test_a_heap_that_was_not_recorded_does_not_pass():
    kymoprof("record", "-q", "-t", "heap", "-o", "a.kymo", "sh", "-c", "sleep 0.15")
    assert "no record of the heap" in refusal(
        "-r", "memory", "a.kymo", shell("b.kymo", "sleep 0.15")
    )


def test_samples_of_unlike_kinds_do_not_pass_unjudged():
    heap = write("heap.pb", pprof([("inuse_space", "bytes")], [([2], [4096])]))
    result = gate(made("a.kymo", parts="host"), heap)
    assert result.returncode == 1 and "can't judge" in result.stderr


def folded(name, *counts):
    return write(name, "".join(f"main;f{i} {count}\n" for i, count in enumerate(counts) if count))


@pytest.mark.parametrize(
    ("after", "word"),
    [
        ((105000, 15000, 15000, 15000), "slower"),
        ((35000, 5000, 5000, 5000), "faster"),
        ((14000, 15000, 15000, 15000), None),
        ((0, 15000, 15000, 15000), None),
        ((70000, 15000, 15000, 15000), None),
        ((105000, 10000, 10000, 10000), None),
    ],
    ids=["all slower", "all faster", "sum fell", "largest gone", "small ones only", "one only"],
)
def test_most_functions_changed_only_if_the_table_says_so(after, word):
    paths = folded("a.txt", 70000, 10000, 10000, 10000), folded("b.txt", *after)
    said = re.findall(r"most functions got (\w+)", kymoprof("diff", *paths).stderr)
    assert said == ([word] if word else [])
    assert "most functions" not in kymoprof("diff", "-r", "totals", *paths).stderr


def test_an_import_that_got_shorter_says_that_its_end_is_unknown():
    paths = folded("a.txt", 9000), folded("b.txt", 3000)
    result = gate(*paths)
    assert result.returncode == 0 and "has no exit status or iterations" in result.stderr
    assert "exit status" not in kymoprof("diff", *reversed(paths)).stderr
