"""The steps that run known.cu."""

import os
import re
import shutil
import signal
import statistics
from pathlib import Path

from kit import FOLDER, Failure, Skip

MIB = 1 << 20
# CUPTI maps the GPU's clock onto the host's by interpolation.
CLOCK_TOLERANCE_NS = 20_000
LAUNCHES = "kernels JOIN calls USING (process, correlation)"


def find_nvcc():
    toolkit = os.environ.get("CUDA_HOME", "/usr/local/cuda")
    return shutil.which("nvcc") or shutil.which("nvcc", path=f"{toolkit}/bin")


def known_program(kit, runtime="static", source="known"):
    program, nvcc = Path(f"known-{runtime}-{source}").resolve(), find_nvcc()
    if not nvcc:
        raise Skip("nvcc was not found; set CUDA_HOME")
    if kit.standin:
        flags = ["-cudart", "none", f"-L{kit.standin / 'driver'}", "-lcuda"]
    else:
        libraries = Path(nvcc).resolve().parent.parent / "lib64"
        flags = ["-arch=native", "-cudart", runtime, f"-Xlinker=-rpath={libraries}"]
    if not program.exists():
        kit.run(nvcc, "-O2", "-o", program, FOLDER / f"{source}.cu", *flags)
    return program


def check_counts(kit, report):
    kit.expect(
        f"{report}, kernels with their calls",
        kit.rows(
            report,
            f"""SELECT kernels.name, calls.name, count(kernels.duration_ns),
                       count(DISTINCT correlation), count(DISTINCT graph_node)
                FROM {LAUNCHES} WHERE api = 'cuda_runtime' GROUP BY 1, 2""",
        ),
        [
            ("first", "cudaLaunchKernel", 100, 100, 0),
            ("node", "cudaGraphLaunch", 30, 10, 3),
            ("second", "cudaLaunchKernel", 50, 50, 0),
            ("timed", "cudaLaunchKernel", 20, 20, 0),
        ],
    )
    kit.expect(f"{report}, all kernels", kit.value(report, "SELECT count(*) FROM kernels"), 200)
    geometry = "grid_x, grid_y, grid_z, block_x, block_y, block_z, dynamic_shared_bytes"
    kit.expect(
        f"{report}, geometry",
        kit.rows(report, f"SELECT DISTINCT {geometry} FROM kernels WHERE name = 'first'"),
        [(4, 2, 1, 32, 2, 1, 256)],
    )
    kit.expect(
        f"{report}, transfers",
        kit.rows(report, "SELECT kind, bytes, count(duration_ns) FROM transfers GROUP BY 1, 2"),
        [(kind, 16 * MIB, count) for count, kind in enumerate(("d2d", "d2h", "h2d", "set"), 1)],
    )
    peak = kit.value(report, "SELECT max(value) FROM counters WHERE name = 'device_memory'") or 0
    kit.check(f"{report}, device memory", 32 * MIB <= peak < 33 * MIB, f"{peak:.0f} bytes at most")


def check_times(kit, report, by_events):
    timed = "SELECT duration_ns FROM kernels WHERE name = 'timed' AND grid_x = 1 ORDER BY start_ns"
    ours = [duration for (duration,) in kit.rows(report, timed)]
    gaps = [event - kernel for event, kernel in zip(by_events, ours, strict=True)]
    kit.check(
        f"{report}, durations against CUDA events",
        all(-10_000 <= gap <= 50_000 for gap in gaps),
        f"the events are longer by {min(gaps)} to {max(gaps)} ns",
    )
    for name, query in {
        "from a call's start to its kernel's": f"""
            SELECT min(kernels.start_ns - calls.start_ns) FROM {LAUNCHES}""",
        "from the last kernel's end to that of the wait for it": """
            SELECT max(start_ns + duration_ns) - (SELECT max(start_ns + duration_ns) FROM kernels)
            FROM syncs WHERE kind = 'event'""",
    }.items():
        least = kit.value(report, query)
        kit.check(f"{report}, {name}", least >= -CLOCK_TOLERANCE_NS, f"at least {least} ns")
    overlaps = kit.value(
        report,
        """SELECT count(*) FROM kernels AS a JOIN kernels AS b ON a.stream != b.stream
           AND b.start_ns BETWEEN a.start_ns AND a.start_ns + a.duration_ns - 1""",
    )
    kit.check(f"{report}, streams still run at once", overlaps > 0, f"{overlaps} overlaps")


def known_work(kit):
    for runtime in ("static", "shared"):
        output = kit.record(runtime, known_program(kit, runtime), "everything")
        kit.expect_complete(runtime)
        check_counts(kit, runtime)
        check_times(kit, runtime, [int(line) for line in output.split()])


def graphs(kit):
    ran = int(kit.record("graphs", known_program(kit), "graphs"))
    kit.expect(
        "graphs, kernels", kit.value("graphs", "SELECT count(duration_ns) FROM kernels"), ran
    )
    kit.expect_complete("graphs")


def endings(kit):
    for way in ("return", "_exit", "kill", "busy-kill", "slow-kill", "reset", "fork"):
        report, status = f"end-{way}", -signal.SIGKILL if "kill" in way else 0
        promised = int(kit.record(report, known_program(kit), "end", way, status=status))
        found = kit.value(report, "SELECT count(duration_ns) FROM kernels")
        holds = found >= promised if way.endswith("-kill") else found == promised
        if way == "slow-kill":  # too few launches to fill a buffer
            holds = holds or "behind an unfinished kernel" in kit.coverage(report)[1]
        kit.check(f"{report}, kernels", holds, f"{found} of {promised}")
        if way in ("return", "reset", "fork"):
            kit.expect_complete(report)


def launch_cost(kit):
    words = (known_program(kit), "launches", 100_000)
    rounds = [(float(kit.run(*words)), float(kit.record("launches", *words))) for _ in range(3)]
    bare, ours = (statistics.median(column) for column in zip(*rounds, strict=True))
    kit.note("an empty launch", f"{bare:.0f} ns bare, and {ours - bare:.0f} ns more when recorded")
    found = kit.value("launches", "SELECT count(duration_ns) FROM kernels")
    kit.expect("launches, kernels", found, 101_000)
    kit.expect_complete("launches")


def raw_records(kit):
    program = known_program(kit)
    kit.record("which-cupti", program, "end", "return")
    used = re.search(r"Traced by (.+?), version", kit.coverage("which-cupti")[1])
    if not used:
        raise Failure("the agent found no CUPTI")
    hook = FOLDER / "lib/libraw_records.so"
    kit.run(program, "everything", LD_PRELOAD=used[1], CUDA_INJECTION64_PATH=hook)
    lines = Path("raw-records.txt").read_text().splitlines()
    kit.expect("kernels in raw-records.txt", sum(line.startswith("10 ") for line in lines), 200)
