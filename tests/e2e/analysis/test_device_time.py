"""How a device's time is split, and which code is blamed for its idle time."""

import collections
import csv
import itertools
import random
import re
import sqlite3
import sys

import pytest
from foreign import span, trace
from gpu import CUDA_PROGRAM, STANDIN, cuda, needs_cuda_standin
from harness import CORPUS, MS, REPORT, kymoprof, needs_corpus, needs_perf, record, stats, tuples
from job_traces import Job
from pytest import approx

PARTS = ("compute_ns", "communication_ns", "transfer_ns", "idle_ns")
COMPUTE, COMMUNICATION, TRANSFER, IDLE = range(4)
TIMELINES = (
    "kineto/*.gz", "kineto/two-ranks", "nsys/*.sqlite", "nvprof/v[0-9]*", "nvprof/gpu-trace*",
    "ascend/*", "chrome/tf1*",
)  # fmt: skip


def part_of(name, kind):
    if re.match("EVENT_|PROFILING_|PLACE_HOLDER", kind):
        return IDLE
    if kind.startswith("MEMCPY"):
        return TRANSFER
    is_ascend_s = re.match("HCCL|COMMUNICATION|NOTIFY_|REDUCE_ASYNC|RDMA", kind)
    return COMMUNICATION if is_ascend_s or re.search("[nr]ccl|nvshmem|hcom_", name) else COMPUTE


def plain_split():
    """Assigns each interval between two event boundaries to the first part that is active in it."""
    edges = collections.defaultdict(list)
    for source, device, start, duration, name, kind in tuples(
        """SELECT source, device, start_ns, duration_ns, name, coalesce(type, '') FROM kernels
           UNION ALL SELECT source, device, start_ns, duration_ns, '', 'MEMCPY' FROM transfers
           UNION ALL SELECT source, (SELECT min(device) FROM kernels WHERE source = r.source),
                            start_ns, duration_ns, '', 'HCCL'
                     FROM ranges AS r WHERE domain = 'communication'"""
    ):
        if None not in (start, duration) and (part := part_of(name or "", kind)) != IDLE:
            edges[source, device] += [(start, part, 1), (start + duration, part, -1)]
    splits = {}
    for device, own in edges.items():
        at_work, split = [0, 0, 0, 1], [0, 0, 0, 0]
        for (time, part, step), (until, _, _) in itertools.pairwise(sorted(own)):
            at_work[part] += step
            split[next(i for i in range(4) if at_work[i] > 0)] += until - time
        splits[device] = (*split, max(own)[0] - min(own)[0])
    return splits


def assert_split_is_right():
    found = stats("device-time")
    assert {
        (row["source"], row["device"]): tuple(row[key] for key in (*PARTS, "span_ns"))
        for row in found
    } == plain_split()
    assert all(sum(row[key] for key in PARTS) == row["span_ns"] for row in found)
    idle_ns = sum(row["idle_ns"] for row in found)
    assert sum(row["idle_ns"] for row in stats("idle")) == approx(idle_ns, rel=1e-4)
    assert sum(row["duration_ns"] for row in stats("gaps")) == idle_ns
    assert all((row["saving_percent"] or 0) <= 100 for row in stats("findings"))


@pytest.mark.parametrize("seed", range(3))
def test_random_overlapping_work_is_split_as_a_plain_sweep_does(seed):
    pick = random.Random(seed).randrange
    kinds = [("gemm", "kernel"), ("ncclKernel_Gather", "kernel"), ("Memcpy HtoD", "gpu_memcpy")]
    events = [
        span(name, pick(600), pick(12), kind, 0, 7, device=pick(2), stream=pick(3), bytes=8)
        for name, kind in kinds * 60
    ]
    kymoprof("import", "-o", REPORT, trace("t.json", events))
    assert_split_is_right()
    assert all(row[key] > 0 for row in stats("device-time") for key in PARTS)


@needs_corpus
@pytest.mark.parametrize(
    "name",
    [str(path.relative_to(CORPUS)) for part in TIMELINES for path in sorted(CORPUS.glob(part))]
    or ["none"],
)
def test_every_real_trace_is_split_as_a_plain_sweep_does(name):
    kymoprof("import", "-o", REPORT, CORPUS / name)
    assert_split_is_right()


@needs_corpus
def test_the_split_is_that_of_ascend_s_own_analysis():
    path = CORPUS / "ascend/two-ranks-db/ascend_pytorch_profiler_0.db"
    database = sqlite3.connect(f"file:{path}?immutable=1", uri=True)
    own = dict(
        database.execute("SELECT type, sum(endNs - startNs) FROM OVERLAP_ANALYSIS GROUP BY 1")
    )
    database.close()
    [row] = stats("device-time", report=path)
    assert (row["compute_ns"], row["communication_ns"]) == (own[0], own[2])
    assert row["idle_ns"] + row["transfer_ns"] == own[3]

    folder = CORPUS / "ascend/rank1_ascend_pt"
    [step] = csv.DictReader(next(folder.rglob("step_trace_time.csv")).read_text().splitlines())
    [row] = stats("device-time", report=folder)
    assert [row["compute_ns"] / 1000, row["communication_ns"] / 1000] == approx(
        [float(step["Computing"]), float(step["Communication(Not Overlapped)"])], rel=0.001
    )


def test_each_part_of_a_gap_goes_to_what_the_launching_thread_did():
    job = Job()
    job.launch("first", 100)
    job.work("load", 400)
    job.call("cudaMalloc", 200)
    job.launch("second", 100)
    job.events.append(span("on another thread", 0, 700, "user_annotation", 42, 44))
    path = job.save()
    assert [(row["range"], row["call"], row["idle_ns"]) for row in stats("idle", report=path)] == [
        ("load", None, 300_000),
        (None, "cudaMalloc", 200_000),
        (None, "cudaLaunchKernel", 10_000),
    ]
    [gap] = stats("gaps", report=path)
    assert (gap["duration_ns"], gap["tid"], gap["range"], gap["next"]) == (
        510_000,
        43,
        "load",
        "second",
    )
    [row] = stats("device-time", "--from", "50us", "--to", "650us", report=path)
    assert (row["compute_ns"], row["idle_ns"]) == (60_000 + 30_000, 510_000)
    inside_the_gap = stats("idle", "--from", "200us", "--to", "450us", report=path)
    assert [(row["range"], row["idle_ns"]) for row in inside_the_gap] == [
        ("load", 210_000),
        (None, 40_000),
    ]
    assert stats("device-time", "--from", "1", report=path) == []


PYTHON_JOB = """
import ctypes, sys, time
cuda = ctypes.CDLL(sys.argv[1])
name = ctypes.create_string_buffer(b"step")
cuda.standin_name_kernel(name, name)
arguments = ctypes.pointer(ctypes.pointer(ctypes.c_int64(100_000)))

def tokenize():
    until = time.thread_time() + 0.01
    while time.thread_time() < until:
        sum(range(1000))

cuda.cudaSetDevice(0)
for _ in range(30):
    tokenize()
    cuda.cuLaunchKernel(name, 1, 1, 1, 32, 1, 1, 0, None, arguments, None)
cuda.cudaDeviceSynchronize()
"""


@needs_cuda_standin
@needs_perf
@pytest.mark.measures
def test_python_frames_take_the_blame():
    record(sys.executable, "-c", PYTHON_JOB, STANDIN / "driver/libcuda.so.1", env=cuda())
    # Time spent waiting for a CPU has no stack.
    assert next(row for row in stats("idle") if row["state"] != "ready")["function"] == "tokenize"
    assert "in `tokenize`" in stats("findings")[0]["evidence"]


@needs_cuda_standin
def test_time_between_capture_ranges_is_not_idle():
    record("--capture-range", "cudaProfilerApi", CUDA_PROGRAM, "capture", env=cuda())
    (closed,), (opened,) = tuples("SELECT time_ns FROM counters WHERE name = 'paused' ORDER BY 1")
    [row] = stats("device-time")
    assert row["compute_ns"] == 42 * MS and opened - closed > 10 * MS
    gaps = [(gap["start_ns"], gap["start_ns"] + gap["duration_ns"]) for gap in stats("gaps")]
    assert gaps and all(end <= closed or start >= opened for start, end in gaps)
