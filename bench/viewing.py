"""Times the viewer in Chromium, and the kernel summary, on 100 million events."""

import json
import statistics
from collections.abc import Iterator
from pathlib import Path

from measure import Result, run, seconds

SCRIPT = Path(__file__).resolve().parent.parent / "web/tests/measure.js"
RANKS = 8
# The name of each figure, its unit, and its goal.
FIGURES = {
    "first": ("first timeline", "ms", 1000),
    "answer": ("slowest answer to a zoom or pan", "ms", 100),
    "memory": ("server's peak memory", "MB", 512),
}


def make_report(build: Path, form: str, events: int) -> Path:
    writer, report = str(build / "bench/training_report"), Path(f"{form}.kymo")
    if form != "merged":
        run([writer, str(report), str(events), "0", form])
        return report
    ranks = [f"rank-{rank}.kymo" for rank in range(RANKS)]
    for rank, name in enumerate(ranks):
        run([writer, name, str(events // RANKS), str(rank), "complete"])
    run([str(build / "bin/kymoprof"), "merge", "-f", "-o", str(report), *ranks])
    for name in ranks:
        Path(name).unlink()
    return report


def summary(build: Path) -> Iterator[Result]:
    for form, name in (("complete", "a training job's"), ("kernels", "all kernels")):
        report = make_report(build, form, 10**8)
        words = [str(build / "bin/kymoprof"), "stats", "-r", "kernels", str(report)]
        times = [(seconds(words), seconds(["cksum", str(report)])) for _ in range(5)]
        ours, peer = (statistics.median(column) for column in zip(*times, strict=True))
        report.unlink()
        name = f"summary of 100 M, {name} (cksum)"
        yield Result(name, f"{ours:.2f} s", f"{peer:.2f} s", f"{ours:.2f} s", "1 s", ours < 1)


def view(build: Path, form: str, events: int) -> dict[str, float]:
    report = make_report(build, form, events)
    output = run(["env", f"KYMOPROF_BUILD={build}", "node", str(SCRIPT), str(report)])
    report.unlink()
    figures: dict[str, float] = json.loads(output)
    return figures


def measure(build: Path) -> Iterator[Result]:
    for form in ("complete", "killed", "merged"):
        small, large = (view(build, form, events) for events in (10**7, 10**8))
        for key, (name, unit, goal) in FIGURES.items():
            ratio = large[key] / small[key]
            yield Result(
                f"{form}: {name}",
                f"{large[key]:.0f} {unit}",
                f"{small[key]:.0f} {unit}",
                f"{ratio:.2f}",
                f"2, {goal}",
                ratio <= 2 and large[key] <= goal,
            )
        drawn = [f"{figures['drawn']:.0f} ms" for figures in (large, small)]
        yield Result(f"{form}: the same until it is drawn", drawn[0], drawn[1], "")
