"""MPI programs and their launchers."""

import os
import shutil

import pytest
from harness import REPORT, program, tuples

RANKED = program("ranked_ompi-c")
OPEN_MPI = ("mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none")
# A rank that spins while it waits would keep the others from the few CPUs.
POLITE = os.environ | {"OMPI_MCA_mpi_yield_when_idle": "1"}

needs_open_mpi = pytest.mark.skipif(
    not (RANKED.exists() and shutil.which(OPEN_MPI[0])), reason="Open MPI is not installed"
)
needs_mpich = pytest.mark.skipif(
    not (program("ranked_mpich").exists() and shutil.which("mpirun.mpich")),
    reason="MPICH is not installed",
)


def by_rank(name, column):
    query = f"""SELECT {column} FROM calls JOIN processes USING (process)
                WHERE name = 'MPI_{name}' ORDER BY rank, calls.start_ns"""
    return [cell for (cell,) in tuples(query)]


def flights(report=REPORT):
    """Returns each message's time from send to arrival, and the receiver's clock error bound."""
    found = tuples(
        """SELECT direction, processes.rank, peer, tag, time_ns, clock_error_ns
           FROM messages JOIN processes USING (process)
           JOIN sources ON sources.source = messages.source ORDER BY time_ns""",
        report,
    )
    sent = {}
    for direction, rank, peer, tag, time_ns, _ in found:
        if direction == "sent":
            sent.setdefault((rank, peer, tag), []).append(time_ns)
    return [
        (time_ns - sent[peer, rank, tag].pop(0), bound_ns)
        for direction, rank, peer, tag, time_ns, bound_ns in found
        if direction == "received"
    ]
