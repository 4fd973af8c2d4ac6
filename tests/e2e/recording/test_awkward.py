"""Programs that have broken other profilers behave the same with every collector on."""

import os
import sys
from pathlib import Path

import pytest
from harness import (
    ALL_COLLECTORS,
    MS,
    REPORT,
    SOURCE,
    coverage,
    heap_sites,
    library,
    needs_nvtx,
    program,
    record,
    record_under,
    run,
    share,
    tuples,
    value,
    without_perf,
)

pytestmark = [needs_nvtx, pytest.mark.unhurried, pytest.mark.lengthy]
AWKWARD = program("awkward")
LIBRARY = program("libawkward_library.so")
EVERYTHING = ("-q", "-t", ALL_COLLECTORS, "--in-process")
SANITIZED_THREADS = """
#include <pthread.h>
#include <stdlib.h>
static void *churn(void *unused) {
    for (int i = 0; i < 100000; i++) free(malloc(i % 999));
    return unused;
}
int main(void) {
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, churn, NULL);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    return system("true");
}
"""
OWN_FUNCTIONS = """
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
static volatile int calls;
int clock_gettime(clockid_t clock, struct timespec *now) {
    calls++; *now = (struct timespec){1}; return 0;
}
void *memcpy(void *to, const void *from, size_t size) {
    for (calls++; size-- > 0;) ((char *)to)[size] = ((const char *)from)[size];
    return to;
}
int main(void) {
    calls = 0;
    while (clock() < CLOCKS_PER_SEC / 10) free(malloc(1));
    return printf("%d\\n", calls) < 0;
}
"""


@pytest.fixture(scope="module")
def bare_runs():
    """Caches each case's unrecorded run, which both ways of recording are compared with."""
    return {}


@pytest.fixture(params=["perf", "no perf"])
def check(request, bare_runs):
    """Compares a recorded run with a bare one, and returns its output."""
    prefix = without_perf() if request.param == "no perf" else ()
    case = (request.node.originalname, str(request.node.callspec.params | {"check": None}))

    def compare(*words, options=(), **settings):
        if (case, words) not in bare_runs:
            bare_runs[case, words] = run(*words, check=False, **settings)
        bare = bare_runs[case, words]
        recorded = record_under(prefix, *EVERYTHING, *options, *words, check=False, **settings)
        assert bare.returncode in (0, 7), bare.stderr
        assert (recorded.returncode, recorded.stdout, recorded.stderr) == (
            bare.returncode,
            bare.stdout,
            bare.stderr,
        )
        assert value("SELECT complete FROM sources") == 1
        return recorded.stdout

    return compare


def check_all_saw(function):
    """Checks that the collectors did record the program, so that being unharmed proves
    something."""
    assert value(f"SELECT count(*) FROM samples WHERE stack LIKE '%{function};keep_busy%'") > 10
    assert heap_sites(f"stack LIKE '%{function};keep_busy'")["keep_busy"][0] > 100
    assert value("SELECT count(*) FROM ranges") > 100


def test_dlsym_and_dlvsym_from_a_constructor_and_a_thread(check):
    assert check(AWKWARD, "symbols") == "20 found\n"


def test_ranges_from_a_constructor_while_another_thread_forks(check):
    script = 'for i in $(seq 200); do "$@" || exit; done'
    assert check("sh", "-c", script, "-", AWKWARD, "load", LIBRARY) == "loaded\n" * 200
    assert value("SELECT count(duration_ns) FROM ranges WHERE name = 'loading'") == 200


@pytest.mark.threaded
def test_every_child_is_reported_while_eight_threads_emit(check):
    check(AWKWARD, "spawn", "20")
    assert value("SELECT count(DISTINCT pid) FROM processes") == 1 + 3 * 20
    assert value("SELECT count(DISTINCT pid) FROM heap_sites WHERE leaked_bytes = 4321") == 20
    assert value("SELECT count(DISTINCT tid) FROM ranges") == 8
    assert coverage("heap")["status"] == "collected"


def test_each_kind_of_worker_is_complete(check):
    check(AWKWARD, "workers")
    for leak in (1111, 2222, 4444):
        worker = f"process = (SELECT process FROM heap_sites WHERE leaked_bytes = {leak})"
        ranges = value(f"SELECT count(duration_ns) FROM ranges WHERE {worker}")
        assert heap_sites(worker)["keep_busy"][0] == ranges > 100
        assert value(f"SELECT count(*) FROM samples WHERE {worker} AND kind = 'cpu'") > 3
    assert {coverage(name)["status"] for name in ("nvtx", "heap", "wait")} == {"collected"}


def test_a_thread_that_fills_the_smallest_stack(check):
    check(AWKWARD, "small-stacks")
    check_all_saw("work_on_full_stack")


def test_own_handlers_a_small_signal_stack_and_longjmp(check):
    assert check(AWKWARD, "handlers") == "50 faults, mask 0, profiled 1\n"
    check_all_saw("own_handlers")


def test_the_program_can_handle_block_and_wait_for_sigurg(check):
    assert check(AWKWARD, "urgent") == "blocked 1, default 1, handled 1\nwaited for 23\n"
    check_all_saw("work_with_all_blocked")
    check_all_saw("urgent")


def test_no_system_call_is_interrupted(check):
    assert check(AWKWARD, "interruptions") == "0 interrupted\n"
    assert share("function = '[kernel]'", "kind = 'cpu'") > 20


def test_an_empty_transfer_needs_no_stream(check):
    assert check(AWKWARD, "nothing") == "0 0\n"


def test_closing_every_descriptor_and_reusing_the_numbers(check):
    assert check(AWKWARD, "descriptors") == "0 misplaced, then 64\n"
    check_all_saw("work_a_while")


def test_a_file_that_is_put_at_the_lowest_number_while_threads_start_is_left_alone(check):
    assert check(program("racing"), "place") == "0 bytes, flag 0\n"


def test_two_threads_unload_libraries_at_once(check):
    plugins = [program(f"libplugin_{name}.so") for name in ("first", "second")]
    assert check(program("racing"), "unload", *plugins) == "unloaded\n"


def test_a_thread_that_is_cancelled_at_once_still_starts(check):
    assert check(program("racing"), "cancel") == "100 ran, then 3\n"


def test_a_robust_mutex_that_cannot_be_recovered(check):
    assert check(program("racing"), "robust") == "130\n131\n131\n"


def test_a_filter_that_kills_for_perf_event_open(check):
    assert check(program("racing"), "filter") == "1 ran\n"


def time_in(function):
    return value(f"SELECT total(weight_ns) FROM samples WHERE stack LIKE '%{function};work_for%'")


@pytest.mark.parametrize(
    ("mode", "output"),
    [
        ("handler", "blocked 1, poll 0\nhandled 0\n"),
        ("return", "blocked 0, poll 0\nhandled 1\n"),
        ("jump", "blocked 0, poll 0\n"),
    ],
)
def test_the_mask_is_the_programs_and_sampling_goes_on(check, mode, output):
    assert check(program("masks"), mode) == output
    assert time_in("afterwards") == pytest.approx(100 * MS, rel=0.3)


def test_a_thread_that_blocks_every_signal_is_sampled():
    record("--in-process", program("masks"), "handler")
    assert time_in("meanwhile") == pytest.approx(100 * MS, rel=0.3)


def test_a_handler_that_jumps_out_of_a_hook_does_not_end_the_tracing(check):
    check(program("masks"), "hooks")
    assert heap_sites()["jump_out_of_hooks"][:2] == (1000, 10_000)
    assert coverage("heap")["status"] == "collected"


def test_a_library_that_a_c_program_loads_keeps_its_own_operators(check):
    assert check(program("allocating"), "plugins", program("libown_operators.so")) == "2 calls\n"


@pytest.mark.parametrize(
    "own", [None, "libunwind.so.8", "libzstd.so.1", "libjemalloc.so.2", "libtcmalloc_minimal.so.4"]
)
def test_exceptions_with_the_programs_own_unwinder_compressor_or_allocator(check, own):
    env = os.environ | ({"LD_PRELOAD": library(own)} if own else {})
    assert check(AWKWARD, "library", LIBRARY, env=env) == "0\n"
    assert share("rooted", "stack LIKE '%fail_at%'") > 70


def test_the_program_goes_on_after_the_window(check):
    assert check(AWKWARD, "outlast", options=["-d", "0.2"]) == "from a child\n"
    assert value("SELECT max(time_ns) FROM samples") < 200 * MS
    check_all_saw("outlast_window")


def test_a_capture_range_bounds_the_heap_and_waits(check):
    check(AWKWARD, "capture", options=["--capture-range", "nvtx:wanted"])
    assert tuples("SELECT function, leaked_bytes FROM heap_sites") == [("capture", 2222)]
    wanted_ns = value("SELECT duration_ns FROM ranges WHERE name = 'wanted'")
    assert 80 * MS < value("SELECT sum(weight_ns) FROM samples") < wanted_ns + 20 * MS


@pytest.mark.parametrize("linking", ["", "-static-lib{}san"])
@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_a_program_built_with_a_sanitizer(check, sanitizer, linking):
    options = (f"-fsanitize={sanitizer}", *linking.format(sanitizer[0]).split(), "-D_GNU_SOURCE")
    run("gcc", *options, SOURCE / "tests/programs/behaviour.c", "-o", "sanitized")
    if run("./sanitized", "threads", "0", check=False).returncode != 0:
        pytest.skip("the sanitizer can't run on this kernel")
    assert check("./sanitized", "threads", "0.1") == "started\n"


@pytest.mark.parametrize("linking", [(), ("-static-libtsan",)])
def test_the_thread_sanitizer_finds_no_fault_in_our_code(check, linking):
    Path("racing.c").write_text(SANITIZED_THREADS)
    run("gcc", "-fsanitize=thread", *linking, "racing.c", "-o", "sanitized")
    if run("./sanitized", check=False).returncode != 0:
        pytest.skip("the sanitizer can't run on this kernel")
    check("./sanitized")


@pytest.mark.parametrize("name", ["libasan.so", "libtsan.so"])
def test_a_sanitizer_that_is_preloaded(check, name):
    path = run("gcc", f"-print-file-name={name}").stdout.strip()
    words = ("env", f"LD_PRELOAD={path}", "ASAN_OPTIONS=detect_leaks=0", sys.executable, "-c", "1")
    if run(*words, check=False).returncode != 0:
        pytest.skip("the sanitizer can't run on this kernel")
    check(*words)


def test_the_programs_own_versions_of_libcs_functions_get_no_call_of_ours(check):
    Path("own.c").write_text(OWN_FUNCTIONS)
    run("gcc", "-w", "-fno-builtin", "-rdynamic", "own.c", "-o", "own")
    assert check("./own") == "0\n"
    assert value("SELECT count(*) FROM samples WHERE kind = 'cpu'") > 5


def test_a_sanitized_program_with_default_options_of_its_own(check):
    Path("own.c").write_text(
        'const char *__asan_default_options(void) { return "detect_leaks=0"; } int main(void) {}'
    )
    run("gcc", "-fsanitize=address", "own.c", "-o", "sanitized")
    if run("./sanitized", check=False).returncode != 0:
        pytest.skip("the sanitizer can't run on this kernel")
    check("./sanitized")


def test_a_recording_inside_a_recording():
    inner = (program("../bin/kymoprof"), "record", "-q", "-o", "inner", "-t", "heap")
    record(*EVERYTHING, *inner, sys.executable, "-c", "bytearray(10**7)")
    assert value("SELECT max(peak_bytes) FROM heap_sites", "inner.kymo") > 10**7
    assert value("SELECT complete FROM sources", REPORT) == 1
