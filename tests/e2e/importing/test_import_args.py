"""An import keeps each event's arguments under the file's own keys."""

import contextlib
import csv
import gzip
import json
import sqlite3
import struct
from collections import Counter, defaultdict

import foreign
import pytest
from foreign import database, event, span, trace, write
from harness import CORPUS, kymoprof, needs_corpus, tuples

EVENTS = " UNION ALL ".join(
    f"SELECT {name} AS name, arg_set FROM {table}"
    for table, name in [
        ("ranges", "name"),
        ("calls", "name"),
        ("kernels", "name"),
        ("transfers", "kind"),
    ]
)


def imported(path):
    """Imports the events, and returns each one's name and arguments."""
    sets = defaultdict(dict)
    for arg_set, key, text, number in tuples("SELECT arg_set, key, text, number FROM args", path):
        assert key not in sets[arg_set]
        sets[arg_set][key] = text if number is None else number
    return [(name, sets[arg_set]) for name, arg_set in tuples(EVENTS, path)]


def test_every_kind_of_json_value_is_kept():
    given = {"n": -3, "x": 0.1, "big": 2**64 - 1, "huge": 10**30, "text": 'é"', "empty": ""}
    given |= {"yes": True, "none": None, "list": [[1], []], 'q"\n': 1}
    given |= {"outer": {"inner": {"é": 1.5e-9}, "bare": {}}}
    wanted = {"n": -3, "x": 0.1, "big": str(2**64 - 1), "huge": str(10**30), "text": 'é"'}
    wanted |= {"empty": "", "yes": "true", "none": None, "list": "[[1],[]]", 'q"\n': 1}
    wanted |= {"outer.inner.é": 1.5e-9, "outer.bare": "{}"}
    many = {f"a key that is too long to be remembered with its layout {n}": n for n in range(70)}
    events = [span("a", 0, 1, **given), span("b", 1, 1, **given), span("many", 2, 1, **many)]
    events += [span("none", 3, 1), span("odd", 4, 1) | {"args": "__stripped__"}]
    assert dict(imported(trace("t.json", events))) == {
        "a": wanted,
        "b": wanted,
        "many": many,
        "none": {},
        "odd": {"args": "__stripped__"},
    }


def test_only_a_value_that_its_column_holds_is_left_out():
    place = {"device": 0, "stream": "0x7f", "cid": 4, "correlation": 5, "grid": [1, 2, 3]}
    events = [span("gemm", 0, 1, "kernel", **place, queued=0), span("op", 0, 1, **place)]
    assert dict(imported(trace("t.json", events))) == {
        "gemm": {"stream": "0x7f", "cid": 4, "queued": 0},
        "op": place | {"grid": "[1,2,3]"},
    }


@pytest.mark.parametrize(("begins", "ends"), ["BE", "be"])
def test_a_beginning_and_its_end_share_one_set_in_any_order(begins, ends):
    events = [
        event(ends, "outer", 9, id=1, args={"state": "done", "result": 2}),
        event(begins, "inner", 1, id=2, args={"depth": 1}),
        event(begins, "outer", 0, id=1, args={"state": "new", "url": "x" * 100}),
        event(ends, "inner", 2, id=2),
        event(begins, "open", 10, id=3, args={"left": 1}),
    ]
    assert dict(imported(trace("t.json", events))) == {
        "outer": {"url": "x" * 100, "state": "done", "result": 2},
        "inner": {"depth": 1},
        "open": {"left": 1},
    }


def test_perfettos_annotations_are_kept_with_their_types():
    def field(number, payload):
        is_bytes = isinstance(payload, bytes)
        key = number << 3 | 2 * is_bytes
        head = bytes([key] if key < 128 else [key & 127 | 128, key >> 7])
        return head + (bytes([len(payload)]) + payload if is_bytes else bytes([payload]))

    def named(name, value):
        return field(10, name) + value

    begin = field(9, 1) + field(23, b"draw") + field(4, named(b"on", field(2, 1)))
    begin += field(4, named(b"scale", b"\x29" + struct.pack("<d", 0.25)))
    begin += field(4, named(b"box", field(11, named(b"size", field(12, field(4, 3)) * 2))))
    end = field(9, 2) + field(4, named(b"result", field(17, 1)))
    packets = [
        field(8, 1) + field(11, begin),
        field(8, 2) + field(12, field(29, field(1, 1) + field(2, b"ok"))) + field(11, end),
    ]
    path = write("t.pftrace", b"".join(field(1, packet + field(10, 1)) for packet in packets))
    assert imported(path) == [
        ("draw", {"on": "true", "scale": 0.25, "box.size": "[3,3]", "result": "ok"})
    ]


def test_nvtx_events_keep_their_payload_category_and_colour():
    columns = "start end eventType text category color int64Value doubleValue binaryData"
    rows = [
        (1, 2, 59, "a", 3, 0xFF00FF00, -7, None, None),
        (3, None, 34, "b", *[None] * 3, 0.5, b"\0\1"),
    ]
    assert dict(imported(database("r.sqlite", NVTX_EVENTS=[columns, *rows]))) == {
        "a": {"category": 3, "color": 0xFF00FF00, "int64Value": -7},
        "b": {"doubleValue": 0.5, "binaryData": "0001"},
    }
    thread = struct.pack("<III", 6, 7, 0)
    path = database(
        "r.nvvp",
        StringTable=["_id_ value", (1, "range"), (2, "mark")],
        CUPTI_ACTIVITY_KIND_MARKER=[
            "id flags timestamp objectId name",
            *[(1, 2, 10, thread, 1), (2, 1, 15, thread, 2), (1, 4, 20, thread, 0)],
        ],
        CUPTI_ACTIVITY_KIND_MARKER_DATA=[
            "id flags payloadKind payload color category",
            (2, 1, 0, struct.pack("<d", 0.5), 9, 0),
            (1, 2, 4, struct.pack("<q", -7), 255, 3),
        ],
    )
    assert dict(imported(path)) == {
        "range": {"category": 3, "color": 255, "payload": -7},
        "mark": {"category": 0, "payload": 0.5},
    }


def test_ascends_further_columns_are_kept():
    header = "Name;Accelerator Core;Duration(us);Wait Time(us);Input Shapes;Task ID;Step Id;Type\n"
    assert imported(write("t.csv", header + "MatMul;AI_CORE;2,5;0,5;8,128;4;2;N/A\n")) == [
        ("MatMul", {"Step Id": 2, "Wait Time(us)": 0.5, "Input Shapes": "8,128", "Task ID": 4})
    ]
    path = database(
        "msprof_1.db",
        STRING_IDS=["id value", (1, "MatMul"), (2, "8,128")],
        TASK=["startNs endNs globalTaskId taskId", (1, 2, 5, 2)],
        COMPUTE_TASK_INFO=["globalTaskId name inputShapes", (5, 1, 2)],
    )
    assert imported(path) == [("MatMul", {"taskId": 2, "inputShapes": "8,128"})]


@pytest.mark.parametrize("kind", ["chrome", "perfetto", "sqlite"])
def test_our_own_exports_come_back_with_their_arguments(kind):
    # These keys have a meaning in some trace dialects or in our export. Here they must change no
    # column.
    loaded = {"size": 1, "level": "x", "name": "y", "step_num": 3, "args.a": 0.5, "style": "start"}
    events = foreign.torch_events()
    for number, given in enumerate(e for e in events if e["ph"] == "X"):
        given["args"] = {"cid": 99} | loaded | given["args"] | {"n": number, "none": None}
    kymoprof("import", "-o", "run", trace("t.json", events))
    kymoprof("export", "--type", kind, "-o", "exported", "run")
    assert sorted(imported("exported"), key=repr) == sorted(imported("run"), key=repr)
    assert all("args.a" in args for _, args in imported("exported") if args)
    for query in [
        "SELECT name, style, detail FROM ranges",
        "SELECT name, api, correlation FROM calls",
        "SELECT kind, bytes, correlation FROM transfers",
    ]:
        assert Counter(tuples(query, "exported")) == Counter(tuples(query, "run"))


IN_COLUMNS = {"correlation", "device", "stream", "grid", "block", "registers per thread", "bytes"}
IN_COLUMNS |= {"shared memory", "graph node id", "detail"}


def comparable(args, prefix=""):
    for key, item in args.items():
        if isinstance(item, dict) and item:
            yield from comparable(item, f"{prefix}{key}.")
        elif prefix or key not in IN_COLUMNS:
            if isinstance(item, bool | list | dict) or (isinstance(item, int) and item >= 2**63):
                item = json.dumps(item, ensure_ascii=False)
            yield prefix + key, "".join(item.split()) if isinstance(item, str) else item


def counted(sets):
    return Counter(filter(None, (frozenset(comparable(args)) for args in sets)))


@needs_corpus
@pytest.mark.parametrize(
    "name",
    [
        "kineto/a100-alexnet.json.gz",
        "kineto/mi250-rocm62.json.gz",
        "chrome/clang19-time-trace.json",
        "ascend/2026_ascend_pt/ASCEND_PROFILER_OUTPUT/trace_view.json",
    ],
)
def test_a_real_traces_arguments_are_those_that_python_reads(name):
    data = (CORPUS / name).read_bytes()
    document = json.loads(gzip.decompress(data) if name.endswith(".gz") else data)
    events = document["traceEvents"] if isinstance(document, dict) else document
    wanted = counted(
        e.get("args", {}) for e in events if e["ph"] in "Xib" and e["name"] != "[memory]"
    )
    assert wanted and counted(args for _, args in imported(CORPUS / name)) == wanted


@needs_corpus
def test_real_tables_give_the_arguments_that_python_reads():
    path = CORPUS / "ascend/rank1_ascend_pt/ASCEND_PROFILER_OUTPUT/kernel_details.csv"
    with path.open(newline="") as file:
        wanted = [(row["Type"], float(row["Wait Time(us)"])) for row in csv.DictReader(file)]
    found = [(args["Type"], args["Wait Time(us)"]) for _, args in imported(path)]
    assert wanted and Counter(found) == Counter(wanted)

    path = CORPUS / "nvprof/v14-onnxruntime.nvvp"
    with contextlib.closing(sqlite3.connect(f"file:{path}?immutable=1", uri=True)) as file:
        rows = file.execute("SELECT category, color FROM CUPTI_ACTIVITY_KIND_MARKER_DATA")
        wanted = Counter(rows)
    found = Counter((args["category"], args["color"]) for _, args in imported(path) if args)
    assert wanted and found == wanted
