"""--max-size, --keep-last, and --paused with `control`."""

import contextlib
import os
import signal
import sys
import time
from pathlib import Path

import pytest
from gpu import CUDA_PROGRAM, STANDIN, cuda, needs_cuda_standin, needs_nvml_standin
from harness import (
    MS,
    REPORT,
    children_of,
    coverage,
    cpu_seconds_of,
    heap_sites,
    helpers_of,
    kymoprof,
    let_compute,
    needs_nvtx,
    needs_perf,
    open_files_here,
    program,
    record,
    recording,
    share,
    state_of,
    tuples,
    value,
)

pytestmark = needs_nvtx
MARCH = (program("annotated"), "march")
STRIDES = "ranges WHERE depth = 1"
# With `env` as the launcher there is one rank, whose report is sent like any other rank's.
both_ways = pytest.mark.parametrize(
    "way", [(), ("--launcher", "env PMI_RANK=0 PMI_SIZE=1")], ids=["here", "gathered"]
)


def disk_used(recorder=None):
    """Returns the disk space of the report and of any other file in its folder, named or not."""
    sizes = {}
    for path in [*Path().iterdir(), *(open_files_here(recorder) if recorder else ())]:
        with contextlib.suppress(FileNotFoundError):
            facts = path.stat()
            sizes[facts.st_ino] = facts.st_size
    return sum(sizes.values())


def marcher_of(parent):
    """Returns the program's pid. Under a launcher, the program is the target of a nested
    recording."""
    target = helpers_of(parent)["target"]
    return marcher_of(target) if children_of(target) else target


def march(seconds, *options, ticks="100", ending=None):
    """Returns the disk use every 20 ms, and how many ranges the program made in that much CPU
    time."""
    with recording(*options, *MARCH, ticks) as job:
        assert job.stdout.readline() == "marching\n"
        recorder, sizes = helpers_of(job.pid)["recorder"], []
        marcher = marcher_of(job.pid)
        while cpu_seconds_of(marcher) < seconds:
            assert state_of(marcher) != "Z"
            sizes.append(disk_used(recorder))
            time.sleep(0.02)
        if ending:
            os.killpg(job.pid, ending)
        output, _ = job.communicate("\n")
    return [*sizes, disk_used()], int(output or 0)


def stride_numbers():
    names = tuples(f"SELECT name FROM {STRIDES} AND duration_ns IS NOT NULL ORDER BY start_ns")
    return [int(name.removeprefix("stride number ")) for (name,) in names]


@both_ways
@needs_perf
def test_max_size_keeps_the_start_and_says_so(way):
    sizes, strides = march(2.5, *way, "--max-size", "200k", ticks="200")
    kept = stride_numbers()
    assert 100_000 < max(sizes) <= 200_000
    assert kept == list(range(len(kept))) and 10 < len(kept) < 0.8 * strides
    assert tuples("SELECT complete, exit_status FROM sources") == [(1, 0)]
    assert coverage("nvtx")["status"] == "partial" and "--max-size" in coverage("nvtx")["detail"]
    assert share("stack LIKE '%;march%'") > 50


@both_ways
@needs_perf
@pytest.mark.lengthy
@pytest.mark.threaded
def test_keep_last_keeps_the_end_with_its_names(way):
    sizes, strides = march(7, *way, "-t", "cpu,nvtx,heap", "--keep-last", "1")
    kept = stride_numbers()
    assert kept[0] > strides / 3 and kept == list(range(kept[0], strides))
    assert 1000 * MS <= value(f"SELECT max(start_ns) - min(start_ns) FROM {STRIDES}") < 4000 * MS
    half = len(sizes) // 2
    assert max(sizes[half:]) < 2 * max(sizes[:half])
    assert value("SELECT duration_ns FROM ranges WHERE name = 'whole run'") > 6900 * MS
    assert share("rooted AND stack LIKE '%;march%'") > 90
    assert heap_sites() and os.listdir() == [REPORT]
    assert "only about its last 1.00 s" in coverage("cpu")["detail"]
    assert kymoprof("stats", REPORT).stderr == ""


@needs_cuda_standin
@needs_nvml_standin
@pytest.mark.lengthy
def test_keep_last_keeps_values_that_never_change():
    env = cuda()
    env["LD_LIBRARY_PATH"] += f":{STANDIN / 'nvml-new'}"
    words = ("-t", "cuda,power,heap", "--keep-last", "0.4", CUDA_PROGRAM, "allocate", "64", "2500")
    record(*words, env=env)
    names = tuples("SELECT name FROM counters WHERE time_ns BETWEEN 1.2e9 AND 2.45e9")
    assert {("power_limit",), ("device_memory",), ("heap",)} <= set(names)


@pytest.mark.lengthy
def test_keep_last_survives_a_kill_with_what_was_open():
    march(3.5, "--keep-last", "0.5", ending=signal.SIGKILL)
    kept = stride_numbers()
    assert kept[0] > 100 and len(kept) > 100
    assert tuples("SELECT name, duration_ns FROM ranges WHERE depth = 0") == [("whole run", None)]


def test_both_limits_together_keep_the_end_within_the_size():
    limits = ("--keep-last", "1h", "--max-size", "600k")
    sizes, strides = march(4, "-t", "nvtx", *limits, ticks="300")
    kept = stride_numbers()
    assert max(sizes) <= 600_000 and kept[0] > 0 and kept[-1] == strides - 1


@both_ways
@needs_perf
@pytest.mark.threaded
def test_control_opens_and_closes_the_window(way):
    with recording(*way, "--paused", *MARCH, "1") as job:
        assert job.stdout.readline() == "marching\n"
        for order in ("stop", "start", "stop", "start", "stop"):
            kymoprof("control", str(job.pid), order)
            let_compute(0.3, marcher_of(job.pid))
        strides = int(job.communicate("\n")[0])
    kept = stride_numbers()
    gaps = [
        later - earlier
        for earlier, later in zip(kept, kept[1:], strict=False)
        if later > earlier + 1
    ]
    assert kept[0] > 20 and len(gaps) == 1 and gaps[0] > 20 and kept[-1] < strides - 20
    assert value("SELECT count(*) FROM samples") == pytest.approx(len(kept), rel=0.5)


@needs_perf
@pytest.mark.lengthy
def test_keep_last_keeps_a_capture_however_long_ago_it_was():
    with recording("--paused", "--keep-last", "0.6", *MARCH, "1") as job:
        assert job.stdout.readline() == "marching\n"
        kymoprof("control", str(job.pid), "start")
        let_compute(0.4, marcher_of(job.pid))
        kymoprof("control", str(job.pid), "stop")
        time.sleep(2.5)
        job.communicate("\n")
    assert len(stride_numbers()) > 50 and value("SELECT count(*) FROM samples") > 50


def test_a_size_too_small_for_the_closing_rows_is_said():
    script = "import asyncio, decimal, email.mime.text, http.server, unittest, xml.dom.minidom"
    words = ("-q", "-t", "python,heap", "--max-size", "100k", sys.executable, "-c", script)
    result = record(*words, env=os.environ | {"PYTHONMALLOC": "malloc"})
    assert disk_used() <= 100_000
    assert ("raise --max-size" in result.stderr) == (value("SELECT complete FROM sources") == 0)
    assert coverage("heap")["status"] == "partial"
