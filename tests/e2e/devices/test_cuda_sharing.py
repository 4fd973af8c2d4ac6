"""Recording beside the program's own profiler, which tests/standin/rival.c imitates without a GPU.

record_script always checks that the program's profiler gets the same results as without kymoprof.
"""

import os
import signal
import subprocess

import pytest
from gpu import (
    SCRIPTED,
    STANDIN,
    causes_of_lost_events,
    cuda,
    kernel_counts,
    logged_calls,
    needs_cuda_standin,
    record_script,
)
from harness import (
    MS,
    REPORT,
    TIMEOUT_S,
    coverage,
    helpers_of,
    kymoprof,
    needs_nvtx,
    record,
    recording,
    stats,
    tuples,
    value,
    wait_until,
)

pytestmark = [needs_cuda_standin, pytest.mark.unhurried]
LAZY, NOW = (f"load={STANDIN}/librival_{binding}.so" for binding in ("lazy", "now"))
SESSION = "start inside=7 stop collect device=0 traced=1"
PAUSED = "while the program's own profiler ran"
# The first release that times kernels correctly even after a client has installed its own clock.
SOUND = 130101


def pauses():
    edges = tuples("SELECT time_ns, value FROM counters WHERE name = 'paused' ORDER BY time_ns")
    assert [is_paused for _, is_paused in edges] == [1, 0] * (len(edges) // 2)
    return [(start, end) for (start, _), (end, _) in zip(edges[::2], edges[1::2], strict=True)]


def launched_counts():
    """Counts the kernels that start after their own launch call on the main thread."""
    return dict(
        tuples(
            """SELECT kernels.name, count(kernels.duration_ns) FROM kernels
               JOIN calls USING (process, correlation) WHERE calls.name LIKE '%Launch%'
               AND calls.tid = calls.pid AND kernels.start_ns > calls.start_ns GROUP BY 1"""
        )
    )


@needs_nvtx
@pytest.mark.parametrize(
    ("profiler", "version"),
    [
        ("old-kineto", 27),
        ("kineto", SOUND),
        ("teardown", SOUND),
        ("threaded", 27),
        ("xla", 27),
        ("xla-v2", 130001),
        ("xla-v2", 130300),
        ("proton", SOUND),
        ("mosaic", SOUND),
        ("toggler", 26),
    ],
)
def test_each_profiler_gets_its_kernels_and_we_get_the_rest(profiler, version):
    script = f"{LAZY} profiler={profiler} device=0 before=10 {SESSION} after=4 {SESSION} after=8"
    result = record_script(script, version=version)
    assert [line[:10] for line in result.stdout.splitlines()] == ["7 kernels,"] * 2
    assert "gave" not in result.stdout and result.stdout.count(" 0 strange") == 2
    # That release leaves a quarter of the kernels untimed once it has Kineto's clock.
    timed = 9 if version == 27 and profiler != "xla" else 12
    assert launched_counts() == kernel_counts() == {"before": 10, "after": timed}
    assert value("SELECT count(*) FROM kernels") == 22
    assert ("use CUPTI 13.1 or later" in result.stderr) == (timed == 9)
    assert value("SELECT count(*) - count(DISTINCT correlation) FROM calls") == 0
    row = coverage("cuda")
    assert row["status"] == "partial" and "Tracing paused 2 times for " in row["detail"]
    assert PAUSED in row["detail"] and PAUSED in result.stderr
    sessions = tuples("SELECT start_ns, duration_ns FROM ranges WHERE name = 'inside' ORDER BY 1")
    for (paused_ns, resumed_ns), (start_ns, length_ns) in zip(pauses(), sessions, strict=True):
        assert paused_ns < start_ns and start_ns + length_ns < resumed_ns


@needs_nvtx
def test_our_later_kernels_are_timed_through_the_clock_that_kineto_left():
    record_script(f"{LAZY} profiler=kineto device=0 {SESSION} pause=500 after=20", version=SOUND)
    assert tuples(
        """SELECT count(*), max(abs(kernels.duration_ns - 50000)) < 50 FROM kernels, ranges
           WHERE ranges.name = 'after' AND kernels.start_ns > ranges.start_ns - 20000
           AND kernels.start_ns + 50000 < ranges.start_ns + ranges.duration_ns + 20000"""
    ) == [(20, 1)]


@pytest.mark.parametrize(
    "arrival",
    [f"{NOW} device=0", f"device=0 {NOW}", f"device=0 {LAZY}", f"{LAZY} device=0 look-up"],
    ids=["bound before CUDA", "bound after", "lazy after", "by dlsym"],
)
def test_however_the_profiler_finds_cuptis_functions_we_see_its_calls(arrival):
    script = f"profiler=old-kineto {arrival} before=3 {SESSION} after=4"
    assert record_script(script, version=SOUND).stdout.startswith("7 kernels, 7 timed")
    assert kernel_counts() == {"before": 3, "after": 4}


def test_a_profiler_in_the_programs_own_file_is_seen_too():
    program = STANDIN / "scripted_with_rival"
    record_script(f"profiler=toggler device=0 before=3 {SESSION} after=4", program=program)
    assert kernel_counts() == {"before": 3, "after": 4}


@pytest.mark.parametrize("version", [130000, SOUND])
def test_a_profiler_that_traces_from_before_cuda_without_subscribing_is_left_alone(version):
    script = f"{LAZY} profiler=toggler start device=0 inside=7 stop collect pause=700"
    result = record_script(f"{script} start inside=2 stop collect", version=version)
    assert result.stdout.startswith("7 kernels") and "before it started CUDA" in result.stderr
    assert kernel_counts() == {} and PAUSED in coverage("cuda")["detail"]


def test_require_fails_only_if_the_profiler_left_us_no_work():
    script = f"{LAZY} profiler=xla device=0 start inside=7 stop collect"
    assert record_script(script, "--require", "cuda", check=False).returncode == 125
    record_script(f"{script} traced=1 after=1", "--require", "cuda")


@needs_nvtx
def test_a_pause_outside_the_capture_window_costs_nothing():
    script = f"{LAZY} profiler=xla device=0 after=1 pause=10 {SESSION} pause=500 after=2"
    record_script(script, "--capture-range", "nvtx:after")
    assert kernel_counts() == {"after": 3} and coverage("cuda")["status"] == "collected"


@pytest.mark.lengthy
def test_keep_last_still_shows_a_pause_that_began_long_ago():
    script = f"{LAZY} profiler=xla device=0 before=1 start say=waits input stop collect"
    first = "SELECT min(time_ns) FROM counters WHERE name = 'paused' AND value = 1"
    words = ("--keep-last", "0.5", SCRIPTED, *script.split())
    with recording(*words, env=cuda(), stdin=subprocess.PIPE) as process:
        assert process.stdout.readline() == "waits\n"
        wait_until(lambda: value(first) is not None, pause_s=0.1)
        began_ns = value(first)
        wait_until(lambda: (value(first) or 0) > began_ns, pause_s=0.1)
        process.communicate("\n", TIMEOUT_S)
    assert value(first) > began_ns


def test_a_subscriber_from_before_cuda_is_left_alone_until_we_see_it_start_again():
    first = f"{LAZY} profiler=old-kineto start device=0 inside=7 stop collect pause=700 before=3"
    result = record_script(first, version=SOUND)
    assert "torch.profiler" in result.stderr and coverage("cuda")["status"] == "unavailable"
    record_script(f"{first} {SESSION} after=4 {SESSION} after=1", version=SOUND)
    assert launched_counts() == {"after": 5}
    assert (
        value("SELECT DISTINCT devices.name FROM kernels JOIN devices USING (device)")
        == "Stand-in GPU"
    )
    assert "go unseen" in coverage("cuda")["detail"] and PAUSED in coverage("cuda")["detail"]


def test_a_profiler_that_only_hears_callbacks_costs_us_nothing():
    script = f"{LAZY} profiler=listener device=0 start inside=7 stop collect after=4"
    assert "15 callbacks" in record_script(script, log="log").stdout
    assert kernel_counts() == {"inside": 7, "after": 4}
    assert coverage("cuda")["status"] == "collected"
    # Before 12.6 Update 1, turning a domain off would also end our tracing.
    assert logged_calls().count("cuptiEnableDomain") == 1


@pytest.mark.parametrize("profiler", ["old-kineto", "xla"])
def test_we_wait_until_the_profiler_has_fetched_its_records(profiler):
    script = f"{LAZY} profiler={profiler} device=0 start inside=7 stop pause=700 traced=0 collect"
    result = record_script(f"{script} traced=1 after=4", version=SOUND)
    assert result.stdout.startswith("7 kernels, 7 timed") and kernel_counts() == {"after": 4}


@pytest.mark.parametrize("version", [SOUND, 130000])
def test_work_that_is_unfinished_as_the_profiler_starts_belongs_to_the_pause(version):
    script = (
        f"{LAZY} profiler=xla device=0 before=3 long=60000 device=1 start inside=7 stop collect"
    )
    record_script(script, version=version)
    assert tuples("SELECT name, count(*) FROM kernels GROUP BY 1") == [("before", 3)]
    assert "1 kernel or transfer is missing, being unfinished" in coverage("cuda")["detail"]
    [(paused_ns, _)] = pauses()
    assert paused_ns == value("SELECT max(start_ns) FROM calls WHERE name = 'cudaLaunchKernel'")


@pytest.mark.parametrize(("profiler", "version"), [("kineto", SOUND), ("xla", 27), ("proton", 27)])
def test_another_thread_launches_throughout(profiler, version):
    script = (
        f"{LAZY} profiler={profiler} device=0 thread=1 {f'{SESSION} after=4 ' * 2} fork thread=0"
    )
    result = record(SCRIPTED, *script.split(), env=cuda(version=version))
    for line in result.stdout.splitlines():
        assert line.startswith("7 kernels, 7 timed, 15 calls") and line.endswith(" 0 strange")
    assert result.stdout.count("\n") == 2 and launched_counts() == {"after": 8}
    assert value("SELECT count(*) FROM calls WHERE duration_ns IS NULL") == 0


@pytest.mark.parametrize(
    "steps",
    ["profiler=old-kineto start", "profiler=xla start", f"profiler=teardown {SESSION}"],
    ids=["in kineto", "in xla", "after cuptiFinalize"],
)
def test_a_hung_program_shows_its_last_call(steps):
    script = f"{LAZY} device=0 before=3 {steps} long=600000 say=waits wait"
    hung = "SELECT name FROM calls WHERE duration_ns IS NULL"
    with recording(SCRIPTED, *script.split(), env=cuda(version=SOUND)) as process:
        while process.stdout.readline() != "waits\n":
            assert process.poll() is None
        wait_until(lambda: ("cudaDeviceSynchronize",) in tuples(hung), pause_s=0.2)
        os.kill(helpers_of(process.pid)["target"], signal.SIGKILL)
        process.wait(TIMEOUT_S)
    assert tuples(hung) == [("cudaDeviceSynchronize",)]
    assert "Tracing paused once for " in coverage("cuda")["detail"] and len(pauses()) == 1


def test_a_pause_is_not_idle_time_and_not_a_speed_up():
    record_script(f"{LAZY} profiler=xla device=0 before=3 {SESSION} after=4")
    [(paused_ns, resumed_ns)] = pauses()
    [(first_ns, last_ns)] = tuples("SELECT min(start_ns), max(start_ns + duration_ns) FROM kernels")
    [device] = stats("devices")
    assert resumed_ns - paused_ns > 200 * MS and device["busy_ns"] == 7 * 50_000
    overlap_ns = value(
        f"""SELECT total(max(min(start_ns + duration_ns, {resumed_ns}) - start_ns, 0)) FROM kernels
            WHERE name = 'after'"""
    )
    unknown_ns = min(resumed_ns, last_ns) - paused_ns - overlap_ns
    assert device["busy_ns"] + device["idle_ns"] == last_ns - first_ns - unknown_ns
    os.rename(REPORT, "paused.kymo")
    record_script("device=0 before=3 inside=7 after=4")
    result = kymoprof("diff", REPORT, "paused.kymo", check=False)
    assert PAUSED in result.stdout + result.stderr


def test_one_process_pauses_only_the_devices_that_it_uses():
    """The second process starts its profiler between the two kernels of the first."""
    steady = f"{SCRIPTED} device=1 inside=1 say=go input inside=1"
    paused = f"{SCRIPTED} {LAZY} profiler=xla device=0 before=1 input start stop collect traced=1"
    os.mkfifo("back")
    record("sh", "-c", f"{steady} <back | {paused} after=1 >back", env=cuda())
    [(device, first_ns, last_ns)] = tuples(
        """SELECT device, min(start_ns), max(start_ns + duration_ns) FROM kernels
           WHERE name = 'inside'"""
    )
    [(paused_ns, _)] = pauses()
    spans = {row["device"]: row["busy_ns"] + row["idle_ns"] for row in stats("devices")}
    assert first_ns < paused_ns < last_ns and spans[device] == last_ns - first_ns


def test_the_profiler_runs_as_it_would_after_the_recording_has_ended():
    script = f"{LAZY} profiler=old-kineto device=0 before=3 traced=0 start inside=7 stop collect"
    assert record_script(script, "-d", "1", version=SOUND).stdout.startswith("7 kernels, 7 timed")
    assert pauses() == []


def test_graphs_are_not_tied_to_the_wrong_launch_after_a_pause():
    script = f"{LAZY} profiler=toggler device=0 graph=3 replay {SESSION} replay"
    nodes = "SELECT count(*), count(correlation), count(DISTINCT correlation) FROM kernels"
    record_script(script, version=130100)
    assert tuples(nodes) == [(6, 3, 1)] and "13.1 Update 1" in coverage("cuda")["detail"]
    record_script(script, version=SOUND)
    assert tuples(nodes) == [(6, 6, 2)] and "13.1 Update 1" not in coverage("cuda")["detail"]


def test_the_profiler_starts_even_if_cupti_hangs_in_our_thread():
    script = f"device=0 {LAZY} profiler=xla before=3 say=waits input start inside=7 stop collect"
    env = cuda(fail="fatal=-1", log="log")
    with recording(SCRIPTED, *script.split(), env=env, stdin=subprocess.PIPE) as process:
        assert process.stdout.readline() == "waits\n"
        wait_until(lambda: "fatal" in logged_calls())
        assert " 7 callbacks" in process.communicate("\n", TIMEOUT_S)[0]
    assert process.returncode == 0 and "CUPTI hung" in coverage("cuda")["detail"]
    assert "tracing_ended" in causes_of_lost_events()


@pytest.mark.parametrize("linger", ["", "pause=700"])
def test_a_profiler_that_takes_the_records_unseen_is_noticed(linger):
    """The profiler looked up CUPTI's functions before CUDA started, so before we could hook
    them."""
    script = f"{LAZY} profiler=toggler look-up device=0 before=10 start inside=7 stop collect"
    result = record(SCRIPTED, *script.split(), *linger.split(), env=cuda())
    assert "took its records over" in result.stderr and "inside" not in kernel_counts()
    assert "tracing_ended" in causes_of_lost_events()
