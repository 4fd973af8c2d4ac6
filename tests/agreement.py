"""The reports and selections on which tables and findings must agree with each other."""

import collections
import functools
import json
import random
import tempfile
from pathlib import Path

import pytest
from harness import CORPUS, kymoprof, needs_corpus, program, rows, run, table_names
from random_jobs import FAULTS, random_job

REAL_PROFILES = (
    "kineto/*.gz", "kineto/two-ranks", "nsys/*.sqlite", "nvprof/v[0-9]*", "nvprof/gpu-trace*",
    "ascend/*", "chrome/*", "xla/*.json.gz", "perf-script/*", "pprof/*", "folded/*",
)  # fmt: skip
NO_PROFILES = ("nvprof/visual-profiler-xml.nvvp",)
GENERATED = [*(f"random {seed}" for seed in range(len(FAULTS))), "made-up"]
REPORTS = [
    *GENERATED,
    *(
        pytest.param(name, marks=[pytest.mark.real, needs_corpus])
        for name in [
            str(path.relative_to(CORPUS))
            for pattern in REAL_PROFILES
            for path in sorted(CORPUS.glob(pattern))
        ]
        or ["corpus"]
        if name not in NO_PROFILES
    ),
]
kept = tempfile.TemporaryDirectory()


@functools.cache
def report_named(name):
    folder = Path(tempfile.mkdtemp(dir=kept.name))
    if name == "made-up":
        for rank in "012":
            run(program("make_job"), folder / f"rank-{rank}.kymo", rank, "host,device,mpi")
        return folder
    is_random = name.startswith("random")
    source = random_job(int(name.split()[1]), folder / "job") if is_random else CORPUS / name
    kymoprof("import", "-o", folder / "run.kymo", source)
    return folder / "run.kymo"


@functools.cache
def tables(report, *selection):
    """Returns every summary of `stats` except the list of events, by name."""
    names = [name for name in table_names() if name != "gpu-trace"]
    words = ("-r", ",".join(names), "--format", "json", *selection)
    return json.loads(kymoprof("stats", *words, report).stdout)


def between(start_ns, end_ns):
    return ("--from", f"{start_ns}ns", "--to", f"{end_ns}ns")


@functools.cache
def moments(report, seed):
    """Returns three sorted times. They lie within the devices' work, if there is any."""
    [run_span] = rows("SELECT min(start_ns) AS start, max(end_ns) AS end FROM sources", report)
    [work_span] = rows("SELECT min(start_ns) AS start, max(start_ns) AS end FROM kernels", report)
    span = work_span if work_span["start"] != work_span["end"] else run_span
    start = span["start"] or 0
    return sorted(random.Random(seed).sample(range(start, max(span["end"] or 0, start + 3)), 3))


def owners(report):
    """Returns selections that partition the report: one per rank, or else one per process."""
    found = rows("SELECT process, rank FROM processes", report)
    if ranks := {row["rank"] for row in found} - {None}:
        is_whole = all(row["rank"] is not None for row in found)
        return [("--rank", str(rank)) for rank in sorted(ranks)] if is_whole else []
    return [("--process", str(row["process"])) for row in found] if len(found) < 6 else []


@functools.cache
def selections(name):
    """Returns selections: everything, spans that cut events, one rank or process, and one
    thread."""
    report = report_named(name)
    first, middle, last = moments(report, name)
    busiest = rows(
        """SELECT process, tid FROM (SELECT process, tid FROM calls UNION ALL
                                     SELECT process, tid FROM samples)
           WHERE tid > 0 GROUP BY 1, 2 ORDER BY count(*) DESC LIMIT 1""",
        report,
    )
    return [
        (),
        between(first, middle),
        between(middle, last),
        between(first, last),
        *owners(report)[-1:],
        *(
            ("--process", str(row["process"]), "--tid", str(row["tid"]), *between(first, last))
            for row in busiest
        ),
    ]


def total(table, column):
    return sum(row.get(column) or 0 for row in table)


def totals_by(table, keys, column):
    """Sums a column by key, and leaves out the totals that are zero."""
    sums = collections.Counter()
    for row in table:
        sums[tuple(row.get(key) for key in keys.split())] += row.get(column) or 0
    return +sums
