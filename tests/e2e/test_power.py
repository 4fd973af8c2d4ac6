"""Sensors, from a stand-in NVML and from files mounted over /sys. Nothing here ran on hardware."""

import os
import signal
import sys
import time
from pathlib import Path

import pytest
from foreign import write
from gpu import (
    CUDA_PROGRAM,
    needs_cuda_standin,
    needs_no_driver,
    needs_nvml_standin,
    standins,
)
from harness import (
    KYMOPROF,
    MS,
    REPORT,
    children_of,
    coverage,
    coverage_of_processes,
    helpers_of,
    kymoprof,
    needs_32_bit,
    needs_namespaces,
    needs_nvtx,
    needs_perf,
    ordinary_user,
    program,
    record,
    recording,
    run,
    started,
    state_of,
    stats,
    tuples,
    value,
    wait_until,
)
from pytest import approx


def record_nvml(*words, age="new", check=True, **settings):
    return record(*words, env=standins(f"nvml-{age}", **settings), check=check)


def last_values(device, report=REPORT):
    query = f"""SELECT counters.name, value FROM counters JOIN devices USING (device)
                WHERE devices.name = '{device}' ORDER BY time_ns"""
    return dict(tuples(query, report))


def gpu_energy():
    return [row for row in stats("energy") if row["name"].startswith("Stand-in")]


@needs_nvml_standin
@pytest.mark.parametrize("age", ["new", "old"])
def test_nvml_gives_every_quantity_in_its_unit(age):
    record_nvml("sleep", "1.5", age=age)
    values = last_values("Stand-in GPU 1")
    assert values.pop("energy") == approx(300, rel=0.25)
    assert values == {
        "power": 200,
        "power_limit": 700.001,
        "sm_clock": 1981,
        "memory_clock": 2620,
        "temperature": 61,
        "throttle_reasons": 4,
        "utilization": 91,
        "memory_utilization": 40,
        "memory_used": 16 << 30,
    }
    assert [(row["mean_watts"], row["peak_watts"], row["basis"]) for row in gpu_energy()] == [
        (approx(100, rel=0.1), 100, "measured"),
        (approx(200, rel=0.1), 200, "measured"),
    ]
    assert "NVML gives the power of 2 GPUs" in coverage("power")["detail"]


@needs_nvml_standin
@needs_32_bit
def test_a_32_bit_program_gets_power_or_the_reason():
    record_nvml("--require", "power", program("split_32"), "0.2")
    assert last_values("Stand-in GPU 1")["power"] == 200
    record_nvml(program("split_32"), "0", fail="nvmlInit_v2=9")
    [(_, _, detail)] = coverage_of_processes("power")
    assert "load the NVIDIA driver" in detail


@needs_nvml_standin
def test_the_average_power_serves_where_the_instant_one_is_unsupported():
    record_nvml("sleep", "0.2", fail="instant_power=3")
    assert last_values("Stand-in GPU 1")["power"] == 100


@needs_nvml_standin
def test_what_nvml_does_not_support_is_absent_and_never_zero():
    result = record_nvml(
        "sleep", "0.2", age="old", fail="nvmlDeviceGetPowerUsage=3,nvmlDeviceGetClockInfo=4"
    )
    values = last_values("Stand-in GPU 0")
    assert values["temperature"] == 60 and not {"power", "energy", "sm_clock"} & set(values)
    assert "has no such sensor" in result.stderr and gpu_energy() == []


@needs_nvml_standin
@pytest.mark.parametrize(
    ("failure", "cure"),
    [
        ("nvmlInit_v2=9", "load the NVIDIA driver"),
        ("nvmlInit_v2=18", "reboot"),
        ("nvmlInit_v2=4", "permission for /dev/nvidia*"),
        ("nvmlInit_v2=-2", "process that reads NVML died"),
        ("nvmlInit_v2=-1", "nvidia-persistenced"),
        ("nvmlDeviceGetCount_v2=999", "nvidia-smi"),
    ],
)
def test_the_program_runs_whatever_nvml_does(failure, cure):
    result = record_nvml("echo", "ran", fail=failure)
    assert result.stdout == "ran\n" and cure in result.stderr
    assert cure in coverage("power")["detail"] and coverage("power")["status"] != "collected"


@needs_nvml_standin
def test_a_gpu_that_is_closed_to_us_does_not_hide_the_other():
    result = record_nvml("sleep", "0.2", fail="first_gpu=4")
    assert "no power for GPU 0" in result.stderr and coverage("power")["status"] == "partial"
    assert last_values("Stand-in GPU 1")["power"] == 200


@needs_nvml_standin
@pytest.mark.parametrize(
    ("fault", "cause", "seconds"),
    [("15", "Xid", "0.8"), ("-2", "NVML died", "0.8"), ("-1", "stopped answering", "4")],
)
def test_a_sensor_that_breaks_off_fails_the_requirement_afterwards(fault, cause, seconds):
    failure = f"nvmlDeviceGetPowerUsage={fault}@400"
    words = ("--require", "power", "sh", "-c", f"sleep {seconds}; echo ran")
    result = record_nvml(*words, age="old", fail=failure, check=False)
    assert (result.returncode, result.stdout) == (125, "ran\n") and cause in result.stderr
    assert 0 < gpu_energy()[0]["metered_ns"] < 500 * MS


@needs_nvml_standin
@pytest.mark.parametrize("required", [True, False])
def test_the_program_waits_for_a_slow_nvml_only_if_it_must(required):
    options = ("--require", "power") if required else ()
    record_nvml(*options, "sleep", "1.2", fail="nvmlInit_v2=-3")
    first_ns = value("SELECT min(time_ns) FROM counters WHERE name = 'sm_clock' AND value = 1980")
    assert (first_ns < 200 * MS) == required


@needs_nvml_standin
def test_readings_keep_to_the_capture_window():
    record_nvml("-y", "0.4", "-d", "0.5", "sleep", "1.2")
    [(first_ns, last_ns)] = tuples(
        "SELECT min(time_ns), max(time_ns) FROM counters WHERE device IS NOT NULL"
    )
    assert 400 * MS <= first_ns < last_ns <= 900 * MS
    assert value("SELECT min(value) FROM counters WHERE name = 'energy'") == 0


@needs_nvml_standin
@needs_cuda_standin
@needs_nvtx
def test_no_energy_is_counted_between_capture_ranges():
    env = standins("driver", "nvml-new")
    record("--capture-range", "nvtx:burst", CUDA_PROGRAM, "bursts", env=env)
    row = gpu_energy()[0]
    assert 200 * MS < row["metered_ns"] < 900 * MS and row["mean_watts"] == approx(100, rel=0.3)
    total = value(
        f"SELECT max(value) FROM counters WHERE name = 'energy' AND device = {row['device']}"
    )
    assert total == approx(row["joules"])
    assert stats("energy", "--from", "0.8", "--to", "1.2")[0]["joules"] is None


@needs_nvml_standin
@pytest.mark.parametrize("kind", ["perfetto", "chrome"])
def test_each_devices_energy_survives_an_export(kind):
    record_nvml("sleep", "0.5")
    kymoprof("export", "--type", kind, "-o", "exported", REPORT)
    ours, theirs = (
        [(row["device"], row["joules"]) for row in stats("energy", report=report)]
        for report in (REPORT, "exported")
    )
    assert len(ours) >= 2 and theirs == ours


@needs_nvml_standin
@needs_perf
def test_attaching_records_power_too():
    with started("sleep", "30") as process:
        record_nvml("-p", str(process.pid), "-d", "0.3")
    assert last_values("Stand-in GPU 0")["power"] == 100


@needs_nvml_standin
def test_a_killed_recorder_leaves_its_readings_and_no_helper():
    with recording("sh", "-c", "echo; read line", env=standins("nvml-new")) as process:
        process.stdout.readline()
        time.sleep(1.5)
        recorder = helpers_of(process.pid)["recorder"]
        [helper] = children_of(recorder)
        os.kill(recorder, signal.SIGKILL)
        wait_until(lambda: state_of(helper) == "Z")
    assert value("SELECT max(time_ns) FROM counters WHERE name = 'power'") > 500 * MS


@needs_nvml_standin
@needs_cuda_standin
@needs_nvtx
def test_energy_finer_than_the_sensor_is_an_estimate():
    record(CUDA_PROGRAM, "iterations", env=standins("driver", "cupti-13", "nvml-new"))
    rows = [row for row in stats("iteration-energy") if row["name"].startswith("Stand-in")]
    assert [(row["device"], row["basis"]) for row in rows] == [
        *[(1, "measured")] * 2,
        *[(1, "estimate")] * 2,
    ]
    assert rows[0]["joules"] == approx(80, rel=0.3)
    assert [row["basis"] for row in stats("kernel-energy")] == ["estimate"]


@needs_nvml_standin
def test_doctor_tries_nvml():
    works = kymoprof("doctor", env=standins("nvml-new")).stdout
    assert "NVML gives the power of 2 GPUs" in works
    assert "reboot" in kymoprof("doctor", env=standins("nvml-new", fail="nvmlInit_v2=18")).stdout


def with_sensors(files, folder=Path()):
    """A command prefix under which /sys/class holds only these files."""
    (folder / "class").mkdir()
    for path, text in files.items():
        write(folder / "class" / path, f"{text}\n")
    script = 'mount --bind "$0" /sys/class && exec "$@"'
    return ("unshare", "--mount", "sh", "-c", script, folder / "class")


def record_with(files, *words, **options):
    return run(*with_sensors(files), KYMOPROF, "record", "-o", REPORT, *words, **options)


def in_folder(folder, **files):
    return {f"{folder}/{name}": text for name, text in files.items()}


def rapl_zone(zone, name):
    return in_folder(f"powercap/{zone}", name=name, energy_uj=0, max_energy_range_uj=20_000_000)


@needs_namespaces
def test_rapl_wraps_around_and_counts_no_zone_twice():
    zones = {"intel-rapl:0": "package-0", "intel-rapl:0:0": "core", "intel-rapl:0:1": "dram"}
    files = rapl_zone("intel-rapl-mmio:0", "package-0")
    for zone, name in zones.items():
        files |= rapl_zone(zone, name)
    files |= in_folder(
        "hwmon/hwmon0", name="coretemp", temp1_label="Package id 0", temp1_input=55500
    )
    script = """if True:
        import glob, os, time
        for step in range(1, 9):
            time.sleep(0.25)
            for path in glob.glob("class/powercap/*/energy_uj"):
                with open("next", "w") as file:
                    print(step * 7_000_000 % 20_000_000, file=file)
                os.rename("next", path)
        """
    record_with(files, sys.executable, "-c", script)
    rows = [row for row in stats("energy") if row["device"] >= 1000]
    # Metering starts at a counter's first step: what that step holds was spent earlier.
    assert [(row["name"], row["joules"], row["mean_watts"]) for row in rows] == [
        ("CPU package 0", approx(49), approx(28, rel=0.2)),
        ("DRAM 0", approx(49), approx(28, rel=0.2)),
    ]
    assert last_values("CPU package 0")["temperature"] == 55.5
    assert last_values("CPU package 0")["power"] == approx(28, rel=0.5)


def record_rapl(*counts, pause=0.25):
    """The counter takes these values in turn; None makes it unreadable."""
    files = rapl_zone("intel-rapl:0", "package-0")
    files["powercap/intel-rapl:0/max_energy_range_uj"] = 262_143_328_850
    put = "sleep {}; echo {} >next; mv next class/powercap/intel-rapl:0/energy_uj"
    script = "; ".join(put.format(pause, count) for count in counts)
    return record_with(files, "--require", "power", "sh", "-c", script, check=False)


@needs_namespaces
def test_a_reset_of_rapl_is_no_wrap():
    assert record_rapl(*(joules * 10**6 for joules in (5, 10, 15, 1, 6))).returncode == 0
    [row] = [row for row in stats("energy") if row["device"] >= 1000]
    assert (row["joules"], row["mean_watts"]) == (approx(15), approx(20, rel=0.3))


@needs_namespaces
@needs_no_driver
@pytest.mark.parametrize(
    ("counts", "cause"),
    [((0,) * 8, "does not move"), ((10, 20, *[None] * 4), "stopped giving its power")],
)
def test_a_counter_that_is_stuck_or_dies_fails_the_requirement(counts, cause):
    result = record_rapl(*counts)
    assert result.returncode == 125 and f"CPU package 0 {cause}" in result.stderr


@needs_namespaces
def test_hwmon_covers_an_amd_gpu_and_a_power_meter_and_leaves_disks_alone():
    files = in_folder(
        "hwmon/hwmon0",
        name="amdgpu",
        power1_average=250_000_000,
        power1_cap=560_000_000,
        temp2_input=71_000,
        freq1_input=1_700_000_000,
        freq2_input=1_600_000_000,
    )
    files |= in_folder(
        "hwmon/hwmon0/device", product_name="MI250", gpu_busy_percent=97, mem_info_vram_used=4096
    )
    files |= in_folder("hwmon/hwmon1", name="power_meter", power1_average=900_000_000)
    files |= in_folder("hwmon/hwmon2", name="drivetemp", temp1_input=30_000)
    record_with(files, "--require", "power", "sleep", "0.5")
    values = last_values("MI250")
    assert values.pop("energy") == approx(125, rel=0.3)
    assert values == {
        "power": 250,
        "power_limit": 560,
        "temperature": 71,
        "sm_clock": 1700,
        "memory_clock": 1600,
        "utilization": 97,
        "memory_used": 4096,
    }
    assert last_values("power_meter")["power"] == 900
    assert value("SELECT count(*) FROM devices WHERE name LIKE 'drive%'") == 0


@needs_namespaces
def test_cpufreq_gives_the_clock_of_the_jobs_cpus():
    cpu = min(os.sched_getaffinity(0))
    write("cpu/cpufreq/scaling_cur_freq", "2450000\n")
    script = f'mount --bind cpu /sys/devices/system/cpu/cpu{cpu} && exec taskset -c {cpu} "$@"'
    run("unshare", "--mount", "sh", "-c", script, "-", KYMOPROF, "record", "-o", REPORT, "true")
    assert tuples("SELECT name, unit, value FROM counters WHERE name LIKE 'cpu_clock%'") == [
        ("cpu_clock", "MHz", 2450),
        ("cpu_clock_max", "MHz", 2450),
    ]


@needs_namespaces
@needs_no_driver
def test_without_permission_the_cure_is_given():
    with ordinary_user() as (user, folder):
        prefix = (*with_sensors(rapl_zone("intel-rapl:0", "package-0"), folder), *user)
        (folder / "class/powercap/intel-rapl:0/energy_uj").chmod(0o400)
        result = run(*prefix, "bin/kymoprof", "record", "-o", REPORT, "echo", "ran", cwd=folder)
        assert result.stdout == "ran\n" and "chmod a+r" in result.stderr
        assert coverage("power", folder / REPORT)["status"] == "unavailable"
        assert "chmod a+r" in run(*prefix, "bin/kymoprof", "doctor", cwd=folder).stdout


@needs_namespaces
@needs_no_driver
def test_without_a_sensor_the_rest_is_recorded_and_require_fails_before_the_start():
    words = (*with_sensors({}), KYMOPROF, "record")
    result = run(*words, "--require", "power", "echo", "ran", check=False)
    assert (result.returncode, result.stdout) == (125, "") and not list(Path().glob("*.kymo"))
    assert "power is required but unavailable" in result.stderr
    result = run(*words, "-o", REPORT, "echo", "ran")
    assert result.stdout == "ran\n" and coverage("power")["detail"] in result.stderr
    assert coverage("power")["status"] == "unavailable" and stats("energy") == []
    for table in ("energy", "iteration-energy", "kernel-energy"):
        assert "`stats -r coverage` tells" in kymoprof("stats", "-r", table, REPORT).stderr
