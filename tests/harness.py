"""Runs the built kymoprof as a user would."""

import contextlib
import functools
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("KYMOPROF_BUILD", SOURCE / "build"))
KYMOPROF = BUILD / "bin" / "kymoprof"
CORPUS = Path(os.environ.get("KYMOPROF_CORPUS", SOURCE.parent / "shared" / "corpus")).resolve()
REPORT = "run.kymo"
COLLECTORS = ("cpu", "python", "nvtx", "cuda", "opencl", "power", "mpi")
ALL_COLLECTORS = ",".join((*COLLECTORS, "heap", "wait"))
TOOLS = SOURCE / "build" / "tools"
MS = 1_000_000
TIMEOUT_S = 120


def program(name):
    return BUILD / "tests" / name


def run(*words, check=True, may_die=False, **options):
    options.setdefault("stdin", None if "input" in options else subprocess.DEVNULL)
    options.setdefault("timeout", TIMEOUT_S)
    result = subprocess.run(
        words,
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        **options,
    )
    # A sanitizer error in the recorder process shows up only as the recorder's death.
    assert "Sanitizer" not in result.stderr
    assert may_die or "recorder died" not in result.stderr
    assert result.returncode == 0 or not check, result.stderr
    return result


def kymoprof(*words, **options):
    return run(KYMOPROF, *words, **options)


def record(*words, **options):
    return kymoprof("record", "-f", "-o", REPORT, *words, **options)


def rows(query, report=REPORT):
    return json.loads(kymoprof("sql", "--format", "json", report, query).stdout)


def tuples(query, report=REPORT):
    text = kymoprof("sql", "--format", "json", report, query).stdout
    # Two columns may have one name.
    return json.loads(text, object_pairs_hook=lambda pairs: tuple(cell for _, cell in pairs))


def value(query, report=REPORT):
    [(only,)] = tuples(query, report)
    return only


def has_rows(clause, report=REPORT):
    """Also works on a report that is still being written, and may not be readable yet."""
    result = kymoprof(
        "sql", "--format", "csv", report, f"SELECT 1 FROM {clause} LIMIT 1", check=False
    )
    return len(result.stdout.splitlines()) == 2


def wait_for_rows(clause, report=REPORT):
    wait_until(lambda: has_rows(clause, report), pause_s=0.1)


def stats(name, *words, report=REPORT):
    return json.loads(kymoprof("stats", "-r", name, "--format", "json", *words, report).stdout)


@functools.cache
def table_names():
    """Returns the name of every summary that the help of `stats` lists."""
    listing = kymoprof("help", "stats").stdout.partition("Reports (")[2].partition("\n\n")[0]
    return tuple(re.findall(r"^  [* ] ([a-z-]+) ", listing, re.MULTILINE))


def all_summaries():
    return ",".join(table_names())


def coverage(collector, report=REPORT):
    """Returns a collector's coverage row for the whole recording."""
    [row] = rows(f"SELECT * FROM coverage WHERE collector = '{collector}' AND pid IS NULL", report)
    return row


def coverage_of_processes(collector, report=REPORT):
    """Each process's command, status and detail, in the order they began."""
    return tuples(
        f"""SELECT command, status, detail FROM coverage JOIN processes USING (process)
            WHERE collector = '{collector}' ORDER BY start_ns""",
        report,
    )


def heap_sites(condition="1", report=REPORT):
    """Allocations, bytes, peak and leak by function."""
    found = tuples(
        f"""SELECT function, sum(allocations), sum(allocated_bytes), sum(peak_bytes),
                   sum(leaked_bytes) FROM heap_sites WHERE {condition} GROUP BY function""",
        report,
    )
    return {function: tuple(sums) for function, *sums in found}


@functools.cache
def without_perf(or_tracing=False):
    """A command prefix that denies perf events, and perhaps ptrace and process_vm_readv."""
    folder = BUILD / "tests" / "noperf"
    run("bash", SOURCE / "tests/rigs/noperf.sh", "start", folder)
    return (folder / ("strict" if or_tracing else "run"),)


def record_under(prefix, *words, **options):
    return run(*prefix, KYMOPROF, "record", "-f", "-o", REPORT, *words, **options)


def library(name):
    """The path of one of the system's libraries, or a skip."""
    path = Path("/usr/lib/x86_64-linux-gnu") / name
    if not path.exists():
        pytest.skip(f"{name} is not installed")
    return str(path)


def totals(report, kind=None):
    """The counts and sums that an export must keep."""
    timed = "count(*), count(duration_ns), sum(duration_ns)"
    of_kind = f"WHERE kind = '{kind}'" if kind else ""
    parts = {
        "kernels": f"{timed}, count(DISTINCT name), sum(grid_x), sum(stream), sum(correlation)",
        "transfers": f"{timed}, count(DISTINCT kind), sum(bytes)",
        "calls": f"{timed}, count(DISTINCT name), count(DISTINCT api)",
        "ranges": f"{timed}, count(DISTINCT name), count(DISTINCT domain)",
        "iterations": f"{timed}, sum(iteration), sum(model)",
        "counters": "count(*), round(sum(value), 3)",
        f"samples {of_kind}": "count(*), sum(coalesce(weight_ns, weight))",
    }
    columns = (
        f"(SELECT json_array({sums}) FROM {table}) AS {table.split()[0]}"
        for table, sums in parts.items()
    )
    return rows("SELECT " + ", ".join(columns), report)[0]


def share(condition, among="1", report=REPORT):
    """The percentage of samples that meet a condition."""
    return value(f"SELECT 100.0 * avg({condition}) FROM samples WHERE {among}", report)


@contextlib.contextmanager
def started(*words, **options):
    """A process in a group of its own, all of which is gone afterwards."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    settings = pipes | {"text": True} | options
    with subprocess.Popen(words, start_new_session=True, **settings) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def recording(*words, **options):
    return started(KYMOPROF, "record", "-f", "-o", REPORT, *words, **options)


def wait_until(condition, patience_s=TIMEOUT_S, pause_s=0.01):
    deadline = time.monotonic() + patience_s
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(pause_s)


def read_until_closed(terminal):
    """Reads to the end. The kernel delays terminal output, so one read may miss a process's last
    words."""
    seen = b""
    with contextlib.suppress(OSError):
        while more := os.read(terminal, 1 << 16):
            seen += more
    os.close(terminal)
    return seen.decode()


def state_of(pid):
    """Returns the state letter that ps shows, or Z if the process is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except OSError:
        return "Z"


def stop(pid):
    """Stops a process and waits for all of its threads, which the signal reaches one by one."""
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: all(state_of(tid) in "TZ" for tid in os.listdir(f"/proc/{pid}/task")))


def children_of(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def threads_of(pid):
    try:
        return [int(tid) for tid in os.listdir(f"/proc/{pid}/task")]
    except OSError:
        return []


def kymoprofs_of(pid):
    """The processes that run kymoprof, among this one and its descendants."""
    try:
        own = [pid] * Path(f"/proc/{pid}/exe").samefile(KYMOPROF)
        return own + [each for child in children_of(pid) for each in kymoprofs_of(child)]
    except OSError:
        return []


def let_timers_fire(seconds, *pids):
    """Sleeps long enough for the processes' timers to fire, when there is no effect to wait for.

    Only time in which all of their threads are asleep counts. Time in which they wait for a CPU or
    work off a backlog does not.
    """

    def are_asleep():
        return all(state_of(tid) not in "RD" for pid in pids for tid in threads_of(pid))

    assert pids
    for _ in range(round(seconds / 0.1)):
        time.sleep(0.1)
        wait_until(are_asleep, pause_s=0.002)


def cpu_seconds_of(pid):
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[11:13]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def let_compute(seconds, pid):
    """Waits until the process has had that much more CPU time."""
    goal = cpu_seconds_of(pid) + seconds
    wait_until(lambda: cpu_seconds_of(pid) >= goal)


def signal_is_caught(pid, number):
    mask = Path(f"/proc/{pid}/status").read_text().split("SigCgt:")[1].split()[0]
    return int(mask, 16) >> (number - 1) & 1


def open_files_here(pid):
    """Returns the /proc links of the files, named or not, that a process has open in our folder."""
    found = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if link.readlink().parent == Path.cwd():
                found.append(link)
    return found


def area_of(parent):
    """The shared memory of a running recording."""
    links = (Path(os.readlink(fd)) for fd in Path(f"/proc/{parent}/fd").iterdir())
    [area] = (path for path in links if path.name.startswith("kymoprof-area-"))
    return area


def memory_kb(pid, field="VmRSS"):
    return int(Path(f"/proc/{pid}/status").read_text().split(f"{field}:")[1].split()[0])


def helpers_of(parent):
    """Returns the pids of a recording's target, witness and recorder, which start in that order."""
    return dict(zip(("target", "witness", "recorder"), children_of(parent), strict=True))


@contextlib.contextmanager
def ordinary_user(*programs):
    """Yields a command prefix and a folder with copies of kymoprof and the programs."""
    prefix = ["setpriv", "--reuid=54321", "--regid=54321", "--clear-groups"] if is_root else []
    with tempfile.TemporaryDirectory(prefix="kymoprof test ", dir="/tmp") as name:
        folder = Path(name)
        folder.chmod(0o777)
        for part in ("bin", "lib"):
            shutil.copytree(BUILD / part, folder / part)
        for path in programs:
            shutil.copy(path, folder)
        yield prefix, folder


@contextlib.contextmanager
def memory_limit(size):
    """Yields a command prefix that joins a new control group below our own."""
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    groups = {controllers: path for _, controllers, path in lines}
    is_first_version = "memory" in groups
    own = f"memory{groups['memory']}" if is_first_version else f".{groups['']}"
    group = Path("/sys/fs/cgroup") / own / f"kymoprof-test-{os.getpid()}"
    try:
        group.mkdir()
        (group / ("memory.limit_in_bytes" if is_first_version else "memory.max")).write_text(
            f"{size}"
        )
        (group / ("memory.swappiness" if is_first_version else "memory.swap.max")).write_text("0")
    except OSError as error:
        with contextlib.suppress(OSError):
            group.rmdir()
        pytest.skip(f"no memory cgroup can be made: {error.strerror}")
    try:
        yield "sh", "-c", 'echo $$ > "$0"; exec "$@"', group / "cgroup.procs"
    finally:
        group.rmdir()


@functools.cache
def diagnosis():
    checks = json.loads(kymoprof("doctor", "--format", "json").stdout)
    return {check["check"]: check for check in checks}


def needs_check(name):
    check = diagnosis().get(name, diagnosis()["cpu"])
    # Skip only if the kernel refuses. A failure that kymoprof caused must fail the test.
    refused = check["cause"] == "kernel_refused"
    return pytest.mark.skipif(refused, reason=check["detail"])


def can_run(*words):
    return subprocess.run(words, capture_output=True).returncode == 0


is_root = os.geteuid() == 0
needs_perf = needs_check("cpu")
needs_kernel_frames = needs_check("kernel frames")
needs_nvtx = pytest.mark.skipif(
    not program("annotated").exists(), reason="NVTX's headers were not found at build time"
)
needs_32_bit = pytest.mark.skipif(
    not (program("split_32").exists() and can_run(program("split_32"), "0")),
    reason="32-bit programs can't be built or run here",
)
needs_corpus = pytest.mark.skipif(
    not (CORPUS / "EXPECTED.tsv").exists(),
    reason="KYMOPROF_CORPUS names no folder of real profiles",
)
needs_namespaces = pytest.mark.skipif(
    not (is_root and can_run("unshare", "--mount", "--pid", "--time", "--fork", "true")),
    reason="making namespaces needs root",
)
needs_strace = pytest.mark.skipif(
    not can_run("env", "strace", "true"), reason="strace can't run here"
)
needs_unprivileged_perf = pytest.mark.skipif(
    Path("/proc/sys/kernel/perf_event_paranoid").read_text().strip() != "2",
    reason="kernel.perf_event_paranoid is not the kernel's default of 2",
)
