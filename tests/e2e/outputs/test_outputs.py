"""A half-written output never appears under its name, and an interrupted one leaves no file."""

import itertools
import os
import signal
import sqlite3
import subprocess
from pathlib import Path

import pytest
from harness import (
    KYMOPROF,
    kymoprof,
    needs_namespaces,
    needs_strace,
    open_files_here,
    program,
    run,
    signal_is_caught,
    started,
    value,
    wait_until,
)

pytestmark = pytest.mark.unhurried

OUT = Path("out.txt")
EXPORTS = ("perfetto", "chrome", "pprof", "folded", "sqlite", "html")
WRITERS = {kind: ("export", "--type", kind, "-f", "-o", OUT) for kind in EXPORTS} | {
    "merge": ("merge", "-f", "-o", OUT),
    "nsys": ("nsys", "export", "-f", "true", "-t", "sqlite", "-o", OUT),
    "ncu": ("ncu", "-f", "--log-file", OUT, "-i"),
    "vtune": ("vtune", "-report", "hotspots", "-force", "-report-output", OUT, "-r"),
}
STACKS = "main;work 3\n"
# Without /proc, kymoprof can't use unnamed temporary files, just as on NFS.
WITHOUT_PROC = ("unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /proc/$$/fd; exec "$@"', "-")


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    path = tmp_path_factory.mktemp("input") / "job.kymo"
    run(program("make_job"), path, "0", "host,device,metrics,mpi")
    return path


def contents():
    return {path: path.read_bytes() for path in Path().iterdir()}


def killed_at(call, count, *words):
    """Runs the command, and kills it as it enters that system call for the count-th time."""
    injection = f"inject={call}:signal=KILL:when={count}"
    # LeakSanitizer can't work under a tracer.
    quiet = ("-E", "ASAN_OPTIONS=detect_leaks=0", "-o", os.devnull)
    return run("strace", "-f", *quiet, "-e", f"trace={call}", "-e", injection, *words, check=False)


@needs_strace
@pytest.mark.parametrize("replaces", [False, True], ids=["new", "replacing"])
@pytest.mark.parametrize("name", WRITERS)
def test_a_kill_while_writing_changes_nothing(name, replaces, report):
    words = (KYMOPROF, *WRITERS[name], report)
    run(*words)
    whole_bytes, unchanged = OUT.stat().st_size, 0
    for count in (2**power for power in itertools.count()):
        OUT.unlink(missing_ok=True)
        if replaces:
            OUT.write_text("precious")
        before = contents()
        status = killed_at("write,pwrite64,copy_file_range", count, *words).returncode
        if contents() != before:
            break
        assert status == -signal.SIGKILL
        unchanged += 1
    assert unchanged > 0 and os.listdir() == [OUT.name]
    assert OUT.stat().st_size == pytest.approx(whole_bytes, abs=16)


@pytest.mark.parametrize("prefix", [(), pytest.param(WITHOUT_PROC, marks=needs_namespaces)])
@pytest.mark.parametrize("force", [(), ("-f",)])
def test_a_file_that_appears_meanwhile_is_replaced_only_by_force(prefix, force):
    with started(*prefix, KYMOPROF, "import", *force, "-o", OUT, "-") as process:
        wait_until(lambda: open_files_here(process.pid))
        assert [name[:10] for name in os.listdir()] == [".kymoprof-"] * bool(prefix)
        OUT.write_text("precious")
        errors = process.communicate(STACKS)[1]
    assert os.listdir() == [OUT.name]
    if force:
        assert value("SELECT count(*) FROM samples", OUT) == 1
    else:
        assert (process.returncode, OUT.read_text()) == (1, "precious") and "add -f" in errors


@needs_namespaces
def test_a_hidden_draft_gets_its_name_or_is_removed():
    words = (*WITHOUT_PROC, KYMOPROF, "import", "-o", OUT, "-")
    with started(*words) as process:
        wait_until(lambda: os.listdir() and signal_is_caught(process.pid, signal.SIGTERM))
        process.terminate()
        assert process.wait() == -signal.SIGTERM and os.listdir() == []
    run(*words, input=STACKS)
    assert os.listdir() == [OUT.name] and value("SELECT count(*) FROM samples", OUT) == 1


def test_ranks_that_print_at_once_each_get_a_number(report):
    script = 'for i in 1 2 3 4 5 6 7 8; do "$@" & done; wait'
    result = run("sh", "-c", script, "-", KYMOPROF, "ncu", "--log-file", "%i.txt", "-i", report)
    assert sorted(os.listdir()) == [f"{i}.txt" for i in range(1, 9)], result.stderr
    assert len(set(contents().values())) == 1


def test_a_database_is_the_same_in_a_file_and_through_a_pipe(report):
    kymoprof("export", "--type", "sqlite", "-o", OUT, report)
    piped = subprocess.check_output((KYMOPROF, "export", "--type", "sqlite", report))
    assert contents() == {OUT: piped}
    assert sqlite3.connect(OUT).execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.parametrize("force", [(), ("-f",)])
@pytest.mark.parametrize(("name", "fd"), [("stdout", 1), ("stderr", 2), ("/dev/fd/7", 7)])
def test_the_name_of_a_descriptor_that_leads_to_a_file_is_written_through(name, fd, force):
    # Use our own links rather than those in /dev, which a failing test would replace.
    Path("stdout").symlink_to("/proc/self/fd/1")
    Path("stderr").symlink_to("/proc/self/fd/2")
    Path("stacks.txt").write_text(STACKS)
    OUT.write_text("earlier\n")
    words = ("export", "--type", "folded", *force, "-o", name, "stacks.txt")
    run("sh", "-c", f'"$@" {fd}>>{OUT}', "-", KYMOPROF, *words)
    assert OUT.read_text() == "earlier\n" + STACKS
    assert Path("stdout").is_symlink() and Path("stderr").is_symlink()
