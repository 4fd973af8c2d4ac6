"""Checks that the comparison finds each kind of harm, by planting it in kymoprof's place."""

import pytest
from harness import needs_namespaces, needs_perf, needs_unprivileged_perf
from wild import runs
from wild.comparison import Comparison
from wild.workloads import PYTHON_SUITE, Workload

pytestmark = [pytest.mark.wild, pytest.mark.short]
pytestmark += [needs_namespaces, needs_perf, needs_unprivileged_perf]

COUNTING = ("awk", "BEGIN { for (i = 0; i < 1e6; i++) sum += i; print sum }")
STALLING = """#include <time.h>
__attribute__((constructor)) static void stall(void) { while (clock() < 60000); }"""
SUITE = """import os, unittest
class Cases(unittest.TestCase):
    def test_steady(self): pass
    def test_harmed(self): assert "HARM" not in os.environ
    def test_fatal(self): "CRASH" in os.environ and os.abort()"""


def after(script):
    return ("sh", "-c", f'"$@"; {script}', "sh")


def test_other_output_another_status_a_stall_a_hang_and_an_empty_report(tmp_path, monkeypatch):
    monkeypatch.setattr(runs, "GRACE_S", 5)
    building = f"echo '{STALLING}' | cc -shared -fPIC -x c -o libkymoprof-stall.so -"
    harms = {
        "stdout differs": after("echo more"),
        "stderr differs": after("echo more >&2"),
        "status is 3, not 0": after("exit 3"),
        "lacks 1 stalls": ("env", "LD_PRELOAD=./libkymoprof-stall.so"),
        "libc.so.6": after("dd if=/dev/urandom of=/dev/null bs=99M count=1 status=none"),
        "It hung": after("sleep 1000"),
    }
    ways = {"bare": (), "again": (), "perf": (*runs.prefix_of("perf"), "true"), **harms}
    workload = Workload("counting", COUNTING, "%awk", preparation=building)
    comparison = Comparison(workload, tmp_path, ways)
    assert comparison.differences["again"] == []
    for harm in harms:
        assert [harm in found for found in comparison.differences[harm]] in ([True], [True] * 3)
    assert "does not open" in comparison.faults_of_report("again")[0]
    assert "0 samples" in comparison.faults_of_report("perf")[0]


def test_a_test_that_fails_or_crashes_only_when_recorded(tmp_path):
    workload = Workload(
        "suite",
        ("python3", "python_suite.py", "cases"),
        "python3%",
        files=("python_suite.py",),
        preparation=f"mkdir lib; echo '{SUITE}' >lib/cases.py",
        suite=PYTHON_SUITE,
    )
    ways = {"bare": (), "failing": ("env", "HARM=1"), "crashing": ("env", "CRASH=1")}
    differences = Comparison(workload, tmp_path, ways).differences
    [found] = differences["failing"]
    assert "test_harmed" in found and found.count("failed") == 4
    assert differences["crashing"] == ["cases cases.Cases.test_fatal: crashed"]
