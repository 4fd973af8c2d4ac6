"""The stated limits of an import, under caps on memory and CPU time."""

import gzip
import json
import os
import struct
import subprocess
from string import ascii_uppercase, digits

import foreign
import import_samples
import pytest
from foreign import message, varint, write
from harness import KYMOPROF, coverage, kymoprof, run, value

pytestmark = pytest.mark.reading

MIB = 1 << 20
NAME = "n" * 1_000_000
slow = pytest.mark.slow


def is_sanitized():
    return b"__asan_init" in KYMOPROF.read_bytes()


def capped(path, memory_mib=400):
    """Runs a command under caps that only catch runaways. Sanitizers reserve terabytes of
    addresses."""
    caps = "ulimit -t 100" if is_sanitized() else f"ulimit -t 20 -v {memory_mib << 10}"
    words = (KYMOPROF, "import", "-o", "run", path)
    return run("bash", "-c", f'{caps}; exec "$@"', "bash", *words, check=False)


def check_refused(contents, *words, memory_mib=400):
    result = capped(write("my input", contents), memory_mib)
    assert result.returncode == 1 and not os.path.exists("run.kymo"), result.stderr
    for word in ("my input", *words):
        assert word in result.stderr


def zstd(data, *options):
    return subprocess.run(
        ["zstd", "-c", *options], input=data, capture_output=True, check=True
    ).stdout


def inflating(start, filler, mebibytes, compress=gzip.compress):
    return compress(start) + compress(filler * (MIB // len(filler))) * mebibytes


def test_a_file_may_be_compressed_four_times_and_no_more():
    packed = zstd(gzip.compress(zstd(gzip.compress(foreign.FOLDED.encode()))))
    assert value("SELECT count(*) FROM samples", write("four", packed)) == 3
    check_refused(zstd(packed), "more than 4 times", "decompress it first")


@pytest.mark.parametrize(
    "make",
    [
        lambda: inflating(b"[", b" ", 10_000, zstd),
        lambda: gzip.compress(inflating(b"SQLite format 3\0", b"\0", 1000)),
        # The inner decoder skips all of this padding, and produces no output for it.
        lambda: zstd(gzip.compress(b"a;b 1\n")) + inflating(b"\0", b"\0", 10_000, zstd),
    ],
    ids=["zstd", "gzip twice", "padding"],
)
def test_what_decompresses_to_far_too_much_is_refused(make):
    check_refused(make(), "more than 10,000 times its size", "decompress it first")


def test_what_gzip_compresses_best_is_still_read():
    path = write("long", inflating(b"a;b 1\n", b" " * 1023 + b"\n", 80))
    assert capped(path).returncode == 0 and value("SELECT count(*) FROM samples") == 1


def test_a_zstd_window_that_is_too_large_gets_its_command():
    check_refused(zstd(foreign.FOLDED.encode(), "--long=28"), "128 MiB", "zstd -d --long=31")


def nested(depth):
    return '[{"ph":"i","ts":1,"args":{"a":' + "[" * depth + "]" * depth + "}}]"


def test_json_may_nest_512_deep_and_no_more():
    assert value("SELECT count(*) FROM ranges", write("deep", nested(512))) == 1
    check_refused(nested(513), "column 543", "more than 512 deep")


@slow
@pytest.mark.parametrize(
    ("start", "filler"),
    [
        (b'[{"ph":"X","name":"', b"a"),
        (b'{"traceEvents":[],"samples":[', b"1,"),
        (b'{"nodes":[{"callFrame":', b" "),
        (foreign.FOLDED.encode(), b"a"),
        (foreign.OP_SUMMARY.encode() + b'0,5,2,"', b"a" * (MIB - 1) + b"\n"),
        (foreign.gperftools(), b"\n"),
        (gzip.decompress(foreign.cpu_pprof()), message((6, b"ab"))),
        (import_samples.protobufs()["events.pftrace"] + b"\n" + varint(2**62), b"a"),
    ],
    ids=["event", "list", "v8", "line", "cell", "gperftools", "pprof", "perfetto"],
)
def test_a_piece_of_more_than_512_mib_is_refused(start, filler):
    contents = inflating(start, filler, 600)
    check_refused(contents, "more than 512 MiB", "split it", memory_mib=1600)


@pytest.mark.skipif(is_sanitized(), reason="a sanitizer can't run under a cap on memory")
def test_a_piece_that_does_not_fit_the_memory_is_named():
    check_refused(inflating(b'[{"ph":"', b"a", 500), "out of memory", memory_mib=200)


@slow
def test_more_than_4_million_threads_are_refused():
    events = ",".join(f'{{"ph":"i","ts":1,"tid":{tid}}}' for tid in range(1 << 22))
    check_refused(f"[{events}]", "more than 4,194,304", "record less", memory_mib=1000)


def test_text_may_fill_the_first_mib_and_no_more():
    line = "x" * 1023 + "\n"
    assert value("SELECT count(*) FROM kernels", write("a", line * 1000 + foreign.NCU_CSV)) == 2
    check_refused("==PROF==\n" + line * 1100 + foreign.NCU_CSV, "first MiB", "--log-file")


def with_cell_of_lines(count):
    return foreign.OP_SUMMARY.replace("MatMul", '"' + "\n".join(['""' * 500] * count) + '"')


def test_a_row_may_have_1000_lines_and_no_more():
    assert value("SELECT count(*) FROM kernels", write("a", with_cell_of_lines(1000))) == 2
    check_refused(with_cell_of_lines(1001), "line 2", "within 1,000 lines")


@slow
def test_a_row_of_many_lines_is_not_split_again_for_each():
    cell = '"' + '""' * 5_000_000 + "\n" * 999 + '"'
    assert capped(write("a", foreign.OP_SUMMARY.replace("MatMul", cell))).returncode == 0


def test_an_events_arguments_are_not_parsed_again_for_each_metric():
    args = f'"host pid":"{"0" * 1_000_000}",' + '"a":1,' * 100_000
    event = f'[{{"ph":"X","ts":1,"cat":"cuda_profiler_range","args":{{{args}}}}}]'
    assert capped(write("a", event)).returncode == 0
    assert value("SELECT count(*) FROM kernel_metrics") == 100_000


def raw_page(metrics, rows):
    return "ID,Process ID,Kernel Name" + ",m" * metrics + "\n" + rows


def test_a_header_may_have_65536_columns_and_no_more():
    path = write("a", raw_page(65533, "0,1,k" + ",1" * 65533 + "\n"))
    assert value("SELECT count(*) FROM kernel_metrics", path) == 65533
    check_refused(raw_page(65534, ""), "line 1", "more than 65,536 columns")


def test_a_short_row_has_only_its_own_metrics():
    assert capped(write("a", raw_page(60000, "0,1,k,5\n" * 3000))).returncode == 0
    assert value("SELECT count(*) FROM kernel_metrics") == 3000


def test_long_names_and_deep_stacks_are_cut_and_counted():
    path = write("stacks", "a;b 1\n" + "n" * (MIB + 1) + " 2\n" + "f;" * 65540 + "f 3\n")
    assert capped(path).returncode == 0
    assert value("SELECT length(function) FROM samples WHERE weight = 2") == MIB
    detail = coverage("import")["detail"]
    assert "deeper than 65,536 (5)" in detail and "longer than 1 MiB (1)" in detail


def test_a_symbol_that_would_demangle_to_terabytes_stays_as_it_is():
    symbol = "_Z1f1AIiiE" + "".join(f"S_IS{n}_S{n}_E" for n in digits + ascii_uppercase)
    assert capped(write("a", foreign.PERF_SCRIPT.replace("inner", symbol))).returncode == 0
    assert value("SELECT function FROM samples LIMIT 1") == symbol


def test_values_past_a_pprofs_64th_are_counted():
    path = write("a", foreign.pprof([(f"v{n}", "count") for n in range(70)], [([1], [1] * 70)]))
    assert value("SELECT count(*) FROM samples", path) == 64
    assert "after the first 64 (6)" in coverage("import", path)["detail"]


@pytest.mark.parametrize(
    "contents",
    [
        foreign.gperftools()[:48] + struct.pack("<Q", 2**64 - 1),
        gzip.decompress(foreign.cpu_pprof()) + b"\x12" + varint(2**63),
        import_samples.protobufs()["events.pftrace"] + b"\n" + varint(2**63),
    ],
    ids=["gperftools", "pprof", "perfetto"],
)
def test_a_huge_count_is_only_a_cut(contents):
    result = capped(write("a", contents))
    assert result.returncode == 0 and "truncated" in result.stderr


def test_a_folder_that_is_too_deep_is_named():
    foreign.torch_trace("a/" * 256 + "t.json")
    foreign.torch_trace("a/" * 255 + "t.json")
    result = kymoprof("query", "--format", "json", ".")
    assert len(json.loads(result.stdout)) == 1 and "256 deep" in result.stderr


def counter_series():
    series = '"a":1,' * 200_000
    return f'[{{"ph":"C","ts":1,"name":"{NAME}","args":{{{series}}}}}]'


def chain_of_frames():
    frames = {n: {"name": "f", "parent": n - 1} for n in range(1, 15_000)}
    return json.dumps({"stackFrames": frames, "samples": [{"sf": n} for n in frames]})


def ring_of_frames():
    frames = {n: {"parent": n} for n in range(1, 100_000)}
    return json.dumps({"stackFrames": frames, "samples": [{"sf": n} for n in frames]})


def interned_name():
    name = import_samples.entry(2, 1, (2, NAME.encode()))
    event = import_samples.perfetto(import_samples.track_event(1, 3, (10, 1)))
    return import_samples.perfetto([(12, message(name))]) + event * 100_000


def inlined_lines():
    location = message((4, message((1, 9), *[(4, b"")] * 50_000)))
    return foreign.pprof(foreign.CPU_TYPES, [([9] * 100_000, [1, 1])]) + location


def falling_mappings():
    lines = (f"{n:x}0-{n:x}8\n" for n in range(1_000_000, 0, -1))
    return foreign.gperftools() + "".join(lines).encode()


def long_column_name():
    return f"Op Name,Task Type,Task Duration(us),{NAME}\n" + "a,b,1,\n" * 200_000


def long_string():
    calls = ["nameId", *[(1,)] * 100_000]
    return foreign.database("db", StringIds=["id value", (1, NAME)], OSRT_API=calls).read_bytes()


def shared_pages(table="SOMETHING_NEW"):
    """The table's B-tree has eight levels, and all 100 child links of a page lead to the same
    page."""
    page_bytes, links = 4096, 100
    data = foreign.database("db", StringIds=["id"], **{table: ["start", (1,)]}).read_bytes()
    start, leaf = data[: 2 * page_bytes], data[2 * page_bytes :]

    def interior(child):
        cells = b"".join(struct.pack(">IB", child, key) for key in range(links))
        first = page_bytes - len(cells)
        places = (first + 5 * link for link in range(links))
        header = struct.pack(f">BHHHBI{links}H", 5, 0, links, first, 0, child, *places)
        return header.ljust(first, b"\0") + cells

    pages = start + b"".join(interior(child) for child in range(4, 12)) + leaf
    return pages[:28] + struct.pack(">I", len(pages) // page_bytes) + pages[32:]


def sorted_shared_pages():
    return shared_pages("SCHED_EVENTS")


GROWING = (
    *(inlined_lines, counter_series, chain_of_frames, ring_of_frames, interned_name),
    *(falling_mappings, long_column_name, long_string, sorted_shared_pages),
)


@pytest.mark.parametrize("make", [shared_pages, *(pytest.param(f, marks=slow) for f in GROWING)])
def test_work_that_would_grow_far_faster_than_the_file_is_refused(make):
    check_refused(make(), "more than 1,000 times its size", "export it again")


@slow
def test_a_deep_recursion_that_is_sampled_at_every_depth_is_read():
    frames = {n: {"name": "f", "parent": n - 1} for n in range(1, 2001)}
    path = foreign.trace("a", [], stackFrames=frames, samples=[{"sf": n} for n in frames])
    assert capped(path).returncode == 0 and value("SELECT count(*) FROM samples") == 2000
