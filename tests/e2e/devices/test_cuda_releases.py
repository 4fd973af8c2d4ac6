"""The faults of each CUPTI release, as the stand-in imitates them. Nothing here ran on a GPU."""

import json
import shutil
from pathlib import Path

import pytest
from gpu import (
    STANDIN,
    cuda,
    kernel_counts,
    logged_calls,
    needs_cuda_standin,
    record_script,
)
from harness import coverage, kymoprof, needs_nvtx, tuples, value

pytestmark = [needs_cuda_standin, pytest.mark.unhurried]

# For each release: which build of the stand-in to use, and the version that it reports.
RELEASES = {
    "12.1": (12, 18),
    "12.4": (12, 22),
    "12.6": (12, 24),
    "12.6 Update 2": (13, 24),
    "12.8": (13, 26),
    "12.9": (13, 27),
    "13.0": (13, 130000),
    "13.0 Update 1": (13, 130001),
    "13.2": (13, 130200),
}


def record_on(release, script, **settings):
    major, version = RELEASES[release]
    return record_script(script, major=major, version=version, log="log", **settings)


def kernels_within_their_ranges():
    """The ranges are on the recorder's clock, so this checks the conversion of CUPTI's
    timestamps."""
    return dict(
        tuples(
            """SELECT name, count(*) FROM kernels JOIN ranges USING (name)
               WHERE kernels.start_ns > ranges.start_ns - 20000 AND kernels.start_ns +
               kernels.duration_ns < ranges.start_ns + ranges.duration_ns + 20000 GROUP BY 1"""
        )
    )


@needs_nvtx
@pytest.mark.parametrize("release", RELEASES)
def test_every_release_gives_each_kernel_its_time(release):
    record_on(release, "device=0 before=10 pause=300 after=10 graph=5000 replay replay")
    assert kernel_counts() == {"before": 10, "after": 10, "node": 10_000}
    assert kernels_within_their_ranges() == {"before": 10, "after": 10}
    assert value("SELECT sum(duration_ns) FROM kernels WHERE name = 'after'") == 10 * 50_000
    assert "cuptiActivityRegisterTimestampCallback" not in logged_calls()
    # CUPTI 13 uses per-thread buffers by default, so only earlier releases are asked for them.
    asks_for_buffers = release in ("12.6 Update 2", "12.8", "12.9")
    assert ("thread_buffers" in logged_calls()) == asks_for_buffers
    assert ("trivial_record" in logged_calls()) == (RELEASES[release][0] == 12)
    assert tuples("SELECT DISTINCT name FROM calls WHERE name LIKE '%etDevice'") == []


@needs_nvtx
@pytest.mark.parametrize("step_ms", [3_600_000, -3_600_000, 5000, -5000])
def test_setting_the_time_of_day_moves_no_kernel(step_ms):
    record_on("12.9", f"device=0 before=10 set-clock={step_ms} inside=10 pause=300 after=10")
    assert kernels_within_their_ranges() == {"before": 10, "inside": 10, "after": 10}
    assert tuples("SELECT DISTINCT duration_ns FROM kernels") == [(50_000,)]


@needs_nvtx
def test_a_clock_that_drifts_as_under_wsl_is_followed():
    record_on("12.9", "device=0 before=10 pause=700 inside=10 pause=300 after=10", drift=400)
    assert kernels_within_their_ranges() == {"before": 10, "inside": 10, "after": 10}


def test_small_buffers_serve_until_the_program_makes_a_graph():
    """Small buffers limit what a kill loses, but the stand-in faults if a graph's launch fills
    one."""
    record_on("13.0 Update 1", "device=0 before=10 graph=300 replay pause=300 replay")
    assert kernel_counts() == {"before": 10, "node": 600}


@pytest.mark.parametrize(("release", "loss"), [("12.8", "no memory"), ("12.9", "dropped by CUPTI")])
def test_a_program_that_has_used_up_its_memory_runs_on(release, loss):
    """The first buffer is too small once the program has a graph, and no other can be allocated."""
    script = "device=0 before=10 no-memory graph=1 inside=400 pause=700 say=done"
    assert record_on(release, script).stdout == "done\n"
    assert kernel_counts()["before"] == 10 and loss in coverage("cuda")["detail"]


def test_12_8_has_its_syncs_without_timing_every_event():
    record_on("12.8", "device=0 before=1 wait poll")
    assert "timed_event" not in logged_calls()
    assert tuples("SELECT kind, name FROM syncs JOIN calls USING (correlation)") == [
        ("stream", "cudaStreamSynchronize"),
        ("device", "cudaDeviceSynchronize"),
    ]


def test_polls_that_find_nothing_done_leave_no_record_of_a_wait():
    record_on("12.9", "device=0 before=1 poll")
    assert logged_calls().count("sync_record") == 1
    assert value("SELECT count(*) FROM calls WHERE name = 'cudaEventQuery'") == 10


@pytest.mark.parametrize(("release", "is_safe"), [("12.6 Update 2", False), ("12.8", True)])
def test_tracing_ends_before_a_conditional_graph_that_cupti_could_crash_on(release, is_safe):
    record_on(release, "device=0 before=10 conditional-graph=3 replay")
    assert kernel_counts() == {"before": 10} | ({"node": 3} if is_safe else {})
    assert ("use CUPTI 12.8 or later" in coverage("cuda")["detail"]) != is_safe


def test_thread_buffers_that_a_profiler_left_on_are_not_flushed_where_that_crashes():
    script = f"load={STANDIN}/librival_12.so profiler=threaded device=0 start stop traced=1"
    record_on("12.6", f"{script} after=4 pause=500")
    assert kernel_counts() == {"after": 4}


@pytest.mark.parametrize(
    ("file", "status", "words"),
    [
        ("2024.3.2", "ok", ["more and more CPU", "leaks memory"]),
        ("2025.3.0", "partial", ["13.0.0", "more and more CPU", "leaks memory"]),
        ("2026.1.0", "ok", ["more and more CPU", "slows down", "leaks memory"]),
        ("2026.3.0", "ok", ["more and more CPU"]),
        ("2026.3.1", "ok", []),
    ],
)
def test_doctor_names_the_faults_of_the_installed_release(file, status, words):
    shutil.copy(STANDIN / "cupti-13/libcupti.so.13", f"libcupti.so.{file}")
    Path("libcupti.so.13").symlink_to(f"libcupti.so.{file}")
    env = cuda() | {"KYMOPROF_CUPTI": str(Path.cwd() / "libcupti.so.13")}
    checks = json.loads(kymoprof("doctor", "--format", "json", env=env, check=False).stdout)
    [check] = [check for check in checks if check["check"] == "cupti"]
    known = ["13.0.0", "more and more CPU", "slows down", "leaks memory"]
    assert check["status"] == status
    assert [word for word in known if word in check["detail"]] == words


@pytest.mark.parametrize(("version", "is_affected"), [(130400, True), (130401, False)])
def test_a_process_row_says_whether_its_cupti_slows_down_in_long_traces(version, is_affected):
    record_script("device=0 before=1", version=version)
    detail = value("SELECT detail FROM coverage WHERE collector = 'cuda' AND pid")
    assert ("more and more CPU" in detail) == is_affected
    assert coverage("cuda")["status"] == "collected"
