"""A selection only chooses rows. It never changes a row, and never creates a finding."""

import itertools

import pytest
from foreign import event, span, trace
from harness import CORPUS, MS, kymoprof, needs_corpus, program, run, stats

pytestmark = pytest.mark.unhurried

JOB = "job"
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum"


def kernel(name, start, duration, stream=7):
    return span(name, start, duration, "kernel", 0, stream, device=0, stream=stream)


def save(rank, events):
    trace(f"{JOB}/{rank}.json", events, schemaVersion=1, distributedInfo={"rank": rank})


def step(number, start, duration):
    return span(f"ProfilerStep#{number}", start, duration, "user_annotation", 42, 43)


def between(from_us, to_us):
    return "--from", f"{from_us}us", "--to", f"{to_us}us"


@pytest.fixture
def healthy():
    """Steps of 10 ms, in which the ranks take turns to compute for 8 ms instead of 6. Their clocks
    are 30 us apart."""
    for rank in range(3):
        events = [span("start", 0, 1, "user_annotation", 42, 43)]
        for number in range(6):
            start, work = 10_000 * number + 30 * rank, 8000 if number % 3 == rank else 6000
            events += [
                step(number, start, 10_000),
                kernel("gemm", start, work),
                kernel(ALL_REDUCE, start + work, 9000 - work),
            ]
        save(rank, events)


SELECTIONS = [
    # An iteration of rank 1, which includes the start of rank 0's next iteration.
    between(10_030, 20_030),
    between(0, 7000),  # two ranks' parts of a collective
    between(16_010, 28_000),
    ("--rank", "1"),
    ("--rank", "0,2", *between(5000, 45_000)),
    ("--rank", "2", "--tid", "43"),
]


@pytest.mark.parametrize("name", ["heat-map", "iterations", "collectives"])
def test_a_selection_only_chooses_rows(healthy, name):
    whole = stats(name, report=JOB)
    parts = [stats(name, *selection, report=JOB) for selection in SELECTIONS]
    assert all(row in whole for row in itertools.chain(*parts))
    assert any(0 < len(part) < len(whole) for part in parts)


def test_a_cell_keeps_the_communication_that_lies_past_the_span(healthy):
    cells = stats("heat-map", *SELECTIONS[0], report=JOB)
    assert [(row["rank"], row["iteration"], row["busy_ns"]) for row in cells] == [
        (0, 2, 7 * MS),
        (1, 1, 9 * MS),
        (2, 1, 7 * MS),
    ]


def test_no_selection_makes_a_straggler(healthy):
    for selection in [(), *SELECTIONS]:
        assert "straggler" not in [r["finding"] for r in stats("findings", *selection, report=JOB)]
    assert stats("collectives", *SELECTIONS[1], report=JOB) == []
    [row] = stats("stragglers", "--rank", "1", report=JOB)
    assert (row["times_last"], row["others_waited_ns"], row["collectives"]) == (2, 8 * MS, 6)
    assert row["share_percent"] == 33.33


def test_work_that_a_span_cuts_is_no_imbalance(healthy):
    """Rank 0's second kernel starts before the span, and the others' within it."""
    cut = between(10_010, 15_000)
    [gemm] = stats("imbalance", *cut, report=JOB)
    assert (gemm["min_ns"], gemm["max_ns"]) == (4_940_000, 4_990_000)
    assert [row["nccl_ns"] for row in stats("ranks", *between(8500, 9000), report=JOB)] == [
        500_000
    ] * 3
    whole = stats("imbalance", report=JOB)
    for rank in range(3):
        assert stats("imbalance", "--rank", str(rank), report=JOB) == [
            row for row in whole if row["max_rank"] == rank
        ]


def test_overlapping_communication_counts_once_and_in_each_iteration_that_has_it():
    for rank in range(2):
        steps = [step(0, 0, 1000), step(1, 1000, 1000)]
        save(
            rank, [*steps, kernel(ALL_REDUCE, 500, 700), kernel("ncclKernel_SendRecv", 600, 200, 8)]
        )
    assert [row["busy_ns"] for row in stats("heat-map", report=JOB)] == [500_000, 800_000] * 2


def test_iterations_are_judged_against_the_whole_run():
    """The span holds five quick iterations, next to which an ordinary one would seem slow."""
    lengths = [3000] * 12 + [1000] * 5 + [3000, 3000, 20_000, 3000]
    starts = [0, *itertools.accumulate(lengths)]
    save(0, [step(number, starts[number], length) for number, length in enumerate(lengths)])
    assert stats("findings", *between(starts[12], starts[18]), report=JOB) == []
    slow = between(starts[19], starts[20])
    [found] = stats("findings", *slow, report=JOB)
    assert (
        found["saving_ns"] == 17 * MS
        and "1 of 1 iteration far above the usual 3.00 ms" in found["evidence"]
    )
    assert stats("iterations", *slow, report=JOB)[0]["of_median_percent"] == 666.67


def test_a_cache_that_fills_is_no_growth_even_while_it_fills():
    events = []
    for number in range(40):
        held = {"value": 5e6 * min(number, 12)}
        about = {"device": 0, "unit": "bytes"}
        events += [
            step(number, 1000 * number, 1000),
            event("C", "device_memory", 1000 * number + 1, 42, args=held, counter=about),
        ]
    save(0, events)
    assert stats("findings", "--to", "12ms", report=JOB) == stats("findings", report=JOB) == []
    save(0, events[:24])
    assert [row["finding"] for row in stats("findings", report=JOB)] == ["memory-growth"]


def test_a_span_without_cpu_samples_does_not_show_waits_as_hotspots():
    run(program("make_job"), "job.kymo", "0", "host")
    only_a_wait = between(400, 600)
    assert stats("hotspots", *only_a_wait, report="job.kymo") == []
    assert stats("hotspots", "--kind", "wait", *only_a_wait, report="job.kymo")
    result = kymoprof("stats", "-r", "hotspots", "--kind", "wait", *between(700, 900), "job.kymo")
    assert "the selection has no samples of the kind wait" in result.stderr


@needs_corpus
def test_a_cell_of_a_real_job_stays_what_it_was():
    cells = stats(
        "heat-map", "--from", "0.852737", "--to", "1.460641", report=CORPUS / "kineto/two-ranks"
    )
    # ProfilerStep#552 of rank 0 lasts 622,928 us, and has five NCCL kernels that don't overlap.
    busy_us = 622_928 - (67_827 + 21_124 + 12_119 + 36_158 + 63_644)
    assert (cells[0]["rank"], cells[0]["busy_ns"]) == (0, 1000 * busy_us)
