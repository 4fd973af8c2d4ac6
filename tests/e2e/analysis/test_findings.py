"""Each finding ranks first in a run with its fault, and is absent from the same run without it."""

import re
import statistics

import pytest
from foreign import span
from gpu import OPENCL_PROGRAM, needs_pocl, pocl
from harness import (
    CORPUS,
    MS,
    REPORT,
    kymoprof,
    needs_corpus,
    needs_nvtx,
    needs_perf,
    program,
    record,
    stats,
)
from job_traces import Job
from pytest import approx


def starved(job, step, is_faulty):
    job.work("decode", 3000 if is_faulty else 500)
    job.launch("gemm", 1000)


def tiny(job, step, is_faulty):
    for _ in range(20 if is_faulty else 1):
        job.launch("add", 2 if is_faulty else 400, cost=20)


def synchronizing(job, step, is_faulty):
    job.work("prepare", 500)
    job.launch("gemm", 1000)
    if is_faulty:
        job.wait()


def pageable(job, step, is_faulty):
    job.copy("Pageable" if is_faulty else "Pinned", 8 << 20, 800 if is_faulty else 200)
    job.launch("gemm", 1000)


def copying(job, step, is_faulty):
    job.copy("Pinned", 8 << 20, 900 if is_faulty else 100)
    job.launch("gemm", 1000)


def communicating(job, step, is_faulty):
    job.launch("gemm", 1000)
    job.launch("ncclDevKernel_AllReduce_Sum", 900 if is_faulty else 100, blocks=4)


def small_grid(job, step, is_faulty):
    job.launch("reduce", 1000, blocks=4 if is_faulty else 2000)


def hot(job, step, is_faulty):
    is_slowed = is_faulty and step >= 10
    job.reading("sm_clock", 705 if is_slowed else 1410, "MHz")
    job.reading("throttle_reasons", 0x20 if is_slowed else 0)
    job.launch("gemm", 2000 if is_slowed else 1000)


@pytest.mark.parametrize(
    ("take_step", "finding", "saving_us", "evidence"),
    [
        (starved, "starved-device", 19 * 2010, "in the range `decode`"),
        (tiny, "tiny-launches", 399 * 18, "after 399 kernels"),
        (synchronizing, "needless-sync", 19 * 515, "in the call `cudaStreamSynchronize`"),
        (pageable, "pageable-copies", 20 * 800, "168 MB in 20 such copies"),
        (copying, "exposed-transfers", 20 * 900, "The longest, `h2d`, took 900 us"),
        (communicating, "exposed-communication", 20 * 900, "`ncclDevKernel_AllReduce_Sum`"),
        (small_grid, "low-occupancy", None, "`reduce`"),
        (hot, "throttling", 10 * 1000, "by heat. Its clock fell from 1410 MHz to as little as 705"),
    ],
)
def test_a_fault_of_the_device(take_step, finding, saving_us, evidence):
    def findings(is_faulty):
        job = Job()
        for step in range(20):
            take_step(job, step, is_faulty)
        return stats("findings", report=job.save())

    [found] = findings(True)
    assert found["finding"] == finding and evidence in found["evidence"] and found["advice"]
    assert saving_us is None or found["saving_ns"] == approx(1000 * saving_us, rel=0.001)
    assert 0 < found["saving_percent"] <= 100 and found["duration_ns"] > 0
    assert findings(False) == []


def test_a_straggling_rank():
    def findings(lateness):
        for rank in range(3):
            job = Job()
            for _ in range(10):
                job.launch("gemm", 1000 + (lateness if rank == 1 else 0))
                job.launch("ncclDevKernel_AllReduce_Sum", 100 + (0 if rank == 1 else lateness))
            job.save(f"job/{rank}.json", rank)
        return stats("findings", report="job")

    [found] = findings(600)
    assert (found["finding"], found["saving_ns"]) == ("straggler", 6 * MS)
    assert "Rank 1 came last to 10 of 10 collectives" in found["evidence"]
    assert findings(0) == []


def two_faults(decode_us, copy_us):
    job = Job()
    for _ in range(20):
        job.work("decode", decode_us + copy_us + 1000)
        job.copy("Pageable", 8 << 20, copy_us)
        job.launch("gemm", 1000)
    return job.save()


def test_the_greater_saving_comes_first_and_the_findings_lead_the_page():
    order = ["starved-device", "pageable-copies"]
    assert [row["finding"] for row in stats("findings", report=two_faults(3000, 1000))] == order
    assert [row["finding"] for row in stats("findings", report=two_faults(1000, 3000))] == order[
        ::-1
    ]
    assert kymoprof("stats", "job.json").stdout.startswith("Findings\n  Copies use pageable")


def test_the_example_of_a_finding_is_a_filter_that_shows_it():
    page = kymoprof("stats", "-r", "findings", two_faults(1000, 3000)).stdout
    copy, gap = (words.split() for words in re.findall(r"example +(.*)", page))
    assert [row["kind"] for row in stats("transfers", *copy, report="job.json")] == ["h2d"]
    assert stats("idle", *gap, report="job.json")[0]["range"] == "decode"


def test_a_starved_device_is_not_hidden_by_a_busy_one():
    job = Job()
    for step in range(20):
        starved(job, step, True)
        job.events[-1]["dur"] = 100
        job.events.append(span("other", 3000 * step, 3000, "kernel", 1, 7, device=1, stream=7))
    [found] = stats("findings", report=job.save())
    assert (found["finding"], found["device"]) == ("starved-device", 0)


def findings_of_the_program(plants_slow_iterations):
    """Leaves out findings that are caused by a busy machine delaying an iteration."""
    lengths = [row["duration_ns"] for row in stats("iterations")]
    was_held_up = lengths and max(lengths[1:]) > 1.5 * statistics.median_low(lengths)
    is_the_machines = was_held_up and not plants_slow_iterations
    return [
        r for r in stats("findings") if r["finding"] != "slow-iterations" or not is_the_machines
    ]


@needs_nvtx
@pytest.mark.parametrize(
    ("mode", "collectors", "finding", "evidence"),
    [
        ("locks", "cpu,wait", "lock-contention", "`update_table`"),
        ("iterations", "cpu,nvtx", "slow-iterations", "more in the range `checkpoint`"),
        ("growth", "nvtx,heap", "memory-growth", "`keep_result`"),
    ],
)
def test_a_fault_of_the_host(mode, collectors, finding, evidence):
    record("-t", collectors, program("faulty"), mode)
    first = findings_of_the_program(mode == "iterations")[0]
    assert first["finding"] == finding and evidence in first["evidence"]
    record("-t", collectors, program("faulty"), mode, "healthy")
    assert finding not in [row["finding"] for row in findings_of_the_program(False)]


def test_slow_iterations_of_a_trace_name_the_kernel_that_differs():
    job = Job()
    for step in range(12):
        start = job.now
        job.launch("gemm", 1000)
        if step in (5, 9):
            job.launch("validate", 3000)
        job.wait()
        job.step(step, start)
    [found] = stats("findings", report=job.save())
    assert found["finding"] == "slow-iterations" and found["saving_ns"] == 6 * MS
    assert "3.00 ms more in the kernel `validate`" in found["evidence"]


@needs_pocl
@needs_perf
@pytest.mark.parametrize(
    ("step", "collectors", "leaf"), [("prepare", "cpu", "spin"), ("fetch", "cpu,wait", "sleep_ms")]
)
@pytest.mark.measures
def test_a_starved_opencl_device_blames_the_host_s_function(step, collectors, leaf):
    """The first launch compiles the kernel, unless an earlier run has."""
    for _ in range(2):
        record("-t", f"opencl,{collectors}", OPENCL_PROGRAM, "starve", step, env=pocl())
    folded = kymoprof("export", "--type", "folded", "--kind", "device-idle", "-o", "-", REPORT)
    stacks = [line.rpartition(" ") for line in folded.stdout.splitlines()]
    blamed = sum(int(weight) for stack, _, weight in stacks if f";{step}_batch" in stack)
    [split] = stats("device-time")
    assert sum(int(weight) for _, _, weight in stacks) == approx(split["idle_ns"], rel=0.001)
    # Time in which the thread waited for a CPU has no stack.
    ready_ns = sum(row["idle_ns"] for row in stats("idle") if row["state"] == "ready")
    assert blamed > max(400 * MS, 0.9 * (split["idle_ns"] - ready_ns))
    first = stats("findings")[0]
    assert first["finding"] == "starved-device" and f"in `{leaf}`" in first["evidence"]


@needs_pocl
def test_a_fed_opencl_device_is_not_starved():
    for _ in range(2):
        record("-t", "opencl,cpu", OPENCL_PROGRAM, "starve", env=pocl())
    assert stats("devices")[0]["kernels"] == 40
    assert "starved-device" not in [row["finding"] for row in stats("findings")]


@needs_corpus
@pytest.mark.parametrize("name", ["chrome/chrome116.json", "chrome/clang19-time-trace.json"])
def test_a_trace_without_devices_or_iterations_has_no_findings(name):
    assert stats("findings", report=CORPUS / name) == []
    assert kymoprof("stats", CORPUS / name).stdout.startswith("Overview")


def test_a_driver_that_compiles_after_a_wait_is_not_the_wait_s_fault():
    job = Job()
    for step in range(5):
        job.launch("gemm", 10_000)
        job.wait()
        job.free_at = job.now + 9000 * (step == 2)
    [found] = stats("findings", report=job.save())
    assert found["finding"] == "held-back-work" and "one long gap" in found["title"]
    assert stats("idle", report="job.json")[0]["state"] == "launched"
