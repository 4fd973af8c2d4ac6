"""The arguments of events, in SQL and in the exports."""

import base64
import json
import re
import sqlite3
import struct
import zlib
from pathlib import Path

import pytest
from foreign import span, trace
from harness import REPORT, kymoprof, program, run, tuples, value

pytestmark = pytest.mark.reading

TABLES = ("ranges", "calls", "kernels", "transfers")
# What make_report gives the rows of each table, in turn.
FIRST = {"shape": "[2, 3]", "step": 1, "loss": 0.25}
SECOND = FIRST | {
    "step": 2,
    "<img src=x>": '</script>"\\\n바탕',
    "correlation": "007",
    "args.least": -(2**63),
    "nothing": None,
    "api_key": "***",
    "url": "postgres://bob:***@db",
}
ARGUMENTS = "SELECT key, coalesce(text, number) FROM {} JOIN args USING (source, arg_set) WHERE {}"
EXPORTED_KEYS = {"correlation": "args.correlation", "args.least": "args.args.least"}


@pytest.fixture(autouse=True)
def report():
    run(program("make_report"), REPORT, "6")


def export(kind, *words):
    kymoprof("export", "--type", kind, "-o", kind, *words, REPORT)
    return Path(kind)


def test_sql_joins_events_with_sets_that_are_stored_once():
    for table in TABLES:
        assert tuples(ARGUMENTS.format(table, "start_ns = 2000000")) == list(SECOND.items())
        assert value(f"SELECT count(*) FROM {table} WHERE arg_set IS NULL") == 2
    assert value("SELECT count(*) FROM args") == len(FIRST) + len(SECOND)
    assert tuples("SELECT text, number FROM args WHERE key = 'correlation'") == [("007", None)]
    for absent in (0, 3, -1, 1.5, 2**32 + 1, 2**63 - 1):
        assert value(f"SELECT count(*) FROM args WHERE arg_set = {absent}") == 0


def test_merged_sources_keep_their_sets_apart():
    run(program("make_report"), "other.kymo", "2")
    kymoprof("merge", "-o", "merged.kymo", "other.kymo", REPORT)
    query = "SELECT k.source, count(*) FROM kernels k JOIN args USING (arg_set) GROUP BY 1"
    assert tuples(query, "merged.kymo") == [(0, len(FIRST)), (1, 2 * (len(FIRST) + len(SECOND)))]


def test_an_sqlite_export_of_a_part_holds_only_the_arguments_of_that_part():
    whole = sqlite3.connect(export("sqlite"))
    found = whole.execute(ARGUMENTS.format("calls", "start_ns = 2000000")).fetchall()
    assert dict(found) == SECOND
    part = sqlite3.connect(export("sqlite", "-f", "--from", "1ms", "--to", "2ms"))
    assert dict(part.execute("SELECT key, coalesce(text, number) FROM args")) == FIRST


def test_a_chrome_export_has_arguments_after_the_columns():
    events = json.loads(export("chrome").read_text())["traceEvents"]
    found = {
        each["cat"]: each["args"] for each in events if each["ph"] == "X" and each["ts"] == 2000
    }
    assert (found["range"]["correlation"], found["range"]["args.args.least"]) == ("007", -(2**63))
    carried = [(EXPORTED_KEYS.get(key, key), value) for key, value in SECOND.items()]
    for category in ("api_call", "kernel", "gpu_memcpy"):
        assert list(found[category].items())[-len(carried) :] == carried
        assert isinstance(found[category]["correlation"], int)
    columns = ("message_bytes", "peer", "communicator", "collective", "collective_ranks", "polls")
    stored = tuples(f"SELECT {', '.join(columns)} FROM calls WHERE start_ns = 2000000")
    assert [tuple(found["api_call"][name] for name in columns)] == stored


def take_varint(data, offset):
    number = shift = 0
    while data[offset] > 127:
        number, shift, offset = number | (data[offset] & 127) << shift, shift + 7, offset + 1
    return number | data[offset] << shift, offset + 1


def fields(data):
    """The numbers and values of a protocol buffer's fields. Fixed-size values stay bytes."""
    offset = 0
    while offset < len(data):
        tag, offset = take_varint(data, offset)
        number, offset = (8, offset) if tag & 7 == 1 else take_varint(data, offset)
        yield tag >> 3, data[offset : offset + number] if tag & 7 else number
        offset += number if tag & 7 else 0


def nested(data, *numbers):
    found = [data]
    for number in numbers:
        found = [part for each in found for field, part in fields(each) if field == number]
    return found


def annotation_value(annotation):
    if 4 in annotation:
        return annotation[4] - (annotation[4] >> 63 << 64)
    if 5 in annotation:
        return struct.unpack("<d", annotation[5])[0]
    return annotation[6].decode() if 6 in annotation else None


def test_a_perfetto_export_has_arguments_as_annotations():
    trace = export("perfetto").read_bytes()
    entries = [dict(fields(entry)) for entry in nested(trace, 1, 12, 3)]
    names = {entry[1]: entry[2].decode() for entry in entries}
    carried = [(EXPORTED_KEYS.get(key, key), value) for key, value in SECOND.items()]
    matches = 0
    for event in nested(trace, 1, 11):
        annotations = [dict(fields(each)) for each in nested(event, 4)]
        found = [(names[each[1]], annotation_value(each)) for each in annotations]
        matches += found[-len(carried) :] == carried
    assert matches == 2 * len(("calls", "kernels", "transfers"))


def test_timelines_tell_which_gpu_a_mig_instance_is_part_of():
    device, parent = value("SELECT min(device) FROM kernels"), 40
    with sqlite3.connect(export("sqlite")) as database:
        database.execute("UPDATE devices SET device = ?, parent = ?", (device, parent))
    kymoprof("import", "-f", "-o", REPORT, "sqlite")
    events = json.loads(export("chrome").read_text())["traceEvents"]
    [described] = [each["args"] for each in events if "parent" in each.get("args", {})]
    assert described["parent"] == parent and described["name"].startswith(f"Device {device}")
    tracks = [nested(track, 8) for track in nested(export("perfetto").read_bytes(), 1, 60, 3)]
    [labels] = [labels for labels in tracks if f"parent {parent}".encode() in labels]
    assert labels[-1] == f"device {device}".encode()


def test_a_page_keeps_16_mib_of_arguments_and_warns_of_the_rest():
    def export_page(count):
        events = [span("op", n, 1, text=str(n).ljust(1 << 19, ".")) for n in range(count)]
        said = kymoprof("export", "-f", "--type", "html", "-o", "page", trace("t.json", events))
        packed = re.search(r'id="data">(.*)</script>', Path("page").read_text())[1]
        cells = json.loads(zlib.decompress(base64.b64decode(packed)))["cells"]
        return said.stderr, len(cells["args"]), cells["lanes"][0]["arg_sets"]

    said, kept, numbers = export_page(34)
    assert "at most 16.8 MB of arguments" in said
    assert (kept, numbers) == (32, [*range(1, 33), -1, -1])
    said, kept, _ = export_page(32)
    assert "arguments" not in said and kept == 32
