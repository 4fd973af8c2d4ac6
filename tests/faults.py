"""Makes each allocation or write of a command fail in turn; see programs/faults.c."""

import itertools
import os
import sys
from pathlib import Path

import pytest
from harness import program, run

LEDGER = Path("fault ledger")
# Each fault is the kind of call to fail, how many times at each call site, and whether all later
# calls fail too.
QUICK = [("allocation", 1, False), ("write", 1, False)]
THOROUGH = [
    ("allocation", 3, False),
    ("allocation", 1, True),
    ("write", 50, False),
    ("write", 50, True),
]


def cases(faults, *marks):
    return [pytest.param(fault, id="-".join(map(str, fault)), marks=marks) for fault in faults]


def fault_count():
    with LEDGER.open("rb") as file:
        return int.from_bytes(file.read(4), sys.byteorder)


def last_place():
    """The stack of the call that failed last, innermost first, as FILE+OFFSET."""
    with LEDGER.open("rb") as file:
        return file.read(512)[4:].partition(b"\0")[0].decode()


def allow_another_fault():
    """Allows a further fault in a process that keeps running, such as the server."""
    with LEDGER.open("r+b") as file:
        file.seek(512)
        file.write(b"\0")


def failing_runs(fault, *words, most=None, spread=1, again=False, **options):
    """Yields the result of each run that had a fault, until all call sites have failed, or `most`
    times.

    Only one call site in `spread` fails. With `again`, the sites that the test's previous series
    tried are skipped.
    """
    kind, turns, lasts = fault
    ledger = LEDGER.resolve()
    if not again:
        ledger.unlink(missing_ok=True)
    earlier = fault_count() if again else 0
    settings = {"FAULT_KIND": kind, "FAULT_LEDGER": str(ledger), "FAULT_TURNS": str(turns)}
    settings["FAULT_SPREAD"] = str(spread)
    env = options.pop("env", os.environ) | settings | ({"FAULT_LASTS": "1"} if lasts else {})
    for count in itertools.islice(itertools.count(), most):
        result = run(program("kymoprof_with_faults"), *words, env=env, check=False, **options)
        if fault_count() == earlier + count:
            assert earlier + count > 0, "nothing failed"
            print(f"{count} runs with a failed {kind}")
            return
        yield result
