"""What MPI 4 and 5 added, with conda-forge's MPICH 5 and Open MPI 5."""

import os
import re
from typing import NamedTuple

import pytest
from harness import SOURCE, coverage, record, run, stats, tuples
from ranks import OPEN_MPI, POLITE, by_rank

pytestmark = pytest.mark.real


class Library(NamedTuple):
    folder: str
    options: tuple = ("-lmpi",)
    launcher_options: tuple = ()

    @property
    def root(self):
        return SOURCE / "build/tools" / self.folder

    def compile(self, *words, **options):
        places = (f"-I{self.root}/include", f"-L{self.root}/lib", f"-Wl,-rpath,{self.root}/lib")
        return run("cc", *words, *places, *self.options, **options)

    def record(self, mode):
        self.compile(SOURCE / "tests/programs/ranked_mpi4.c", "-o", "ranked")
        launcher = (self.root / "bin/mpirun", *self.launcher_options, "-n", "3")
        record("-t", "mpi", *launcher, "./ranked", mode, env=POLITE | {"OMPI_MCA_btl": "self,sm"})
        assert coverage("mpi")["status"] == "collected"


def case(name, library):
    is_absent = not (library.root / "installed").exists()
    reason = f"`make test-real` installs {library.folder}"
    return pytest.param(library, id=name, marks=pytest.mark.skipif(is_absent, reason=reason))


MPICH = case("MPICH", Library("mpich-5"))
STANDARD = case("standard ABI", Library("mpich-5", ("-DMPI_ABI", "-lmpi_abi")))
OPEN_MPI_5 = case("Open MPI", Library("openmpi-5", launcher_options=OPEN_MPI[1:]))


def messages():
    return tuples(
        """SELECT rank, direction, tag, peer, count(*), sum(bytes) FROM messages
           JOIN processes USING (process) GROUP BY 1, 2, 3, 4"""
    )


def around_the_ring(counts, unsized=()):
    def size(direction, tag):
        return None if direction == "received" and tag in unsized else 100 * tag * counts[tag]

    return [
        (rank, direction, tag, (rank + step) % 3, count, size(direction, tag))
        for rank in range(3)
        for direction, step in (("received", -1), ("sent", 1))
        for tag, count in counts.items()
    ]


@pytest.mark.parametrize("library", [MPICH, STANDARD, OPEN_MPI_5])
@pytest.mark.parametrize("mode", ["world", "sessions", "both"])
def test_bytes_peers_and_communicators_are_exact(library, mode):
    library.record(mode)
    unsized = () if library.folder == "openmpi-5" else (1, 2)
    partitioned = {} if (library.folder, mode) == ("openmpi-5", "sessions") else {3: 2}
    assert messages() == around_the_ring({1: 1, 2: 1, **partitioned, 4: 1, 5: 1}, unsized)
    copies = by_rank("Barrier", "communicator")
    assert copies == copies[:3] * 3 and len(set(copies) - {0, None}) == 3
    assert by_rank("Bcast", "communicator || ' ' || peer") == [f"{copies[1]} 2"] * 3
    assert by_rank("Alltoall_init", "message_bytes") == [None] * 3
    assert by_rank("Start", "message_bytes") == [60] * 6
    assert by_rank("Mrecv", "message_bytes") == [400, None] * 3


@pytest.mark.parametrize("library", [MPICH, STANDARD])
def test_large_counts(library):
    library.record("large")
    assert messages() == around_the_ring({1: 1, 2: 1})
    assert by_rank("Allgatherv_c", "message_bytes") == [24, 16, 8]
    assert by_rank("Bcast_c", "message_bytes") == [2**32 + 1, 2**32 + 2] * 3
    [mixed] = [row for row in stats("collectives") if row["name"].startswith("MPI_Allreduce")]
    assert mixed["ranks"] == 3


@pytest.mark.parametrize("library", [STANDARD])
def test_each_letter_stands_at_an_argument_of_its_type(library):
    types = {
        "b": "void *", "u": "MPI_Status *", "dsrghkp": "int", "fioI": "int *",
        "nNz": "COUNT", "vV": "COUNT *", "tT": "MPI_Datatype", "O": "MPI_Offset",
        "c": "MPI_Comm|MPI_Comm *", "C": "MPI_Comm *", "q": "MPI_Request *", "S": "MPI_Session *",
        "w": "MPI_Win|MPI_File", "Wx": "MPI_Win *|MPI_File *", "mM": "MPI_Message *",
    }  # fmt: skip
    source = '#include <mpi.h>\n#include "collectors/mpi/functions.h"\nMPI_FUNCTIONS(TRACED)'
    text = library.compile("-E", "-P", f"-I{SOURCE}/src", "-xc", "-", input=source).stdout
    functions = re.findall(r"TRACED\((\w+), ([^,]+), ([^)]*)\)", text)
    assert len(functions) > 250
    for name, role, quoted in functions:
        letters = re.sub('[" ]', "", quoted)
        count = "MPI_Count" if "MPI_LARGE" in role else "int"
        arguments = [
            argument.replace("const", "").split()[0] + " *" * bool(re.search(r"[*[]", argument))
            for argument in re.search(rf"\bMPI_{name}\(([^)]*)\)", text)[1].split(",")
        ]
        # These types take two words in a 32-bit program, so they need their own signature letters.
        wide = ("MPI_Count", "MPI_Offset")
        assert len(letters) <= len(arguments) <= 14 - sum(map(arguments.count, wide)), name
        for letter, argument in zip(letters, arguments, strict=False):
            allowed = "".join(kinds for group, kinds in types.items() if letter in group)
            if letter == ".":
                assert argument not in wide, name
            else:
                assert argument in allowed.replace("COUNT", count).split("|"), (name, letter)


def test_a_library_that_is_loaded_late_is_not_lent_the_functions_that_it_lacks():
    def build(name, source, *words):
        run("cc", "-shared", "-fPIC", "-xc", "-", "-o", name, *words, input=source)

    build("libmpi.so", "int MPI_Init() { return 0; }")
    build(
        "binding.so",
        """int MPI_Init(), MPI_Send_c() __attribute__((weak));
           int has_large_counts() { MPI_Init(); return MPI_Send_c != 0; }""",
        *("-L.", "-lmpi", "-Wl,-rpath,$ORIGIN,-z,relro,-z,now"),
    )
    source = """#include <dlfcn.h>
        int main() {
            int (*ask)(void) = dlsym(dlopen("./binding.so", RTLD_NOW), "has_large_counts");
            return ask() || dlsym(0, "MPI_Session_init");
        }"""
    run("cc", "-xc", "-", "-o", "loader", "-ldl", input=source)
    record("./loader", env=os.environ | {"PMI_RANK": "0"})
    assert tuples("SELECT name FROM calls") == [("MPI_Init",)]
