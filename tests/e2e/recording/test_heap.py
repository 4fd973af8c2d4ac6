"""--trace heap on programs whose allocations are known."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from harness import (
    MS,
    REPORT,
    coverage,
    coverage_of_processes,
    heap_sites,
    helpers_of,
    kymoprof,
    let_timers_fire,
    library,
    memory_limit,
    needs_32_bit,
    program,
    record,
    record_under,
    recording,
    run,
    state_of,
    stats,
    stop,
    tuples,
    value,
    wait_until,
    without_perf,
)

ALLOCATING = program("allocating")
WIDTHS = [ALLOCATING, pytest.param(program("allocating_32"), marks=needs_32_bit)]
ALLOCATORS = [None, "libjemalloc.so.2", "libtcmalloc_minimal.so.4"]
MB = 1_000_000
KNOWN = {
    "churn": (1000, 100_000, 0, 0),
    "leak": (7, 7000, 7000, 7000),
    "make_peak": (10, 10 * MB, 10 * MB, 0),
    "leak_after_peak": (1, 50_000, 0, 50_000),
    "align": (4, 1 + 640 + 20 + 3000, 0, 0),
    # The block that could not grow is still held.
    "resize": (3, 10 + 200_000 + 3000, 0, 3000),
}


def record_heap(*words, **options):
    return record("-t", "heap", *words, **options)


def over(allocator):
    return os.environ | ({"LD_PRELOAD": library(allocator)} if allocator else {})


def sites_of_main():
    return heap_sites("stack LIKE '%;main;%'")


@pytest.mark.parametrize("path", WIDTHS)
def test_counts_bytes_peak_and_leaks_are_exact(path):
    record_heap(path, "known")
    assert heap_sites() == KNOWN
    assert value("SELECT min(stack LIKE '_start;%;main;run_mode;known;%') FROM heap_sites") == 1
    assert tuples(
        "SELECT max(value), min(unit) FROM counters WHERE name = 'heap'",
    ) == [(10 * MB + 7000, "B")]
    assert (
        value("SELECT value FROM counters WHERE name = 'heap' ORDER BY time_ns DESC LIMIT 1")
        == 60_000
    )
    assert coverage_of_processes("heap")[0][1:] == ("collected", "1,025 allocations.")


@pytest.mark.parametrize("allocator", ALLOCATORS[1:])
def test_another_allocator_gives_the_same(allocator):
    record_heap(ALLOCATING, "known", env=over(allocator))
    assert sites_of_main() == KNOWN
    # What the allocator maps for itself is not counted again.
    assert value("SELECT sum(peak_bytes) FROM heap_sites") < 10.2 * MB
    maps = record_heap("cat", "/proc/self/maps", env=over(allocator)).stdout
    assert allocator in maps


def test_no_perf_events_are_needed():
    record_under(without_perf(), "-t", "heap", "sh", "-c", f"'{ALLOCATING}' known; true")
    assert heap_sites("stack LIKE '%;known;%'") == KNOWN
    assert coverage("heap")["status"] == "collected"


OPERATORS = {
    "use_every_form": (9, 2 * (40 + 120) + 256 + 512 + 256 + 8 + 256, 256),
    "after_exception": (1, 40, 40),
}


def check_operators(result):
    assert result.stdout == "handler\ncaught\n"
    sites = {name: (count, size, leak) for name, (count, size, _, leak) in heap_sites().items()}
    assert {name: sites[name] for name in OPERATORS} == OPERATORS
    [vector] = [row for row in stats("churn") if row["origin"] == "fill_vector"]
    assert (vector["allocated_bytes"], vector["leaked_bytes"]) == (12345, 0)


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_every_form_of_new_counts_once_for_its_caller(allocator):
    check_operators(record_heap(program("operators"), env=over(allocator)))


def test_new_works_in_a_library_that_a_c_program_loads():
    check_operators(record_heap(ALLOCATING, "plugins", program("liboperators_library.so")))


@pytest.mark.parametrize("path", WIDTHS)
def test_anonymous_mappings_count_by_the_page(path):
    record_heap(path, "mappings")
    # The helper `map` is inlined into each of these functions.
    sums = "sum(allocations), sum(allocated_bytes) / 4096, sum(leaked_bytes) / 4096"
    for function, expected in [
        ("map_and_punch", (1, 10, 7)),
        ("reserve_and_commit", (1, 5, 3)),
        ("reserve_and_open", (2, 6, 5)),
        ("map_and_move", (2, 101, 100)),
    ]:
        assert tuples(f"SELECT {sums} FROM heap_sites WHERE stack LIKE '%;{function}%'") == [
            expected
        ]
    assert "map_file" not in heap_sites()


@pytest.mark.parametrize("path", WIDTHS)
@pytest.mark.threaded
def test_blocks_that_change_threads_are_exact(path):
    record_heap(path, "threads", "200000")
    count, size, peak, leak = heap_sites()["trade"]
    assert (count, size, leak) == (8 * 200_000, 4 * 200_000 * 216, 4 * 200)
    # At most 8 blocks are live: 4 in the shared trays, and 1 in each thread.
    assert 5 * 200 <= peak <= 8 * 200
    assert coverage("heap")["status"] == "collected"


def test_more_threads_than_rings_come_and_go_and_free_as_they_end():
    record_heap(ALLOCATING, "brief", "9000")
    count, _, _, leak = heap_sites()["live_briefly"]
    assert (count, leak) == (9000, 0) and coverage("heap")["status"] == "collected"


@pytest.mark.parametrize("denied", [False, True])
@pytest.mark.threaded
def test_each_fork_and_exec_has_a_heap_of_its_own(denied):
    prefix = without_perf() if denied else ()
    record_under(prefix, "-t", "heap", ALLOCATING, "family", ALLOCATING, "known")
    assert tuples(
        """SELECT parent IS NULL, sum(allocations), sum(leaked_bytes)
           FROM heap_sites JOIN processes USING (process) GROUP BY process ORDER BY 3"""
    ) == [(1, 1, 111), (0, 1, 222), (0, 1, 222), (1, 1025, 60_000)]
    assert [row["leaked_bytes"] for row in stats("heap")] == [60_000, 222, 222, 111]
    assert stats("heap")[0]["command"].endswith("allocating known")


@pytest.mark.parametrize("path", WIDTHS)
def test_stacks_that_look_alike_are_told_apart(path):
    record_heap(path, "lookalikes")
    assert tuples(
        """SELECT substr(stack, instr(stack, 'lookalikes;') + 11), sum(allocations),
                  sum(allocated_bytes) FROM heap_sites GROUP BY 1"""
    ) == [
        ("by_detour;by_left;middle;innermost", 5000, 5000),
        ("by_left;middle;innermost", 10_000, 10_000),
        ("by_right;middle;innermost", 5000, 10_000),
    ]


def test_a_deep_stack_is_whole_and_one_past_the_limit_is_counted():
    record_heap(ALLOCATING, "deep", "10000")
    stack = value("SELECT stack FROM heap_sites")
    assert stack.startswith("_start;") and stack.count("recurse") == 10_001
    record_heap(ALLOCATING, "deep", "20000")
    assert heap_sites() == {"innermost": (1, 5, 5, 0)}
    assert "1 stack was cut at the limit" in coverage("heap")["detail"]


@pytest.mark.measures
def test_more_stacks_than_the_agent_remembers_keep_one_site_each():
    record_heap(ALLOCATING, "many", "18")
    assert tuples("SELECT count(*), min(allocations), max(allocations) FROM heap_sites") == [
        (2**18, 2, 2)
    ]


@pytest.mark.parametrize("path", WIDTHS)
def test_signal_stacks_and_coroutines_are_walked(path):
    record_heap(path, "other-stacks")
    stacks = dict(tuples("SELECT allocated_bytes, stack FROM heap_sites"))
    assert ";other_stacks;" in stacks[signal.SIGUSR1] and stacks[signal.SIGUSR1].startswith(
        "_start;"
    )
    assert stacks[signal.SIGUSR1].endswith(";in_handler;innermost")
    assert stacks[77].endswith("in_coroutine;innermost")


def test_a_library_loaded_where_another_was_has_its_own_names():
    first, second = (program(f"libplugin_{name}.so") for name in ("first", "second"))
    record_heap(ALLOCATING, "plugins", first, second, first)
    sites = heap_sites()
    assert (sites["first_plugin_allocation"][0], sites["second_plugin_allocation"][0]) == (20, 10)


def test_only_what_is_allocated_in_the_window_counts():
    result = record_heap("-y", "0.3", "-d", "0.8", ALLOCATING, "phases", check=False)
    assert result.returncode == 7
    assert heap_sites() == {
        "make_peak": (10, 10 * MB, 10 * MB, 0),
        "leak_after_peak": (1, 50_000, 0, 50_000),
    }
    [peak_ns] = tuples("SELECT time_ns FROM counters WHERE name = 'heap' AND value = 1e7")[0]
    assert 600 * MS < peak_ns < 1100 * MS


@pytest.mark.parametrize("victims", [["target"], ["target", "recorder"]])
def test_the_heap_survives_a_kill(victims):
    with recording("-t", "heap", ALLOCATING, "grow", "50") as process:
        while process.stdout.readline() != "50\n":
            pass
        pids = helpers_of(process.pid)
        let_timers_fire(1 if "recorder" in victims else 0, pids["recorder"])
        for victim in reversed(victims):
            os.kill(pids[victim], signal.SIGKILL)
        wait_until(lambda: state_of(pids["recorder"]) == "Z")
    assert heap_sites()["hoard"] == (50, 50 * MB, 50 * MB, 50 * MB)
    assert value("SELECT max(value) FROM counters WHERE name = 'heap'") >= 50 * MB


def test_the_heap_is_right_after_the_out_of_memory_killer():
    with memory_limit(200 * MB) as limited:
        result = record("-t", "heap", *limited, ALLOCATING, "grow", "1000", check=False)
    filled = int(result.stdout.split()[-1])
    assert result.returncode == -signal.SIGKILL and 150 < filled < 200
    # The program was killed while it was filling one more block.
    assert heap_sites()["hoard"] == (filled + 1, *[(filled + 1) * MB] * 3)
    assert stats("peak")[0]["origin"] == "hoard"


def test_a_stopped_recorder_costs_records_and_says_so_but_never_holds_the_program():
    with recording(
        "-t", "heap", "sh", "-c", f"echo; read go; '{ALLOCATING}' pairs 3000000; echo"
    ) as process:
        process.stdout.readline()
        recorder = helpers_of(process.pid)["recorder"]
        stop(recorder)
        process.stdin.write("\n")
        process.stdin.flush()
        process.stdout.readline()
        os.kill(recorder, signal.SIGCONT)
        assert process.wait(30) == 0
    assert coverage("heap")["status"] == "partial" and "not exact" in coverage("heap")["detail"]


def test_a_program_with_its_own_malloc_says_so():
    assert record_heap(program("own_allocator")).stdout == "done\n"
    [(_, status, detail)] = coverage_of_processes("heap")
    assert status == "partial" and "malloc of its own" in detail
    assert value("SELECT max(leaked_bytes) FROM heap_sites") == 2**24


def test_very_many_mappings_are_all_counted():
    record_heap(ALLOCATING, "many-mappings", "200000")
    assert tuples("SELECT allocations, peak_bytes FROM heap_sites") == [(200_000, 200_000 * 4096)]


# These bytes give records of an unknown kind, or with times in the far future.
@pytest.mark.parametrize("byte", [0x00, 0x20, 0xFF])
def test_a_ring_that_the_program_overwrites_never_stops_it(byte):
    with recording("-t", "heap", ALLOCATING, "scribble", str(byte)) as process:
        process.stdout.readline()
        recorder = helpers_of(process.pid)["recorder"]
        stop(recorder)
        print(file=process.stdin, flush=True)
        process.stdout.readline()
        os.kill(recorder, signal.SIGCONT)
        assert "wrote over the agent's memory" in process.communicate(timeout=20)[1]
    assert process.returncode == 0


def test_the_origin_is_the_caller_of_a_wrapper():
    record_heap(ALLOCATING, "wrapper")
    [row] = stats("leaks")
    assert (row["function"], row["origin"]) == ("xmalloc", "through_wrapper")


def test_asking_for_a_table_that_was_not_recorded_tells_how_to_get_it():
    record("-t", "cpu", "true")
    assert "record with --trace heap" in kymoprof("stats", "-r", "leaks", REPORT).stderr


def test_stats_and_exports_show_the_peak_leaks_and_churn():
    record_heap(ALLOCATING, "known")
    [whole] = stats("heap")
    assert (whole["peak_bytes"], whole["leaked_bytes"]) == (10 * MB + 7000, 60_000)
    assert [row["origin"] for row in stats("peak")] == ["make_peak", "leak"]
    assert [row["origin"] for row in stats("leaks")] == ["leak_after_peak", "leak", "resize"]
    assert stats("churn")[0]["origin"] == "churn" and stats("churn")[0]["file"].endswith(
        "allocating.c"
    )
    assert stats("hotspots", "--kind", "inuse_space")[0]["self_weight"] == 50_000
    assert stats("top-down")[0]["total_weight"] == whole["peak_bytes"]
    text = kymoprof("stats", REPORT)
    assert "process's peak" in text.stdout and "Hotspots" not in text.stdout and not text.stderr
    assert "whole run" in kymoprof("stats", "--from", "0.001", REPORT).stderr

    assert kymoprof("export", "--type", "pprof", "-o", "heap.pb.gz", REPORT).stderr == ""
    assert dict(tuples("SELECT kind, sum(weight) FROM samples GROUP BY 1", "heap.pb.gz")) == {
        "peak_space": whole["peak_bytes"],
        "inuse_space": whole["leaked_bytes"],
        "alloc_space": whole["allocated_bytes"],
        "alloc_objects": whole["allocations"],
    }
    folded = kymoprof("export", "--type", "folded", "--kind", "alloc_objects", REPORT).stdout
    assert ";known;churn 1000\n" in folded
    kymoprof("export", "--type", "sqlite", "-o", "heap.sqlite", REPORT)
    assert heap_sites(report="heap.sqlite") == KNOWN


@pytest.mark.real
def test_the_heap_of_a_real_program_agrees_with_valgrind():
    if not shutil.which("valgrind"):
        pytest.skip("valgrind is not installed")
    query = """CREATE TABLE t AS SELECT hex(value * value) AS text FROM generate_series(1, 20000);
               CREATE INDEX by_text ON t(text); SELECT count(*) FROM t"""
    words = ("sqlite3", ":memory:", query)
    record("-t", "heap", *words)
    [ours] = stats("heap")
    # By default Valgrind has libc free its own buffers, which a program never does.
    options = ("--run-libc-freeres=no", "--run-cxx-freeres=no")
    text = run("valgrind", *options, *words).stderr.replace(",", "")
    assert re.search(
        r"in use at exit: (\d+) bytes.*?usage: (\d+) allocs \d+ frees (\d+) bytes", text, re.S
    ).groups() == tuple(
        str(ours[name]) for name in ("leaked_bytes", "allocations", "allocated_bytes")
    )
    run("valgrind", "--tool=massif", "--peak-inaccuracy=0", "--massif-out-file=massif", *words)
    assert (
        max(map(int, re.findall(r"mem_heap_B=(\d+)", Path("massif").read_text())))
        == ours["peak_bytes"]
    )
