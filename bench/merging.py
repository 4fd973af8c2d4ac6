"""On 4,096 generated ranks, times `merge` against cat, and the summaries across ranks."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from measure import Result, ratio_result, run, seconds

RANKS = 4096
ITERATIONS = 250
SLOW_RANK = 2731
ACROSS_RANKS = "ranks,stragglers,collectives,imbalance,heat-map"


def timed_write(words: Sequence[str]) -> float:
    Path("merged.kymo").unlink(missing_ok=True)
    os.sync()
    return seconds(words)


def cost(name: str, words: Sequence[str], expected: str) -> Iterator[Result]:
    start = time.monotonic()
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read() if process.stdout else ""
        peak_mb = os.wait4(process.pid, 0)[2].ru_maxrss * 1024 / 1e6
    time_s = time.monotonic() - start
    if expected not in output:
        sys.exit(f"{name} did not name rank {expected}")
    yield Result(name, f"{time_s:.2f} s", "", f"{time_s:.2f} s", "5 s", time_s < 5)
    yield Result(
        "  its peak memory", f"{peak_mb:.0f} MB", "", f"{peak_mb:.0f} MB", "1000 MB", peak_mb < 1000
    )


def measure(build: Path) -> Iterator[Result]:
    kymoprof = str(build / "bin/kymoprof")
    Path("job").mkdir()
    run([str(build / "bench/job_reports"), "job", *map(str, (RANKS, ITERATIONS, SLOW_RANK))])
    commands = (
        ["sh", "-c", "cat job/* > merged.kymo"],
        [kymoprof, "merge", "-o", "merged.kymo", "job"],
    )
    rounds = [[timed_write(words) for words in commands] for _ in range(7)]
    peer, ours = (statistics.median(column) for column in zip(*rounds, strict=True))
    size_mb = Path("merged.kymo").stat().st_size / 1e6
    yield ratio_result(f"merge {RANKS:,} ranks, {size_mb:.0f} MB (peer: cat)", ours, peer, 2)
    for path in ("job", "merged.kymo"):
        yield from cost(f"query {path}", [kymoprof, "query", path], f" {RANKS - 1}\n")
        words = [kymoprof, "stats", "-r", ACROSS_RANKS, path]
        yield from cost(f"tables across ranks of {path}", words, f" {SLOW_RANK}  node")
