"""Sensors, from a stand-in NVML and from files mounted over /sys. Nothing here ran on hardware.

A program runs until the growing report shows what a test needs. Figures are checked against the
times of the report's own readings, so no test depends on how promptly the sensors are polled.
"""

import contextlib
import os
import signal
import time
from itertools import pairwise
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
    wait_for_rows,
    wait_until,
)
from pytest import approx

pytestmark = pytest.mark.lengthy

FIRST, SECOND = "Stand-in GPU 0", "Stand-in GPU 1"


def nvml(age="new", **settings):
    return standins(f"nvml-{age}", **settings)


@contextlib.contextmanager
def metering(*options, script="read line", prefix=(), status=0, **settings):
    """Records a script that runs until it reads a line. The job then has `output` and `errors`."""
    words = (*prefix, KYMOPROF, "record", "-f", "-o", REPORT, *options, "sh", "-c", script)
    with started(*words, **settings) as job:
        yield job
        job.output, job.errors = job.communicate("\n")
    assert job.returncode == status, job.errors


def go_on(job):
    print(file=job.stdin, flush=True)


def readings(device, counter):
    return f"""SELECT time_ns, value FROM counters JOIN devices USING (device)
               WHERE devices.name = '{device}' AND counters.name = '{counter}' ORDER BY time_ns"""


def await_readings(device, counter="power", count=1, after="0"):
    counted = f"SELECT count(value) AS n FROM ({readings(device, counter)}) WHERE time_ns > {after}"
    wait_for_rows(f"({counted}) WHERE n >= {count}")


def await_coverage(words):
    wait_for_rows(f"coverage WHERE collector = 'power' AND instr(detail, '{words}')")


def calls_of(function):
    log = Path("calls")
    return log.read_text().count(f" {function}\n") if log.exists() else 0


def seconds_of(rows):
    return (rows[-1][0] - rows[0][0]) / 1e9


def last_values(device, report=REPORT):
    query = f"""SELECT counters.name, value FROM counters JOIN devices USING (device)
                WHERE devices.name = '{device}' ORDER BY time_ns"""
    return dict(tuples(query, report))


def gpu_energy():
    return [row for row in stats("energy") if row["name"].startswith("Stand-in")]


@needs_nvml_standin
@pytest.mark.parametrize("age", ["new", "old"])
def test_nvml_gives_every_quantity_in_its_unit(age):
    with metering(env=nvml(age, nvml_stepped=1)):
        await_readings(SECOND, "energy", 4)
    values, energy = last_values(SECOND), tuples(readings(SECOND, "energy"))
    # The old driver has no energy counter, so energy is the integral of the power.
    joules = 20 * (len(energy) - 1) if age == "new" else 200 * seconds_of(energy)
    assert values.pop("energy") == approx(joules, abs=0.01)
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
    table = gpu_energy()
    assert [(row["peak_watts"], row["basis"]) for row in table] == [
        (100, "measured"),
        (200, "measured"),
    ]
    for row in table:
        energy = tuples(readings(row["name"], "energy"))
        assert row["mean_watts"] == approx(energy[-1][1] / seconds_of(energy), rel=1e-3)
    assert "NVML gives the power of 2 GPUs" in coverage("power")["detail"]


@needs_nvml_standin
@needs_32_bit
def test_a_32_bit_program_gets_power_or_the_reason():
    record("--require", "power", program("split_32"), "0.2", env=nvml())
    assert last_values(SECOND)["power"] == 200
    with metering(script=f"'{program('split_32')}' 0; read line", env=nvml(fail="nvmlInit_v2=9")):
        await_coverage("load the NVIDIA driver")
    query = """SELECT detail FROM coverage JOIN processes USING (process)
               WHERE collector = 'power' AND command GLOB '/*split_32*'"""
    assert "load the NVIDIA driver" in value(query)


@needs_nvml_standin
def test_the_average_power_serves_where_the_instant_one_is_unsupported():
    with metering(env=nvml(fail="instant_power=3")):
        await_readings(SECOND)
    assert last_values(SECOND)["power"] == 100


@needs_nvml_standin
def test_what_nvml_does_not_support_is_absent_and_never_zero():
    env = nvml("old", fail="nvmlDeviceGetPowerUsage=3,nvmlDeviceGetClockInfo=4")
    with metering(env=env) as job:
        await_readings(FIRST, "temperature")
    values = last_values(FIRST)
    assert values["temperature"] == 60 and not {"power", "energy", "sm_clock"} & set(values)
    assert "has no such sensor" in job.errors and gpu_energy() == []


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
    with metering(script="echo ran; read line", env=nvml(fail=failure)) as job:
        await_coverage(cure)
    assert job.output == "ran\n" and cure in job.errors
    assert cure in coverage("power")["detail"] and coverage("power")["status"] != "collected"


@needs_nvml_standin
def test_a_gpu_that_is_closed_to_us_does_not_hide_the_other():
    with metering(env=nvml(fail="first_gpu=4")) as job:
        await_readings(SECOND)
    assert "no power for GPU 0" in job.errors and coverage("power")["status"] == "partial"
    assert last_values(SECOND)["power"] == 200


@needs_nvml_standin
@pytest.mark.parametrize(
    ("fault", "cause"), [("15", "Xid"), ("-2", "NVML died"), ("-1", "stopped answering")]
)
def test_a_sensor_that_breaks_off_fails_the_requirement_afterwards(fault, cause):
    env = nvml("old", fail=f"nvmlDeviceGetPowerUsage={fault}", nvml_breaks="broken", log="calls")
    began_ns = time.monotonic_ns()
    with metering("--require", "power", script="read line; echo ran", status=125, env=env) as job:
        await_readings(FIRST, count=2)
        Path("broken").touch()
        wait_until(lambda: calls_of("nvmlDeviceGetPowerUsage"))
        worked_ns = time.monotonic_ns() - began_ns
        await_coverage(cause)
    assert job.output == "ran\n" and cause in job.errors
    assert 0 < gpu_energy()[0]["metered_ns"] < worked_ns


@needs_nvml_standin
def test_the_program_does_not_wait_for_a_slow_nvml():
    with metering(script="touch ready; read line", env=nvml(nvml_awaits="ready")):
        await_readings(FIRST)
    assert coverage("power")["status"] == "collected"


@needs_nvml_standin
def test_the_program_waits_for_a_slow_nvml_if_power_is_required():
    env = nvml(nvml_awaits="ready", log="calls")
    with metering("--require", "power", script="test -e ready && read line", env=env):
        wait_until(lambda: calls_of("nvmlInit_v2"))
        time.sleep(1.5)  # longer than the recorder usually waits for NVML
        Path("ready").touch()
        await_readings(FIRST)


@needs_nvml_standin
def test_readings_keep_to_the_capture_window():
    times = "SELECT time_ns FROM counters WHERE device IS NOT NULL"
    with metering("-y", "0.4", env=nvml()):
        await_readings(FIRST, "energy", 2)
    assert min(tuples(times))[0] >= 400 * MS
    assert value("SELECT min(value) FROM counters WHERE name = 'energy'") == 0
    record("-d", "0.3", "sleep", "0.7", env=nvml())
    assert tuples(f"{times} AND time_ns > {300 * MS}") == []


@needs_nvml_standin
@needs_nvtx
def test_no_energy_is_counted_between_capture_ranges():
    march = f"'{program('annotated')}' march 0; read line"
    options = ("--capture-range", "nvtx:whole run")
    env = nvml(nvml_stepped=1, log="calls")
    with metering(*options, script=f"{march}; read line; {march}", env=env) as job:
        await_readings(FIRST, "energy", 2)
        go_on(job)
        wait_for_rows("ranges WHERE name = 'whole run' AND duration_ns IS NOT NULL")
        calls = calls_of("nvmlDeviceGetTotalEnergyConsumption")
        wait_until(lambda: calls_of("nvmlDeviceGetTotalEnergyConsumption") > calls + 6)
        go_on(job)
        second = "(SELECT time_ns FROM counters WHERE name = 'energy' AND value IS NULL)"
        await_readings(FIRST, "energy", 2, after=second)
    energy, row = tuples(readings(FIRST, "energy")), gpu_energy()[0]
    [gap] = [place for place, (_, joules) in enumerate(energy) if joules is None]
    spans = energy[:gap], energy[gap + 1 :]
    assert row["joules"] == approx(sum(10 * (len(span) - 1) for span in spans))
    assert row["joules"] == approx(energy[-1][1])
    assert row["metered_ns"] == approx(sum(map(seconds_of, spans)) * 1e9)
    between = ("--from", f"{energy[gap - 1][0] + 1}ns", "--to", f"{energy[gap][0]}ns")
    assert stats("energy", *between)[0]["joules"] is None


@needs_nvml_standin
@pytest.mark.parametrize("kind", ["perfetto", "chrome"])
def test_each_devices_energy_survives_an_export(kind):
    with metering(env=nvml()):
        await_readings(SECOND, "energy", 3)
    kymoprof("export", "--type", kind, "-o", "exported", REPORT)
    ours, theirs = (
        [(row["device"], row["joules"]) for row in stats("energy", report=report)]
        for report in (REPORT, "exported")
    )
    assert len(ours) >= 2 and theirs == ours


@needs_nvml_standin
@needs_perf
@pytest.mark.threaded
def test_attaching_records_power_too():
    with started("cat") as process, recording("-p", str(process.pid), env=nvml()) as job:
        await_readings(FIRST)
        process.communicate()
        assert job.wait() == 0
    assert last_values(FIRST)["power"] == 100


@needs_nvml_standin
def test_a_killed_recorder_leaves_its_readings_and_no_helper():
    with recording("sh", "-c", "read line", env=nvml()) as process:
        await_readings(FIRST, after=500 * MS)
        recorder = helpers_of(process.pid)["recorder"]
        [helper] = children_of(recorder)
        os.kill(recorder, signal.SIGKILL)
        wait_until(lambda: state_of(helper) == "Z")
    assert value("SELECT max(time_ns) FROM counters WHERE name = 'power'") > 500 * MS


def record_cuda(scenario, device, **settings):
    """The device has readings from before the first kernel until after the last."""
    env = standins("driver", "cupti-13", "nvml-new", **settings)
    began_ns = time.monotonic_ns()
    with metering(
        script=f"read line; '{CUDA_PROGRAM}' {scenario}; echo; read line", env=env
    ) as job:
        await_readings(device, "energy")
        go_on(job)
        job.stdout.readline()
        await_readings(device, "energy", after=time.monotonic_ns() - began_ns)


def joules_within(device, *spans):
    """Sums the energy in the spans. Each span is a start and an end, and they must not overlap."""
    return sum(
        (after - before) * max(min(end, to) - max(start, since), 0) / (to - since)
        for (since, before), (to, after) in pairwise(tuples(readings(device, "energy")))
        for start, end in spans
    )


@needs_nvml_standin
@needs_cuda_standin
@needs_nvtx
def test_energy_finer_than_the_sensor_is_an_estimate():
    record_cuda("iterations", SECOND)
    table = [row for row in stats("iteration-energy") if row["name"].startswith("Stand-in")]
    period_ns = gpu_energy()[1]["period_ns"]
    spans = tuples("""SELECT start_ns, start_ns + duration_ns FROM ranges
                      WHERE name = 'iteration' ORDER BY 1""")
    assert len(spans) == 4
    assert [(row["device"], row["basis"], row["joules"]) for row in table] == [
        (
            1,
            "measured" if end - start >= 2 * period_ns else "estimate",
            approx(joules_within(SECOND, (start, end)), rel=1e-3),
        )
        for start, end in spans
    ]
    assert [row["basis"] for row in stats("kernel-energy")] == ["estimate"]


def instances(report=REPORT):
    query = """SELECT substr(uuid, 1, 6), parent, sm_count,
                      (SELECT count(*) FROM kernels WHERE device = devices.device)
               FROM devices WHERE device < 1000 ORDER BY 1"""
    return tuples(query, report)


INSTANCES = [
    ("GPU-a0", None, None, 0),
    ("GPU-a1", None, None, 0),
    ("MIG-b0", 0, 16, 10),
    ("MIG-b1", 0, 32, 11),
]


@needs_nvml_standin
@needs_cuda_standin
@pytest.mark.parametrize("cupti", [{}, {"mig_parent_uuid": 1}], ids=["own uuid", "parent's uuid"])
def test_mig_instances_are_devices_that_share_their_gpus_sensors(cupti):
    record_cuda("workers", FIRST, mig=1, **cupti)
    assert instances() == INSTANCES
    assert [row["name"] for row in gpu_energy()] == [FIRST, SECOND]
    edges = tuples("""SELECT start_ns, 1 FROM kernels
                      UNION ALL SELECT start_ns + duration_ns, -1 FROM kernels ORDER BY 1""")
    busy, running = [], 0
    for (start, change), (end, _) in pairwise(edges):
        running += change
        busy += [(start, end)] * (running > 0)
    [row] = stats("kernel-energy")
    assert (row["count"], row["basis"]) == (21, "estimate")
    assert row["joules"] == approx(joules_within(FIRST, *busy), rel=1e-2)
    assert [(row["device"], row["reasons"]) for row in stats("throttling")] == [
        (2, "its power cap"),
        (3, "its power cap"),
    ]
    assert "devices that ran work" in kymoprof("diff", "--format", "csv", REPORT, REPORT).stdout
    kymoprof("export", "--type", "sqlite", "-o", "exported", REPORT)
    kymoprof("import", "-o", "back.kymo", "exported")
    assert instances("back.kymo") == INSTANCES


@needs_nvml_standin
@needs_cuda_standin
@needs_nvtx
def test_an_iteration_on_a_mig_instance_has_its_gpus_energy_as_an_estimate():
    record_cuda("iterations", FIRST, mig=1)
    table = [row for row in stats("iteration-energy") if row["name"].startswith("Stand-in")]
    assert [(row["name"], row["basis"]) for row in table] == [(FIRST, "estimate")] * 4


@needs_nvml_standin
@needs_cuda_standin
def test_mig_instances_find_their_gpu_when_nvml_starts_after_them():
    env = standins("driver", "cupti-13", "nvml-new", mig=1, nvml_awaits="ready")
    with metering(script=f"'{CUDA_PROGRAM}' workers; read line", env=env):
        wait_for_rows("(SELECT count(*) AS n FROM kernels) WHERE n = 21")
        Path("ready").touch()
        await_readings(SECOND)
    first = value(f"SELECT device FROM devices WHERE name = '{FIRST}'")
    assert instances()[2:] == [("MIG-b0", first, 16, 10), ("MIG-b1", first, 32, 11)]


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


def count_up(device, paths, *joules):
    """Sets the counters to each value in turn, waiting each time until the previous one is read."""
    for step, count in enumerate(joules, 1):
        for path in paths:
            write("next", f"{count * 10**6}\n").rename(path)
        await_readings(device, "energy", step)


@contextlib.contextmanager
def metering_files(files, *options):
    with metering(*options, script="echo; read line", prefix=with_sensors(files)) as job:
        job.stdout.readline()
        yield job


def host_energy():
    return [row for row in stats("energy") if row["device"] >= 1000]


@needs_namespaces
def test_rapl_wraps_around_and_counts_no_zone_twice():
    zones = {"intel-rapl:0": "package-0", "intel-rapl:0:0": "core", "intel-rapl:0:1": "dram"}
    files = rapl_zone("intel-rapl-mmio:0", "package-0")
    for zone, name in zones.items():
        files |= rapl_zone(zone, name)
    files |= in_folder(
        "hwmon/hwmon0", name="coretemp", temp1_label="Package id 0", temp1_input=55500
    )
    counters = [f"class/powercap/{zone}/energy_uj" for zone in ("intel-rapl-mmio:0", *zones)]
    with metering_files(files):
        count_up("DRAM 0", counters, 12, 4, 16, 8)
    # Metering starts when a counter first changes. The energy in that change was spent earlier.
    assert [(row["name"], row["joules"]) for row in host_energy()] == [
        ("CPU package 0", approx(36)),
        ("DRAM 0", approx(36)),
    ]
    energy, values = tuples(readings("CPU package 0", "energy")), last_values("CPU package 0")
    assert host_energy()[0]["mean_watts"] == approx(36 / seconds_of(energy), rel=1e-3)
    assert values["power"] == approx(12 / seconds_of(energy[-2:]), abs=0.01)
    assert values["temperature"] == 55.5


PACKAGE = rapl_zone("intel-rapl:0", "package-0") | {
    "powercap/intel-rapl:0/max_energy_range_uj": 262_143_328_850
}
PACKAGE_COUNTER = "class/powercap/intel-rapl:0/energy_uj"


def record_rapl(*counts):
    """The counter takes these values in turn; None makes it unreadable."""
    script = "; ".join(f"sleep 0.25; echo {n} >next; mv next {PACKAGE_COUNTER}" for n in counts)
    return record_with(PACKAGE, "--require", "power", "sh", "-c", script, check=False)


@needs_namespaces
def test_a_reset_of_rapl_is_no_wrap():
    with metering_files(PACKAGE, "--require", "power"):
        count_up("CPU package 0", [PACKAGE_COUNTER], 5, 15, 1, 6)
    [row], energy = host_energy(), tuples(readings("CPU package 0", "energy"))
    assert [joules for _, joules in energy] == [0, 10, None, 10, 15]
    seconds = seconds_of(energy[:2]) + seconds_of(energy[3:])
    assert (row["joules"], row["mean_watts"]) == (approx(15), approx(15 / seconds, rel=1e-3))


@needs_namespaces
@needs_no_driver
@pytest.mark.parametrize(
    ("counts", "cause"),
    [((0,) * 8, "does not move"), ((10, 20, *[None] * 4), "stopped giving its power")],
)
def test_a_counter_that_is_stuck_or_dies_fails_the_requirement(counts, cause):
    result = record_rapl(*counts)
    assert result.returncode == 125 and f"CPU package 0 {cause}" in result.stderr


def sensor_names():
    query = "SELECT name FROM devices WHERE name NOT LIKE 'NVIDIA%' ORDER BY device"
    return [name for (name,) in tuples(query)]


@needs_namespaces
def test_hwmon_covers_an_amd_gpu_and_leaves_disks_alone():
    files = in_folder(
        "hwmon/hwmon0",
        name="amdgpu",
        power1_label="PPT",
        power1_average=250_000_000,
        power1_cap=560_000_000,
        power1_cap_max=600_000_000,
        temp2_input=71_000,
        freq1_input=1_700_000_000,
        freq2_input=1_600_000_000,
    )
    files |= in_folder(
        "hwmon/hwmon0/device", product_name="MI250", gpu_busy_percent=97, mem_info_vram_used=4096
    )
    files |= in_folder("hwmon/hwmon1", name="drivetemp", temp1_input=30_000)
    with metering_files(files, "--require", "power"):
        await_readings("MI250", count=2)
    values, seconds = last_values("MI250"), seconds_of(tuples(readings("MI250", "power")))
    assert values.pop("energy") == approx(250 * seconds, abs=0.01)
    assert values == {
        "power": 250,
        "power_limit": 560,
        "temperature": 71,
        "sm_clock": 1700,
        "memory_clock": 1600,
        "utilization": 97,
        "memory_used": 4096,
    }
    assert sensor_names() == ["MI250"]


def acpi_meter(folder, label, watts, is_battery=0, **more):
    return in_folder(
        folder,
        name="power_meter",
        power1_oem_info=label,
        power1_average=round(watts * 10**6),
        power1_average_interval=50,
        power1_is_battery=is_battery,
        **more,
    )


@needs_namespaces
@pytest.mark.parametrize("place", ["/device", ""], ids=["older kernel", "newer kernel"])
def test_acpi_meters_are_read_wherever_the_kernel_keeps_their_files(place):
    grace = {"Module Power Socket 0": 400, "Grace Power Socket 0": 90, "CPU Power Socket 0": 60}
    files = acpi_meter(f"hwmon/hwmon0{place}", " ", 900, power1_cap=1_000_000_000)
    for number, (label, watts) in enumerate(grace.items(), 1):
        files |= acpi_meter(f"hwmon/hwmon{number}{place}", label, watts)
    files |= acpi_meter(f"hwmon/hwmon4{place}", "Unknown", 0xFFFFFFFF / 1000)
    files |= acpi_meter(f"hwmon/hwmon5{place}", "Battery", 30, is_battery=1)
    with metering_files(files, "--require", "power"):
        await_readings("power_meter", count=2)
    assert [(row["name"], row["peak_watts"]) for row in host_energy()] == [
        ("power_meter", 900),
        *((f"power_meter {label}", watts) for label, watts in grace.items()),
    ]
    assert last_values("power_meter")["power_limit"] == 1000


@needs_namespaces
def test_other_chips_give_every_channel_once_and_no_battery():
    files = in_folder(
        "hwmon/hwmon0",
        name="supply",
        power2_label="pin",
        power2_input=500_000_000,
        power2_max=2_000_000_000,
        power4_label="pout1",
        power4_input=450_000_000,
    )
    files |= in_folder(
        "hwmon/hwmon1",
        name="amd_energy",
        energy1_label="Ecore000",
        energy1_input=1,
        energy2_label="Esocket0",
        energy2_input=2,
    )
    files |= in_folder("hwmon/hwmon2", name="CMB0", power1_input=9_000_000)
    files |= in_folder("hwmon/hwmon2/device", type="Battery")
    with metering_files(files):
        await_readings("supply pin")
    assert sensor_names() == ["supply pin", "supply pout1", "amd_energy Esocket0"]
    assert set(last_values("supply pin")) == {"power", "energy"}


CARD = {"energy1_label": "card", "energy1_input": 0}
GPU_PACKAGE = {"energy2_label": "pkg", "energy2_input": 0, "temp2_input": 48_000}


@needs_namespaces
@pytest.mark.parametrize(
    ("chip", "own_files", "channel", "others"),
    [
        ("xe", GPU_PACKAGE | {"power2_max": 190_000_000}, 2, {"power_limit": 190}),
        (
            "xe",
            CARD | GPU_PACKAGE | {"power1_max": 200_000_000, "power1_cap": 400_000_000},
            1,
            {"power_limit": 200},
        ),
        ("xe", CARD | GPU_PACKAGE | {"power1_max": 0, "power2_max": 150_000_000}, 1, {}),
        (
            "i915",
            {"energy1_input": 0, "power1_max": 95_000_000, "temp1_input": 48_000},
            1,
            {"power_limit": 95},
        ),
    ],
    ids=["xe package only", "xe card and package", "xe limit turned off", "i915"],
)
def test_an_intel_gpu_is_one_device_with_its_sustained_limit(chip, own_files, channel, others):
    files = in_folder("hwmon/hwmon0", name=chip, **own_files)
    if chip == "i915":
        files |= in_folder("hwmon/hwmon1", name="i915_gt0", energy1_input=0)
    with metering_files(files):
        count_up(chip, [f"class/hwmon/hwmon0/energy{channel}_input"], 5, 12)
    values = last_values(chip)
    assert values.pop("power") > 0 and values == {"energy": 7, "temperature": 48} | others
    assert sensor_names() == [chip]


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
