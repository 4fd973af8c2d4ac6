"""Times the import of a large PyTorch trace, against Python's json.load and yajl."""

import statistics
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import torch_trace
from measure import Result, ratio_result, run, seconds

TRACE_BYTES = 350_000_000
# This script times only the load, and exits without freeing anything.
LOAD = """
import json, os, sys, time
start = time.monotonic()
trace = json.load(open(sys.argv[1]))
print(time.monotonic() - start, flush=True)
os._exit(0)
"""


@dataclass
class Import:
    seconds: float
    peak_mb: float
    report_bytes: int


def import_trace(kymoprof: str, name: str, kernel_count: int) -> Import:
    words = ["/usr/bin/time", "-f", "%M", "-o", "peak", kymoprof, "import", "-f", "-o", "in.kymo"]
    elapsed = statistics.median(seconds([*words, name]) for _ in range(5))
    query = "SELECT count(*) FROM kernels"
    if run([kymoprof, "sql", "--format", "csv", "in.kymo", query]).split()[1] != str(kernel_count):
        sys.exit(f"the import of {name} lost kernels")
    return Import(elapsed, int(Path("peak").read_text()) / 1000, Path("in.kymo").stat().st_size)


def within(name: str, ours: str, peer: str, figure: float, most: float) -> Result:
    return Result(name, ours, peer, f"{figure:.2f}", f"{most:g}", figure <= most)


def measure(build: Path) -> Iterator[Result]:
    kymoprof, trace = str(build / "bin/kymoprof"), Path("trace.json")
    kernel_count = torch_trace.write(trace, TRACE_BYTES)
    small = import_trace(kymoprof, trace.name, kernel_count)
    python = statistics.median(
        float(run([sys.executable, "-c", LOAD, trace.name])) for _ in range(3)
    )
    yajl = statistics.median(
        seconds([str(build / "bench/yajl_parse"), trace.name]) for _ in range(3)
    )
    yield ratio_result("import of 350 MB, beside json.load", small.seconds, python, 0.1)
    yield ratio_result("the same, beside a bare parse by yajl", small.seconds, yajl, 1)
    yield within("its peak memory, in MB", f"{small.peak_mb:.0f} MB", "", small.peak_mb, 256)

    run(["gzip", "-f", trace.name])
    packed_bytes = Path("trace.json.gz").stat().st_size
    sizes = (f"{size / 1e6:.1f} MB" for size in (small.report_bytes, packed_bytes))
    yield within(
        "its report, beside the trace's gzip",
        next(sizes),
        next(sizes),
        small.report_bytes / packed_bytes,
        0.5,
    )
    packed = import_trace(kymoprof, "trace.json.gz", kernel_count)
    yield ratio_result("import of the gzip, beside json.load", packed.seconds, python, 0.2)

    large = import_trace(kymoprof, trace.name, torch_trace.write(trace, 10 * TRACE_BYTES))
    trace.unlink()
    times = (f"{result.seconds:.2f} s" for result in (large, small))
    yield within(
        "import of 3.5 GB, beside that of 350 MB",
        next(times),
        next(times),
        large.seconds / small.seconds,
        12,
    )
    peaks = (f"{result.peak_mb:.0f} MB" for result in (large, small))
    yield within(
        "its peak memory, beside the same",
        next(peaks),
        next(peaks),
        large.peak_mb / small.peak_mb,
        1.25,
    )
