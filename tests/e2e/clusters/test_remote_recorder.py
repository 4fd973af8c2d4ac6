"""The remote recorder on other systems. aarch64 is emulated: nothing here ran on its hardware."""

import shutil
from pathlib import Path

import pytest
from compiling import compile_with, include_folder
from gpu import needs_nvml_standin
from harness import (
    BUILD,
    REPORT,
    SOURCE,
    TOOLS,
    can_run,
    coverage,
    heap_sites,
    needs_namespaces,
    needs_nvtx,
    needs_perf,
    program,
    record,
    run,
    share,
    tuples,
    value,
)

TARGETS = BUILD / "lib/kymoprof/targets"
AS_ON_ARM = ("bash", SOURCE / "tests/rigs/arm.sh")
ARM_COMPILER = "aarch64-linux-gnu-gcc"
pytestmark = [
    pytest.mark.real,
    pytest.mark.skipif(not TARGETS.exists(), reason="this build has no remote recorder"),
]
needs_arm = pytest.mark.skipif(
    not (
        (TARGETS / "aarch64").exists()
        and shutil.which("qemu-aarch64")
        and can_run(*AS_ON_ARM, "true")
    ),
    reason="it needs `make aarch64`, qemu-user, and binfmt_misc in a user namespace (Linux 6.7)",
)


@needs_namespaces
@needs_nvtx
@needs_nvml_standin
@pytest.mark.skipif(not shutil.which("micromamba"), reason="micromamba is not installed")
@pytest.mark.parametrize("prefix", [(), ("./old_kernel",)], ids=["this kernel", "2.6.18"])
def test_it_records_on_glibc_2_12(prefix):
    rig = TOOLS / "oldglibc"
    run("bash", SOURCE / "tests/rigs/oldglibc.sh", "start", rig)
    old = compile_with(rig / "cc", "old_host")
    standin = (SOURCE / "tests/standin/nvml.c", include_folder("NVML"), "-D_GNU_SOURCE", "-lrt")
    run(rig / "cc", "-shared", "-fPIC", *standin, "-o", "libnvidia-ml.so.1")
    shutil.copytree(TARGETS / "x86_64", "own", symlinks=True)
    shutil.copy(program("old_kernel"), ".")
    words = ("own/bin/kymoprof", "record", "-o", REPORT, "-t", "cpu,heap,nvtx,power", old)
    assert run(rig / "run", "LD_LIBRARY_PATH=/mnt", *prefix, *words).stdout == "2.12\n"
    assert heap_sites("stack LIKE '%start_thread;in_thread'") == {
        "in_thread": (1000, 100_000, 100_000, 100_000)
    }
    assert tuples("SELECT name, count(duration_ns) FROM ranges GROUP BY 1") == [("step", 1000)]
    assert share("rooted AND stack LIKE '%in_thread;spin%'") > 80
    assert value("SELECT count(*) FROM devices WHERE name LIKE 'Stand-in%'") == 2


@needs_namespaces
@needs_perf
def test_it_records_in_an_empty_chroot():
    Path("root").mkdir()
    shutil.copy(TARGETS / "x86_64/bin/kymoprof", "root")
    shutil.copy(program("split_static"), "root")
    # The run spans several polls of /proc, whose absence must not look like the program's end.
    run("chroot", "root", "/kymoprof", "record", "-o", f"/{REPORT}", "/split_static", "1")
    shutil.move(f"root/{REPORT}", ".")
    assert share("rooted AND stack LIKE '%;main;%'") > 90
    assert value("SELECT complete FROM sources") == 1
    assert coverage("nvtx")["status"] == "unavailable"


def record_on_arm(*words):
    """Records an aarch64 program. It runs in its own emulator, whose loader warns about our
    libraries."""
    *options, name, arguments = words
    recorder = (TARGETS / "aarch64/bin/kymoprof", "record", "-f", "-o", REPORT)
    run(*AS_ON_ARM, *recorder, *options, name, *arguments)


@needs_arm
@needs_nvtx
def test_the_heap_on_aarch64_is_the_same_as_here():
    record("-t", "heap", program("allocating"), "known")
    here = heap_sites("stack LIKE '%;main;%' AND stack NOT LIKE '%;_IO_%'")
    record_on_arm("-t", "heap", compile_with(ARM_COMPILER, "allocating"), ["known"])
    assert here["leak"] == (7, 7000, 7000, 7000)
    assert heap_sites("stack LIKE '_start;%;main;%' AND stack NOT LIKE '%;_IO_%'") == here


@needs_arm
@needs_nvtx
@pytest.mark.parametrize("option", ["-fomit-frame-pointer", "-mbranch-protection=standard"])
def test_stacks_on_aarch64_are_whole(option):
    record_on_arm(
        "-t", "cpu,nvtx", "--in-process", compile_with(ARM_COMPILER, "old_host", option), []
    )
    assert value("SELECT count(*) FROM samples") > 30
    assert share("rooted") > 95 and share("stack LIKE '%;in_thread;spin%'") > 70
    assert tuples("SELECT name, count(duration_ns) FROM ranges GROUP BY 1") == [("step", 1000)]


@needs_arm
@needs_nvtx
def test_stacks_on_aarch64_pass_through_code_without_rules():
    bare = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-g0")
    record_on_arm("-t", "heap", compile_with(ARM_COMPILER, "allocating", *bare), ["known"])
    assert heap_sites("stack LIKE '_start;%;main;%'")["leak"] == (7, 7000, 7000, 7000)
