"""Imports files that the real tools wrote, and opens our exports in the real tools."""

import json
import re
import shutil
from pathlib import Path

import pytest
from foreign import write
from harness import (
    is_root,
    kymoprof,
    needs_nvtx,
    needs_perf,
    program,
    record,
    run,
    totals,
    tuples,
    value,
)

pytestmark = pytest.mark.real

GO_PROGRAM = """package main
import ("os"; "runtime"; "runtime/pprof"; "time")
var kept [][]byte
func main() {
    runtime.MemProfileRate = 1
    cpu, _ := os.Create("cpu.pprof")
    pprof.StartCPUProfile(cpu)
    for start := time.Now(); time.Since(start) < 300*time.Millisecond; {}
    pprof.StopCPUProfile()
    kept = append(kept, make([]byte, 1<<20))
    runtime.GC()
    heap, _ := os.Create("heap.pprof")
    pprof.WriteHeapProfile(heap)
}
"""


@pytest.fixture(scope="module")
def go_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("go")


@pytest.fixture
def go(go_cache):
    return lambda *words: (
        run(
            "env", f"GOCACHE={go_cache}", f"GOPATH={go_cache}", "CGO_ENABLED=0", "go", *words
        ).stdout
    )


def flat_by_pprof(go, path, unit, *words):
    table = go(
        "tool", "pprof", "-top", f"-unit={unit}", "-nodefraction=0", "-symbolize=none", *words, path
    )
    found = re.findall(
        rf"^ *(\d+){unit} +\S+% +\S+% +\S+ +\S+% +(.*?)(?: \((?:partial-)?inline\))?$", table, re.M
    )
    return {name: int(flat) for flat, name in found if name != "[no stack]"}


@needs_perf
def test_gos_pprof_finds_the_same_time_in_each_function(go):
    record(program("split"), "0.5")
    kymoprof("export", "--type", "pprof", "-o", "run.pprof", "run.kymo")
    query = "SELECT function, sum(weight_ns) FROM samples GROUP BY 1"
    assert (
        flat_by_pprof(go, "run.pprof", "ns")
        == dict(tuples(query))
        == dict(tuples(query, "run.pprof"))
    )


def test_gos_pprof_finds_the_same_leaks(go):
    record("-t", "heap", program("allocating"), "known")
    kymoprof("export", "--type", "pprof", "-o", "heap.pprof", "run.kymo")
    assert flat_by_pprof(go, "heap.pprof", "B", "-sample_index=inuse_space") == {
        "leak_after_peak": 50_000,
        "leak": 7000,
        "resize": 3000,
    }


def test_gos_own_profiles_read_as_its_pprof_reads_them(go):
    go("run", write("main.go", GO_PROGRAM))
    for path, kind, unit, weight in [
        ("cpu.pprof", "cpu", "ns", "weight_ns"),
        ("heap.pprof", "inuse_space", "B", "weight"),
    ]:
        ours = dict(
            tuples(
                (
                    f"SELECT function, sum({weight}) FROM samples"
                    f" WHERE kind = '{kind}' AND stack_id GROUP BY 1"
                ),
                path,
            )
        )
        kymoprof("export", "-f", "--type", "pprof", "-o", "again.pprof", path)
        assert ours and ours == flat_by_pprof(go, path, unit) == flat_by_pprof(
            go, "again.pprof", unit
        )


@needs_perf
@needs_nvtx
@pytest.mark.parametrize("kind", ["perfetto", "chrome", "sqlite"])
def test_a_recording_comes_back_from_an_export(kind):
    record("sh", "-c", f"{program('split')} 0.3; {program('annotated')} flood 1000")
    kymoprof("export", "--type", kind, "-o", "exported", "run.kymo")
    assert value("SELECT count(*) FROM ranges") >= 1000 and totals("exported") == totals("run.kymo")


@needs_perf
@pytest.mark.parametrize("chains", [[], ["--call-graph", "dwarf"]], ids=["flat", "dwarf"])
def test_the_advice_for_perf_data_leads_to_every_sample(chains):
    if not shutil.which("perf") or run("perf", "version", check=False).returncode != 0:
        pytest.skip("there is no perf for this kernel")
    run(
        "perf",
        "record",
        "-o",
        "perf.data",
        "-N",
        "--no-bpf-event",
        "-e",
        "cpu-clock:u,page-faults:u",
        *chains,
        program("split"),
        "0.2",
    )
    run("sh", "-c", kymoprof("stats", "perf.data", check=False).stderr.partition("first: ")[2])
    events = run("perf", "script", "-G", "-F", "event,period").stdout.split()
    for kind in ("cpu-clock:u", "page-faults:u"):
        periods = [
            int(period)
            for period, name in zip(events[::2], events[1::2], strict=True)
            if name == f"{kind}:"
        ]
        query = (
            f"SELECT count(*), sum(coalesce(weight_ns, weight)) FROM samples WHERE kind = '{kind}'"
        )
        assert tuples(query, "perf.txt") == [(len(periods), sum(periods))]


def test_a_clang_time_trace_names_its_headers():
    run(
        "clang",
        "-c",
        "-ftime-trace",
        "-ftime-trace-granularity=0",
        write("a.c", "#include <stdio.h>\nint a(void) { return 1; }\n"),
    )
    events = json.loads(Path("a.json").read_text())["traceEvents"]
    assert value(
        "SELECT sum(duration_ns) FROM ranges WHERE style != 'start'", "a.json"
    ) == 1000 * sum(e.get("dur", 0) for e in events)
    assert (
        value(
            "SELECT count(*) FROM ranges WHERE name = 'Source' AND detail LIKE '%/stdio.h'",
            "a.json",
        )
        == 1
    )


def test_nodes_trace_has_its_timers_and_its_profile_its_samples():
    script = (
        "console.time('spin'); (function spin() { for (const t = Date.now();"
        " Date.now() - t < 200;); })(); console.timeEnd('spin')"
    )
    run(
        "node",
        "--cpu-prof",
        "--cpu-prof-name=cpu",
        "--trace-event-categories",
        "node.console",
        "-e",
        script,
    )
    assert (
        value("SELECT duration_ns FROM ranges WHERE name = 'time::spin'", "node_trace.1.log")
        >= 199_000_000
    )
    assert value("SELECT count(*) FROM samples", "cpu") == len(
        json.loads(Path("cpu").read_text())["samples"]
    )
    assert value("SELECT count(*) FROM samples WHERE stack LIKE '%;spin%'", "cpu") > 0


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
@pytest.mark.parametrize("form", ["json", "proto"])
def test_chromiums_traces_have_a_pages_own_measure(form):
    script = "performance.mark('a'); for (const t = Date.now(); Date.now() - t < 200;);"
    page = write("page.html", f"<script>{script} performance.measure('spin', 'a')</script>")
    quiet = ["quic", "gpu", "background-networking", "component-update", "sync"]
    run(
        "chromium",
        "--headless",
        "--no-first-run",
        *["--no-sandbox"] * is_root,
        *(f"--disable-{feature}" for feature in quiet),
        f"--user-data-dir={Path.cwd()}/profile",
        "--trace-startup=blink.user_timing,toplevel",
        f"--trace-startup-format={form}",
        f"--trace-startup-file={Path.cwd()}/trace",
        "--trace-startup-duration=0",
        "--dump-dom",
        page.resolve().as_uri(),
    )
    assert value("SELECT duration_ns FROM ranges WHERE name = 'spin'", "trace") >= 198_000_000
    assert value("SELECT count(*) FROM threads WHERE name = 'CrRendererMain'", "trace") > 0
