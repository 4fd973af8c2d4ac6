"""Helpers that the benchmarks share."""

import resource
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass
class Result:
    name: str
    ours: str
    peer: str
    figure: str
    goal: str = ""
    met: bool | None = None


def run(words: Sequence[str]) -> str:
    result = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"{' '.join(words)} failed:\n{result.stderr}")
    return result.stdout


def seconds(words: Sequence[str]) -> float:
    start = time.monotonic()
    run(words)
    return time.monotonic() - start


def cpu_seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def ratio_result(name: str, ours: float, peer: float, most: float) -> Result:
    ratio = ours / peer
    return Result(
        name,
        f"{ours * 1e3:.1f} ms",
        f"{peer * 1e3:.0f} ms",
        f"{ratio:.3f}",
        f"{most}",
        ratio <= most,
    )
