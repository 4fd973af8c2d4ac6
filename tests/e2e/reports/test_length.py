"""Length doesn't matter: memory stays flat, stopping is immediate, and a large report opens."""

import json
import os
import time
from pathlib import Path

import pytest
from harness import (
    ALL_COLLECTORS,
    BUILD,
    KYMOPROF,
    MS,
    REPORT,
    helpers_of,
    kymoprof,
    memory_kb,
    memory_limit,
    needs_nvtx,
    needs_perf,
    program,
    recording,
    run,
    tuples,
    value,
    wait_until,
)

pytestmark = [needs_nvtx, pytest.mark.measures]
MINUTE_S = 60


@pytest.mark.parametrize(
    ("words", "count"),
    [
        ((program("annotated"), "flood"), "count(duration_ns) FROM ranges"),
        (
            (program("allocating"), "pairs"),
            "sum(allocations) FROM heap_sites WHERE function = 'churn'",
        ),
    ],
    ids=["ranges", "allocations"],
)
def test_twenty_million_events_need_the_memory_of_one_million(words, count):
    def peaks_kb(events):
        # The shell waits, which keeps the recorder alive. `time` prints the peak of its own child.
        script = '/usr/bin/time -f %M "$@" 2>&1; read go'
        with recording("-t", "nvtx,heap", "sh", "-c", script, "-", *words, str(events)) as job:
            target_kb = int(job.stdout.readline())
            time.sleep(1)  # for source lines to be loaded in both runs
            recorder_kb = memory_kb(helpers_of(job.pid)["recorder"], "VmHWM")
            job.communicate("\n")
        assert value(f"SELECT {count}") == events
        print(f"{events:,} events: target {target_kb:,} kB, recorder {recorder_kb:,} kB")
        return target_kb, recorder_kb

    few, many = peaks_kb(1_000_000), peaks_kb(20_000_000)
    # Allow a margin: how much of a ring or of the writer's queue is touched depends on timing.
    assert many[0] < few[0] + 4_500 and many[1] < few[1] + 20_000


def test_millions_of_names_need_no_more_memory_than_a_hundred_megabytes():
    # Measure through `time`, because a direct child would inherit this process's peak memory.
    timed = ["/usr/bin/time", "-f", "%M", KYMOPROF, "record", "-q", "-o", REPORT]
    assert int(run(*timed, program("annotated"), "distinct", "3000000").stderr) < 100_000
    assert value("SELECT count(DISTINCT name) FROM ranges") == 3000000


@pytest.mark.parametrize("seconds", [1, pytest.param(60, marks=pytest.mark.slow)])
def test_the_end_of_a_capture_does_not_stall_a_heartbeat(seconds):
    def is_sealed():
        return value("SELECT complete FROM sources")

    words = ("-t", ALL_COLLECTORS, "-d", str(seconds), program("annotated"), "heartbeat")
    with recording(*words) as job:
        job.stdout.readline()
        time.sleep(seconds)
        wait_until(is_sealed, pause_s=0.1)
        time.sleep(0.2)
        longest_gap_ms = int(job.communicate("\n")[0])
    print(f"{value('SELECT count(*) FROM ranges'):,} ranges; longest gap {longest_gap_ms} ms")
    assert value("SELECT max(start_ns) FROM ranges WHERE name = 'beat'") > 500 * MS * seconds
    assert 10 <= longest_gap_ms < 200


@pytest.mark.slow
def test_a_second_is_queried_out_of_two_gigabytes_in_512_megabytes():
    query = """SELECT count(*), min(start_ns), max(start_ns), count(DISTINCT name) FROM kernels
               WHERE start_ns BETWEEN 1000e9 AND 1001e9"""
    with memory_limit(512 * 10**6) as limited:
        run(BUILD / "bench/training_report", REPORT, "520000000", "0", "complete", timeout=3600)
        with open(REPORT) as file:
            size = os.fstat(file.fileno()).st_size
            # Cached pages would not count against the limit.
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        words = ("/usr/bin/time", "-f", "%e s, %M kB", KYMOPROF, "sql", "--format", "json")
        result = run(*limited, *words, REPORT, query)
    Path(REPORT).unlink()
    [(count, first_ns, last_ns, names)] = (row.values() for row in json.loads(result.stdout))
    print(f"{count:,} kernels out of {size:,} bytes: {result.stderr}")
    assert size > 2 * 10**9 and count > 50_000 and names == 200
    assert 0 <= first_ns - 1000e9 < 5 * MS and 0 <= 1001e9 - last_ns < 5 * MS


@pytest.mark.slow
@needs_perf
def test_memory_stays_flat_for_half_an_hour():
    words = ("-q", "-t", ALL_COLLECTORS, program("steady"), "1000000", "30")
    with recording(*words) as job:
        wait_until(Path("rounds").exists)
        pids = helpers_of(job.pid) | {"parent": job.pid}
        readings = []
        for minute in range(1, 31):
            time.sleep(MINUTE_S)
            readings.append({who: memory_kb(pid) for who, pid in pids.items()})
            print(f"minute {minute}, kB: {readings[-1]}", flush=True)
        Path("stop").touch()
        assert (job.communicate()[1], job.returncode) == ("", 5)
    *earlier, last_round_ns = map(int, Path("rounds").read_text().split())
    rounds = len(earlier)
    print(f"ended {(time.monotonic_ns() - last_round_ns) / 1e9:.2f} s after the last round")
    print(f"{rounds:,} rounds, {Path(REPORT).stat().st_size:,} bytes")
    for command in (("query",), ("stats", "-r", "overview"), ("stats",)):
        began = time.monotonic()
        assert kymoprof(*command, REPORT).stderr == ""
        print(f"{' '.join(command)}: {time.monotonic() - began:.2f} s")

    assert value("SELECT count(DISTINCT name) FROM ranges WHERE name LIKE 'round %'") == rounds
    assert value("SELECT count(DISTINCT process) FROM processes") == 1 + 2 * ((rounds + 9) // 10)
    assert tuples("SELECT complete FROM sources") == [(1,)]
    for who in pids:
        # Bounded caches may still be filling in the first third.
        early, late = (max(kb[who] for kb in part) for part in (readings[:10], readings[10:]))
        assert late <= 1.1 * early + 1000, who
