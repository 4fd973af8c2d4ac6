"""The processor's counters, from a stand-in and files mounted over /sys: not run on hardware."""

import os

import pytest
from foreign import write
from harness import (
    MS,
    coverage,
    needs_namespaces,
    needs_perf,
    program,
    record,
    record_under,
    tuples,
    value,
)

pytestmark = needs_perf
SPLIT = program("split")
COUNTERS = ("cycles", "instructions", "cache_misses", "branch_misses")
ARM_EVENTS = {"cpu_cycles": 0x11, "inst_retired": 8, "l1d_cache_refill": 3, "br_mis_pred": 0x10}


def standin(**settings):
    named = {f"STANDIN_{name.upper()}": str(text) for name, text in settings.items()}
    preload = {
        "LD_PRELOAD": str(program("libstandin_pmu.so")),
        "ASAN_OPTIONS": "verify_asan_link_order=0",
    }
    return os.environ | preload | named


def totals():
    query = f"SELECT name, max(value) FROM counters WHERE name IN {COUNTERS} GROUP BY name"
    return dict(tuples(query))


def record_on(pmus, **settings):
    """Each PMU has a type, and either no CPUs or a reading: value, time enabled and time
    running."""
    write("pmus/uncore_imc_0/cpumask", "0\n")
    write("pmus/uncore_imc_0/type", "20\n")
    for cpu, (name, (number, reading)) in enumerate(pmus.items()):
        write(f"pmus/{name}/type", f"{number}\n")
        write(f"pmus/{name}/cpus", f"{cpu}\n" if reading else "\n")
        for event, code in ARM_EVENTS.items() if name.startswith("arm") else ():
            write(f"pmus/{name}/events/{event}", f"event={code:#06x}\n")
    listed = " ".join(f"{number}={reading}" for number, reading in pmus.values() if reading)
    script = 'mount --bind pmus /sys/bus/event_source/devices && exec "$@"'
    prefix = ("unshare", "--mount", "sh", "-c", script, "-")
    record_under(prefix, "true", env=standin(pmus=listed, **settings))


def each_counter(cycles):
    return {name: cycles * factor for factor, name in enumerate(COUNTERS, 1)}


def test_counters_cover_the_whole_tree_once():
    record("sh", "-c", f"'{SPLIT}' 0.4; '{SPLIT}' 0.4", env=standin())
    assert set(totals()) == set(COUNTERS)
    # The stand-in's counters count CPU time, and only one process works at a time.
    assert 750 * MS < totals()["cycles"] < 1.5 * value("SELECT max(end_ns) FROM processes")


def test_absent_counters_are_stated_and_never_zero():
    record(SPLIT, "0.1")
    cycles = value("SELECT max(value) FROM counters WHERE name = 'cycles'")
    assert cycles or (cycles is None and "ardware counters" in coverage("cpu")["detail"])


@needs_namespaces
@pytest.mark.parametrize(
    ("core", "atom", "cycles"),
    [
        ("3000,1000,600", "800,1000,400", 3800),
        ("0,1000,0", "800,1000,1000", 800),
        ("1500,1000,300", "400,1000,200", 3800),
        ("3000,1000,600", "800,1100,450", 3800),
        (None, "800,1000,1000", 800),
    ],
    ids=["on both", "on one", "multiplexed", "running between the reads", "one kind offline"],
)
def test_a_hybrid_cpus_counts_are_summed_and_scaled_only_for_multiplexing(core, atom, cycles):
    record_on({"cpu_core": (4, core), "cpu_atom": (10, atom)})
    assert totals() == each_counter(cycles)


@needs_namespaces
@pytest.mark.parametrize("kernel", [{}, {"old_arm": 1}], ids=["newer kernel", "older kernel"])
def test_all_three_kinds_of_an_arm_cpus_cores_are_counted(kernel):
    pmus = {
        "armv9_cortex_a510": (8, "100,1000,500"),
        "armv9_cortex_a710": (9, "200,1000,300"),
        "armv9_cortex_x2": (10, "400,1000,200"),
    }
    record_on(pmus, **kernel)
    assert totals() == each_counter(700)


@needs_namespaces
def test_one_kind_of_core_needs_no_pmu_named_and_is_scaled_for_multiplexing():
    record_on({"other": (8, "100,1000,250")}, old_arm=1)
    assert totals() == each_counter(400)


@needs_namespaces
def test_a_counter_that_one_kind_of_core_lacks_is_left_out():
    record_on({"cpu_core": (4, "30,10,6"), "cpu_atom": (10, "8,10,4")}, pmu_lacks=10)
    assert totals() == {"cycles": 38, "instructions": 76, "cache_misses": 114}
    assert "lacks some hardware counters" in coverage("cpu")["detail"]
