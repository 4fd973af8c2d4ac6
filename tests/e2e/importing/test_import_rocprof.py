"""The JSON of rocprof and rocprofv2, in the layout that their source code writes."""

import pytest
from foreign import event, label, span, trace
from harness import coverage, tuples

pytestmark = pytest.mark.reading

US = 1000
JOINED = """
    SELECT c.start_ns / 1000, w.name FROM calls c JOIN (
        SELECT pid, correlation, name, start_ns FROM kernels
        UNION ALL SELECT pid, correlation, kind, start_ns FROM transfers
    ) w USING (pid, correlation) ORDER BY w.start_ns
"""


@pytest.mark.parametrize("origin_ns", [0, 7_000_000_123])
def test_rocprof_has_kernels_copies_and_calls_to_the_nanosecond(origin_ns):
    def work(name, row, begin_ns, length_ns, **more):
        begin = origin_ns + 1_000_000 + begin_ns
        args = {"BeginNs": begin, "EndNs": begin + length_ns, "pid": 700, "tid": 701} | more
        texts = {key.replace("_", "-"): str(number) for key, number in args.items()}
        ts, dur = str(1000 + begin_ns // US), str(length_ns // US)
        return span(name, ts, dur, "", str(row), "0") | {"args": texts}

    rows = {"Markers and Ranges": 0, "COPY": 1, "CPU HIP API": 2, "CPU HSA API": 3}
    rows |= {"GPU1": 7, "GPU Barriers1": 519}
    events = [
        {},
        *(label(name, pid) for name, pid in rows.items()),
        span("step 4", "1000", "90", "", "0", "701"),
        work("hipLaunchKernel", 2, 0, 9250),
        work("hsa_signal_store", 3, 1100, 150),
        work("scale(float*)", 7, 10_400, 700, dev_id=1, queue_id=0, stream_id=2),
        work("add", 7, 12_000, 30_001, gpu_id=1, queue_id=5),
        work("<barrier packet>", 519, 50_000, 2000, dev_id=1, stream_id=2),
        work("CopyDeviceToHost", 1, 60_000, 5000, dev_id=1, queue_id=0),
        work("FillBuffer", 1, 70_000, 1000, dev_id=1, queue_id=0),
    ]
    path = trace("results.json", events)
    place = "pid, device, stream, start_ns, duration_ns"
    assert tuples(f"SELECT name, {place} FROM kernels", path) == [
        ("scale(float*)", 700, 1, 2, 10_400, 700),
        ("add", 700, 1, 5, 12_000, 30_001),
    ]
    assert tuples(f"SELECT kind, {place} FROM transfers", path) == [
        ("d2h", 700, 1, 0, 60_000, 5000),
        ("set", 700, 1, 0, 70_000, 1000),
    ]
    assert tuples("SELECT api, pid, tid, duration_ns FROM calls ORDER BY start_ns", path) == [
        ("hip", 700, 701, 9250),
        ("hsa", 700, 701, 150),
    ]
    assert tuples("SELECT name, pid FROM ranges ORDER BY start_ns", path) == [
        ("step 4", 700),
        ("<barrier packet>", None),
    ]
    assert tuples("SELECT iteration, duration_ns FROM iterations", path) == [(4, 90 * US)]


def test_a_process_named_like_rocprofs_keeps_its_ranges():
    path = trace("t.json", [label("GPU0", 6), span("draw", 0, 5, "", 6, 1)])
    assert tuples("SELECT name, pid FROM ranges", path) == [("draw", 6)]


def launches(pairs, is_old=False):
    """Each launch is a thread, its call and any device work, given as name, start and length.

    In older versions, a flow arrow starts at a call's end, and no event has the real pid.
    """
    events = [label("COPY", 1), label("CPU HIP API", 2), label("GPU0", 6)]
    arrows = []

    def add(name, start, length, row, lane, tid):
        args = {"BeginNs": start * US, "EndNs": (start + length) * US, "tid": tid}
        args["pid"] = row if is_old else 700
        events.append(span(name, str(start), str(length), "", row, lane) | {"args": args})

    for tid, call, work in pairs:
        add(*call, 2, tid, tid)
        if work:
            row = 1 if work[0].startswith("Copy") else 6
            add(*work, row, 3, tid)
            leaves = min(call[1] + call[2] // (1 if is_old else 2), work[1])
            arrows += [event("s", "dep", leaves, 2, tid), event("t", "dep", work[1], row, 3)]
    return trace("results.json", events + arrows)


@pytest.mark.parametrize("is_old", [False, True])
def test_arrows_join_work_to_its_launch(is_old):
    pairs = [
        (701, ("hipLaunchKernel", 0, 10), ("first", 50, 10)),
        (702, ("hipLaunchKernel", 2, 6), ("second", 60, 10)),
        (701, ("hipStreamSynchronize", 20, 4), ("Unknown command type", 70, 0)),
        (701, ("hipDeviceSynchronize", 30, 99), ("Unknown command type", 71, 0)),
        (701, ("hipMemcpyToSymbol", 140, 62), None),
        (701, ("hipMemcpy", 141, 60), ("CopyHostToDevice", 150, 5)),
        (701, ("hipMemcpy", 210, 4), None),
        (701, ("hipLaunchKernel", 220, 10), ("third", 224, 10)),
    ]
    path = launches(pairs, is_old)
    assert tuples(JOINED, path) == [(0, "first"), (2, "second"), (141, "h2d"), (220, "third")]
    assert tuples("SELECT count(*) FROM kernels", path) == [(3,)]
    assert "no launch" not in coverage("import", path)["detail"]


def test_a_device_whose_clock_is_behind_has_its_work_joined():
    pairs = [
        (701, ("hipMemcpy", 0, 340), ("CopyHostToDevice", 230, 90)),
        (701, ("hipMemcpy", 341, 90), ("CopyDeviceToHost", 325, 88)),
    ]
    assert tuples(JOINED, launches(pairs)) == [(0, "h2d"), (341, "d2h")]


def test_rocprofv2_has_kernels_copies_and_calls():
    rows = {"CPU": 1, "GPU": 2, "COPY": 3, "HIPBLITKERNELS": 4}

    def record(name, start, length, row, tid, correlation):
        return span(name, str(start), str(length), row, rows[row], tid, cid=correlation)

    events = [
        *(label(name, pid) for name, pid in rows.items()),
        record("CopyHostToDevice", 3, 4, "COPY", 1, 7),
        record("FillBuffer", 12, 1, "HIPBLITKERNELS", 2, 8),
        record("Marker", 40, 1, "HIPBLITKERNELS", 2, 10),
        record("hip solver", 0, 50, "CPU", 701, 0),
        record("hipMemcpy", 1, 8, "CPU", 701, 7),
        record("hipMemset", 10, 4, "CPU", 701, 8),
        record("hipLaunchKernel", 15, 4, "CPU", 701, 9),
        record("scale", 20, 20, "GPU", 3, 9),
    ]
    path = trace("results.json", events)
    assert tuples(JOINED, path) == [(1, "h2d"), (10, "set"), (15, "scale")]
    assert tuples("SELECT device, duration_ns FROM kernels", path) == [(2, 20 * US)]
    assert tuples("SELECT device FROM transfers", path) == [(2,), (2,)]
    assert tuples("SELECT name FROM ranges", path) == [("hip solver",), ("Marker",)]
