"""Compares the preloaded agent's overhead with heaptrack's and py-spy's."""

import json
import re
import shutil
import statistics
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from measure import Result, run

SOURCE = Path(__file__).resolve().parent.parent
WORK = [sys.executable, str(SOURCE / "bench/python_work.py")]
PAIRS = 4_000_000


def figure_of(words: Sequence[str]) -> float:
    """Reads the program's result, ignoring any lines that the profiler prints."""
    [figure] = re.findall(r"^[\d.e-]+$", run(words), re.MULTILINE)
    return float(figure)


def recorder(build: Path, *options: str) -> list[str]:
    return [str(build / "bin/kymoprof"), "record", "-q", "-f", "-o", "run.kymo", *options, "--"]


def value(build: Path, query: str) -> float:
    words = [str(build / "bin/kymoprof"), "sql", "--format", "json", "run.kymo", query]
    [only] = json.loads(run(words))[0].values()
    return float(only)


def added_by_each(build: Path, target: Sequence[str], prefix: Sequence[str] = ()) -> list[float]:
    """Returns the overhead of kymoprof and of heaptrack, and the number of allocations."""
    tools: list[list[str]] = [[], recorder(build, "-t", "heap,python"), ["heaptrack", "-o", "peer"]]
    rounds = []
    for _ in range(7):
        rounds.append([figure_of([*prefix, *tool, *target]) for tool in tools])
        if value(build, "SELECT count(*) FROM coverage WHERE status != 'collected'"):
            sys.exit("the heap was not recorded in full")
    bare, ours, peer = (statistics.median(column) for column in zip(*rounds, strict=True))
    return [ours - bare, peer - bare, value(build, "SELECT sum(allocations) FROM heap_sites")]


def heap_result(name: str, ours_ns: float, peer_ns: float) -> Result:
    ratio = ours_ns / peer_ns
    return Result(
        name, f"{ours_ns:.0f} ns", f"{peer_ns:.0f} ns", f"{ratio:.2f}", "0.1", ratio <= 0.1
    )


def heap(build: Path) -> Iterator[Result]:
    for threads, name in ((1, "one thread"), (2, "two threads")):
        target = [str(build / "bench/malloc_pairs"), str(PAIRS // threads), str(threads)]
        ours, peer, _ = added_by_each(build, target)
        yield heap_result(f"added to malloc+free, {name} (heaptrack)", ours, peer)
    ours, peer, count = added_by_each(build, [*WORK, "allocate"], ["env", "PYTHONMALLOC=malloc"])
    yield heap_result("the same in Python, with its frames", ours * 1e9 / count, peer * 1e9 / count)


def python(build: Path) -> Iterator[Result]:
    spy = shutil.which("py-spy") or str(SOURCE / "build/tools/py-spy/bin/py-spy")
    run(["bash", str(SOURCE / "tests/rigs/noperf.sh"), "start", "rig"])
    rate = """SELECT count(*) * 1e9 / (max(time_ns) - min(time_ns)) FROM samples
              WHERE stack LIKE '%descend;steady%'"""
    prefixes: dict[str, list[str]] = {"Python": [], "the same, perf denied": ["rig/run"]}
    for name, prefix in prefixes.items():
        lost, rates = [], []
        for _ in range(11):
            bare = figure_of([*WORK, "steady"])
            lost.append(figure_of([*prefix, *recorder(build), *WORK, "steady"]) - bare)
            rates.append(value(build, rate))
        ours, rate_hz = statistics.median(lost), statistics.median(rates)
        spying = [spy, *f"record --native -r {rate_hz:.0f} -f raw -o peer --".split()]
        # py-spy fails if the program ends in the middle of a sample.
        peer = figure_of(["sh", "-c", '"$@"; true', "-", *spying, *WORK, "steady"]) - bare
        is_at_rate = bool(prefix) or rate_hz >= 950
        yield Result(
            f"{name}, at {rate_hz:.0f} Hz (py-spy --native)",
            f"{ours:.1%}",
            f"{peer:.0%}",
            f"{ours:.1%}",
            "5%",
            ours <= 0.05 and is_at_rate,
        )
