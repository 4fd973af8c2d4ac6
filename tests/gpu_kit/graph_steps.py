"""The steps that run graphs.cu."""

import contextlib
import itertools
import os
import re
import statistics
from pathlib import Path

from clock_checks import check_marks
from kit import KYMOPROF, MIB, Failure, Skip, lines_of, processes_of

UNSUPPORTED = "ended with 77"
CUPTI_12_8 = 26
ALLOWED_RISE = 0.1
# A rise of less is none. /proc counts CPU time in steps of 10 ms.
NOISE = {"us": 20, "ms": 20, "MiB": 16}


def launched(output):
    return {name: int(count) for name, count in re.findall(r"(?m)^launched (\w+) (\d+)", output)}


def large_sizes(kit):
    """The last chain's records overflow a buffer of 4 MiB."""
    return kit.size((2000, 5000, 20_000), (2000, 5000))


def check_kernels(kit, report, output):
    wanted = launched(output)
    rows = kit.rows(report, "SELECT name, count(*), total(duration_ns > 0) FROM kernels GROUP BY 1")
    counts = {name: (count, int(timed)) for name, count, timed in rows}
    kit.expect(
        f"{report}, kernels and those with a time",
        {name: counts.pop(name, (0, 0)) for name in wanted},
        {name: (count, count) for name, count in wanted.items()},
    )
    if counts:  # the driver may turn a graph's sets and copies into kernels
        kit.note(f"{report}, kernels of the driver's own", counts)
    nodes = sum(count for name, count in wanted.items() if name not in ("first", "timed"))
    [[counted]] = lines_of(output, "counted")
    kit.check_on_gpu(
        f"{report}, nodes by the GPU's count", counted == nodes, f"{counted} of {nodes}"
    )
    kit.expect_complete(report)


def check_launches(kit, report):
    kit.expect(
        f"{report}, nodes without their launch",
        kit.value(
            report,
            """SELECT count(*) FROM kernels WHERE name != 'first' AND coalesce(correlation, 0)
               NOT IN (SELECT correlation FROM calls WHERE name = 'cudaGraphLaunch')""",
        ),
        0,
    )


def check_against_bare(kit, report, words, bare, is_conditional=False):
    """A run that ends with another status than the bare one's 0 fails in `record`."""
    output = kit.record(report, *words)
    kit.expect(f"{report}, the bare run's output", output.splitlines(), bare.splitlines())
    if is_conditional and kit.cupti(report).version < CUPTI_12_8:
        causes = kit.rows(report, "SELECT DISTINCT cause FROM losses WHERE collector = 'cuda'")
        kit.check(f"{report}, tracing ends", ("tracing_ended",) in causes, causes)
        raise Skip("conditional nodes can crash CUPTI before 12.8, so their kernels aren't traced")
    check_kernels(kit, report, output)
    check_launches(kit, report)


def many(kit):
    words = (kit.program("graphs"), "many")
    check_against_bare(kit, "graphs", words, kit.run(*words))


def large(kit):
    words = (kit.program("graphs"), "large", *large_sizes(kit))
    check_against_bare(kit, "large-graphs", words, kit.run(*words))
    kit.expect(
        "large-graphs, different nodes",
        kit.value("large-graphs", "SELECT count(DISTINCT graph_node) FROM kernels"),
        sum(large_sizes(kit)) + large_sizes(kit)[0],
    )


def conditional(kit):
    words = (kit.program("graphs"), "conditional", 200)
    try:
        bare = kit.run(*words)
    except Failure as failure:
        if UNSUPPORTED in str(failure):
            raise Skip("conditional nodes need CUDA 12.4") from None
        raise
    # CUPTI's crash on them is reported to come only now and then.
    for turn in range(1, kit.size(3, 1) + 1):
        with kit.case(f"conditional-{turn}", 15):
            check_against_bare(kit, f"conditional-{turn}", words, bare, is_conditional=True)


def decoding(kit):
    tokens, outputs = kit.size(500, 40), {}
    words = (kit.program("graphs"), "decoding", tokens)

    def microseconds(name, output):
        outputs[name] = output
        return [figure / 1000 for figure in lines_of(output, "token")[0]]

    ways = {
        "bare": lambda: microseconds("bare", kit.run(*words)),
        "kymoprof": lambda: microseconds("kymoprof", kit.record("decoding", *words)),
    }
    medians = kit.interleave(ways, kit.size(3, 1), 15)
    if len(medians) < len(ways):
        return
    for name, bare, ours in zip(("a token", "its graph's launch"), *medians.values(), strict=True):
        kit.note(name, f"{bare:.1f} us bare, {ours:.1f} us recorded: {ours / bare - 1:+.1%}")
    check_kernels(kit, "decoding", outputs["kymoprof"])
    check_launches(kit, "decoding")
    kit.expect(
        "decoding, launches and different nodes",
        kit.rows(
            "decoding",
            """SELECT count(DISTINCT correlation), count(DISTINCT graph_node) FROM kernels
               WHERE name = 'node'""",
        ),
        [(tokens, 300)],
    )
    kit.expect(
        "decoding, copies",
        kit.rows(
            "decoding",
            "SELECT kind, count(duration_ns) FROM transfers WHERE bytes = 4096 GROUP BY 1",
        ),
        [("d2h", tokens), ("h2d", tokens)],
    )


def check_flat(kit, name, series, unit):
    """Compares the medians of the second fifth, which follows the warm-up, and of the last."""
    fifth = max(1, len(series) // 5)
    early = statistics.median(series[len(series) // 5 :][:fifth])
    late = statistics.median(series[-fifth:])
    allowed = NOISE[unit] if unit == "MiB" else max(NOISE[unit], ALLOWED_RISE * early)
    kit.check_on_gpu(
        f"{name} stays flat",
        late - early <= allowed,
        f"{early:.1f} {unit} early, {late:.1f} {unit} late",
    )


def recorder_usage(group):
    """Resident MiB and CPU milliseconds so far, of kymoprof's own processes."""
    pages = ticks = 0
    for process in processes_of(group):
        with contextlib.suppress(OSError):
            if (process / "exe").resolve() == KYMOPROF:
                fields = (process / "stat").read_text().rpartition(") ")[2].split()
                ticks += int(fields[11]) + int(fields[12])
                pages += int((process / "statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGESIZE") / MIB, ticks * 1000 / os.sysconf("SC_CLK_TCK")


def check_recorder(kit, usage):
    Path("recorder.csv").write_text("mib,cpu_ms\n" + "".join(f"{a},{b}\n" for a, b in usage))
    if len(usage) < 2 or not any(cpu for _, cpu in usage):
        raise Skip("/proc told too little of it")
    memory, cpu = zip(*usage, strict=True)
    check_flat(kit, "the recorder's memory", memory, "MiB")
    rates = [later - earlier for earlier, later in itertools.pairwise(cpu)]
    check_flat(kit, "the recorder's CPU time in a second", rates, "ms")


def five_minutes(kit):
    program, usage = kit.program("graphs"), []
    windows, window_ms = kit.size((60, 5000), (10, 200))
    bare = lines_of(kit.run(program, "steady", 3, window_ms // 5), "window")[-1]
    kit.note("bare", f"{bare[0] / 1000:.1f} us a step, {bare[1] / 1000:.1f} us of launching")
    output = kit.record(
        "five-minutes",
        *(program, "steady", windows, window_ms),
        watch=lambda group: usage.append(recorder_usage(group)),
    )
    step, launching, others, resident, on_gpu = zip(*lines_of(output, "window"), strict=True)
    for name, series in {
        "a step's time": step,
        "the time of its launches": launching,
        "the CPU time of the program's other threads in a step": others,
    }.items():
        check_flat(kit, name, [nanoseconds / 1000 for nanoseconds in series], "us")
    for name, series in {"the program's memory": resident, "the GPU's memory": on_gpu}.items():
        check_flat(kit, name, [size / MIB for size in series], "MiB")
    with kit.case("the recorder"):
        check_recorder(kit, usage)
    kit.note("the report", f"{Path('five-minutes.kymo').stat().st_size / MIB:.0f} MiB")
    check_kernels(kit, "five-minutes", output)
    check_marks(kit, "five-minutes", output)
