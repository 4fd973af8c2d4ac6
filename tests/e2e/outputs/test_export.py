"""Checks the exports by reading them with independent readers."""

import collections
import contextlib
import gzip
import json
import sqlite3
import subprocess
from pathlib import Path

import foreign
import pytest
from exported import decode_raw, export
from foreign import event, span, torch_trace, trace, write
from harness import KYMOPROF, kymoprof, program, rows, run, totals, tuples

pytestmark = pytest.mark.reading

TYPES = ["perfetto", "chrome", "pprof", "folded", "sqlite"]
ODD_NAMES = [
    b'quote " \\ back',
    b"new\nline",
    b"bad \xff\xc3",
    "한글".encode(),
    b"'); DROP TABLE x; --",
]


def strict_json(path):
    def refuse(word):
        raise ValueError(word)

    return json.loads(path.read_bytes().decode(), parse_constant=refuse)


def perfetto_slices(path):
    """Pairs beginnings with ends as Perfetto does: sorted by time, with a stack for each track."""
    packets = [dict(packet) for _, packet in decode_raw(path.read_bytes())]
    tracks = {dict(packet[60])[1] for packet in packets if 60 in packet}
    names = {
        dict(entry)[1]: dict(entry)[2]
        for packet in packets
        for table, entry in packet.get(12, [])
        if table == 2
    }
    stacks, slices = collections.defaultdict(list), []
    for packet in sorted(
        (packet for packet in packets if 11 in packet), key=lambda packet: packet[8]
    ):
        fields = dict(packet[11])
        assert fields[11] in tracks
        if fields[9] == 1:
            slices.append(
                {
                    "name": names.get(fields.get(10)),
                    "start": packet[8],
                    "duration": None,
                    "flow": fields.get(47),
                }
            )
            stacks[fields[11]].append(slices[-1])
        elif fields[9] == 2:
            begun = stacks[fields[11]].pop()
            begun["duration"] = packet[8] - begun["start"]
    return slices


@pytest.mark.parametrize("kind", ["perfetto", "chrome", "sqlite"])
def test_export_then_import_keeps_counts_and_totals(kind):
    for path in foreign.every_format():
        sampled = tuples("SELECT kind FROM samples WHERE time_ns IS NOT NULL LIMIT 1", path)
        if kind != "perfetto":
            assert totals(export(kind, path)) == totals(path), path
        else:
            only = sampled[0][0] if sampled else "none"
            words = ["--kind", only] if sampled else []
            if sampled or tuples("SELECT 1 FROM kernels", path):
                assert totals(export(kind, path, *words)) == totals(path, only), path


@pytest.mark.parametrize("kind", ["pprof", "folded"])
def test_stacks_keep_their_counts(kind):
    query = "SELECT stack, sum(iif(unit = 'samples', weight, 1)) FROM samples GROUP BY 1"
    for path in (write("a", foreign.FOLDED), write("b", foreign.cpu_pprof()), foreign.nsys()):
        assert tuples(query, export(kind, path)) == tuples(query, path)


def test_pprof_keeps_time_lines_and_inlined_calls():
    query = (
        "SELECT weight_ns, weight, depth, f.function, f.module, file, line, inlined"
        " FROM samples JOIN frames f USING (stack_id) ORDER BY 1, 3"
    )
    path = write("cpu", foreign.cpu_pprof())
    assert tuples(query, export("pprof", path)) == tuples(query, path)
    fields = decode_raw(gzip.decompress(Path("exported").read_bytes()))
    assert [number for number, _ in fields].count(2) == 2


@pytest.mark.parametrize("kind", ["perfetto", "chrome", "sqlite"])
def test_ranks_with_one_pid_stay_apart(kind):
    for rank in (0, 1):
        torch_trace(f"job/{rank}.json", rank=rank)
    exported = export(kind, "job")
    assert totals(exported) == totals("job")
    joined = (
        "SELECT count(*), count(DISTINCT process)"
        " FROM kernels JOIN calls USING (process, correlation)"
    )
    assert tuples(joined, exported) == [(6, 2)]
    listed = json.loads(kymoprof("query", "--format", "json", exported).stdout)
    assert [(row["Rank ID"], row["Iteration Number"]) for row in listed] == [(0, 3), (1, 3)]


def test_tensorflows_steps_come_back_once():
    labels = [foreign.label("/device:GPU:0", 1), foreign.label("Steps", 1, 91)]
    path = trace("t.json", [*labels, span("train 12", 2, 6, tid=91)])
    assert tuples("SELECT device, iteration FROM iterations", export("chrome", path)) == [(0, 12)]


def test_chrome_has_pytorchs_conventions_and_an_arrow_for_each_launch():
    events = strict_json(export("chrome", torch_trace()))["traceEvents"]
    kernel = next(e for e in events if e.get("cat") == "kernel")
    assert (kernel["ph"], kernel["name"], kernel["ts"], kernel["dur"], kernel["args"]["grid"]) == (
        "X",
        "gemm",
        5,
        10,
        [8, 2, 1],
    )
    places = {(e["pid"], e["tid"], e["ts"]): e["name"] for e in events if e["ph"] == "X"}
    arrows = collections.defaultdict(list)
    for e in events:
        if e["ph"] in "sf":
            arrows[e["id"]].append((e["ph"], places[e["pid"], e["tid"], e["ts"]]))
    assert list(arrows.values()) == [[("s", "cudaLaunchKernel"), ("f", "gemm")]] * 3


def test_perfetto_has_a_flow_from_each_launch_to_its_kernel():
    flows = collections.defaultdict(list)
    for found in perfetto_slices(export("perfetto", torch_trace())):
        flows[found["flow"]].append(found["name"])
    del flows[None]
    assert list(flows.values()) == [["cudaLaunchKernel", "gemm"]] * 3


def test_perfetto_slices_survive_ties_and_overlaps():
    spans = [(10, 5), (10, 20), (15, 15), (30, 0), (30, 10), (35, 20), (40, 1), (0, 100)]
    spans += [(200 + n, 100) for n in range(80)]
    events = [span(f"range_{start}_{length}", start, length) for start, length in spans]
    path = trace("t.json", [*events, event("B", "range_open", 36)])
    wanted = tuples("SELECT name, start_ns, duration_ns FROM ranges ORDER BY 1", path)
    found = perfetto_slices(export("perfetto", path))
    assert sorted((s["name"], s["start"], s["duration"]) for s in found) == wanted


def test_perfetto_counts_all_the_samples_that_a_row_stands_for():
    samples = [{"tid": 1, "ts": n, "name": "cycles", "sf": "a", "weight": n} for n in (3, 4)]
    path = trace("t.json", [], samples=samples, stackFrames={"a": {"name": "main"}})
    assert tuples("SELECT weight FROM samples ORDER BY 1", export("perfetto", path)) == [(3,), (4,)]


def test_kernels_with_no_times_are_laid_end_to_end():
    found = perfetto_slices(export("perfetto", write("ncu.csv", foreign.NCU_CSV)))
    assert [(s["start"], s["duration"]) for s in found] == [(0, 12500), (12500, 1234568)]


@pytest.mark.parametrize("kind", ["perfetto", "chrome", "sqlite"])
def test_an_incomplete_report_comes_back_as_incomplete(kind):
    cut = write("cut.json", torch_trace().read_bytes()[:2000])
    assert tuples("SELECT complete FROM sources", export(kind, cut)) == [(0,)]


def test_a_link_to_standard_output_is_written_through():
    Path("link").symlink_to("/proc/self/fd/1")
    run(
        "sh",
        "-c",
        '"$0" export --type folded -f -o link "$1" > out',
        KYMOPROF,
        write("a", "x;y 1\n"),
    )
    assert Path("link").is_symlink() and Path("out").read_text() == "x;y 1\n"


def test_sqlite_has_what_sql_shows():
    run(program("make_report"), "run.kymo", "20")
    path = export("sqlite", "run.kymo")
    assert run("sqlite3", path, "PRAGMA integrity_check").stdout == "ok\n"
    tables = [name for (name,) in tuples("SELECT name FROM sqlite_master")]
    assert len(tables) == 23
    for table in tables:
        assert json.loads(
            run("sqlite3", "-json", path, f"SELECT * FROM {table}").stdout or "[]"
        ) == rows(f"SELECT * FROM {table}")


@pytest.mark.parametrize("kind", ["perfetto", "chrome", "sqlite"])
def test_a_filter_narrows_an_export(kind):
    assert tuples(
        "SELECT correlation FROM kernels",
        export(kind, torch_trace(), "--from", "30us", "--to", "85us"),
    ) == [(3,)]


@pytest.fixture
def odd_trace():
    names = [name.decode(errors="surrogateescape") for name in ODD_NAMES]
    events = [
        span(name, 1, 1, cat, **{"detail": name}) for name in names for cat in ("kernel", name)
    ]
    events += [event("P", "cpu", 1, sf=n, args={"weight_ns": 5}) for n in range(len(names))]
    events += [
        foreign.label(names[2], 1),
        foreign.label(names[1], 1, 1),
        event("C", names[0], 1, args={"value": 1}),
    ]
    frames = {n: {"name": name, "category": name} for n, name in enumerate(names)}
    text = json.dumps({"stackFrames": frames, "traceEvents": events}, ensure_ascii=False)
    return write("odd.json", text.encode(errors="surrogateescape"))


@pytest.mark.parametrize("kind", TYPES)
def test_odd_names_break_nothing(kind, odd_trace):
    path, names = export(kind, odd_trace), {name.decode(errors="replace") for name in ODD_NAMES}
    if kind == "chrome":
        assert names <= {e["name"] for e in strict_json(path)["traceEvents"]}
    elif kind == "sqlite":
        with contextlib.closing(sqlite3.connect(path)) as connection:
            assert {name for (name,) in connection.execute("SELECT name FROM kernels")} == names
    elif kind == "folded":
        assert len(path.read_text().splitlines()) == len(names)
    else:
        assert decode_raw(
            gzip.decompress(path.read_bytes()) if kind == "pprof" else path.read_bytes()
        )
    functions = {name for (name,) in tuples("SELECT function FROM samples", path)}
    assert len(functions) == len(names) and (kind == "folded" or functions == names)


@pytest.mark.parametrize("kind", TYPES)
def test_a_pipe_gets_the_same_bytes_and_a_full_disk_is_an_error(kind):
    path = foreign.nsys()
    words = [KYMOPROF, "export", "--type", kind]
    assert (
        subprocess.run([*words, path], capture_output=True, check=True).stdout
        == export(kind, path).read_bytes()
    )
    result = run(*words, "-o", "/dev/full", path, check=False)
    assert result.returncode == 1 and "No space" in result.stderr


def test_what_a_format_has_no_place_for_is_a_warning():
    for kind, path, left_out in [
        ("chrome", write("ncu.csv", foreign.NCU_CSV), "kernel_metrics"),
        ("perfetto", write("stacks", foreign.FOLDED), "samples without times"),
        ("pprof", torch_trace(), "no samples"),
    ]:
        assert left_out in kymoprof("export", "-f", "--type", kind, "-o", "out", path).stderr
