"""Makes each allocation or write of a command fail in turn; see programs/faults.c."""

import itertools
import os
import sys
from pathlib import Path

import pytest
from harness import program, run

# What to fail, in how many turns at each place, and whether the fault lasts.
QUICK = [("allocation", 1, False), ("write", 1, False)]
THOROUGH = [
    ("allocation", 3, False),
    ("allocation", 1, True),
    ("write", 50, False),
    ("write", 50, True),
]


def cases(faults, *marks):
    return [pytest.param(fault, id="-".join(map(str, fault)), marks=marks) for fault in faults]


def failing_runs(fault, *words, most=None, **options):
    """Yields the result of each run that had a fault, until no place is left, or `most` times."""
    kind, turns, lasts = fault
    ledger = Path("fault ledger").resolve()
    ledger.unlink(missing_ok=True)
    settings = {"FAULT_KIND": kind, "FAULT_LEDGER": str(ledger), "FAULT_TURNS": str(turns)}
    env = options.pop("env", os.environ) | settings | ({"FAULT_LASTS": "1"} if lasts else {})
    for count in itertools.islice(itertools.count(), most):
        result = run(program("kymoprof_with_faults"), *words, env=env, check=False, **options)
        with ledger.open("rb") as file:
            if int.from_bytes(file.read(4), sys.byteorder) == count:
                assert count > 0, "nothing failed"
                print(f"{count} runs with a failed {kind}")
                return
        yield result
