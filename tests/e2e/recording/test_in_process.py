"""Sampling from inside, 32-bit programs, and what the agent needs from the system."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import (
    ALL_COLLECTORS,
    BUILD,
    MS,
    REPORT,
    SOURCE,
    TOOLS,
    coverage,
    coverage_of_processes,
    heap_sites,
    is_root,
    needs_32_bit,
    needs_namespaces,
    needs_nvtx,
    needs_perf,
    ordinary_user,
    program,
    record,
    record_under,
    run,
    share,
    stats,
    tuples,
    value,
    without_perf,
)

SPLIT = program("split")
STACKS = program("stacks")
AGENTS = sorted(
    {
        path.resolve()
        for path in (BUILD / "lib/kymoprof").glob("**/*.so")
        if "targets" not in path.parts
    }
)
both_widths = pytest.mark.parametrize(
    "path", [SPLIT, pytest.param(program("split_32"), marks=needs_32_bit)]
)


def check_split(seconds):
    for name, percent in [("sixty", 60), ("thirty", 30), ("ten", 10)]:
        part = f"sum(weight_ns * (stack LIKE '%;main;{name}%'))"
        found = value(f"SELECT 100.0 * {part} / sum(weight_ns) FROM samples")
        assert found == pytest.approx(percent, abs=5)
    # No moment is counted by both samplers.
    assert value("SELECT sum(weight_ns) FROM samples") == pytest.approx(seconds * 1e9, rel=0.15)
    assert share("rooted") > 98


@both_widths
@pytest.mark.measures
def test_where_perf_and_tracing_are_denied_the_agent_samples_by_itself(path, monkeypatch):
    # The sanitized build's search for leaks needs ptrace.
    monkeypatch.setenv("LSAN_OPTIONS", "detect_leaks=0")
    prefix = without_perf(or_tracing=True)
    result = record_under(prefix, "-t", "cpu", "--require", "cpu", path, "0.95")
    check_split(1)
    assert "in-process" in result.stderr and "kernel's tick" in result.stderr
    assert "seccomp" in coverage("cpu")["detail"]
    assert [row["name"] for row in stats("threads")] == [path.name]


@needs_perf
@both_widths
@pytest.mark.measures
def test_with_perf_the_agent_reaches_the_rate_that_was_asked_for(path):
    record("--in-process", path, "0.95")
    check_split(1)
    assert value("SELECT count(*) FROM samples") == pytest.approx(1000, rel=0.15)


@needs_perf
def test_sampling_alone_puts_nothing_into_the_target():
    assert record("-t", "cpu", "env", env={"PATH": "/usr/bin"}).stdout == "PATH=/usr/bin\n"


def test_a_stack_deeper_than_perfs_copy_is_whole():
    record("--in-process", STACKS, "deep", "200")
    assert share("rooted") > 95
    assert value("SELECT max(depth) FROM frames") > 200


@pytest.mark.parametrize(
    ("mode", "pattern"),
    [
        (["signal"], "%;main;%interrupted;%"),
        (["vdso"], "%;main;%read_clock%"),
        (["jit", "late"], "%;generate;%"),
        (["assembly"], "%;main;%call_assembly;%"),
    ],
)
def test_unusual_frames_are_unwound_in_process(mode, pattern):
    record("--in-process", STACKS, *mode)
    assert share(f"rooted AND stack LIKE '{pattern}'") > 85


def test_without_perf_threads_children_and_counters_are_recorded():
    behaviour = program("behaviour")
    script = f"'{behaviour}' threads 0.3; '{behaviour}' consume; '{SPLIT}' 0.1"
    record_under(without_perf(), "sh", "-c", script)
    root, *children = tuples("SELECT process, parent, command FROM processes ORDER BY start_ns")
    assert [(parent, command.split()[-1]) for _, parent, command in children] == [
        (root[0], "0.3"),
        (root[0], "consume"),
        (root[0], "0.1"),
    ]
    assert value(
        "SELECT sum(weight_ns) FROM samples JOIN threads USING (process, tid) WHERE name = 'worker'"
    ) == pytest.approx(300 * MS, rel=0.1)
    assert value("SELECT max(value) FROM counters WHERE name = 'rss'") > 100e6
    assert share("function = '[kernel]'", "stack LIKE '%consume%memset%'") > 50


@needs_perf
@needs_32_bit
@needs_nvtx
def test_a_tree_of_both_widths_is_recorded_in_full():
    commands = ("split{} 0.25", "allocating{} known", "annotated{} flood 1000")
    script = "; ".join(f"./{line.format(width)}" for line in commands for width in ("", "_32"))
    report = Path(REPORT).resolve()
    words = ("-o", report, "-q", "-t", ALL_COLLECTORS, "sh", "-c", script)
    assert run(BUILD / "bin/kymoprof", "record", *words, cwd=BUILD / "tests").stderr == ""
    for width in ("", "_32"):
        split, allocating, annotated = (
            f"process IN (SELECT process FROM processes WHERE command || ' ' GLOB '*/{name} *' "
            "AND command NOT GLOB 'sh *')"
            for name in (f"split{width}", f"allocating{width}", f"annotated{width}")
        )
        assert share("rooted AND stack LIKE '_start;%;main;sixty%'", split) > 50
        assert heap_sites(allocating)["churn"] == (1000, 100_000, 0, 0)
        assert value(f"SELECT count(duration_ns) FROM ranges WHERE {annotated}") == 1000
        assert value(f"SELECT max(value) FROM counters WHERE name = 'rss' AND {split}") > 0
    assert {coverage(name)["status"] for name in ("nvtx", "heap", "python")} == {"collected"}


@needs_perf
@needs_32_bit
def test_perfs_samples_of_a_32_bit_program_have_whole_stacks():
    record("-t", "cpu", program("split_32"), "0.95")
    check_split(1)
    record("-t", "cpu", program("waiting_32"), "kinds")
    assert share("rooted") > 90


@pytest.mark.parametrize("denied", [False, True])
@pytest.mark.parametrize("through_shell", [False, True])
def test_a_static_program_runs_and_has_a_row_that_says_why_it_has_no_heap(denied, through_shell):
    words = [program("split_static"), "0.01"]
    words = ["sh", "-c", '"$@"; true', "-", *words] if through_shell else words
    result = record_under(without_perf() if denied else (), "-q", "-t", ALL_COLLECTORS, *words)
    assert (result.stdout, result.stderr) == ("done\n", "")
    for collector in ("heap", "wait"):
        command, status, detail = coverage_of_processes(collector)[-1]
        assert (
            "split_static" in command and status == "unavailable" and "statically linked" in detail
        )
        assert coverage(collector)["status"] == "partial"


@pytest.mark.skipif(not is_root, reason="making a set-uid program needs root")
@pytest.mark.parametrize("prefix", [[], ["sh", "-c", '"$@"; true', "-"], ["env"]])
def test_a_set_uid_program_keeps_its_rights_and_has_a_row(prefix):
    with ordinary_user("/usr/bin/id") as (user, folder):
        (folder / "id").chmod(0o4755)
        if run(*user, "./id", "-u", cwd=folder).stdout != "0\n":
            pytest.skip("set-uid has no effect here")
        words = ("bin/kymoprof", "record", "-q", "-o", REPORT, "-t", ALL_COLLECTORS, *prefix)
        result = run(*user, *words, "./id", "-u", cwd=folder)
        assert (result.stdout, result.stderr) == ("0\n", "")
        _, status, detail = coverage_of_processes("heap", folder / REPORT)[-1]
        assert status != "collected" and "set-uid" in detail


@pytest.mark.parametrize("denied", [False, True])
def test_a_child_with_a_cleared_environment_is_recorded(denied):
    prefix = without_perf() if denied else ()
    record_under(prefix, "-t", "heap", "env", "-i", program("allocating"), "known")
    assert heap_sites()["churn"][0] == 1000 and coverage("heap")["status"] == "collected"


@pytest.mark.parametrize("has_home", [True, False])
def test_the_agent_loads_from_a_path_with_spaces(has_home):
    with ordinary_user(program("allocating")) as (user, folder):
        home = Path(f"/tmp/kymoprof-home-{os.getpid()}")
        words = ("bin/kymoprof", "record", "-q", "-o", REPORT, "-t", "heap", "sh", "-c")
        script = './allocating known; ls "$HOME/.cache/kymoprof" 2>/dev/null | wc -l'
        env = os.environ | {"HOME": str(home) if has_home else "/absent", "XDG_CACHE_HOME": ""}
        try:
            run(*user, "mkdir", home)
            result = run(*user, *words, script, cwd=folder, env=env)
        finally:
            shutil.rmtree(home)
        assert (result.stdout, result.stderr) == (f"{int(has_home)}\n", "")
        assert heap_sites(report=folder / REPORT)["churn"][0] == 1000


@needs_perf
@needs_namespaces
def test_children_that_end_unmatched_in_a_pid_namespace_are_not_shown_as_empty():
    script = "for i in $(seq 20); do (:); done"
    record("-t", "cpu,heap", "unshare", "-Urpf", "bash", "-c", script)
    rows = coverage_of_processes("heap")
    assert len(rows) > 20
    assert not [row for row in rows[2:] if row[1:] == ("collected", "0 allocations.")]


@pytest.mark.parametrize("path", AGENTS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_the_agent_needs_no_symbol_newer_than_glibc_2_5(path):
    needed = [line for line in run("objdump", "-T", path).stdout.splitlines() if "*UND*" in line]
    strong = [line for line in needed if " w " not in line]
    versions = [re.search(r"GLIBC_([\d.]+)", line) for line in strong]
    assert all(versions) and (strong or "i686" in str(path)), strong
    assert max((tuple(map(int, found[1].split("."))) for found in versions), default=()) <= (2, 5)
    header = run("readelf", "-d", path).stdout
    assert set(re.findall(r"NEEDED.*\[(.*)\]", header)) <= {
        "libc.so.6",
        "libdl.so.2",
        "libpthread.so.0",
    }
    assert "RPATH" not in header and "RUNPATH" not in header
    # The old glibc's loader supports only the SysV hash table.
    assert "(HASH)" in header or not strong


@pytest.mark.real
@needs_namespaces
@needs_nvtx
def test_heap_waits_nvtx_and_samples_work_on_glibc_2_12():
    if not shutil.which("micromamba"):
        pytest.skip("micromamba is not installed")
    rig = TOOLS / "oldglibc"
    run("bash", SOURCE / "tests/rigs/oldglibc.sh", "start", rig)
    cache = (BUILD / "CMakeCache.txt").read_text()
    nvtx = re.search("^NVTX_INCLUDE_DIR:PATH=(.*)", cache, re.MULTILINE)[1]
    source = SOURCE / "tests/programs/old_host.c"
    run(
        rig / "cc",
        "-O2",
        "-g",
        "-D_GNU_SOURCE",
        "-I",
        nvtx,
        source,
        "-o",
        "old",
        "-ldl",
        "-pthread",
    )
    # The rig's root has only /dev, and the current folder as /mnt.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        for part in ("bin", "lib"):
            shutil.copytree(BUILD / part, f"{folder}/{part}", symlinks=True)
        options = ("-q", "-o", REPORT, "-t", "nvtx,heap,wait", "--in-process")
        result = run(f"{folder}/bin/kymoprof", "record", *options, rig / "run", "./old")
    assert (result.stdout, result.stderr) == ("2.12\n", "")
    assert heap_sites("stack LIKE '%start_thread;in_thread'") == {
        "in_thread": (1000, 100_000, 100_000, 100_000)
    }
    assert tuples("SELECT name, count(duration_ns) FROM ranges GROUP BY 1") == [("step", 1000)]
    assert value("SELECT count(*) FROM samples WHERE stack LIKE '%;main;pthread_join'") >= 1
    assert value("SELECT count(*) FROM samples WHERE rooted AND stack LIKE '%in_thread;spin%'") > 50
