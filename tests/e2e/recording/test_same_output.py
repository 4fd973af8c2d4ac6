"""Other people's programs give the same output and status with every collector on."""

import contextlib
import os
import re
import shutil
from pathlib import Path

import pytest
from gpu import needs_pocl, pocl
from harness import (
    ALL_COLLECTORS,
    KYMOPROF,
    REPORT,
    SOURCE,
    coverage,
    needs_perf,
    run,
    share,
    tuples,
    value,
    without_perf,
)
from ranks import OPEN_MPI, POLITE, RANKED, needs_open_mpi

pytestmark = needs_perf
PROGRAMS = SOURCE / "tests/wild/programs"
WITH_PERF, WITHOUT_PERF = (f"{way}/{REPORT}" for way in ("perf", "denied"))


def needs(path):
    is_there = shutil.which(path) or Path(path).is_dir()
    return pytest.mark.skipif(not is_there, reason=f"{path} is not installed")


def streams(result):
    return result.stdout, result.stderr


def compare(*words, status=0, output=streams, **options):
    """Runs the program unrecorded, then recorded with and without perf. Returns its output."""
    record = (KYMOPROF, "record", "-q", "-o", REPORT, "-t", ALL_COLLECTORS, "--")
    ways = {"bare": (), "perf": record, "denied": (*without_perf(), *record)}
    seen = {}
    for way, prefix in ways.items():
        Path(way).mkdir()
        with contextlib.chdir(way):
            result = run(*prefix, *words, check=False, **options)
            Path("stderr").write_text(result.stderr, errors="replace")
            seen[way] = (result.returncode, output(result))
        assert seen[way] == seen["bare"], f"{way}: {result.stderr[-3000:]}"
    assert status in (None, seen["bare"][0])
    for report in (WITH_PERF, WITHOUT_PERF):
        assert tuples("SELECT complete, exit_status FROM sources", report) == [(1, seen["bare"][0])]
        assert set(tuples("SELECT DISTINCT kind FROM samples", report)) == {("cpu",), ("wait",)}
        assert value("SELECT sum(allocations) FROM heap_sites", report) > 100
    return seen["bare"][1]


@pytest.mark.real
def test_a_parallel_build():
    sources = sorted((SOURCE / "src/base").glob("*.c"))[:6]
    Path("Makefile").write_text(
        f"VPATH = {SOURCE}/src/base\nCFLAGS = -O2 -fPIC -D_GNU_SOURCE -I{SOURCE}/src\nCC = gcc\n"
        f"all: {' '.join(source.stem + '.o' for source in sources)}\n"
        "\t$(CC) -shared -o base.so $^\n\tsha256sum base.so $^\n"
    )
    sums, _ = compare("make", "-s", "-j4", "-f", "../Makefile", env={"PATH": os.environ["PATH"]})
    assert len(sums.splitlines()) == 1 + len(sources)
    for report in (WITH_PERF, WITHOUT_PERF):
        compilers = "SELECT count(DISTINCT pid) FROM processes WHERE command LIKE '%/cc1 %'"
        assert value(compilers, report) == len(sources)
        assert share("rooted", report=report) >= 97


@pytest.mark.real
@needs("git")
def test_git():
    script = (
        f"mkdir src; cp -R '{SOURCE}'/src/base '{SOURCE}'/src/cli src; bash '{PROGRAMS}/git.sh'"
    )
    person = {"NAME": "A", "EMAIL": "a@example.org", "DATE": "2020-01-01T00:00:00Z"}
    env = {f"GIT_{who}_{key}": person[key] for who in ("AUTHOR", "COMMITTER") for key in person}
    env |= {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    assert "Merge branch 'other'" in compare("sh", "-ec", script, env=env, status=1)[0]


@pytest.mark.real
def test_sqlite3():
    Path("work.sql").write_text(
        (SOURCE / "bench/workload.sql").read_text().replace("500000", "50000")
    )
    words = ("file.db", "PRAGMA journal_mode = WAL", "PRAGMA threads = 2", ".read ../work.sql")
    assert compare("sqlite3", *words, ".sha3sum", ".exit 3", status=3)[0].count("\n") == 7


@pytest.mark.real
@needs("node")
def test_node():
    assert compare("node", PROGRAMS / "workers.js", status=4)[0].count("RangeError") == 2


@pytest.mark.real
@needs_open_mpi
def test_an_mpi_program():
    assert compare(*OPEN_MPI, "-n", "4", RANKED, "known", env=POLITE) == ("sum 6\n", "")
    assert {coverage("mpi", path)["status"] for path in (WITH_PERF, WITHOUT_PERF)} == {"collected"}


@pytest.mark.slow
@needs("java")
@pytest.mark.parametrize("collector", ["G1", "Parallel", "Z"])
def test_a_jvm(collector):
    words = ("java", "-Xmx128m", f"-XX:+Use{collector}GC", PROGRAMS / "Garbage.java")
    assert compare(*words, status=7)[0].endswith("\nchild\n")


@pytest.mark.slow
@needs("clpeak")
@needs_pocl
def test_clpeak():
    def without_rates(result):
        return re.sub(r"\d+\.\d+", "RATE", result.stdout), result.stderr

    words = ("clpeak", "--kernel-latency", "--global-bandwidth")
    run(*words, env=pocl())  # the first run compiles the kernels, and prints warnings
    assert "latency : RATE" in compare(*words, output=without_rates, env=pocl())[0]
    counts = {value("SELECT count(*) FROM kernels", path) for path in (WITH_PERF, WITHOUT_PERF)}
    assert len(counts) == 1 and min(counts) > 20_000
