"""Findings about devices hold for the whole run, match their tables, and survive selections."""

import collections
import gzip
import json
import random
from pathlib import Path

import pytest
from foreign import database, global_tid, label, span, trace
from harness import CORPUS, MS, REPORT, kymoprof, needs_corpus, stats
from job_traces import Job
from pytest import approx

pytestmark = pytest.mark.unhurried

US = 1000
PARTS = ("compute", "communication", "transfer", "idle")


def findings(*words, report):
    return {row["finding"]: row for row in stats("findings", *words, report=report)}


def between(start_us, end_us):
    return "--from", f"{start_us}us", "--to", f"{end_us}us"


def causes(*words, report, column="total_ns"):
    totals = collections.Counter()
    for row in stats("causes", *words, report=report):
        totals[row["cause"]] += row[column]
    return +totals


def test_work_that_was_launched_and_does_not_start_has_its_own_finding():
    job = Job()
    job.launch("gemm", 1000)
    for _ in range(10):
        job.now = job.free_at
        job.work("decode", 990)
        job.launch("gemm", 1000)
        job.free_at += 3000
        job.launch("late", 1000)
    found = findings(report=job.save())
    assert {name: row["saving_ns"] for name, row in found.items()} == {
        "held-back-work": 30 * MS,
        "starved-device": 10 * MS,
    }
    assert found["held-back-work"]["evidence"] == (
        "Device 0 was idle for 40.0 ms of its 61.0 ms. For 30.0 ms of the idle time, in 10 gaps, "
        "the next work had been launched but did not start. The longest delay, of `late`, took "
        "3.00 ms of that."
    )
    assert found["starved-device"]["evidence"] == (
        "Device 0 was idle for 40.0 ms of its 61.0 ms, and its longest gap took 3.00 ms. For "
        "10.0 ms of the idle time, in 10 gaps, the host had not launched the next work; the "
        "longest such wait took 1.00 ms. The launching thread spent 9.90 ms in the range `decode`."
    )
    [host] = [row for row in stats("causes", report="job.json") if row["cause"] == "host"]
    wanted = {"total_ns": 10 * MS, "count": 10, "longest_ns": MS, "in_range_ns": 9900 * US}
    assert {key: host[key] for key in wanted} == wanted and host["range"] == "decode"


@needs_corpus
def test_the_idle_time_of_two_real_ranks_is_divided_as_in_their_files():
    held_us, host_us = [0, 0], [0, 0]
    for rank in range(2):
        text = gzip.decompress((CORPUS / f"kineto/two-ranks/rank-{rank}.json.gz").read_bytes())
        events = [e for e in json.loads(text)["traceEvents"] if "correlation" in e.get("args", {})]
        calls = {e["args"]["correlation"]: e for e in events if e["cat"] == "cuda_runtime"}
        work = sorted((e for e in events if e["cat"] != "cuda_runtime"), key=lambda e: e["ts"])
        until = work[0]["ts"]
        for e in work:
            call = calls[e["args"]["correlation"]]
            late = e["ts"] - max(until, call["ts"] + call["dur"])
            held_us[rank] += late * (late > 50)
            host_us[rank] += max(e["ts"] - until - max(late, 0), 0)
            until = max(until, e["ts"] + e["dur"])
    found = findings(report=CORPUS / "kineto/two-ranks")
    assert list(found) == ["held-back-work", "starved-device", "exposed-communication"]
    assert found["held-back-work"]["saving_ns"] == approx(held_us[0] * US, rel=0.001)
    # The rest of the host's time is in tiny gaps.
    assert 0.95 < found["starved-device"]["saving_ns"] / (host_us[1] * US) <= 1
    assert (
        "idle for 651 ms of its 1.23 s, and its longest gap took 64.0 ms"
        in found["starved-device"]["evidence"]
    )


def training(collectives_us, first=0):
    job = Job()
    for step, collective_us in enumerate(collectives_us, first):
        start = job.now
        job.launch("gemm", 1000)
        for _ in range(4):
            job.launch("ncclDevKernel_AllReduce_Sum", collective_us / 4)
        job.now = job.free_at - 10
        job.step(step, start)
    return job.save()


def test_no_habit_is_concluded_from_warm_up():
    [found] = stats("findings", report=training([30_000] + [100] * 9))
    assert (found["finding"], found["saving_ns"]) == ("warm-up", None)
    assert "took 31.0 ms of its 40.9 ms" in found["evidence"]
    assert "spent 30.0 ms communicating" in found["evidence"]
    assert list(findings(*between(0, 20_000), report="job.json")) == ["warm-up"]

    found = findings(report=training([30_000] + [1000] * 9))["exposed-communication"]
    assert (found["saving_ns"], found["saving_percent"]) == (9 * MS, 50)
    assert "spent 9.00 ms of its 18.0 ms after warm-up" in found["evidence"]


def test_no_habit_is_concluded_from_one_slow_iteration():
    assert list(findings(report=training([100] * 5 + [30_000] + [100] * 4))) == ["slow-iterations"]
    assert "exposed-communication" in findings(report=training([100, 100, 100, 30_000] * 3))


@pytest.mark.parametrize(("step", "wanted"), [(0, []), (5, ["slow-iterations"])])
def test_small_grids_of_one_slow_iteration_are_no_habit(step, wanted):
    job = Job()
    for number in range(10):
        start = job.now
        job.launch("gemm", 1000)
        for _ in range(20 * (number == step)):
            job.launch("tune", 1000, blocks=4)
        job.now = job.free_at - 10
        job.step(number, start)
    assert list(findings(report=job.save())) == wanted


@pytest.mark.parametrize(("first", "wanted"), [(0, "warm-up"), (500, "pageable-copies")])
def test_only_what_precedes_a_job_s_first_iteration_is_start_up(first, wanted):
    job = Job()
    for _ in range(8):
        job.copy("Pageable", 8 << 20, 1000)
    job.now = job.free_at - 10
    for step in range(first, first + 5):
        start = job.now
        job.launch("gemm", 1000)
        job.now = job.free_at - 10
        job.step(step, start)
    assert list(findings(report=job.save())) == [wanted]


@pytest.mark.parametrize(
    ("lose", "title"),
    [
        (lambda job, us: job.launch("ncclDevKernel_AllReduce", us), "One long collective"),
        (lambda job, us: job.copy("Pinned", 8 << 20, us), "One long copy holds"),
        (lambda job, us: job.copy("Pageable", 8 << 20, us), "One long copy uses"),
    ],
)
def test_one_outlier_is_told_as_one(lose, title):
    job = Job()
    for step in range(10):
        job.launch("gemm", 1000)
        lose(job, 20_000 if step == 4 else 50)
    [found] = stats("findings", report=job.save())
    assert found["title"].startswith(title) and found["duration_ns"] == 20 * MS


@needs_corpus
def test_ascend_s_capture_of_the_first_iteration_is_called_warm_up():
    [found] = stats("findings", report=CORPUS / "ascend/two-ranks-2023")
    assert found["finding"] == "warm-up" and "no work after warm-up" in found["evidence"]


def test_a_device_that_waits_for_other_ranks_is_not_told_to_hurry():
    job = Job()
    for _ in range(10):
        job.work("MPI_Allreduce", 3000)
        job.launch("gemm", 1000)
    [found] = stats("findings", report=job.save())
    assert "host communicates" in found["title"] and "faster" not in found["advice"]


def gloo_rank(rank, loading, waiting):
    """The main thread waits outside any range, while a gloo thread has the operation's range."""
    job = Job()
    for _ in range(12):
        job.work("load_batch", loading)
        job.events.append(span("gloo:all_reduce", job.now, waiting, "user_annotation", 42, 44))
        job.now += waiting
        job.launch("gemm", 1000)
    return job.save(f"job/rank-{rank}.json", rank)


def test_a_rank_that_waits_in_gloo_is_not_told_to_hurry():
    Path("job").mkdir()
    gloo_rank(0, 100, 5200)
    gloo_rank(1, 5000, 100)
    late = findings(report="job")["starved-device"]
    assert "load_batch" in late["evidence"] and "faster" in late["advice"]
    assert "in the same way" not in late["evidence"]
    waiting = findings("--rank", "0", report="job")["starved-device"]
    assert "host communicates" in waiting["title"] and "faster" not in waiting["advice"]


def npu_trace(workers):
    """Each step spends 700 us in `prepare`, 20 to enqueue, 10 in the queue, and 70 in the
    worker."""
    host = 1 << 10 | 31
    events = [label("Ascend Hardware", 800), label("CANN", host)]
    events.append(span("Dequeue@QueuedBeforeTheCapture", 705, 5, "dequeue", 1, 6))
    for step in range(11):
        now, worker = 1000 * step, 6 + step % workers
        task = {"Task Type": "AI_CORE", "connection_id": step + 1}
        events += [
            span("prepare", now, 700, "cpu_op", 1, 1),
            span("aten::mm", now + 700, 25, "cpu_op", 1, 1),
            span("Enqueue@Mm", now + 700, 20, "enqueue", 1, 1),
            span("Dequeue@Mm", now + 730, 80, "dequeue", 1, worker),
            span("Node@launch", now + 790, 10, "", host, worker, connection_id=step + 1),
            span("MatMul", now + 800, 200, "", 800, 2, **task),
        ]
    return trace("trace_view.json", events)


def test_a_launch_from_torch_npu_s_worker_is_followed_back():
    path = npu_trace(workers=1)
    assert {(row["range"], row["call"]): row["idle_ns"] for row in stats("idle", report=path)} == {
        ("prepare", None): 7000 * US,
        ("Enqueue@Mm", None): 200 * US,
        (None, None): 100 * US,
        ("Dequeue@Mm", None): 600 * US,
        ("Dequeue@Mm", "Node@launch"): 100 * US,
    }
    assert [(row["tid"], row["range"]) for row in stats("gaps", report=path)] == [
        (1, "prepare")
    ] * 10
    launched = {row["name"]: row["device_ns"] for row in stats("gpu-ranges", report=path)}
    assert launched["aten::mm"] == 2200 * US
    assert "7.00 ms in the range `prepare`" in stats("findings", report=path)[0]["evidence"]
    # With two queues the operator is ambiguous, and naming the wrong one is worse than naming none.
    assert "prepare" not in [row["range"] for row in stats("idle", report=npu_trace(workers=2))]


@needs_corpus
@pytest.mark.parametrize("name", ["2026_ascend_pt", "two-ranks-db"])
def test_real_torch_npu_traces_blame_their_operators(name):
    rows = stats("idle", report=CORPUS / "ascend" / name)
    hosts = [row for row in rows if row["state"] is None]
    untraced_ns = sum(row["idle_ns"] for row in hosts if not row["range"] and not row["call"])
    assert untraced_ns < 0.05 * sum(row["idle_ns"] for row in hosts)
    assert "aten::addmm" in [row["range"] for row in hosts[:6]]


@pytest.mark.parametrize(
    ("blocks", "limiter"), [(8, "grid"), (2 * 108 - 1, "grid"), (2 * 108, "registers")]
)
def test_a_grid_of_less_than_one_wave_is_the_limiter(blocks, limiter):
    """256 threads of 128 registers take half of a multiprocessor's 65,536."""
    job = Job()
    job.launch("reduce", 1000, blocks=blocks, registers=128)
    [page] = stats("details", report=job.save())
    assert (page["limiter"], page["blocks_per_sm_limiter"]) == (limiter, "registers")
    assert (page["blocks"], page["multiprocessors"], page["blocks_per_sm"]) == (blocks, 108, 2)
    assert page["threads_used_percent"] == approx(100 * blocks * 256 / (108 * 2048), abs=0.01)
    told = [row["evidence"] for row in stats("findings", report="job.json")]
    assert [": its grid has" in text for text in told] == ([True] if limiter == "grid" else [])


def test_throttling_has_a_table():
    job = Job()
    for step in range(20):
        job.reading("sm_clock", 705 if step >= 10 else 1410, "MHz")
        job.reading("throttle_reasons", 0x24 if step >= 10 else 0)
        job.launch("gemm", 1000)
    [row] = stats("throttling", report=job.save())
    wanted = {"throttled_ns": 10 * MS, "span_ns": 20 * MS, "top_mhz": 1410, "lowest_mhz": 705}
    assert {key: row[key] for key in wanted} == wanted
    assert row["reasons"] == "its power cap and heat"
    assert stats("throttling", "--to", "12010us", report="job.json")[0]["throttled_ns"] == 2 * MS


def test_cutting_a_gap_or_a_kernel_makes_no_finding():
    job = Job()
    for step in range(40):
        job.launch("gemm", 5000)
        job.work("decode", 5000 + 1000 * (step == 20) - 10)
    job.copy("Pinned", 8 << 20, 2000)
    job.launch("small_grid", 3000, blocks=4)
    path = job.save()
    gap_us, copy_us = 21 * 5000 + 10, 40 * 5000 + 1010
    assert causes(report=path)["host"] == MS and findings(report=path) == {}
    # The clipped kernel and gap are short, and must not be taken for a tiny launch.
    assert causes(*between(gap_us - 20, gap_us + 200), report=path) == {
        "kernels": 20 * US,
        "host": 200 * US,
    }
    for start_us in (gap_us + 100, copy_us + 100, copy_us + 1900):
        assert findings(*between(start_us, start_us + 800), report=path) == {}
    assert list(findings(*between(gap_us - 20, gap_us + 1020), report=path)) == ["starved-device"]


def test_another_process_s_kernels_are_no_gap_and_its_gaps_are_kept_apart():
    kernels, calls = [], []
    for step in range(10):
        for pid, now in ((42, (3 * step + 1) * MS), (52, (3 * step + 2) * MS)):
            kernels.append((global_tid(pid, 0), now, now + MS, 0, 7, step + 1, 1))
            calls.append((global_tid(pid, pid + 1), now - 10 * US, now, 0, step + 1, 2))
    path = database(
        "shared.sqlite",
        StringIds=["id value", (1, "gemm"), (2, "cudaLaunchKernel")],
        CUPTI_ACTIVITY_KIND_KERNEL=[
            "globalPid start end deviceId streamId correlationId demangledName",
            *kernels,
        ],
        CUPTI_ACTIVITY_KIND_RUNTIME=["globalTid start end eventClass correlationId nameId", *calls],
    )
    for words in ((), ("--pid", "42"), ("--tid", "43"), ("--pid", "52"), ("--tid", "53")):
        [split] = stats("device-time", *words, report=path)
        assert (split["compute_ns"], split["idle_ns"]) == (20 * MS, 9 * MS)
        idle = "elsewhere" if words[1:] in (("52",), ("53",)) else "host"
        assert causes(*words, report=path) == {"kernels": 20 * MS, idle: 9 * MS}
        assert sum(row["idle_ns"] for row in stats("idle", *words, report=path)) == 9 * MS
        assert bool(findings(*words, report=path)) == (idle == "host")


def test_choosing_a_straggler_s_victim_does_not_blame_the_links():
    for rank in range(2):
        job = Job()
        for _ in range(10):
            job.launch("gemm", 1000 + 900 * rank)
            job.launch("ncclDevKernel_AllReduce_Sum", 1000 - 900 * rank)
        job.save(f"job/{rank}.json", rank)
    [victim] = stats("device-time", "--rank", "0", report="job")
    assert victim["communication_percent"] == 50
    assert "exposed-communication" not in findings("--rank", "0", report="job")


def test_the_ranks_energies_add_up_to_the_job_s():
    for rank in range(2):
        job = Job()
        for _ in range(11):
            job.launch("gemm", 100_000)
            job.reading("power", 100 * (rank + 1), "W")
        job.save(f"job/{rank}.json", rank)
    for rank in range(2):
        [row] = stats("energy", "--rank", str(rank), report="job")
        assert row["joules"] == approx(100 * (rank + 1))


def random_job(pick):
    job = Job()
    for step in range(12):
        start = job.now
        for _ in range(30 if step == 0 else 8):
            pick.choice(
                [
                    lambda: job.launch("gemm", pick.randrange(60, 900)),
                    lambda: job.launch("add", 3, cost=30),
                    lambda: job.launch("ncclDevKernel_AllReduce", pick.randrange(500)),
                    lambda: job.copy(pick.choice(["Pageable", "Pinned"]), 1 << 20, 300),
                    lambda: job.work("decode", pick.randrange(900)),
                    lambda: setattr(job, "free_at", max(job.free_at, job.now) + 200),
                    job.wait,
                ]
            )()
            job.reading("power", pick.randrange(50, 300), "W")
        job.events.append(span("nested", start, job.now - start, "user_annotation", 42, 43))
        job.step(step, start)
    job.events.append(span("nested", 0, job.now + 1, "user_annotation", 42, 43))
    return job


SUMMED = {
    "device-time": (("source", "device"), [f"{part}_ns" for part in (*PARTS, "span")]),
    "causes": (("source", "device", "phase", "cause"), ["total_ns", "count", "size_bytes"]),
    "idle": (("state", "range", "call"), ["idle_ns"]),
    "gpu-ranges": (("domain", "name"), ["device_ns", "kernels", "transfers"]),
    "energy": (("source", "device"), ["joules", "metered_ns"]),
}


def sums(*words):
    """Returns the summaries' totals, and checks that the parts of each split add up to the
    whole."""
    shown = kymoprof("stats", "-r", ",".join(SUMMED), "--format", "json", *words, REPORT)
    tables, found = json.loads(shown.stdout), collections.Counter()
    for name, (keys, columns) in SUMMED.items():
        for row in tables[name]:
            for column in columns:
                found[(name, *(row[key] for key in keys), column)] += row[column] or 0
    for split in tables["device-time"]:
        own = [
            row
            for row in tables["causes"]
            if (row["source"], row["device"]) == (split["source"], split["device"])
        ]
        assert [sum(row["total_ns"] for row in own if row["part"] == part) for part in PARTS] == [
            split[f"{part}_ns"] for part in PARTS
        ]
        assert sum(split[f"{part}_ns"] for part in PARTS) == split["span_ns"]
    idle_ns = sum(split["idle_ns"] for split in tables["device-time"])
    assert sum(row["idle_ns"] for row in tables["idle"]) == idle_ns
    stacks = stats("hotspots", "--kind", "device-idle", *words)
    assert sum(row["self_ns"] for row in stacks) == idle_ns
    return +found


def assert_selections_add_up(pick):
    splits = stats("device-time")
    first_ns = min(split["start_ns"] for split in splits)
    last_ns = max(split["start_ns"] + split["span_ns"] for split in splits)
    a, b, c = (f"{cut}ns" for cut in sorted(pick.sample(range(first_ns, last_ns), 3)))
    spans = [("--to", a), ("--from", a, "--to", b), ("--from", b, "--to", c), ("--from", c)]
    whole = sums()
    parts = sum((sums(*words) for words in spans), collections.Counter())
    assert parts == {
        key: approx(value, rel=1e-6) if key[-1] == "joules" else value
        for key, value in whole.items()
    }


@pytest.mark.parametrize("seed", range(4))
def test_adjacent_selections_add_up(seed):
    pick = random.Random(seed)
    kymoprof("import", "-o", REPORT, random_job(pick).save())
    assert len(causes(report=REPORT)) >= 8 and stats("energy")
    assert_selections_add_up(pick)


@needs_corpus
@pytest.mark.parametrize(
    "name",
    ["kineto/two-ranks", "ascend/2026_ascend_pt", "ascend/two-ranks-db", "nvprof/v16-nccl.nvvp"],
)
def test_adjacent_selections_of_real_traces_add_up(name):
    kymoprof("import", "-o", REPORT, CORPUS / name)
    assert_selections_add_up(random.Random(name))
