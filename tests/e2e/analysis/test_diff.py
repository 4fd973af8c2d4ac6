"""Comparing two runs. How often identical runs pass depends on timing, so bench/ measures that."""

import csv
import json
import random

import pytest
from foreign import NVPROF_CSV, PERF_SCRIPT, cpu_pprof, event, span, trace, write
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


def changes(*words):
    result = kymoprof("diff", "--format", "json", *words)
    return {(row["topic"], row["name"]): row for row in json.loads(result.stdout)}


def gate(*words):
    return kymoprof("diff", "--fail-above", "10", *words, check=False)


def folded(name, **counts):
    return write(
        name, "".join(f"main;{path.replace('_', ';')} {count}\n" for path, count in counts.items())
    )


def steps(name, durations, kernel="gemm", label="forward"):
    job = Job()
    for step, duration in enumerate(durations):
        start = job.now
        job.launch(kernel, duration)
        job.launch("norm", 500)
        job.wait()
        job.events.append(span(label.format(step), start, duration, "user_annotation", 42, 43))
        job.step(step, start)
    return job.save(name)


@needs_nvtx
@needs_perf
@pytest.mark.measures
def test_a_regression_of_a_quarter_in_one_function_is_named_and_fails_the_gate():
    kymoprof("record", "-o", "before.kymo", program("faulty"), "regression", "healthy")
    record(program("faulty"), "regression")
    # The other topics measure wall-clock time, which depends on the machine's other load.
    on_cpu = ("-r", "functions,inclusive")
    result = gate(*on_cpu, "before.kymo", REPORT)
    assert result.returncode == 3 and "inclusive: solve rose from" in result.stderr
    assert "parse" not in result.stderr
    assert changes("before.kymo", REPORT)["inclusive", "solve"]["change_percent"] == approx(
        25, abs=8
    )
    assert gate(*on_cpu, REPORT, "before.kymo").returncode == gate(REPORT, REPORT).returncode == 0


def test_the_same_change_is_noise_in_few_samples_and_real_in_many():
    def verdict(scale):
        before = folded("a.txt", solve=40 * scale, parse=400 * scale)
        return changes(before, folded("b.txt", solve=50 * scale, parse=400 * scale))[
            "functions", "solve"
        ]["verdict"]

    assert (verdict(1), verdict(100)) == ("same", "worse")
    assert gate("a.txt", "b.txt").returncode == 3
    assert kymoprof("diff", "--fail-above", "30%", "a.txt", "b.txt").returncode == 0
    assert kymoprof("diff", "a.txt", "b.txt").returncode == 0


def test_samples_drawn_from_one_distribution_pass():
    pick, names = random.Random(1), [f"f{i}" for i in range(30)]
    for run in range(21):
        drawn = pick.choices(names, range(1, 31), k=3000)
        folded(f"{run}.txt", **{name: drawn.count(name) for name in set(drawn)})
    assert sum(gate(f"{run}.txt", f"{run + 1}.txt").returncode == 0 for run in range(20)) >= 19


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ([1000] * 20, [1250] * 20, "worse"),
        ([1250] * 20, [1000] * 20, "better"),
        ([1000] * 20, [1000, 1000, 1000, 1000, 21000] * 4, "worse"),
        ([90000] + [1000] * 19, [90000] + [2500] * 19, "worse"),
        ([1000] * 20, [1000] * 19 + [9000], "unsure"),
        ([900, 1100] * 10, [1100, 950] * 10, "same"),
    ],
    ids=["slower", "faster", "spikes", "behind a warm-up", "one stray launch", "jitter"],
)
def test_kernels_ranges_and_iterations_get_a_verdict(before, after, verdict):
    found = changes(steps("a.json", before), steps("b.json", after))
    gemm = found["kernels", "gemm"]
    assert (gemm["before"], gemm["after"]) == (1000 * sum(before), 1000 * sum(after))
    keys = [("kernels", "gemm"), ("ranges", "forward"), ("iterations", "mean")]
    assert [found[key]["verdict"] for key in keys] == [verdict] * 3
    assert found["kernels", "norm"]["verdict"] == "same"
    result = gate("-r", "kernels", "a.json", "b.json")
    assert result.returncode == (3 if verdict == "worse" else 0)
    assert ("within the noise" in result.stderr) == (verdict == "unsure")


def test_a_renamed_kernel_fails_only_if_the_sum_rose():
    steps("a.json", [1000] * 9)
    assert gate("-r", "kernels", "a.json", steps("b.json", [1000] * 9, "fused")).returncode == 0
    result = gate("-r", "kernels", "a.json", steps("b.json", [3000] * 9, "fused"))
    assert result.returncode == 3 and "kernel time rose" in result.stderr
    found = changes("a.json", "b.json")
    assert [found["kernels", name]["verdict"] for name in ("gemm", "fused")] == ["gone", "new"]


def test_numbered_ranges_of_operators_are_one():
    label = "aten::mm, seq = 7, op_id = {}"
    found = changes(
        steps("a.json", [1000] * 9, label=label), steps("b.json", [3000] * 9, label=label)
    )
    assert found["ranges", "aten::mm"]["change_percent"] == 200


def test_a_range_within_one_of_its_name_counts_once():
    flat = [span("solve", 0, 1000), span("solve", 2000, 500), span("solve", 100, 50, tid=2)]
    nested = [*flat, span("solve", 100, 800), span("solve", 200, 100), span("part", 1900, 700)]
    found = changes("-r", "ranges", trace("flat.json", flat), trace("nested.json", nested))
    assert (found["ranges", "solve"]["before"], found["ranges", "solve"]["change"]) == (1550000, 0)
    solve, _ = stats("ranges", report="nested.json")
    assert (solve["total_ns"], solve["count"], solve["mean_ns"]) == (1550000, 5, 490000)


def test_runs_of_different_lengths_compare_by_iteration():
    paths = steps("a.json", [1000] * 10), steps("b.json", [1000] * 20)
    assert (
        "--per-iteration" in gate(*paths).stderr and gate("--per-iteration", *paths).returncode == 0
    )
    assert changes("--per-iteration", *paths)["kernels", "gemm"]["after"] == MS


def test_repeated_runs_bring_their_own_noise():
    for side, durations in {
        "a": (1000, 1300, 900, 1200, 1100),
        "b": (1300, 1000, 1250, 950, 1200),
        "c": (2000, 2300, 1900, 2200, 2100),
    }.items():
        for run, duration in enumerate(durations):
            steps(f"{side}/{run}.json", [duration] * 9)
    assert gate("a/0.json", "b/0.json").returncode == 3
    assert [gate("--runs", "a", side).returncode for side in "bc"] == [0, 3]
    assert changes("--runs", "a", "c")["kernels", "gemm"]["change"] == 9 * MS


def readings(name, counter, unit, *series):
    """Each device runs a kernel, and has one reading a second for ten seconds."""
    events = []
    for device, amount in enumerate(series):
        about = {"device": device, "unit": unit}
        events += [
            event("C", counter, second * 10**6, args={"value": amount}, counter=about)
            for second in range(11)
        ]
        events.append(span("k", 0, 10**7, "kernel", 0, 7, device=device, stream=7))
    return trace(name, events)


def test_the_memory_of_one_device_is_not_hidden_by_another_s():
    before = readings("a.json", "device_memory", "bytes", 1e8, 1e9)
    result = gate("-r", "memory", before, readings("b.json", "device_memory", "bytes", 9e8, 1e9))
    assert (
        result.returncode == 3
        and "peak device memory rose from 1.10 GB to 1.90 GB" in result.stderr
    )


def test_energy_is_compared():
    found = changes(readings("a.json", "power", "W", 100), readings("b.json", "power", "W", 300))
    row = found["energy", "devices that ran work"]
    assert (row["before"], row["after"], row["verdict"]) == (approx(1000), approx(3000), "worse")


@needs_nvtx
def test_the_heap_is_compared_with_who_holds_it():
    kymoprof("record", "-t", "heap", "-o", "before.kymo", program("faulty"), "growth", "healthy")
    record("-t", "heap", program("faulty"), "growth")
    found = changes("before.kymo", REPORT)
    assert found["memory", "peak heap"]["change"] == approx(14 << 21, rel=0.01)
    assert found["memory", "held at the peak by keep_result"]["verdict"] == "worse"


def test_a_kernel_is_matched_across_formats():
    ours = trace(
        "t.json", [span("void add(int,float *)", 0, 2000, "kernel", 0, 7, device=1, stream=7)]
    )
    row = changes(write("gpu.csv", NVPROF_CSV), ours)["kernels", "add(int, float*)"]
    assert (row["before"], row["after"], row["verdict"]) == (1_234_567, 2 * MS, "worse")


def test_samples_in_other_units_are_compared_by_share():
    paths = write("cpu.pprof", cpu_pprof()), folded("b.txt", work_inner=1000, other=3000)
    row = changes(*paths)["functions", "inner"]
    assert (row["unit"], row["before"], row["after"]) == ("percent", 75, 25)
    assert "different units" in kymoprof("diff", *paths).stderr


def test_the_tree_has_both_sides():
    paths = folded("a.txt", a_x=100, b=50), folded("b.txt", a_x=400, c=20)
    lines = kymoprof("diff", "--tree", "--format", "csv", *paths).stdout.splitlines()
    assert {row["function"]: (row["before"], row["after"]) for row in csv.DictReader(lines)} == {
        "main": ("150", "420"),
        "a": ("100", "400"),
        "x": ("100", "400"),
        "b": ("50", "0"),
        "c": ("0", "20"),
    }


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        ("a.json stacks.txt", 1, "do not both have"),
        ("-r kernels,memory a.json a.json", 1, "can't judge memory"),
        ("--from 5 a.json a.json", 1, "in that span"),
        ("a.json absent.json", 1, "absent.json"),
        ("--per-iteration stacks.txt stacks.txt", 1, "has no iterations"),
        ("-r kernel a.json a.json", 2, "did you mean 'kernels'?"),
        ("--fail-above many a.json a.json", 2, "takes a percentage"),
        ("--tree a.json a.json", 2, "can't go with --tree"),
    ],
)
def test_a_gate_never_passes_what_it_could_not_judge(words, code, message):
    steps("a.json", [1000] * 3)
    write("stacks.txt", PERF_SCRIPT)
    result = gate(*words.split())
    assert result.returncode == code and message in result.stderr


@needs_corpus
@pytest.mark.parametrize(
    "name", ["kineto/two-ranks", "nsys/2022.2-saxpy-mpi.sqlite", "ascend/two-ranks-db"]
)
def test_a_real_trace_equals_its_own_report(name):
    kymoprof("import", "-o", REPORT, CORPUS / name)
    found = changes(CORPUS / name, REPORT)
    assert len(found) > 5 and {(row["change"], row["verdict"]) for row in found.values()} == {
        (0, "same")
    }
