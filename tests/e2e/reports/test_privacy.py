"""Our files are private, and planted files are never used: docs/reference/privacy.md."""

import os
import stat
from pathlib import Path

import pytest
from foreign import FOLDED, nsys, torch_trace, write
from harness import (
    BUILD,
    KYMOPROF,
    REPORT,
    area_of,
    is_root,
    kymoprof,
    needs_namespaces,
    needs_perf,
    ordinary_user,
    program,
    recording,
    run,
    share,
    started,
    value,
    wait_until,
)

pytestmark = pytest.mark.unhurried

STRANGER = 54321
AS_STRANGER = ("setpriv", f"--reuid={STRANGER}", f"--regid={STRANGER}", "--clear-groups")
RECORD = ("record", "-t", "nvtx")
needs_root = pytest.mark.skipif(not is_root, reason="only root can make another user's files")
needs_collector = pytest.mark.skipif(
    not (BUILD / "lib/kymoprof/targets").exists(), reason="this build has no remote recorder"
)


def as_rank(rank, count=1):
    return os.environ | {"OMPI_COMM_WORLD_RANK": str(rank), "OMPI_COMM_WORLD_SIZE": str(count)}


def modes_under(folder):
    paths = (path for path in Path(folder).rglob("*") if not path.is_symlink())
    return {str(path): stat.S_IMODE(path.stat().st_mode) for path in paths}


def assert_private(folder, at_least):
    modes = modes_under(folder)
    assert len(modes) >= at_least and not any(mode & 0o077 for mode in modes.values()), modes


def plant(path, target=None):
    """Plants another user's link or pipe in a world-writable folder like /tmp."""
    path = Path(path)
    path.parent.mkdir(exist_ok=True)
    path.parent.chmod(0o1777)
    path.symlink_to(Path(target).resolve()) if target else os.mkfifo(path, 0o666)
    os.lchown(path, STRANGER, STRANGER)
    return path


def local_ssh(*lines):
    """Stands in for ssh, and runs the login's command here."""
    write("login", "\n".join(("#!/bin/sh", *lines, 'exec sh -c "$3"\n'))).chmod(0o700)
    return "--ssh", "here", "--ssh-command", "./login"


@pytest.mark.lengthy
def test_all_that_is_left_is_private_whatever_the_umask():
    trace, database = torch_trace().resolve(), nsys().resolve()
    Path("out").mkdir()
    options = {"cwd": "out", "umask": 0}
    for words in [
        (*RECORD, "--log", "log", "true"),
        (*RECORD, "-f", "-o", "report1", "true"),
        ("import", "-o", "imported", trace),
        *(("export", "--type", kind, "-o", kind, trace) for kind in ("chrome", "sqlite", "html")),
        ("nsys", "stats", "-r", "nvtx_sum", "-o", "table", database),
        ("nsys", "export", "imported.kymo"),
        ("nvprof", "-i", trace, "--log-file", "nvprof.log"),
        ("msprof", "--export=on", "--output=imported.kymo"),
        ("vtune", "-collect", "memory-consumption", "-q", "-r", "deep/result", "true"),
    ]:
        kymoprof(*words, **options)
    kymoprof(*RECORD, "-o", "job", "true", env=as_rank(0), **options)
    kymoprof("vtune", "-collect", "memory-consumption", "-q", "true", env=as_rank(0), **options)
    assert_private("out", 20)


def test_what_exists_only_during_a_recording_is_private():
    script = 'echo "$PPID"; read -r _'
    Path("tmp").mkdir()
    options = {"umask": 0, "env": as_rank(0, 2) | {"TMPDIR": str(Path("tmp").resolve())}}
    with started(KYMOPROF, "nvprof", "sh", "-c", script, **options) as process:
        area = area_of(int(process.stdout.readline()))
        wait_until(lambda: any(Path("tmp").glob(".kymoprof-clock-*")))
        assert area.is_file() and stat.S_IMODE(area.stat().st_mode) == 0o600
        assert_private("tmp", 2)
        process.communicate("\n")
    assert not area.exists() and not modes_under("tmp")


WRITERS = {
    "record": lambda name, *force: (*RECORD, *force, "-o", name, "true"),
    "import": lambda name, *force: ("import", *force, "-o", name, "stacks.txt"),
    "export": lambda name, *force: ("export", "--type=sqlite", *force, "-o", name, "stacks.txt"),
    "nvprof": lambda name, *force: ("nvprof", *force, "--log-file", name, "-i", "stacks.txt"),
}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("target", ["precious", "absent"])
def test_a_link_at_the_name_is_refused_or_replaced_but_not_followed(writer, target):
    write("stacks.txt", FOLDED), write("precious", "kept")
    Path(REPORT).symlink_to(target)
    assert "exists" in kymoprof(*WRITERS[writer](REPORT), check=False).stderr
    kymoprof(*WRITERS[writer](REPORT, "-f"))
    assert not Path(REPORT).is_symlink() and not Path("absent").exists()
    assert Path("precious").read_text() == "kept"


@needs_root
@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("is_linked", [False, True])
def test_a_strangers_pipe_gets_nothing(writer, is_linked):
    write("stacks.txt", FOLDED)
    pipe = plant("shared/pipe.kymo")
    name = plant("shared/link.kymo", pipe) if is_linked else pipe
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as listener:
        assert "exists" in kymoprof(*WRITERS[writer](name), check=False).stderr
        kymoprof(*WRITERS[writer](name, "-f"))
        assert not listener.read() and name.is_file()


def test_ones_own_pipe_and_link_are_used_in_a_shared_folder():
    Path().chmod(0o1777)
    os.mkfifo("pipe")
    Path("log").symlink_to("real log")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as listener:
        kymoprof(*RECORD, "-o", "pipe", "--log", "log", "true")
        assert listener.read().startswith(b"\x89KYMO")
    assert "option --log" in Path("real log").read_text()


@needs_root
@pytest.mark.parametrize("kind", ["link", "dangling link", "hard link", "file"])
def test_the_log_is_not_added_to_what_was_planted(kind):
    precious = write("precious", "kept")
    log = plant("shared/log", "absent" if kind == "dangling link" else precious)
    if kind == "hard link":
        log.unlink(), log.hardlink_to(precious)
    elif kind == "file":
        log.unlink(), os.chown(precious := write(log, "kept"), STRANGER, STRANGER)
    result = kymoprof(*RECORD, "--log", log, "true", check=False)
    assert result.returncode == 125 and "another user" in result.stderr
    assert precious.read_text() == "kept" and not Path("absent").exists()


@needs_root
@pytest.mark.parametrize(
    "words",
    [
        (*RECORD, "-f", "-o", "shared/job"),
        (*RECORD, "-f", "-o", "shared/job/"),
        ("vtune", "-collect", "memory-consumption", "-f", "-r", "shared/job"),
        ("msprof", "--output=shared/job"),
    ],
)
def test_a_strangers_link_is_no_folder_for_results(words):
    precious = write("mine/rank-0.kymo", "kept")
    plant("shared/job", "mine")
    result = kymoprof(*words, "true", env=as_rank(0), check=False)
    assert result.returncode == 125 and "another user's link" in result.stderr
    assert os.listdir("mine") == [precious.name] and precious.read_text() == "kept"


@needs_root
def test_only_our_own_rank_tells_where_the_clock_is():
    def method_of_second_rank():
        kymoprof(*RECORD, "-f", "-o", "job", "sleep", "0.2", env=as_rank(1, 2))
        return value("SELECT clock_method FROM sources", "job/rank-1.kymo")

    with started(KYMOPROF, *RECORD, "-o", "job", "cat", env=as_rank(0, 2)):
        wait_until(lambda: any(Path().glob("job/.kymoprof-clock-*")))
        [path] = Path().glob("job/.kymoprof-clock-*")
        wait_until(lambda: method_of_second_rank() == "exchange")
        os.chown(path, STRANGER, STRANGER)
        assert method_of_second_rank() == "wall clock"
        path.unlink(), os.mkfifo(path)
        assert method_of_second_rank() == "wall clock"


def with_own(folder, mounted_on):
    """Returns a prefix that mounts one of the test's folders over a shared folder of the
    machine."""
    Path(folder).mkdir(exist_ok=True)
    Path(folder).chmod(0o1777)
    script = f'mount --bind "{folder}" {mounted_on} && exec "$@"'
    return "unshare", "--mount", "sh", "-c", script, "sh"


@needs_namespaces
def test_only_our_own_abandoned_areas_are_removed():
    precious = write("precious", "kept")
    for name in ("ours", "theirs"):
        write(f"shm/kymoprof-area-{name}", "left")
    os.chown("shm/kymoprof-area-theirs", STRANGER, STRANGER)
    plant("shm/kymoprof-area-link", precious), plant("shm/kymoprof-area-pipe")
    run(*with_own("shm", "/dev/shm"), KYMOPROF, *RECORD, "true")
    assert sorted(name.rpartition("-")[2] for name in os.listdir("shm")) == [
        "link",
        "pipe",
        "theirs",
    ]
    assert precious.read_text() == "kept"


@needs_namespaces
@needs_perf
@pytest.mark.parametrize("is_theirs", [False, True])
def test_a_perf_map_must_be_of_the_programs_user(is_theirs):
    # Use copies, because the checkout may be under /tmp, which this test hides.
    with ordinary_user(program("stacks")) as (_, folder):
        script = f"""echo '0 7fffffffffff planted' >/tmp/map && chown {STRANGER} /tmp/map &&
            mv /tmp/map /tmp/perf-$$.map && exec "$@" ./stacks jit never"""
        words = ("record", "-t", "cpu", "-o", REPORT, "sh", "-c", script, "sh")
        words += AS_STRANGER if is_theirs else ()
        run(*with_own(folder, "/tmp"), "env", "-C", "/tmp", "bin/kymoprof", *words)
        assert (share("function = 'planted'", report=folder / REPORT) > 50) == is_theirs


@needs_root
def test_another_user_cannot_control_a_recording():
    with ordinary_user() as (prefix, folder), recording("-t", "nvtx", "cat") as process:
        kymoprof("control", str(process.pid), "stop")
        words = (folder / "bin/kymoprof", "control", str(process.pid), "start")
        assert run(*prefix, *words, cwd=folder, check=False).returncode == 1


@needs_collector
def test_the_uploaded_collector_is_private_and_passes_a_link_by():
    for name in ("mine", "cache", "tmp"):
        Path(name).mkdir()
    Path("cache/kymoprof").symlink_to("../mine")
    places = {"XDG_CACHE_HOME": str(Path("cache").resolve()), "TMPDIR": str(Path("tmp").resolve())}
    login = local_ssh("umask 0", "touch mine/draft.$$")
    result = kymoprof(*RECORD, *login, "sh", "-c", "umask", env=os.environ | places)
    assert result.stdout == "0000\n" and len(os.listdir("mine")) == 1
    assert_private("tmp", 5)
