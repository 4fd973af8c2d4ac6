"""Runs a module of Python's own tests, and writes each one's outcome to the file `outcomes`."""

import sys
import unittest

from test import support

support.use_resources = []  # such as the network
support.verbose = False
if sys.argv[1] == "test_tracemalloc":
    from test.test_tracemalloc import TestTracemallocEnabled as cases

    cases.test_snapshot = unittest.skip("it fails at random, also bare")(cases.test_snapshot)
result = unittest.main(f"test.{sys.argv[1]}", argv=["suite"], exit=False).result
with open("outcomes", "w") as outcomes:
    print(result.testsRun, "ran", file=outcomes)
    for kind in ("failures", "errors", "skipped"):
        for case, _ in getattr(result, kind):
            print(kind, case.id(), file=outcomes)
sys.exit(not result.wasSuccessful())
