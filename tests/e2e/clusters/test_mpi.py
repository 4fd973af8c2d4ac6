"""MPI's calls and messages, with real Open MPI and MPICH on this host."""

import os
import re
import shlex
import signal
import sys
import time

import pytest
from harness import (
    ALL_COLLECTORS,
    KYMOPROF,
    REPORT,
    coverage,
    kymoprof,
    program,
    record,
    recording,
    run,
    stats,
    tuples,
    value,
    wait_until,
)
from ranks import OPEN_MPI, POLITE, RANKED, by_rank, flights, needs_mpich, needs_open_mpi

pytestmark = pytest.mark.real
FAMILIES = [
    pytest.param(OPEN_MPI, RANKED, marks=needs_open_mpi, id="Open MPI"),
    pytest.param(("mpirun.mpich",), program("ranked_mpich"), marks=needs_mpich, id="MPICH"),
]


def expected_messages(rank):
    ring = [(1, 1), (2, 1), (3, 1), (4, 3), (5, 20)]
    return sorted(
        (direction, tag, peer, count, 100 * tag * count)
        for direction, step in (("sent", 1), ("received", -1))
        for tag, count, peer in (
            *((tag, count, (rank + step) % 4) for tag, count in ring),
            (6, 1, rank ^ 2),
            (7, 1, rank ^ 1),
        )
    )


@pytest.mark.parametrize(("launcher", "ranked"), FAMILIES)
def test_bytes_and_peers_are_exact(launcher, ranked):
    result = record("-q", "-t", ALL_COLLECTORS, *launcher, "-n", "4", ranked, "known", env=POLITE)
    assert (result.stdout, result.stderr) == ("sum 6\n", "")
    assert coverage("mpi")["status"] == "collected"
    for rank in range(4):
        assert tuples(
            f"""SELECT direction, tag, peer, count(*), sum(bytes) FROM messages
                JOIN processes USING (process) WHERE rank = {rank} AND tag < 99 GROUP BY 1, 2, 3"""
        ) == expected_messages(rank)
    assert by_rank("Bcast", "peer") == [2, 3, 2, 3]
    assert by_rank("Gather", "message_bytes") == [20] * 4
    assert by_rank("Allgatherv", "message_bytes") == [8, 16, 24, 32]
    assert by_rank("Alltoall", "message_bytes") == [48] * 4
    assert [size for size in by_rank("Testany", "message_bytes") if size] == [300] * 4
    assert by_rank("Send", "message_bytes") == [200, 0, None] * 4
    halves, copies = by_rank("Barrier", "communicator"), by_rank("Bcast", "communicator")
    assert halves[:2] == halves[2:] and copies[:2] == copies[2:]
    assert len({0, *halves, *copies}) == 5
    assert len(set(by_rank("Allreduce", "communicator || ' ' || collective"))) == 1
    assert value("SELECT count(*) - count(duration_ns) FROM calls WHERE api = 'mpi'") == 0


@pytest.mark.parametrize(("launcher", "ranked"), FAMILIES)
def test_a_matched_message_has_its_peer_whatever_the_status_held_before(launcher, ranked):
    record("-t", "mpi", *launcher, "-n", "2", ranked, "match", env=POLITE)
    assert tuples(
        """SELECT rank, tag, peer, communicator, bytes FROM messages JOIN processes USING (process)
           WHERE direction = 'received' ORDER BY 1, 2"""
    ) == [(rank, tag, 1 - rank, 0, 100 * tag) for rank in (0, 1) for tag in (1, 2)]


@pytest.mark.parametrize(("launcher", "ranked"), FAMILIES)
@pytest.mark.parametrize("form", ["inside", "around"])
def test_each_form_under_mpirun_has_all_ranks_on_one_clock(launcher, ranked, form):
    words = (ranked, "steps", "5", "-1")
    if form == "inside":
        run(*launcher, "-n", "2", KYMOPROF, "record", "-o", REPORT, *words, env=POLITE)
    else:
        record("--launcher", shlex.join((*launcher, "-n", "2")), *words, env=POLITE)
    assert tuples("SELECT rank, complete, clock_method FROM sources ORDER BY 1") == [
        (0, 1, "exchange"),
        (1, 1, "exchange"),
    ]
    times = flights()
    assert len(times) == 100 and all(flight >= -bound for flight, bound in times)


@pytest.mark.parametrize(("launcher", "ranked"), FAMILIES)
def test_collectives_of_windows_and_files_are_matched(launcher, ranked):
    record("-t", "mpi", *launcher, "-n", "4", ranked, "share", env=POLITE)
    last = {row["name"]: row["last_rank"] for row in stats("collectives") if row["ranks"] == 4}
    assert (last["MPI_Win_fence"], last["MPI_File_write_at_all"]) == (3, 1)
    assert len(last) == 7 and value("SELECT count(*) FROM calls") == 4 * (7 + 2)
    assert by_rank("File_write_at_all", "message_bytes") == [12] * 4


@needs_open_mpi
@pytest.mark.parametrize(
    ("scope", "absent", "blamed"), [("world", "1", 1), ("copy", "unknown", None)]
)
@pytest.mark.parametrize("window", [(), ("--paused",)])
def test_a_hung_job_blames_only_a_rank_that_never_came(scope, absent, blamed, window):
    def is_seen():
        result = kymoprof("stats", "-r", "collectives", "--format", "csv", REPORT, check=False)
        return f",2,2,{absent}," in result.stdout

    with recording(
        "-t", "mpi", *window, *OPEN_MPI, "-n", "3", RANKED, "hang", scope, env=POLITE
    ) as job:
        assert job.stdout.readline() == "hanging\n"
        time.sleep(0.1)
        kymoprof("control", str(job.pid), "start")
        wait_until(is_seen)
        worst = stats("collectives")[0]
        job.send_signal(signal.SIGTERM)
        job.wait()
    assert (worst["name"], worst["last_rank"]) == ("MPI_Allreduce", blamed)


@needs_open_mpi
def test_a_library_that_is_loaded_late_and_privately_is_traced():
    source = "#include <mpi.h>\nint go(void) { MPI_Init(0, 0); MPI_Barrier(MPI_COMM_WORLD);"
    source += " return MPI_Finalize() + 1; }"
    run("mpicc.openmpi", "-shared", "-fPIC", "-x", "c", "-", "-o", "late.so", input=source)
    script = "import ctypes; assert ctypes.CDLL('./late.so').go() == 1"
    record("-t", "mpi", *OPEN_MPI, "-n", "2", sys.executable, "-c", script, env=POLITE)
    assert by_rank("Barrier", "communicator") == [0, 0]


def test_a_program_without_mpi_finds_none_of_its_names():
    """A program with an unknown library gets our MPI hooks, since that library might load MPI."""
    script = "import ctypes; print(hasattr(ctypes.CDLL(None), 'MPI_Init'),"
    script += " 'libkymoprof-mpi.so' in open('/proc/self/maps').read())"
    unknown = f"LD_PRELOAD={program('libawkward_library.so')}"
    assert record("env", unknown, sys.executable, "-c", script).stdout == "False True\n"
    assert record(sys.executable, "-c", script).stdout == "False False\n"


@pytest.mark.parametrize("variables", [{}, {"PMI_RANK": "0"}])
@pytest.mark.parametrize("linking", ["-Wl,-z,relro,-z,now", "-Wl,-z,norelro"])
def test_a_weak_reference_finds_no_mpi_either(variables, linking):
    source = "int MPI_Init() __attribute__((weak)); int main() { return MPI_Init ? 9 : 0; }"
    run("cc", "-xc", "-", "-fPIE", "-pie", linking, "-o", "serial", input=source)
    record("./serial", env=os.environ | variables)


def test_a_program_that_has_only_mpi_gets_its_hooks_and_no_sampler():
    barrier = "int MPI_Barrier() { return 0; }"
    run("cc", "-shared", "-fPIC", "-xc", "-", "-o", "libmpi.so", input=barrier)
    source = """#include <stdio.h>
    int MPI_Barrier();
    int main() {
        FILE *maps = fopen("/proc/self/maps", "r");
        for (int c; (c = getc(maps)) > 0;) putchar(c);
        MPI_Barrier(7);
    }"""
    run("cc", "-xc", "-", "-o", "only", "-L.", "-lmpi", "-Wl,-rpath,$ORIGIN", input=source)
    maps = record("-t", "python,mpi", "./only").stdout
    assert set(re.findall(r"libkymoprof-(\w+)", maps)) == {"loader", "mpi"}


def test_a_library_of_another_family_gives_names_and_says_what_it_lacks():
    run(
        "cc",
        "-shared",
        "-fPIC",
        "-xc",
        "-",
        "-o",
        "libmpi.so",
        input="int MPI_Barrier() {return 0;}",
    )
    source = "int MPI_Barrier(); int main() { return MPI_Barrier(7) + MPI_Barrier(7); }"
    run("cc", "-xc", "-", "-o", "other", "-L.", "-lmpi", input=source)
    record("./other", env=os.environ | {"LD_LIBRARY_PATH": "."})
    assert tuples("SELECT name, message_bytes FROM calls") == [("MPI_Barrier", None)] * 2
    assert "neither Open MPI's family nor MPICH's" in coverage("mpi")["detail"]
