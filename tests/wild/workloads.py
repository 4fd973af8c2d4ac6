"""Other people's programs, and work for each. Nothing here says how they are run or compared."""

import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
PROGRAMS = CHECKOUT / "tests/wild/programs"
# The paths as a workload sees them. Only its preparation is sure to be allowed to read SOURCE.
SOURCE = Path("/run/source")
TOOLS = Path("/run/tools")
PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass(frozen=True)
class Suite:
    """How to compare runs of a test suite, whose log has times and addresses that differ in every
    run."""

    # Takes a finished run's folder, and returns each test's outcome by name.
    outcomes: Callable[[Path], dict]
    # Takes a folder and test names, and returns the extra arguments that run only those tests.
    select: Callable[[Path, list], tuple]


@dataclass(frozen=True)
class Workload:
    name: str
    command: tuple
    # The file that holds the program's own code, as an SQL pattern.
    module: str
    # Paths, and programs on the PATH.
    needs: tuple = ()
    # Copied to the folder in which the command runs.
    files: tuple = ()
    # A shell script that makes the other inputs in that folder.
    preparation: str = ""
    variables: dict = field(default_factory=dict)
    status: int = 0
    # A pattern in the standard output, which shows that the work was done.
    prints: str = ""
    # Named patterns for the parts of the output that differ between runs.
    varies: dict = field(default_factory=dict)
    suite: Suite | None = None
    needs_root: bool = False

    @property
    def environment(self):
        return {"PATH": PATH, "LANG": "C.UTF-8", "HOME": "/run/work"} | self.variables

    def missing(self):
        paths = (
            str(need).replace(str(TOOLS), str(CHECKOUT / "build/tools")) for need in self.needs
        )
        return [
            path for path in paths if not (shutil.which(path, path=PATH) or Path(path).exists())
        ]


def script(name):
    return {"command": ("bash", name), "files": (name,)}


def python(folder):
    return TOOLS / folder / "bin/python3"


# Python's test suites


def written_outcomes(folder):
    lines = (line for path in folder.glob("outcomes/*") for line in path.read_text().splitlines())
    return {name: outcome for outcome, name in (line.split("\t", 1) for line in lines)}


def write_selection(folder, names):
    (folder / "only").write_text("\n".join(names))
    return ()


PYTHON_SUITE = Suite(written_outcomes, write_selection)
# Debian has no release with 3.10 or 3.12, so they run the next version's tests. Those of newer
# features fail, in every run alike.
TESTS_OF = {"3.10": "3.11", "3.11": "3.11", "3.12": "3.13", "3.13": "3.13", "3.14": "3.14"}
TOO_NEW_MODULES = {
    "3.10": ("queue", "coroutines", "asyncio.test_tasks", "asyncio.test_runners"),
    "3.12": ("queue",),
}
# These hang in a bare run.
HANGING = {
    "3.10": ("test_4_daemon_threads",),
    "3.11": ("test_4_daemon_threads",),
    "3.12": ("test_readuntil_separator",),
}
LEFT_OUT = {
    "they need more than the loopback": r"VSOCK|CAN|ISOTP|J1939|RDS|TIPC|Bluetooth|Qipcrtr",
    "the kernel may lack the protocol": r"UDPLITE|SCTP",
    "they repeat other tests with mixed classes": r"CTask.*PyFuture|PyTask_CFuture|_SubclassTests",
    "it can hang in a bare run": r"test_subprocess_send_signal_race",
}
CPYTHON_PARTS = {
    "signals": "signal threading threadsignals faulthandler thread threading_local queue",
    "system": """subprocess socket os posix selectors select poll epoll fork1 wait4 resource mmap
        fcntl time""",
    "asyncio": """asyncio.test_events asyncio.test_subprocess asyncio.test_tasks
        asyncio.test_streams asyncio.test_unix_events asyncio.test_sock_lowlevel
        asyncio.test_locks asyncio.test_runners""",
    "multiprocessing": "multiprocessing_fork",
    "interpreter": "gc ctypes generators coroutines exceptions frame sys_setprofile tracemalloc",
}


def unit_tests(name, interpreter, modules, needs=(), module="python3%", **rest):
    return Workload(
        name,
        (interpreter, "python_suite.py", *modules),
        module,
        needs=(interpreter, *needs),
        files=("python_suite.py",),
        suite=PYTHON_SUITE,
        **rest,
    )


def cpython(version, part):
    source = TESTS_OF[version]
    tests = TOOLS / f"python-tests/usr/lib/python{source}"
    # The tests' helpers, test.support, come with the interpreter.
    helpers = TOOLS / f"python-{source}/lib/python{source}/test"
    preparation = f"mkdir lib; cp -Rsf '{tests}/test' '{helpers}' lib"
    if source == "3.11":
        # Before 3.12 these were a part of ctypes itself, which conda-forge leaves out.
        preparation += f"""
            cp -R '{tests}/ctypes/test' lib/test/test_ctypes
            sed -i s/ctypes[.]test/test.test_ctypes/ lib/test/test_ctypes/*.py"""
    modules = [m for m in CPYTHON_PARTS[part].split() if m not in TOO_NEW_MODULES.get(version, ())]
    return unit_tests(
        f"cpython{version}_{part}",
        python(f"python-{version}"),
        (f"test.test_{module}" for module in modules),
        needs=(tests, helpers),
        preparation=preparation,
        variables={"LEFT_OUT": "|".join((*LEFT_OUT.values(), *HANGING.get(version, ())))},
    )


LIBRARIES = python("python-libraries")
GREENLET_TESTS = "greenlet gc generator generator_nested throw tracing contextvars cpp stack_saved"
GEVENT_TESTS = """greenlet threadpool subprocess queue event hub signal socket os local lock
    semaphore select timeout threading_2"""
PANDAS_TESTS = "groupby.test_groupby reshape.merge.test_merge apply.test_frame_apply"

PYTHON_WORKLOADS = [
    *(cpython(version, part) for version in TESTS_OF for part in CPYTHON_PARTS),
    unit_tests(
        "greenlet",
        LIBRARIES,
        (f"greenlet.tests.test_{m}" for m in GREENLET_TESTS.split()),
        # The search for leaks needs objgraph, which conda-forge lacks, and each module imports it.
        preparation="mkdir lib; touch lib/objgraph.py",
        variables={"GREENLET_SKIP_LEAKCHECKS": "1"},
    ),
    unit_tests("gevent", LIBRARIES, (f"gevent.tests.test__{m}" for m in GEVENT_TESTS.split())),
    Workload(
        "pandas",
        (LIBRARIES, "pytest_suite.py", *(f"pandas.tests.{m}" for m in PANDAS_TESTS.split())),
        module="python3%",
        needs=(LIBRARIES,),
        files=("pytest_suite.py",),
        suite=PYTHON_SUITE,
    ),
    Workload(
        "pytorch",
        (python("pytorch"), "train.py"),
        module="libtorch_cpu.so",
        needs=(python("pytorch"),),
        preparation=f"cp {SOURCE}/tests/programs/train.py .",
        # Without this, MKL's sums depend on where its arrays lie.
        variables={"MKL_CBWR": "AUTO"},
        prints=r"(0x.*\n){32}",
    ),
    Workload(
        "python_callbacks",
        (python("python-3.12"), "callbacks.py"),
        module="python3%",
        needs=(python("python-3.12"),),
        files=("callbacks.py",),
        prints=r"^\d+$",
    ),
]

# Go

GO = {"GOCACHE": str(SOURCE / "build/go-cache"), "GOFLAGS": "-buildvcs=false", "GOPROXY": "off"}
GO |= {"GOPATH": "/nonexistent", "GOTOOLCHAIN": "local"}


def go_outcomes(folder):
    found = re.findall(r"^--- (PASS|FAIL|SKIP): (\S+)", (folder / "stdout").read_text(), re.M)
    words = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}
    return {name: words[word] for word, name in found}


GO_SUITE = Suite(go_outcomes, lambda _, names: (f"-test.run=^({'|'.join(names)})$",))


def go_tests(name, package, options="-test.short"):
    """Linked by the C compiler, as programs with cgo are."""
    build = 'go test -vet=off -c -ldflags=-linkmode=external -o "$OLDPWD/go.test"'
    return Workload(
        f"go_{name}_tests",
        # Status 1 only means that a test failed, which the outcomes already show. A crash gives 2.
        ("sh", "-c", f'./go.test -test.v {options} "$@" || test $? = 1', "sh"),
        module="go.test",
        needs=("go",),
        preparation=f'cd "$(go env GOROOT)/{package}"; {build}',
        variables=GO,
        suite=GO_SUITE,
    )


GO_WORKLOADS = [
    go_tests("cgo", "misc/cgo/test"),
    go_tests("signal", "src/os/signal"),
    go_tests("sync", "src/sync", options=""),
    Workload(
        "go_with_cgo",
        ("./mixed",),
        module="mixed",
        needs=("go",),
        files=("mixed.go",),
        preparation="go build mixed.go",
        variables=GO,
        prints=r"^\d+$",
    ),
    Workload(
        "python_calling_go",
        (python("python-3.12"), "calling_go.py"),
        module="libmixed.so",
        needs=("go", python("python-3.12")),
        files=("mixed.go", "calling_go.py"),
        preparation="go build -buildmode=c-shared -o libmixed.so mixed.go",
        variables=GO,
        prints=r"^\[\d+, ",
    ),
]

# Other runtimes, and tools


def jvm(collector):
    return Workload(
        f"jvm_{collector}",
        ("java", "-Xmx128m", f"-XX:+Use{collector}GC", "Garbage.java"),
        module="libjvm.so",
        needs=("java", "javac"),
        files=("Garbage.java",),
        status=7,
        prints=r"\nchild\n\Z",
    )


AUTHOR = {"NAME": "A", "EMAIL": "a@example.org", "DATE": "2020-01-01T00:00:00Z"}
LIBIBERTY = TOOLS / "wild-sources/libiberty"
TOOL_WORKLOADS = [
    *(jvm(collector) for collector in ("G1", "Parallel", "Z")),
    Workload(
        "node",
        ("node", "workers.js"),
        module="%node%",
        needs=("node",),
        files=("workers.js",),
        status=4,
        prints=r"(?s)RangeError.*RangeError",
    ),
    Workload(
        "rust",
        ("sh", "-ec", "rustc -O threads.rs; ./threads; rg -j4 -c '\\w+_t\\b' /usr/include | sort"),
        module="threads",
        needs=("rustc", "rg"),
        files=("threads.rs",),
        prints=r"(?s)overflowed: true.*stdio\.h:\d+",
    ),
    Workload(
        "configure_and_make",
        ("sh", "-ec", "cd source/libiberty; ./configure CFLAGS=-O1; make -s -j4; sha256sum *.o"),
        module="cc1",
        needs=(LIBIBERTY,),
        preparation=f"cp -Rp '{LIBIBERTY}' source",
        prints=r"cp-demangle\.o",
    ),
    Workload(
        "git",
        **script("git.sh"),
        module="git",
        needs=("git",),
        preparation=f"cp -R '{SOURCE}/src' .",
        variables={"GIT_CONFIG_NOSYSTEM": "1"}
        | {f"GIT_{who}_{key}": AUTHOR[key] for who in ("AUTHOR", "COMMITTER") for key in AUTHOR},
        status=1,
        prints="Merge branch 'other'",
    ),
]

# Servers, each with its clients, and simulations

LAMMPS = ("lmp", "-in", "melt.lammps", "-log", "none")
LAMMPS_TIMES = {
    "its own timings": r"(?m)^(Loop time of|Performance:|Total wall time:|.*% CPU use).*$",
    "the time of a command": r"CPU = [\d.]+ seconds",
    "the table of times": r"(?m)^(Pair|Neigh|Comm|Output|Modify|Other) +\|.*$",
}


def lammps(name, *launcher):
    return Workload(
        name,
        (*launcher, *LAMMPS),
        module="liblammps%",
        needs=("lmp", "mpirun.openmpi"),
        files=("melt.lammps",),
        # A rank that spins while it waits would keep the others from the few CPUs.
        variables={"OMPI_MCA_mpi_yield_when_idle": "1", "OMP_NUM_THREADS": "1"},
        prints=r"(?m)^ +400 ",
        varies=LAMMPS_TIMES,
    )


SERVER_WORKLOADS = [
    Workload(
        "sshd",
        **script("sshd.sh"),
        module="sshd%",
        needs=("sshd", "ssh"),
        preparation="for key in host client; do ssh-keygen -q -t ed25519 -N '' -f $key; done",
        prints=r"(?s)login 8.*status 5.*sandboxed logins: 11",
        needs_root=True,
    ),
    Workload(
        "postgresql",
        **script("postgresql.sh"),
        module="postgres",
        needs=("/usr/lib/postgresql",),
        prints=r"(?s)processed: 2000/2000.*statement timeout.*server ended with 0",
        varies={"pgbench's rates": r"(?m)^(latency average|initial connection time|tps) = .*$"},
    ),
    Workload(
        "redis",
        **script("redis.sh"),
        module="redis-%",
        needs=("redis-server", "redis-benchmark"),
        prints=r"(?sm)^40000$.*server ended with 0",
    ),
    lammps("lammps_alone"),
    lammps("lammps_mpirun", "mpirun.openmpi", "--oversubscribe", "-n", "2"),
]

# What a program can see of its own process


def surroundings(name, *command):
    return Workload(
        name,
        command,
        module="surroundings%",
        needs=("cc", "python3"),
        files=("surroundings.c",),
        preparation="""cc -pthread -o surroundings surroundings.c
            cc -pthread -shared -fPIC -o surroundings.so surroundings.c""",
        prints=r"(?s)ignoring child after exec.*second thread: stack of",
    )


DESCRIBING = "import ctypes; ctypes.CDLL('./surroundings.so').describe_all()"
STATIC_ENV = "int main(int c, char **v, char **e) { while (*e) __builtin_puts(*e++); }"
PROCESS_WORKLOADS = [
    surroundings("surroundings", "./surroundings"),
    surroundings("surroundings_of_python", "python3", "-c", DESCRIBING),
    Workload(
        "environment",
        ("bash", "environment.sh"),
        module="%awk",
        needs=("cc", "make", "python3", "node", "go"),
        files=("environment.sh", "mixed.go"),
        preparation=f"go build mixed.go; echo '{STATIC_ENV}' | cc -static -x c -o static -",
        variables=GO,
        prints=r"(?s)make: LANG.*python: LANG.*node: LANG.*static: LANG.*go: LANG",
    ),
    Workload(
        "proc_environ",
        ("sh", "-c", r"tr '\0' '\n' </proc/$$/environ; seq 9000000 | sha1sum"),
        module="sha1sum",
        prints="LANG=",
    ),
]

GROUPS = (PYTHON_WORKLOADS, GO_WORKLOADS, TOOL_WORKLOADS, SERVER_WORKLOADS, PROCESS_WORKLOADS)
WORKLOADS = {workload.name: workload for group in GROUPS for workload in group}
