"""The sampler inside a program: its signal, its system calls, and what it takes for a thread."""

import os
import resource
import shutil
import sys
from pathlib import Path

import pytest
from harness import (
    MS,
    coverage,
    heap_sites,
    is_root,
    needs_namespaces,
    needs_perf,
    program,
    record,
    record_under,
    run,
    share,
    value,
    without_perf,
)

SIGNALLED, CONFINED = program("signalled"), program("confined")
IDLE_THREADS = """
import os, sys, threading
threading.stack_size(256 << 10)
over = threading.Event()
for _ in range(int(sys.argv[1])):
    threading.Thread(target=over.wait, daemon=True).start()
def planted():
    sum(i * i for i in range(3_000_000))
planted()
status = dict(line.split()[:2] for line in open("/proc/self/status") if line.startswith("Vm"))
space = os.statvfs("/dev/shm")
print(len(open("/proc/self/maps").readlines()), status["VmSize:"], space.f_bfree * space.f_frsize)
"""
LOCKING = """
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
static char page[8192] __attribute__((aligned(4096))) = {1};
int main(void) {
    if (mlockall(MCL_CURRENT | MCL_FUTURE) != 0) return puts("refused") < 0;
    int is_locked = madvise(page, 4096, MADV_DONTNEED) != 0;
    return printf("locked %d, room %d\\n", is_locked, malloc(2 << 20) != NULL) < 0;
}
"""
FAILING_EXECS = """
import os
def planted():
    sum(i * i for i in range(3_000_000))
for _ in range(3000):
    try:
        os.execv("/absent", ["absent"])
    except FileNotFoundError:
        pass
planted()
os.execvp("grep", ["grep", "SigIgn", "/proc/self/status"])
"""
SPAWNING = "import os, sys; os.waitpid(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)"
ONE_ARENA = os.environ | {"MALLOC_ARENA_MAX": "1"}
needs_jitter = pytest.mark.skipif(
    os.uname().machine != "x86_64"
    or [int(part) for part in os.uname().release.split(".")[:2]] < [5, 11],
    reason="delaying samples needs x86-64 and Linux 5.11",
)


@pytest.fixture(params=["perf", "no perf"])
def check(request):
    """Compares a recorded run with a bare one, and returns its output."""
    prefix = without_perf() if request.param == "no perf" else ()

    def compare(*words, options=()):
        bare = run(*words)
        recorded = record_under(prefix, "-q", "--in-process", *options, *words)
        assert (recorded.stdout, recorded.stderr) == (bare.stdout, bare.stderr)
        return recorded.stdout

    return compare


def time_in(function):
    query = f"SELECT total(weight_ns) FROM samples WHERE kind = 'cpu' AND stack LIKE '%{function}%'"
    return value(query)


def test_a_fiber_needs_no_room_for_the_signal(check):
    check(SIGNALLED, "fiber", options=["-t", "cpu,heap"])
    assert time_in("in_fiber;work_for") == pytest.approx(200 * MS, rel=0.2)
    assert heap_sites()["in_fiber"][0] == 1


def test_no_signal_of_the_programs_is_lost(check):
    assert check(SIGNALLED, "each") == "0 lost\n"
    assert time_in("work_for_ever") > 0


@needs_perf
def test_our_signal_stays_ignored_across_an_exec():
    """glibc's posix_spawn leaves the sampler's signal ignored in the child. grep gets no agent."""
    words = sys.executable, "-c", SPAWNING, sys.executable, "-c", FAILING_EXECS
    assert record(*words).stdout == run(*words).stdout
    assert time_in("planted") > 30 * MS


def test_all_threads_can_change_their_user(check):
    check(SIGNALLED, "user")
    assert time_in("change_user;work_for") == pytest.approx(130 * MS, rel=0.25)


@pytest.mark.parametrize("way", ["fill", "limit"])
def test_a_full_queue_of_signals_does_not_end_the_program(check, way):
    check("prlimit", "--sigpending=4000", SIGNALLED, "queue", way)
    assert time_in("fill_queue;work_for") == pytest.approx(200 * MS, rel=0.2)


def test_the_program_sees_only_its_own_signal_stack(check):
    assert check(SIGNALLED, "stack").startswith("0 0 2\n0: 1 16384 0\n")
    assert time_in("work_for") == pytest.approx(100 * MS, rel=0.2)


@pytest.mark.parametrize("mode", ["timer", "destructor", "escape", "past_libc"])
def test_sampling_goes_on(check, mode):
    check(SIGNALLED, mode)
    assert time_in(f"{mode};work_for") == pytest.approx(150 * MS, rel=0.2)


def test_a_sleep_after_computing_is_not_cut_short(check):
    assert check(SIGNALLED, "sleep") == "0 interrupted\n" * 2 + "default 1, handled 0\n"


def test_a_program_can_dispatch_its_own_system_calls(check):
    check(SIGNALLED, "dispatch")


def test_a_handler_that_blocks_every_signal_can_make_calls(check):
    check(SIGNALLED, "masking")


@needs_perf
def test_perf_takes_over_a_thread_that_blocks_our_signal_past_libc():
    assert record("--in-process", SIGNALLED, "blocked").stdout == "done\n"
    assert 500 * MS < time_in("block_past_libc") < 1400 * MS


@pytest.mark.parametrize("mode", ["least", "signals", "threads", "unseen"])
def test_a_sandbox_kills_for_nothing_of_ours(check, mode):
    check(CONFINED, mode, options=["-t", "cpu,heap,wait"])
    goes_on = mode in ("signals", "unseen")
    assert ("seccomp sandbox" in coverage("cpu")["detail"]) != goes_on
    assert not goes_on or time_in("work_confined") > 10 * MS
    assert "seccomp sandbox" in coverage("wait")["detail"]
    before_and_after = heap_sites("allocated_bytes = 100 * allocations").values()
    assert 2000 in [allocations for allocations, *_ in before_and_after]


def test_the_strict_mode_ends_all_recording_from_inside():
    if run(CONFINED, "strict", check=False).returncode != 0:
        pytest.skip("the kernel refuses the strict mode under a filter")
    assert record("--in-process", "-t", "cpu,heap", CONFINED, "strict").stdout == "done\n"
    assert all("seccomp sandbox" in coverage(name)["detail"] for name in ("cpu", "heap"))


@pytest.mark.parametrize("way", ["seen", "unseen"])
def test_threads_and_children_in_a_sandbox(check, way):
    assert check(CONFINED, "children", way, options=["-t", "cpu,heap,wait"]) == "done\n" * 2
    assert coverage("heap")["status"] == "partial"


@needs_perf
def test_perf_takes_over_in_a_sandbox_that_python_enters_through_ctypes():
    script = """
import ctypes, os, struct
sum(i * i for i in range(1_000_000))
# Kills for rt_sigreturn.
number = {"x86_64": 15, "aarch64": 139}[os.uname().machine]
code = struct.pack("HBBI" * 4, 32, 0, 0, 0, 21, 0, 1, number, 6, 0, 0, 1 << 31, 6, 0, 0, 0x7FFF0000)
instructions = ctypes.create_string_buffer(code)
libc = ctypes.CDLL("libc.so.6")
assert libc.prctl(38, 1, 0, 0, 0) == 0
assert libc.prctl(22, 2, struct.pack("HP", 4, ctypes.addressof(instructions))) == 0
sum(i * i for i in range(5_000_000))
"""
    record(sys.executable, "-c", script)
    assert time_in("_PyEval_EvalFrame") > 2 * time_in("<genexpr>") > 20 * MS
    assert coverage("python")["status"] == "partial"


@pytest.mark.real
@pytest.mark.skipif(not shutil.which("valgrind"), reason="Valgrind is not installed")
def test_memcheck_finds_nothing_of_ours(check):
    check("valgrind", "-q", "--error-exitcode=9", sys.executable, "-S", "-c", "sum(range(99999))")


@needs_jitter
@pytest.mark.parametrize("period_us", [1000, 250, 2000])
@pytest.mark.measures
def test_without_perf_samples_drift_through_periodic_work(period_us):
    record_under(without_perf(), program("timed"), "periodic", str(period_us))
    assert 35 < share("stack LIKE '%even_half%'") < 65


@needs_perf
def test_with_perf_the_agents_samples_drift_too():
    record("--in-process", program("timed"), "periodic", "1000")
    assert 35 < share("stack LIKE '%even_half%'") < 65


def test_short_threads_keep_their_time(check):
    """A thread that had to wait for its CPU starts just after a tick, and exits before the next
    tick."""
    check(program("timed"), "threads", "1500", "ticked")
    met_ns = 1125 * MS * float(Path("ticked").read_text())
    assert time_in("opening") + time_in("closing") == pytest.approx(met_ns, rel=0.35)


def test_an_idle_thread_takes_little():
    def growth(*prefix):
        few, many = (
            run(*prefix, sys.executable, "-c", IDLE_THREADS, count, env=ONE_ARENA).stdout.split()
            for count in ("300", "900")
        )
        return [(int(more) - int(less)) / 600 for less, more in zip(few[:2], many, strict=False)]

    recorded = growth(program("../bin/kymoprof"), "record", "-f", "-o", "idle")
    mappings, kib = (ours - bare for ours, bare in zip(recorded, growth(), strict=True))
    assert mappings < 0.1 and kib < 100


@pytest.mark.parametrize("options", [(), ("-t", "cpu,heap,wait")])
@pytest.mark.parametrize("kib", [512, 6000])
def test_a_program_can_lock_as_much_memory_as_alone(check, options, kib):
    if resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] in range(kib << 10):
        pytest.skip("ulimit -l is too low")
    Path("locking.c").write_text(LOCKING)
    run("gcc", "locking.c", "-o", "locking")
    limited = ("setpriv", "--bounding-set=-ipc_lock") if is_root else ()
    output = check(*limited, "prlimit", f"--memlock={kib << 10}", "./locking", options=options)
    assert output == ("locked 1, room 1\n" if kib > 512 else "refused\n")


@pytest.mark.parametrize("options", [(), ("-t", "cpu,python,heap,wait")])
@pytest.mark.parametrize("limit", ["--as=300000000", "--data=200000000"])
def test_threads_that_fit_in_a_limit_on_address_space_still_fit(options, limit):
    words = ("prlimit", limit, sys.executable, "-c", IDLE_THREADS, "200")
    record(*options, *words, env=ONE_ARENA)
    assert share("stack LIKE '%;planted;%'", "kind = 'cpu'") > 30


@needs_namespaces
@pytest.mark.parametrize(("options", "kept"), [((), 0.95), (("-t", "cpu,python,wait"), 0.7)])
def test_the_program_keeps_most_of_a_small_shared_memory(options, kept):
    prefix = (
        "unshare",
        "-m",
        "sh",
        "-c",
        'mount -t tmpfs -o size=16m t /dev/shm && exec "$@"',
        "-",
    )
    result = record_under(prefix, *options, sys.executable, "-c", IDLE_THREADS, "1100")
    assert int(result.stdout.split()[2]) > kept * (16 << 20)
    assert share("stack LIKE '%;planted;%'", "kind = 'cpu'") > 10
