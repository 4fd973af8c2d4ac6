"""Which processes get our libraries. No program may notice them in its environment."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from harness import (
    BUILD,
    coverage,
    coverage_of_processes,
    heap_sites,
    is_root,
    library,
    needs_namespaces,
    needs_perf,
    needs_strace,
    program,
    record,
    record_under,
    run,
    share,
    tuples,
    without_perf,
)

pytestmark = pytest.mark.unhurried

STARTING = program("starting")
BUSY_PYTHON = "def planted():\n    sum(i * i for i in range(2_000_000))\nplanted()"
PLAIN = {"PATH": f"{BUILD / 'tests'}:/usr/sbin:/usr/bin:/bin", "LAST": "1"}


@pytest.fixture(params=["default", "no perf", "hooks"])
def check(request):
    """Compares a recorded run with a bare one, and returns its output."""
    prefix = without_perf() if request.param == "no perf" else ()
    options = ("-t", "cpu,python,heap,wait") if request.param == "hooks" else ()

    def compare(*words, env=PLAIN):
        bare = run(*words, env=env)
        recorded = record_under(prefix, "-q", *options, *words, env=env)
        assert (recorded.stdout, recorded.stderr) == (bare.stdout, bare.stderr)
        return recorded.stdout

    return compare


def build_static(name, text):
    Path(f"{name}.c").write_text(f"#include <stdio.h>\n#include <unistd.h>\n{text}\n")
    run("gcc", "-static", f"{name}.c", "-o", name)
    return f"./{name}"


def test_our_variables_show_nowhere(check):
    Path("Makefile").write_text("all:\n\t@env; echo $(LD_PRELOAD) $(KYMOPROF_AREA)\n")
    static = build_static(
        "show", "int main(int c, char **v, char **e) { while (*e) puts(*e++); return 0; }"
    )
    python = "import os; print(os.environ, flush=True); os.system('env')"
    script = f'env; bash -c export; make; {static}; starting environment; "$0" -c "$1"'
    assert "follows: 1" in check("sh", "-c", script, sys.executable, python)


@pytest.mark.parametrize("own", ["", "libzstd.so.1"])
def test_the_users_own_preload_stays_as_it_is(check, own):
    env = {"LD_PRELOAD": own and library(own), "ASAN_OPTIONS": "verbosity=0"} | PLAIN
    script = "starting environment; grep -q libzstd /proc/self/maps; echo $?"
    assert check("sh", "-c", script, env=env).endswith("0\n" if own else "1\n")


def test_the_loader_prints_what_it_does_alone(check):
    script = "ldd /bin/sh; /lib*/ld-linux-[xa]*.so.* --list /bin/sh"
    assert "libc.so" in check("sh", "-c", f"({script}) | cut -d'(' -f1")


@pytest.mark.skipif(not is_root, reason="chroot needs root")
def test_a_program_in_a_chroot_or_of_another_user_gets_no_warning(check):
    for path in ("/usr/bin/env", *run("ldd", "/usr/bin/env").stdout.split()):
        if path.startswith("/"):
            Path(f"root{path}").parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, f"root{path}")
    assert "LAST=1" in check("sh", "-c", "chroot root /usr/bin/env; setpriv --reuid=54321 env")


@needs_strace
def test_a_traced_program_is_left_alone(check):
    check("strace", "-qq", "-e", "trace=openat", program("signalled"), "sleep")


def test_a_program_whose_file_is_being_rewritten_can_be_started():
    script = """
import os, shutil
if (writer := os.fork()) == 0:
    while True:
        try:
            shutil.copy("/bin/sh", "changing")
        except OSError:
            pass
for _ in range(300):
    try:
        os.waitpid(os.posix_spawn("./changing", ["sh", "-c", ":"], {}), 0)
    except OSError:
        pass
os.kill(writer, 9)
"""
    record(sys.executable, "-c", script)


def libraries_in(*options):
    script = 'cat /proc/self/maps; echo =; cat /proc/$$/maps; echo =; "$0" -c "$1"'
    python = "print(open('/proc/self/maps').read())"
    output = record(*options, "sh", "-c", script, sys.executable, python).stdout
    return [
        {line.rpartition("libkymoprof-")[2] for line in part.split("\n") if "libkymoprof-" in line}
        for part in output.split("=\n")
    ]


@needs_perf
def test_each_process_gets_only_what_it_has_a_use_for():
    assert libraries_in() == [set(), {"loader.so"}, {"sampler.so"}]


def test_timing_waits_does_not_hook_the_allocator():
    assert libraries_in("-t", "cpu,wait") == [{"waits.so"}] * 3
    [path] = (BUILD / "lib/kymoprof" / os.uname().machine).glob("*-waits.so")
    defined = run("nm", "-Dj", "--defined-only", path).stdout.split()
    assert "nanosleep" in defined and not {"malloc", "free", "mmap", "_Znwm"} & set(defined)


def test_each_way_to_start_a_program_is_followed():
    record("-t", "heap", STARTING, "ways", env=PLAIN)
    leaks = tuples("SELECT leaked_bytes FROM heap_sites WHERE function = 'leak' ORDER BY 1")
    assert leaks == [(1000 + way,) for way in range(16)]


def test_system_and_popen_do_what_libcs_do(check):
    assert "-1 children, default 1" in check(STARTING, "shell")


def test_arguments_that_fit_only_without_our_variables_still_fit():
    words = ("prlimit", "--stack=1000000", STARTING, "fill", "/bin/sh")
    assert record(*words, env=PLAIN).stdout == run(*words, env=PLAIN).stdout


def test_a_large_environment_is_passed_on():
    env = PLAIN | {f"V{number}": "1" for number in range(5000)}
    record("-t", "heap", "sh", "-c", "starting leak 777; starting leak 777", env=env)
    assert heap_sites()["leak"][3] == 2 * 777


@pytest.mark.parametrize("way", ["static", "script", "no first line", "loader"])
def test_python_is_found_behind_what_starts_it(way):
    Path("script").write_text(
        f"exec '{sys.executable}' -c '{BUSY_PYTHON}'"
        if way == "no first line"
        else f"#! {sys.executable} -S\n{BUSY_PYTHON}"
    )
    Path("script").chmod(0o755)
    words = ["env", "./script"]
    if way == "static":
        words[0] = build_static("launch", "int main(int c, char **v) { execv(v[1], v + 1); }")
    if way == "loader":
        [loader] = [word for word in run("ldd", "/bin/sh").stdout.split() if "/ld-linux" in word]
        words = [loader, sys.executable, "script"]
    record(*words)
    assert share("stack LIKE '%;planted;%'") > 50


@needs_perf
@needs_namespaces
def test_a_python_that_cannot_reach_the_recorder_has_a_row():
    script = 'mount -t tmpfs none /dev/shm && exec "$0" -c "$1"'
    result = record("-q", "unshare", "-m", "sh", "-c", script, sys.executable, BUSY_PYTHON)
    _, status, detail = coverage_of_processes("python")[-1]
    assert (result.stderr, status) == ("", "unavailable") and "another root" in detail


def test_a_plugin_that_is_bound_deeply_is_counted():
    record("-t", "heap", STARTING, "deepbind", program("libreleasing.so"))
    sites = heap_sites()
    assert (sites["make_for_plugin"][3], sites["map_for_plugin"][3]) == (0, 0)
    assert sites["release_and_leak"][3] == 3500 and coverage("heap")["status"] == "collected"


@needs_strace
def test_a_cause_that_several_collectors_share_is_told_once():
    errors = record_under(without_perf(), "strace", "-o", os.devnull, "sleep", "0.3").stderr
    assert errors.count("The agent did not enter it") == 1
    assert "nvtx is partial" in errors and "The cause is as for cpu." in errors
