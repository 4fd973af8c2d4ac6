"""python_work.py allocate|steady: a workload that is a dozen frames deep. Prints one figure."""

import json
import sys
import time
from collections.abc import Callable

DEPTH = 12
# A loop step that takes longer than this was interrupted.
INTERRUPTION_NS = 2500


def build(number: int) -> dict[str, object]:
    return {"id": number, "name": f"item {number}", "tags": [str(i * number) for i in range(8)]}


def allocate() -> float:
    """Returns the seconds that it takes to build, write, read and sort some records."""
    start = time.perf_counter()
    for _ in range(30):
        records = json.loads(json.dumps([build(number) for number in range(3000)]))
        records.sort(key=lambda record: record["name"].upper())
    return time.perf_counter() - start


def steady() -> float:
    """Works for a second, and returns the fraction by which interruptions lengthened that work."""
    clock = time.perf_counter_ns
    worked = lost = 0
    before = clock()
    while worked < 1_000_000_000:
        now = clock()
        if now - before > INTERRUPTION_NS:
            lost += now - before
        else:
            worked += now - before
        before = now
    return lost / worked


def descend(work: Callable[[], float], depth: int) -> float:
    """Every fourth call goes through native code."""
    if depth == 0:
        return work()
    if depth % 4 == 0:
        return sum(map(descend, [work], [depth - 1]))
    return descend(work, depth - 1)


if __name__ == "__main__":
    print(descend({"allocate": allocate, "steady": steady}[sys.argv[1]], DEPTH))
