"""Each allocation and write of `record` fails in turn, with the collectors at work."""

import dataclasses
import json
import os
import re
import shlex
from pathlib import Path

import pytest
from faults import LEDGER, cases, failing_runs, last_place
from gpu import (
    CUDA_PROGRAM,
    OPENCL_PROGRAM,
    STANDIN,
    cuda,
    needs_cuda_standin,
    needs_nvml_standin,
    needs_pocl,
    pocl,
)
from harness import ALL_COLLECTORS, REPORT, SOURCE, needs_nvtx, program, record, rows, run

pytestmark = [needs_nvtx, needs_cuda_standin, needs_nvml_standin]
ANNOTATED = program("annotated")
OF_ALLOCATING = "process IN (SELECT process FROM processes WHERE command LIKE '%allocating known')"
KINDS_OF_WORK = {
    "kernels": "SELECT name, count(*), count(duration_ns), count(device) FROM kernels GROUP BY 1",
    "transfers": "SELECT kind, count(*), sum(bytes) FROM transfers GROUP BY 1",
    "calls": "SELECT name, count(*), count(duration_ns) FROM calls WHERE api != 'wait' GROUP BY 1",
}
RANGES = "SELECT name, depth, count(*), count(duration_ns) FROM ranges GROUP BY 1, 2"
# The queries whose results are the same in every run, for each collector.
EXACT = {
    "cpu": {"processes": "SELECT count(*), count(parent) FROM processes"},
    "nvtx": {"ranges": RANGES},
    "cuda": KINDS_OF_WORK,
    "power": {"readings": "SELECT DISTINCT device, name FROM counters WHERE unit = 'W'"},
    "wait": {
        "sleeps": """SELECT count(*) FROM calls JOIN processes USING (process)
                     WHERE name = 'nanosleep' AND command LIKE '%sleep%' AND duration_ns > 0"""
    },
    "heap": {
        "sites": f"""SELECT stack, sum(allocations), sum(allocated_bytes), sum(leaked_bytes)
                     FROM heap_sites WHERE {OF_ALLOCATING} GROUP BY 1""",
        "lines": f"""SELECT DISTINCT line FROM frames WHERE file LIKE '%allocating.c'
                     AND stack_id IN (SELECT stack_id FROM heap_sites WHERE {OF_ALLOCATING})""",
    },
}
# A run takes much of a second, so most call sites fail only once.
THOROUGH = [
    ("allocation", 1, False),
    ("allocation", 1, True),
    ("write", 8, False),
    ("write", 8, True),
]
ADMISSION = "(?i)memory|no space|dropped|got no ring|no file and line|NVML died"


@dataclasses.dataclass
class Job:
    options: list
    commands: list
    exact: dict
    env: dict


def everything():
    env = cuda()
    env["LD_LIBRARY_PATH"] += f":{STANDIN / 'nvml-new'}"
    commands = [
        [ANNOTATED, "all"],
        [program("allocating"), "known"],
        [CUDA_PROGRAM, "everything"],
        ["sleep", "0.02"],
    ]
    return Job(["-t", ALL_COLLECTORS], commands, EXACT, env)


def opencl():
    return Job(
        ["-t", "opencl"], [[OPENCL_PROGRAM, "everything"]], {"opencl": KINDS_OF_WORK}, pocl()
    )


def limited(*limits):
    """The last range is always kept, unless the report filled up before it."""
    commands = [[ANNOTATED, "distinct", "3000"], ["sleep", "0.6"]] * 2
    name = "request number 3000" if "--keep-last" not in limits else "last"
    exact = {"nvtx": {"kept": f"SELECT count(*) > 0 FROM ranges WHERE name = '{name}'"}}
    commands.append([ANNOTATED, "names", "last"])
    return Job(["-t", "nvtx,heap", *limits], commands, exact, dict(os.environ))


def facts_of(job):
    """Fetches all facts in one query, because there are thousands of runs."""
    columns = [
        "(SELECT complete FROM sources) AS complete",
        "(SELECT json_group_object(collector, detail) FROM coverage WHERE pid IS NULL) AS coverage",
    ]
    for queries in job.exact.values():
        for name, query in queries.items():
            cells = ", ".join(f"c{i}" for i in range(query.split(" FROM")[0].count(",") + 1))
            columns.append(
                f"""(WITH found({cells}) AS ({query}) SELECT json_group_array(json_array({cells}))
                     FROM (SELECT * FROM found ORDER BY {cells})) AS {name}"""
            )
    return rows("SELECT " + ", ".join(columns))[0]


def check_report(job, result, expected):
    facts = facts_of(job)
    if not facts["complete"]:
        # With no memory at all, kymoprof can only print "out of memory".
        assert re.search("is incomplete|^kymoprof: out of memory", result.stderr), result.stderr
        return
    details = json.loads(facts["coverage"])
    for collector, queries in job.exact.items():
        if not re.search(ADMISSION, details[collector]):
            assert {name: facts[name] for name in queries} == {
                name: expected[name] for name in queries
            }, result.stderr


def excuse_libdw(result):
    """Excuses libdw's leaks. It leaves some allocations unchecked, and can't be cleaned up after
    that."""
    is_its_turn = "libdw" in last_place()
    assert "recorder died" not in result.stderr, last_place()
    for report in Path(os.environ["ASAN_OPTIONS"].partition("log_path=")[2]).parent.iterdir():
        if is_its_turn or "libdw" in report.read_text():
            report.unlink()


def check_run(job, result, alone, expected):
    excuse_libdw(result)
    left = set(os.listdir()) - {LEDGER.name}
    if result.returncode == 125:
        assert (result.stdout, left) == ("", set()), result.stderr
        assert re.search("(?i)memory|no space|temporarily unavailable", result.stderr), (
            result.stderr
        )
        return
    assert (result.returncode, result.stdout) == (3, alone.stdout), result.stderr
    assert left == {REPORT}, result.stderr
    check_report(job, result, expected)
    os.remove(REPORT)


def check_each_fault(job, fault, **choice):
    """The user's own LD_PRELOAD must reach the target too."""
    script = "; ".join(shlex.join(map(str, command)) for command in job.commands)
    target = ("sh", "-c", f'{script}; echo "${{LD_PRELOAD##*:}}"; exit 3')
    env = job.env | {"LD_PRELOAD": "libm.so.6"}
    env["LSAN_OPTIONS"] = f"suppressions={SOURCE}/tests/libdw.supp:print_suppressions=0"
    alone = run(*target, env=env, check=False)
    record(*job.options, *target, env=env, check=False)
    expected = facts_of(job)
    assert alone.returncode == 3 and "[]" not in expected.values()
    os.remove(REPORT)
    words = ("record", "-o", REPORT, *job.options, *target)
    for result in failing_runs(fault, *words, env=env, may_die=True, **choice):
        check_run(job, result, alone, expected)
    Path(REPORT).unlink(missing_ok=True)


@pytest.mark.parametrize(("kind", "spread"), [("allocation", 64), ("write", 1)])
def test_some_faults(kind, spread):
    check_each_fault(everything(), (kind, 1, False), spread=spread, most=10)


@needs_pocl
@pytest.mark.parametrize("fault", cases(THOROUGH, pytest.mark.slow))
def test_every_fault(fault):
    check_each_fault(everything(), fault)
    for job in (opencl(), limited("--max-size", "100k"), limited("--keep-last", "0.2")):
        check_each_fault(job, fault, again=True)
