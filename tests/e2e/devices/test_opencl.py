"""OpenCL programs, run for real on PoCL."""

import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from gpu import AGENT, OPENCL_PROGRAM, needs_pocl, pocl, read_pocl_log
from harness import (
    BUILD,
    KYMOPROF,
    REPORT,
    coverage,
    helpers_of,
    kymoprof,
    let_timers_fire,
    needs_namespaces,
    needs_nvtx,
    needs_perf,
    record,
    recording,
    run,
    stats,
    totals,
    tuples,
    value,
)

pytestmark = needs_pocl
WAVES = BUILD / "examples" / "waves"
WORK = """SELECT name, NULL AS kind, start_ns, duration_ns, correlation, process FROM kernels
          UNION ALL SELECT NULL, kind, start_ns, duration_ns, correlation, process FROM transfers"""
KINDS = {
    "ndrange_kernel": None,
    "write_buffer": "h2d",
    "read_buffer": "d2h",
    "fill_buffer": "set",
    "map_buffer": "other",
    "unmap_mem_object": "other",
}


def record_opencl(*words, **options):
    return record(OPENCL_PROGRAM, *words, **({"env": pocl()} | options))


def assert_work_follows_its_launch():
    joined = f"""SELECT count(*), sum(work.start_ns < calls.start_ns)
                 FROM ({WORK}) AS work JOIN calls USING (process, correlation)"""
    assert tuples(joined) == [(value(f"SELECT count(*) FROM ({WORK})"), 0)]


def assert_agreement_with_pocl(*words):
    result = record(*words, env=pocl(POCL_TRACING="text"))
    expected = [(KINDS[kind], name, duration_ns) for kind, name, duration_ns in read_pocl_log()]
    assert tuples(f"SELECT kind, name, duration_ns FROM ({WORK}) ORDER BY start_ns") == expected
    assert_work_follows_its_launch()
    assert coverage("opencl")["status"] == "collected"
    return result, len(expected)


def test_the_example_agrees_with_pocls_own_log():
    result, count = assert_agreement_with_pocl(WAVES)
    assert count == 812 and "800 kernels" in result.stderr
    assert result.stdout == run(WAVES, env=pocl()).stdout


@pytest.mark.real
@pytest.mark.skipif(not shutil.which("clpeak"), reason="clpeak is not installed")
def test_clpeak_agrees_with_pocls_own_log():
    _, count = assert_agreement_with_pocl("clpeak", "--kernel-latency", "--global-bandwidth")
    assert count > 20_000


def test_every_command_has_its_row():
    assert record_opencl("everything").stdout == "9701 items ran\n"
    assert tuples(
        """SELECT name, count(duration_ns), grid_x, grid_y, grid_z, block_x, block_y, block_z
           FROM kernels GROUP BY grid_x ORDER BY min(start_ns)"""
    ) == [
        ("count", 200, 2, 3, 1, 4, 2, 1),
        ("count", 1, 100, 1, 1, None, None, None),
        ("count", 1, 1, 1, 1, 1, 1, 1),
    ]
    assert tuples(
        """SELECT name, kind, bytes FROM transfers JOIN calls USING (correlation)
           ORDER BY correlation"""
    ) == [
        ("clEnqueueReadBuffer", "d2h", 4),
        ("clEnqueueWriteBuffer", "h2d", 100),
        ("clEnqueueCopyBuffer", "d2d", 200),
        ("clEnqueueFillBuffer", "set", 300),
        ("clEnqueueReadBufferRect", "d2h", 24),
        ("clEnqueueMapBuffer", "other", 500),
        ("clEnqueueUnmapMemObject", "other", None),
        ("clEnqueueWriteImage", "h2d", 160),
        ("clEnqueueSVMMemcpy", "other", 70),
    ]
    assert tuples("SELECT kind, name FROM syncs JOIN calls USING (correlation) ORDER BY 1") == [
        ("event", "clWaitForEvents"),
        ("stream", "clFinish"),
    ]
    # The second read was refused, so it has a call but no transfer.
    assert value("SELECT count(*) FROM calls WHERE name = 'clEnqueueReadBuffer'") == 2
    assert tuples("SELECT value FROM counters WHERE name = 'device_memory' ORDER BY time_ns") == [
        (size,) for size in (4096, 5096, 4096, 5696, 5824, 5696)
    ]
    assert_work_follows_its_launch()


def test_a_queues_commands_never_overlap_and_end_before_the_wait_for_them():
    record(WAVES, env=pocl())
    assert not value(
        f"""SELECT sum(start_ns < before) FROM (SELECT start_ns,
            lag(start_ns + duration_ns) OVER (ORDER BY correlation) AS before FROM ({WORK}))"""
    )
    assert tuples(
        """SELECT count(*), sum(k.start_ns + k.duration_ns > s.start_ns + s.duration_ns)
           FROM syncs AS s JOIN kernels AS k ON k.correlation = s.correlation - 1"""
    ) == [(100, 0)]


@needs_perf
def test_kernels_and_samples_share_one_clock():
    record(WAVES, env=pocl())
    inside = """EXISTS (SELECT 1 FROM kernels WHERE name = 'accelerate'
                        AND time_ns BETWEEN start_ns AND start_ns + duration_ns)"""
    [(count, share)] = tuples(
        f"SELECT count(*), avg({inside}) FROM samples WHERE function LIKE '%kernel_accelerate%'"
    )
    assert count > 20 and share > 0.97


def test_the_program_sees_no_change_in_its_queues_or_events():
    bare = run(OPENCL_PROGRAM, "introspect", env=pocl()).stdout
    assert "times -7" in bare and "times 0" in bare
    assert record_opencl("introspect").stdout == bare
    assert value("SELECT count(duration_ns) FROM kernels") == 14


@pytest.mark.threaded
def test_threads_queues_and_devices_keep_their_own_work():
    record_opencl("threads", env=pocl(POCL_DEVICES="pthread pthread"))
    assert tuples(
        """SELECT count(duration_ns), count(DISTINCT stream) FROM kernels
           JOIN devices USING (device) GROUP BY device ORDER BY 1"""
    ) == [(2000, 2), (6000, 3)]
    assert (
        tuples("SELECT count(*) FROM calls JOIN kernels USING (correlation) GROUP BY calls.tid")
        == [(2000,)] * 4
    )
    assert_work_follows_its_launch()
    assert coverage("opencl")["status"] == "collected"


def test_processes_share_a_device():
    record("sh", "-c", '"$0" end return && "$0" end return', OPENCL_PROGRAM, env=pocl())
    assert tuples(
        "SELECT count(*), count(DISTINCT process), count(DISTINCT device) FROM kernels"
    ) == [(20, 2, 1)]


@pytest.mark.parametrize("way", ["finish", "poll", "idle", "return"])
def test_finished_work_survives_each_way_of_ending(way):
    result = record_opencl("end", way, check=False)
    assert result.returncode == (0 if way == "return" else -signal.SIGKILL)
    assert value("SELECT count(duration_ns) FROM kernels") == 10


def test_our_thread_does_not_outlive_the_programs_last():
    """This device has no threads of its own."""
    record_opencl("end", "pthread_exit", env=pocl(POCL_DEVICES="basic"))
    assert value("SELECT count(duration_ns) FROM kernels") == 10


def test_work_that_was_waited_for_is_kept_past_an_unfinished_command():
    record_opencl("hang", "_exit")
    assert value("SELECT count(duration_ns) FROM kernels") == 2
    assert stats("devices")[0]["unfinished"] == 1
    assert "leaves out the time of 1 unfinished" in kymoprof("stats", REPORT).stderr


def test_calls_nested_beyond_the_limit_are_counted():
    assert "8 calls are left out, having been made from" in record_opencl("nest", "40").stderr
    assert value("SELECT count(*) FROM calls WHERE name = 'clSetEventCallback'") == 32


@pytest.mark.parametrize("victim", ["target", "recorder"])
@pytest.mark.lengthy
def test_a_hung_program_shows_the_call_and_the_kernel_that_it_waits_for(victim):
    with recording(OPENCL_PROGRAM, "hang", env=pocl()) as process:
        assert process.stdout.readline() == "waiting\n"
        pids = helpers_of(process.pid)
        let_timers_fire(1.5, pids["target"], pids["recorder"])
        for name in dict.fromkeys((victim, "target")):
            os.kill(pids[name], signal.SIGKILL)
        process.wait(30)
    assert tuples("SELECT name, count(*), count(duration_ns) FROM kernels GROUP BY 1") == [
        ("count", 2, 2),
        ("gated", 1, 0),
    ]
    assert value("SELECT name FROM calls WHERE duration_ns IS NULL") == "clFinish"
    assert coverage("opencl")["status"] == "partial"


def test_an_extension_that_bypasses_the_layer_is_named():
    name = "clEnqueueCommandBufferKHR"
    if record_opencl("extension", name).stdout == "0\n":
        pytest.skip(f"this PoCL has no {name}")
    assert coverage("opencl")["status"] == "partial" and name in coverage("opencl")["detail"]


@needs_perf
def test_a_program_that_the_agent_must_stay_out_of_is_explained():
    debugging = ("LD_DEBUG=files", "LD_DEBUG_OUTPUT=loaded")
    result = record("env", *debugging, OPENCL_PROGRAM, "everything", env=pocl())
    assert result.stdout == "9701 items ran\n" and "did not enter it" in result.stderr
    assert value("SELECT count(*) FROM kernels") == 0


@needs_perf
def test_a_loader_without_layers_is_explained():
    loader = Path(run("cc", "-print-file-name=libOpenCL.so.1").stdout.strip()).read_bytes()
    Path("libOpenCL.so.1").write_bytes(loader.replace(b"OPENCL_LAYERS", b"NO_SUCH_THING"))
    env = pocl(LD_LIBRARY_PATH=str(Path.cwd()))
    assert "loader takes no layers" in record_opencl("everything", env=env).stderr
    assert "loader takes no layers" in kymoprof("doctor", env=env).stdout


def test_doctor_finds_a_driver_whose_library_is_gone():
    assert "was not found" not in kymoprof("doctor", env=pocl()).stdout.split("opencl")[1]
    Path("gone.icd").write_text("libgone.so\n")
    result = kymoprof("doctor", env=pocl(OCL_ICD_VENDORS=str(Path.cwd())))
    assert "gone.icd names was not found" in " ".join(result.stdout.split())


@needs_namespaces
def test_doctor_names_the_loader_that_programs_get():
    """Installing a CUDA toolkit adds a second OpenCL loader to ld.so's cache."""
    loader = run("cc", "-print-file-name=libOpenCL.so.1").stdout.strip()
    folders = [Path(name).resolve() for name in ("a", "z")]
    script = 'mount --bind cache /etc/ld.so.cache && ldd "$1" && "$2" doctor --format csv'
    for folder in folders:
        folder.mkdir()
        shutil.copy(loader, folder)
    for order in (folders, folders[::-1]):
        Path("folders").write_text("".join(f"{folder}\n" for folder in order))
        run("ldconfig", "-X", "-i", "-C", Path("cache").resolve(), "-f", "folders")
        words = ("unshare", "--mount", "sh", "-c", script, "-", OPENCL_PROGRAM, KYMOPROF)
        assert run(*words, env=pocl()).stdout.count(f"{order[0]}/libOpenCL.so.1") == 2


def test_other_layers_stay_in_the_list():
    script = "import ctypes; get = ctypes.CDLL(None).getenv; get.restype = ctypes.c_char_p; "
    script += "print(get(b'OPENCL_LAYERS').decode())"
    result = record(sys.executable, "-c", script, env=pocl(OPENCL_LAYERS="one.so"))
    assert result.stdout == f"one.so:{AGENT.resolve()}\n"


def test_without_a_driver_the_program_fails_as_it_would_and_the_cure_is_given():
    Path("none").mkdir()
    env = pocl(OCL_ICD_VENDORS=str(Path("none").resolve()))
    result = record(WAVES, env=env, check=False)
    assert result.returncode == 1 and "cannot find a device" in result.stderr
    assert value("SELECT count(*) FROM kernels") == 0
    result = record("--require", "opencl", "echo", "ran", env=env, check=False)
    assert (result.returncode, result.stdout) == (125, "") and "pocl-opencl-icd" in result.stderr


@needs_nvtx
def test_a_capture_range_keeps_the_work_that_it_launched():
    record("--capture-range", "nvtx:measure", WAVES, env=pocl())
    assert tuples(f"SELECT kind, count(*) FROM ({WORK}) GROUP BY 1") == [("d2h", 10)]


@needs_nvtx
def test_stats_tell_the_examples_story():
    record(WAVES, env=pocl())
    by_range = {row["name"]: (row["kernels"], row["transfers"]) for row in stats("gpu-ranges")}
    assert (by_range["simulate"], by_range["measure"], by_range["set up"]) == (
        (800, 0),
        (0, 10),
        (0, 2),
    )
    [device] = stats("devices")
    assert device["busy_ns"] == value(f"SELECT sum(duration_ns) FROM ({WORK})")
    assert device["peak_memory_bytes"] == 8 << 20


@pytest.mark.parametrize("kind", ["perfetto", "chrome", "sqlite"])
def test_a_recording_survives_an_export(kind):
    record("-t", "opencl", OPENCL_PROGRAM, "everything", env=pocl())
    warning = kymoprof("export", "--type", kind, "-o", "exported", REPORT).stderr
    assert ("syncs" in warning) == (kind != "sqlite")
    assert totals("exported") == totals(REPORT)
