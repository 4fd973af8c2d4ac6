"""TensorFlow 2, JAX and PyTorch's rarer events, in the layout that their source code writes."""

import gzip
import json

import pytest
from foreign import database, event, label, span, trace, write
from harness import CORPUS, coverage, kymoprof, needs_corpus, stats, tuples, value

pytestmark = pytest.mark.reading

US = 1000
STEPS = (
    "SELECT device, iteration, start_ns / 1000, duration_ns / 1000 FROM iterations ORDER BY 1, 3"
)


def steps_trace(pieces, devices=(0,)):
    """Each piece is a group, its name, a start and a length."""
    events = [
        span(name, ts, dur, "", device + 1, 91, group_id=str(group), step_name=name)
        for device in devices
        for group, name, ts, dur in pieces
    ]
    for device in devices:
        events += [label(f"/device:GPU:{device}", device + 1), label("Steps", device + 1, 91)]
    return trace("t.json", [*events, {}])


def test_the_pieces_of_a_tensorflow_step_are_one_iteration():
    pieces = [(0, "0", 200 * i, 180) for i in range(3)]
    beside = [(29, "29", 190 + 200 * i, 1) for i in range(3)]
    path = steps_trace(pieces + beside, devices=(0, 1))
    assert tuples(STEPS, path) == [(0, 0, 0, 580), (1, 0, 0, 580)]
    assert value("SELECT count(*) FROM ranges", path) == 12


def test_work_beside_a_step_may_begin_before_it():
    pieces = [(7, "7", 0, 1), (1, "train 1", 5, 100), (7, "7", 110, 1), (1, "train 1", 115, 100)]
    assert tuples(STEPS, steps_trace(pieces)) == [(0, 1, 5, 210)]


def test_steps_that_overlap_or_share_a_name_stay_apart():
    pieces = [(1, "train 0", 0, 50), (2, "train 1", 50, 5), (1, "train 0", 55, 45)]
    pieces += [(2, "train 1", 100, 90), (3, "train 0", 200, 2)]
    assert tuples(STEPS, steps_trace(pieces)) == [(0, 0, 0, 100), (0, 1, 100, 90), (0, 0, 200, 2)]


def test_tensorflows_copies_tell_their_memory_and_allocations_are_no_kernels():
    def on_stream(name, ts, **args):
        return span(name, ts, 1, "", 1, 14, **args)

    events = [
        *(label("/device:GPU:0", 1), label("Stream #14(Compute)", 1, 14)),
        on_stream("MemcpyH2D", 0, memcpy_details="kind_src:pageable kind_dst:device size:40"),
        on_stream("MemcpyD2H", 1, memcpy_details="kind_src:device kind_dst:pinned size:8"),
        on_stream("Memset", 2, memset_details="kind:device num_bytes:16 async:1"),
        on_stream("MemoryAlloc", 3, memalloc_details="kind:device num_bytes:64"),
        on_stream("scale", 4, group_id="3"),
    ]
    path = trace("t.json", events)
    assert tuples("SELECT kind, bytes, host_memory FROM transfers ORDER BY start_ns", path) == [
        ("h2d", 40, "pageable"),
        ("d2h", 8, "pinned"),
        ("set", 16, None),
    ]
    assert tuples("SELECT name, correlation FROM kernels", path) == [("scale", None)]


def test_xlas_categories_tell_communication_also_inside_a_loop():
    operations = [
        ("while.1", "while", 0, 100),
        ("fusion.1", "convolution fusion", 0, 30),
        ("psum.3", "all-reduce", 30, 20),
        ("fusion.2", "all-reduce-scatter fusion", 50, 10),
        ("all-gather-start.1", "async-start", 60, 1),
        ("all-gather-done.1", "async-done", 61, 9),
        ("slice-done.1", "async-done", 70, 4),
        ("send-done.1", "host send-done", 74, 6),
        ("recv-done.1", "recv-done", 80, 20),
    ]
    events = [
        span(name, ts, dur, "", 3, 3, hlo_category=kind) for name, kind, ts, dur in operations
    ]
    path = trace("t.json", [label("/device:TPU:0", 3), label("XLA Ops", 3, 3), *events])
    [split] = stats("device-time", report=path)
    assert (split["compute_ns"], split["communication_ns"]) == (40 * US, 60 * US)
    assert tuples("SELECT name FROM ranges", path) == [("while.1",)]
    assert value("SELECT type FROM kernels WHERE name = 'psum.3'", path) == "all-reduce"


@needs_corpus
def test_a_real_tpu_trace_is_whole_and_has_its_collectives():
    path = CORPUS / "xla/tpu-vllm.trace.json.gz"
    events = json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
    [pid] = [e["pid"] for e in events if e.get("args") == {"name": "/device:TPU:0"}]
    collectives = [
        e["dur"] * US
        for e in events
        if e.get("pid") == pid and e["args"].get("hlo_category") in ("all-reduce", "all-gather")
    ]
    kymoprof("import", "-o", "run.kymo", path)
    assert (value("SELECT count(*) FROM kernels"), len(collectives)) == (6908, 131)
    assert stats("device-time")[0]["communication_ns"] == pytest.approx(sum(collectives), abs=131)
    assert coverage("import")["status"] == "collected"


def test_an_empty_object_is_no_event_but_one_with_other_keys_is():
    path = trace("t.json", [{}, span("f", 0, 1), {}])
    row = coverage("import", path)
    assert (row["status"], row["detail"]) == ("collected", "t.json: Chrome trace, 1 event.")
    assert coverage("import", trace("u.json", [span("f", 0, 1), {"x": 1}]))["status"] == "partial"


@pytest.mark.real
@pytest.mark.parametrize(("count", "is_complete"), [(999_999, 1), (1_000_000, 0)])
def test_a_trace_that_tensorflow_capped_is_incomplete(count, is_complete):
    events = ',{"ph":"X","pid":501,"tid":1,"ts":1,"dur":0,"name":"f"}' * count
    path = write("t.json", f"[{json.dumps(label('/host:CPU', 501))}{events},{{}}]")
    assert value("SELECT complete FROM sources", path) == is_complete


def test_jaxs_copy_for_perfetto_is_not_counted_again():
    events = [label("/host:CPU", 701), span("train", 0, 5, "", 701, step_num="3")]
    packed = gzip.compress(json.dumps({"traceEvents": events}).encode())
    write("run/perfetto_trace.json.gz", packed)
    assert value("SELECT count(*) FROM iterations", "run") == 1
    write("run/host.trace.json.gz", packed)
    assert value("SELECT count(*) FROM iterations", "run") == 1


def test_mtias_copies_and_waits_are_no_kernels():
    def on_device(name, ts, dur, **args):
        return span(name, ts, dur, "mtia_ccp_events", 17, 3774, stream=108, **args)

    events = [
        on_device("dma_request", 0, 5, direction="HOST_TO_DEVICE", size=1024),
        on_device("event_wait", 5, 90),
        on_device("pe_exe", 95, 7),
        on_device("event_record", 102, 1),
        on_device("dma_request", 103, 2, direction="DEVICE_TO_HOST", size=8),
    ]
    path = trace("t.json", events)
    assert tuples("SELECT name FROM kernels", path) == [("pe_exe",)]
    assert tuples("SELECT kind, bytes FROM transfers", path) == [("h2d", 1024), ("d2h", 8)]
    assert stats("device-time", report=path)[0]["compute_ns"] == 7 * US


@pytest.mark.parametrize("category", ["cuda_sync", "cuda_event", "xpu_sync"])
def test_pytorchs_events_and_waits_are_the_devices(category):
    path = trace("t.json", [span("Event", 0, 5, category, 1, 7, device=1, stream=7)])
    assert tuples("SELECT command, pid FROM processes", path) == [("device 1", None)]


def test_changes_of_memory_add_up_in_order_of_time():
    def change(ts, tid, device, size):
        args = {"Device Type": int(device >= 0), "Device Id": device, "Bytes": size}
        return event("i", "[memory]", ts, 42, tid, s="t", args=args)

    events = [change(3, 1, 0, -700), change(1, 1, 0, 700), change(2, 2, 0, 50)]
    events += [change(2, 1, -1, 9), change(4, 2, 0, -50), change(5, 2, 0, 20)]
    path = trace("t.json", [*events, span("gemm", 1, 1, "kernel", 0, 7)])
    assert tuples("SELECT device, value FROM counters ORDER BY device, time_ns", path) == [
        (None, 9),
        *((0, total) for total in (700, 750, 50, 0, 20)),
    ]
    assert stats("devices", report=path)[0]["peak_memory_bytes"] == 750
    assert value("SELECT count(*) FROM ranges", path) == 0


@needs_corpus
def test_a_real_trace_of_2021_has_its_memory_and_its_shapes():
    kymoprof("import", "-o", "run.kymo", CORPUS / "kineto/v100-resnet50-2021.pt.trace.json.gz")
    assert value("SELECT count(*) FROM counters WHERE name = 'tensors_allocated'") == 12838
    assert stats("devices")[0]["peak_memory_bytes"] == 2_791_636_480
    assert value("SELECT count(*) FROM args WHERE key = 'Input Dims'") > 0


def test_an_ascend_timeline_has_its_collectives_matched():
    for rank, length in enumerate((500, 80)):
        events = [
            *(label("HCCL", 9), label("Group g Communication", 9, 1), label("Plane 0", 9, 2)),
            *(label("Overlap Analysis", 8), label("Communication", 8, 1)),
            span("hcom_allReduce__1_0_1", 0, length, "", 9, 1),
            span("Notify_Wait", 0, length, "", 9, 2),
            span("Communication", 0, length, "", 8, 1),
        ]
        trace(f"job/rank-{rank}.json", events)
    [row] = stats("collectives", report="job")
    assert (row["last_rank"], row["waited_ns"]) == (1, 420 * US)


def test_each_process_of_an_nsight_systems_export_has_its_own_device_numbers():
    path = database(
        "r.sqlite",
        StringIds=["id value", (1, "gemm")],
        TARGET_INFO_GPU=["id cuDevice name", (0, 1, "Small"), (1, 0, "Large"), (2, None, "Third")],
        TARGET_INFO_CUDA_DEVICE=["gpuId cudaId pid", (2, 0, 11), (0, 0, 12)],
        CUPTI_ACTIVITY_KIND_KERNEL=[
            "globalPid deviceId start end demangledName",
            *((pid << 24, 0, 10, 20, 1) for pid in (11, 12, 13)),
        ],
        CUPTI_ACTIVITY_KIND_MEMSET=["globalPid deviceId start end", (11 << 24, 0, 1, 2)],
    )
    joined = "SELECT pid, d.name FROM kernels JOIN devices d USING (device) ORDER BY pid"
    assert tuples(joined, path) == [(11, "Third"), (12, "Small"), (13, "Large")]
    assert value("SELECT device FROM transfers", path) == 2


def test_perfs_events_on_each_kind_of_core_are_one_kind():
    events = ["cpu_core/cycles/P", "cpu_atom/cycles:P/", "cpu_atom/instructions/", "instructions"]
    events += ["cpu_core/r1a/", "cpu_atom/r1a/", "cpu_atom/ref-cycles/", "power/energy-pkg/"]
    lines = [f"app 7 1.{i}: {2**i} {name}: 401000 f+0x1 (/app)\n" for i, name in enumerate(events)]
    path = write("perf.txt", "".join(lines))
    assert tuples("SELECT kind, sum(weight) FROM samples GROUP BY 1 ORDER BY 2", path) == [
        ("cycles:P", 3),
        ("instructions", 12),
        ("cpu_core/r1a/", 16),
        ("cpu_atom/r1a/", 32),
        ("ref-cycles", 64),
        ("power/energy-pkg/", 128),
    ]
