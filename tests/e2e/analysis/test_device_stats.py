"""Checks the summaries of devices and energy against plain loops and known sums."""

import random
from collections import defaultdict

import pytest
from foreign import NVPROF_CSV, span, trace, write
from harness import CORPUS, MS, REPORT, kymoprof, needs_corpus, rows, stats
from pytest import approx

WORK = """SELECT source, process, device, start_ns, duration_ns, correlation, name FROM kernels
          UNION ALL
          SELECT source, process, device, start_ns, duration_ns, correlation, NULL FROM transfers"""
LAUNCHES = f"""SELECT work.*, tid, calls.start_ns AS call_start_ns, calls.duration_ns AS call_ns
               FROM ({WORK}) AS work JOIN calls USING (process, correlation)"""


def random_trace(seed):
    """Two processes of two threads share two devices. Times are coarse, so that many coincide."""
    pick, events = random.Random(seed).randrange, []
    for pid, tid in [(10, 11), (10, 12), (20, 21), (20, 22)]:
        own = []
        for outer in range(0, 1000, 100):
            own.append(span(f"outer {pick(3)}", outer, 90, "user_annotation", pid, tid))
            own.append(span(f"inner {pick(3)}", outer + 10, 10 * pick(8), "cpu_op", pid, tid))
            own.append(span(f"outer {pick(3)}", outer + 10, 80, "user_annotation", pid, tid))
        for start in range(0, 1000, 10):
            link = {"correlation": 1000 * tid + start}
            place = {"device": pick(2), "stream": pick(3), **link}
            timing = (start + pick(40), pick(1, 8))
            own.append(
                span("cudaLaunchKernel", start, pick(1, 9), "cuda_runtime", pid, tid, **link)
            )
            if pick(4):
                own.append(span(f"k{pick(4)}", *timing, "kernel", 0, 7, **place))
            else:
                own.append(span("Memcpy HtoD", *timing, "gpu_memcpy", 0, 7, bytes=64, **place))
        events.append(own)
    return [trace("a.json", events[0] + events[1]), trace("b.json", events[2] + events[3])]


def corpus_file(pattern):
    return pytest.param(pattern, marks=needs_corpus)


@pytest.fixture(params=[1, 2, corpus_file("kineto/a100-alexnet.json.gz")])
def timeline(request):
    is_seed = isinstance(request.param, int)
    paths = random_trace(request.param) if is_seed else [CORPUS / request.param]
    kymoprof("import", "-o", REPORT, *paths)


def grouped(items, *keys):
    groups = defaultdict(list)
    for item in items:
        groups[tuple(item[key] for key in keys)].append(item)
    assert groups
    return groups


def test_busy_and_idle_time_match_a_plain_sweep(timeline):
    expected = {}
    for device, work in grouped(rows(WORK), "source", "device").items():
        spans = sorted((row["start_ns"], row["start_ns"] + row["duration_ns"]) for row in work)
        gaps, reached = [0], spans[0][0]
        for start, end in spans:
            gaps.append(max(start - reached, 0))
            reached = max(reached, end)
        expected[device] = (reached - spans[0][0] - sum(gaps), sum(gaps), max(gaps), len(work))
    assert expected == {
        (row["source"], row["device"]): (
            *(row[name] for name in ("busy_ns", "idle_ns", "longest_idle_ns")),
            row["kernels"] + row["transfers"],
        )
        for row in stats("devices")
    }


def test_busy_time_is_cut_to_the_span_asked_for():
    kernels = [span("k", start, 400, "kernel", 0, 7, device=0, stream=1) for start in (0, 500)]
    kymoprof("import", "-o", REPORT, trace("a.json", kernels))
    [row] = stats("devices", "--from", "300us", "--to", "550us")
    assert (row["busy_ns"], row["idle_ns"], row["kernels"]) == (150_000, 100_000, 1)


def test_launch_delays_match_a_join(timeline):
    expected = {}
    for (name,), launches in grouped(rows(f"{LAUNCHES} WHERE work.name NOT NULL"), "name").items():
        delays = [
            max(row["start_ns"] - row["call_start_ns"] - row["call_ns"], 0) for row in launches
        ]
        expected[name] = (len(delays), sum(delays) // len(delays), min(delays), max(delays))
    assert expected == {
        row["name"]: (row["count"], row["mean_delay_ns"], row["min_delay_ns"], row["max_delay_ns"])
        for row in stats("launches")
    }


def test_device_time_per_range_matches_a_plain_search(timeline):
    by_process, expected = grouped(rows(LAUNCHES), "process"), defaultdict(lambda: [0, 0, 0])
    counted = set()
    for i, outer in enumerate(rows("SELECT * FROM ranges WHERE style != 'summary'")):
        lane = i if outer["style"] == "start" else (outer["tid"], outer["domain"], outer["name"])
        for launch in by_process.get((outer["process"],), []):
            is_within = 0 <= launch["call_start_ns"] - outer["start_ns"] < outer["duration_ns"]
            if is_within and (lane, id(launch)) not in counted:
                counted.add((lane, id(launch)))
                is_own = launch["tid"] == outer["tid"] or outer["style"] == "start"
                total = expected[outer["domain"], outer["name"]]
                total[0 if is_own else 1] += launch["duration_ns"]
                total[2] += is_own
    assert expected and expected == {
        (row["domain"], row["name"]): [
            row["device_ns"],
            row["other_threads_ns"],
            row["kernels"] + row["transfers"],
        ]
        for row in stats("gpu-ranges")
    }


def test_the_trace_has_all_work_in_time_order(timeline):
    listed = [(row["start_ns"], row["duration_ns"]) for row in stats("gpu-trace")]
    assert [start for start, _ in listed] == sorted(start for start, _ in listed)
    assert sorted(listed) == sorted((row["start_ns"], row["duration_ns"]) for row in rows(WORK))


def test_the_trace_has_power_rows_among_the_work():
    power, copy, kernel = stats("gpu-trace", report=write("gpu.csv", NVPROF_CSV))
    readings = [power[name] for name in ("kind", "watts", "sm_mhz", "memory_mhz", "celsius")]
    assert readings == ["power", 61.25, 1380, 877, 41]
    assert (copy["kind"], copy["size_bytes"]) == ("h2d", 1 << 19)
    assert copy["per_second_bytes"] == approx((1 << 19) / 2250e-9)
    assert (kernel["grid"], kernel["block"], kernel["shared_bytes"]) == ("64x2x1", "256x1x1", 1552)


def metered(kernels):
    """100 W for a second, a ramp of 100 ms, and 300 W for 900 ms. Kernels are in milliseconds."""
    lines = ['"Start","Duration","Grid X","Device","Stream","System","Name"', "ms,ms,,,,,"]
    for time in range(0, 2001, 100):
        milliwatts = 100_000 if time <= 1000 else 300_000
        lines.append(f'{time},,,"Test GPU (0)",,"{milliwatts}/400000","[Power/Limit (mW)]"')
    for stream, (name, start, duration) in enumerate(kernels):
        lines.append(f'{start},{duration},1,"Test GPU (0)","{stream}",,"{name} [{stream + 1}]"')
    return write("metered.csv", "==1== Profiling result:\n" + "\n".join(lines) + "\n")


@pytest.mark.parametrize(
    ("span", "joules", "peak", "basis"),
    [
        ((), 100 + 20 + 270, 300, "measured"),
        (("--from", "0.25", "--to", "0.75"), 50, 100, "measured"),
        (("--from", "1.5", "--to", "1.55"), 15, 300, "estimate"),
    ],
)
def test_a_runs_energy_is_the_area_under_its_power(span, joules, peak, basis):
    [row] = stats("energy", *span, report=metered([("any", 0, 1)]))
    assert (row["joules"], row["peak_watts"], row["basis"]) == (approx(joules), peak, basis)
    assert row["period_ns"] == 100 * MS


def test_kernels_share_energy_and_short_or_unmetered_ones_are_estimates():
    kernels = [("long", 0, 500), ("short", 600, 10), ("late", 1900, 300)]
    report = metered([*kernels, ("left", 1200, 400), ("right", 1400, 400)])
    found = stats("kernel-energy", report=report)
    assert {row["name"]: (row["joules"], row["basis"]) for row in found} == {
        "long": (approx(50), "measured"),
        "short": (approx(1), "estimate"),
        "late": (approx(90), "estimate"),
        "left": (approx(60 + 30), "estimate"),
        "right": (approx(30 + 60), "estimate"),
    }
