"""Waits and CPU readings have a duration, and count towards the time span that they cover."""

import itertools
import json
import struct
from pathlib import Path

import pytest
from exported import decode_raw, export
from foreign import event, span, trace
from harness import MS, REPORT, kymoprof, record, stats, tuples

NAMES = ["main", "busy", "nap", "pthread_mutex_lock"]
FRAMES = {str(n): {"name": name} | ({"parent": "0"} if n else {}) for n, name in enumerate(NAMES)}
WAITS_US = {"nap": (100, 900), "pthread_mutex_lock": (1000, 1400)}


def sample(kind, start_us, weight_us, frame, tid=1):
    weight = {"weight_ns": weight_us * 1000}
    return event("P", kind, start_us, tid=tid, cat="sample", sf=NAMES.index(frame), args=weight)


def between(from_us, to_us):
    return "--from", f"{from_us}us", "--to", f"{to_us}us"


def save(events):
    kymoprof(
        "import", "-o", REPORT, trace("t.json", [span("run", 0, 1), *events], stackFrames=FRAMES)
    )


@pytest.fixture
def waiting():
    save(
        [
            *(sample("wait", start, end - start, name) for name, (start, end) in WAITS_US.items()),
            *(sample("cpu", time, 50, "busy", tid=2) for time in range(50, 1500, 50)),
        ]
    )


def test_each_span_has_its_part_of_a_wait_and_one_counts_it(waiting):
    for first, last in itertools.pairwise([0, 100, 300, 320, 900, 1100, 1101, 1500]):
        selection = between(first, last)
        parts = {
            name: (1000 * (min(end, last) - max(start, first)), int(start >= first))
            for name, (start, end) in WAITS_US.items()
            if start < last and end > first
        }
        waits = stats("waits", *selection)
        spots = stats("hotspots", "--kind", "wait", *selection)
        assert {row["function"]: row["waited_ns"] for row in waits} == {
            name: part_ns for name, (part_ns, _) in parts.items()
        }
        assert {
            row["function"]: (row["self_ns"], row["samples"]) for row in spots if row["self_ns"]
        } == parts
        assert [(row["waited_ns"], row["count"]) for row in stats("locks", *selection)] == [
            part for name, part in parts.items() if name != "nap"
        ]
        busy = sum(row["self_ns"] for row in stats("hotspots", *selection))
        assert busy == 50_000 * sum(first <= time < last for time in range(50, 1500, 50))


def test_a_span_inside_a_wait_has_it_in_trees_and_exports(waiting):
    inside = ("--kind", "wait", *between(300, 420))
    assert [row["total_ns"] for row in stats("top-down", *inside)] == [120_000] * 2
    assert [(row["caller"], row["total_ns"]) for row in stats("callers", *inside)] == [
        ("main", 120_000)
    ]
    assert export("folded", REPORT, *inside).read_text() == "main;nap 120\n"
    for kind in ("pprof", "chrome"):
        query = "SELECT stack, weight_ns FROM samples"
        assert tuples(query, export(kind, REPORT, *inside)) == [("main;nap", 120_000)]
    packets = [
        dict(each) for _, each in decode_raw(export("perfetto", REPORT, *inside).read_bytes())
    ]
    assert [(each[8], dict(each[66])[6]) for each in packets if 66 in each] == [(300_000, 120_000)]


def test_a_wait_is_found_from_a_later_chunk():
    busy = [sample("cpu", 10 + time, 1, "busy", tid=2) for time in range(66_000)]
    save([sample("wait", 1, 100_000, "nap"), *busy])
    assert [row["waited_ns"] for row in stats("waits", *between(99_000, 200_000))] == [1_001_000]


def test_a_call_that_waits_for_a_lock_is_cut_too():
    save([span("pthread_mutex_lock", 100, 800, "api_call", api="os")])
    found = [stats("locks", *between(*edges))[0] for edges in ((0, 300), (300, 400), (400, 2000))]
    assert [(row["waited_ns"], row["count"]) for row in found] == [
        (200_000, 1),
        (100_000, 0),
        (500_000, 0),
    ]


def cpu_in_chrome(*words):
    events = json.loads(Path(export("chrome", REPORT, *words)).read_text())["traceEvents"]
    return [
        (round(each["ts"] * 1000), each["args"]["value"])
        for each in events
        if each["ph"] == "C" and each["name"] == "cpu"
    ]


def test_a_recording_is_exported_with_each_mean_and_wait_at_its_own_time():
    script = "import time\ntime.sleep(.15)\nend = time.time() + .5\nwhile time.time() < end: pass"
    record("-t", "wait", "--", "/usr/bin/python3", "-c", script)
    polls = tuples("SELECT time_ns, value FROM counters WHERE name = 'cpu' ORDER BY 1")
    exported = cpu_in_chrome()
    assert len(polls) > 2 and 0 <= exported[0][0] < polls[0][0]
    assert exported[1:] == [(start, mean) for (start, _), (_, mean) in itertools.pairwise(polls)]
    middle = f"{(polls[1][0] + polls[2][0]) // 2}ns"
    assert cpu_in_chrome("--to", middle) + cpu_in_chrome("--from", middle) == exported

    packets = [dict(each) for _, each in decode_raw(export("perfetto", REPORT).read_bytes())]
    counts = {(each[8], dict(each[11]).get(44)) for each in packets if 11 in each}
    assert all(
        (start, int.from_bytes(struct.pack("<d", mean), "little")) in counts
        for start, mean in exported
    )

    [(start,)] = tuples(
        "SELECT time_ns FROM samples WHERE kind = 'wait' ORDER BY weight_ns DESC LIMIT 1"
    )
    [wait] = stats("waits", "--from", f"{start + MS}ns", "--to", f"{start + 2 * MS}ns")
    assert wait["waited_ns"] == MS
