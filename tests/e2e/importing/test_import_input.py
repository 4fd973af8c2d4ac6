"""Files as people really have them: compressed, saved again, cut, malformed, or many at once."""

import csv
import gzip
import hashlib
import io
import json
import os
import pty
import random
import re
import shlex
import signal
import sqlite3
import subprocess
import termios
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import foreign
import pytest
from foreign import torch_trace, write
from harness import (
    KYMOPROF,
    coverage,
    kymoprof,
    open_files_here,
    program,
    read_until_closed,
    run,
    started,
    totals,
    tuples,
    value,
    wait_until,
)

pytestmark = pytest.mark.reading


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


def in_two(compress):
    return lambda data: compress(data[:50]) + compress(data[50:])


@pytest.mark.parametrize(
    "compress",
    [gzip.compress, zstd, in_two(gzip.compress), in_two(zstd)],
    ids=["gzip", "zstd", "members", "frames"],
)
def test_every_format_is_told_by_its_contents_through_compression(compress):
    run(program("make_report"), "own.kymo", "5")
    for path in [*foreign.every_format(), Path("own.kymo")]:
        assert totals(write("misnamed.txt", compress(path.read_bytes()))) == totals(path), path


def test_a_pipe_is_read_like_a_file():
    for path in foreign.every_format():
        run("sh", "-c", 'cat "$1" | "$0" import -o - - > piped.kymo', KYMOPROF, path)
        assert totals("piped.kymo") == totals(path), path


def test_a_named_pipe_is_read_and_one_with_no_writer_is_an_error():
    os.mkfifo("pipe")
    with started("sh", "-c", 'cat "$0" > pipe', torch_trace()):
        assert value("SELECT count(*) FROM kernels", "pipe") == 3
    assert "pipe is empty" in kymoprof("stats", "pipe", check=False).stderr


def in_europe(text):
    """Rewrites a CSV as a spreadsheet with decimal commas would save it, with every row padded."""
    rows, out = list(csv.reader(io.StringIO(text))), io.StringIO()
    for row in rows:
        cells = [
            cell.translate({46: 44, 44: 46}) if re.fullmatch(r"[\d.,]+\s*", cell) else cell
            for cell in row
        ]
        csv.writer(out, delimiter=";").writerow(cells + [""] * (max(map(len, rows)) - len(row)))
    return out.getvalue()


def with_tabs(text):
    out = io.StringIO()
    csv.writer(out, delimiter="\t").writerows(csv.reader(io.StringIO(text)))
    return out.getvalue()


TEXT_FORMS = {
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "cr cr lf": lambda text: text.replace("\n", "\r\r\n"),
    "mixed breaks": lambda text: re.sub(r"(?<=[^\n])\n(?=[^\n])", "\r", text, count=2),
    "utf-16": lambda text: text.encode("utf-16"),
    "no last break": lambda text: text.rstrip("\n"),
}
CSV_FORMS = {
    "semicolons": in_europe,
    "tabs": with_tabs,
    "lines above": lambda text: 'sep=,\n"My run, 2.5 GHz\n\n,,,\n' + text + "\n,,,\n",
    "all at once": lambda text: "\ufeffRun 1;;\r\n" + in_europe(text),
}
SHEETS = {"nvprof": foreign.NVPROF_CSV, "ncu": foreign.NCU_CSV, "ascend": foreign.OP_SUMMARY}
OTHER_TEXTS = {
    "text": foreign.NVPROF_TEXT,
    "perf": foreign.PERF_SCRIPT,
    "folded": foreign.FOLDED,
    "json": json.dumps(foreign.torch_events(), indent=1),
}


@pytest.mark.parametrize(
    ("name", "form"),
    [(name, form) for name in SHEETS | OTHER_TEXTS for form in TEXT_FORMS]
    + [(name, form) for name in SHEETS for form in CSV_FORMS],
)
def test_a_file_that_was_saved_again_reads_the_same(name, form):
    text = (SHEETS | OTHER_TEXTS)[name]
    clean, saved = write("clean", text), write("saved", (TEXT_FORMS | CSV_FORMS)[form](text))
    assert totals(saved) == totals(clean)
    assert tuples("SELECT * FROM kernel_metrics", saved) == tuples(
        "SELECT * FROM kernel_metrics", clean
    )
    assert value("SELECT complete FROM sources", saved) == 1


def test_a_thousands_mark_is_told_from_the_files_other_numbers():
    text = "Op Name;Task Type;Task Duration(us)\na;AI_CORE;1.234\nb;AI_CORE;0,5\n"
    assert tuples("SELECT duration_ns FROM kernels", write("t.csv", text)) == [(1234000,), (500,)]


def test_numbers_that_disagree_on_the_decimal_mark_are_not_outvoted():
    header = "ID;Kernel Name;Metric Name;Metric Value\n"
    rows = "0;k;a;0,5\n0;k;b;0,25\n0;k;c;1.024\n"
    assert value("SELECT max(value) FROM kernel_metrics", write("agree", header + rows)) == 1024
    result = kymoprof("stats", write("differ", header + rows + "0;k;d;0.5\n"), check=False)
    assert result.returncode == 1 and "line 4" in result.stderr
    assert "1.024 may have a decimal mark or a thousands mark" in result.stderr


@pytest.mark.parametrize("ending", ["\n", "\r", "\r\n"])
def test_lines_are_counted_alike_with_any_break_and_across_reads(ending):
    lines = [f"main;f{n} 1" for n in range(150_000)]
    result = kymoprof("stats", write("bad", ending.join([*lines, "a;b", ""]).encode()), check=False)
    assert "line 150001, column 4" in result.stderr


def test_a_quoted_cell_may_span_lines():
    path = write("t.csv", foreign.OP_SUMMARY.replace("MatMul", '"Mat\n""Mul"""'))
    assert tuples("SELECT name FROM kernels", path) == [('Mat\n"Mul"',), ("hcom_allReduce__1",)]


def test_a_trace_that_is_cut_anywhere_yields_its_whole_events():
    events = [json.dumps(foreign.span('a "b"', n, 1.5, flag=True, list=[-1e-3])) for n in range(3)]
    text = '{"traceEvents": [' + ", ".join(events) + '], "n": 12}'
    ends = [text.index(event) + len(event) for event in events]
    for size in range(ends[0], len(text), 2):
        result = kymoprof(
            "sql",
            "--format",
            "csv",
            write("cut.json", text[:size]),
            "SELECT count(*), complete FROM ranges, sources",
        )
        assert result.stdout.split()[1] == f"{sum(end <= size for end in ends)},0"
        assert "warning: cut.json is incomplete" in result.stderr


@pytest.mark.parametrize(
    "compress",
    [gzip.compress, zstd, lambda data: data + bytes(len(data))],
    ids=["gzip", "zstd", "zeros"],
)
def test_a_cut_stays_a_warning_in_the_imported_report(compress):
    data = torch_trace(steps=range(30, 900)).read_bytes()
    packed = compress(data)
    cut = (
        packed[: len(packed) // 2] if len(packed) < len(data) else compress(data[: len(data) // 2])
    )
    assert "truncated" in kymoprof("import", "-o", "run", write("cut", cut)).stderr
    assert "truncated" in kymoprof("stats", "run").stderr
    assert 100 < value("SELECT count(*) FROM kernels") < 800
    assert coverage("import")["status"] == "partial"


@pytest.mark.parametrize(
    ("contents", "table", "count"),
    [
        (foreign.NVPROF_CSV[:-20], "transfers", 1),
        (foreign.OP_SUMMARY[:-30], "kernels", 1),
        (foreign.NCU_CSV[:-5], "kernel_metrics", 3),
        (foreign.FOLDED[:-4], "samples", 2),
        (foreign.PERF_SCRIPT[:-9], "samples", 2),
        (gzip.decompress(foreign.cpu_pprof()) + b"\x32\x09cut", "samples", 2),
        (foreign.gperftools()[:80], "samples", 1),
    ],
    ids=["nvprof", "ascend", "ncu", "folded", "perf", "pprof", "gperftools"],
)
def test_other_cut_files_yield_what_they_hold(contents, table, count):
    result = kymoprof(
        "sql", "--format", "csv", write("cut", contents), f"SELECT count(*) FROM {table}"
    )
    assert int(result.stdout.split()[1]) == count and "truncated" in result.stderr


def test_a_cut_database_yields_the_rows_that_are_there():
    kernels = ["start end name", *((n, n + 1, "x" * 50) for n in range(1, 5000))]
    data = foreign.database(
        "whole", StringTable=["_id_ value"], CUPTI_ACTIVITY_KIND_KERNEL=kernels
    ).read_bytes()
    result = kymoprof(
        "sql",
        "--format",
        "csv",
        write("cut", data[: len(data) // 2 + 1500]),
        "SELECT count(*), sum(duration_ns IS NULL) FROM kernels",
    )
    count, broken = map(int, result.stdout.splitlines()[1].split(","))
    assert 2000 < count < 3000 and broken == 0 and "truncated" in result.stderr


@pytest.mark.parametrize(
    ("contents", "place"),
    [
        (
            '[{"ph": "X", "ts": 1},\n {"ph": "X" "ts": 2}]',
            "line 2, column 13 (byte 35): malformed JSON: expected , or }",
        ),
        ('[{"ph": "X", "ts": 1, "dur": "soon"}]', "line 1, column 31"),
        ('[{"ph": "X", "ts": 1e30}]', "line 1, column 20"),
        ('[{"ph": "X", "ts": 1}, 7]', "expected an object"),
        ('{"traceEvents": {}}', "expected an array"),
        ('[{"ph": "i", "ts": 1}] [', "more after"),
        ('[{"ph": "X", "args": {"a": ' + "[" * 100000, "nested more than 512"),
        ("[\n" + '{"ph": "i", "ts": 1},\n' * 90000 + "@]", "line 90002, column 1"),
        ('{"name": "settings"}', "no traceEvents"),
        (
            foreign.OP_SUMMARY.replace("7.840", "7.8x"),
            'line 2, column 1 (byte 125): "7.8x" is not a number',
        ),
        (foreign.OP_SUMMARY.replace(",AI_CORE", ",AI,CORE"), "line 2"),
        (foreign.OP_SUMMARY.replace("Task Duration", "Length"), "all of the columns"),
        (foreign.FOLDED.replace(" 2", ""), "line 2"),
        (foreign.PERF_SCRIPT + "garbage\n", "line 11"),
        (gzip.compress(foreign.FOLDED.encode(), mtime=0)[:-8] + bytes(8), "near byte"),
        (foreign.pprof(foreign.CPU_TYPES, []) + b"\x12\x02\x0a\x09" + bytes(9), "malformed pprof"),
    ],
    ids=range(16),
)
def test_a_malformed_file_is_an_error_with_its_position(contents, place):
    write("old.kymo", "keep me")
    result = kymoprof("import", "-f", "-o", "old.kymo", write("bad file", contents), check=False)
    assert result.returncode == 1 and "bad file" in result.stderr and place in result.stderr
    assert (
        sorted(os.listdir()) == ["bad file", "old.kymo"]
        and Path("old.kymo").read_text() == "keep me"
    )


def test_no_damage_to_any_format_crashes_an_import_or_an_export():
    chance = random.Random(5)
    for kind in ("perfetto", "chrome", "sqlite"):
        run(program("make_report"), "own.kymo", "8")
        kymoprof("export", "--type", kind, "-o", f"own.{kind}", "own.kymo")
    for path in [*foreign.every_format(), *Path().glob("own.[pcs]*")]:
        data = path.read_bytes()
        places = [place for place, byte in enumerate(data) if byte]
        for attempt in range(20):
            damaged = bytearray(data)
            for place in chance.sample(places, chance.choice([1, 3])):
                damaged[place] = chance.choice([chance.randrange(256), *b'09-,"\n\xff'])
            write(f"folder/{path.name}-{attempt}", bytes(damaged))
    assert kymoprof("import", "-o", "run", "folder").returncode == 0
    assert value("SELECT count(*) FROM sources") > 200
    for words in (
        ["stats"],
        ["query"],
        *(["export", "--type", kind] for kind in ("perfetto", "chrome", "pprof", "folded")),
    ):
        kymoprof(*words, "run")


def test_a_foreign_database_is_neither_changed_nor_trusted():
    path = foreign.nvprof("locked #1?.db")
    endless = (
        "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1"
        " FROM n) SELECT x AS start, x AS end FROM n"
    )
    connection = sqlite3.connect(path, isolation_level=None)
    connection.execute(f"CREATE VIEW CUPTI_ACTIVITY_KIND_MEMCPY AS {endless}")
    connection.execute(
        "CREATE TABLE CUPTI_ACTIVITY_KIND_MEMSET (start, end, bytes AS (start + 41))"
    )
    connection.execute("INSERT INTO CUPTI_ACTIVITY_KIND_MEMSET VALUES (1, 2)")
    connection.execute("CREATE TABLE CUPTI_ACTIVITY_KIND_NAME (name, objectKind AS (abs(name)))")
    connection.execute("INSERT INTO CUPTI_ACTIVITY_KIND_NAME VALUES (1)")
    connection.execute("PRAGMA journal_mode = WAL")
    connection.close()
    before = hashlib.sha256(path.read_bytes()).digest(), path.stat().st_mtime_ns
    assert tuples("SELECT kind, bytes FROM transfers", path) == [("set", None)]
    assert value("SELECT command FROM sources", path) is None
    assert (hashlib.sha256(path.read_bytes()).digest(), path.stat().st_mtime_ns) == before
    assert os.listdir() == [path.name]


def test_rows_that_wait_in_a_log_are_not_silently_absent():
    connection = sqlite3.connect(foreign.nvprof(), isolation_level=None)
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL (start) VALUES (1)")
    assert "run.nvvp-wal" in kymoprof("stats", "run.nvvp").stderr
    connection.close()


@pytest.mark.parametrize(
    ("start", "command"),
    [
        (
            b"NVIDIA Tegra Profiler Report v2",
            ["nsys", "export", "--type", "sqlite", "-o", "my run.sqlite", "my run.x"],
        ),
        (
            b"NVR\0",
            ["ncu", "--csv", "--page", "details", "--import", "my run.x", ">", "my run.csv"],
        ),
        (b"PERFILE2", ["perf", "script", "-F", "+pid", "-i", "my run.x", ">", "my run.txt"]),
    ],
)
def test_a_closed_format_gets_the_command_that_converts_it(start, command):
    result = kymoprof("stats", write("my run.x", start + bytes(100)), check=False)
    assert result.returncode == 1 and shlex.split(result.stderr.partition("first: ")[2]) == command


def test_a_folder_of_ranks_is_one_job():
    torch_trace("job/b.json", rank=1)
    torch_trace("job/a.json", rank=0)
    write("job/trace_rank2.json.gz", gzip.compress(torch_trace().read_bytes()))
    query = "SELECT rank, count(*) FROM kernels JOIN processes USING (process) GROUP BY 1"
    assert kymoprof("sql", "job", query).stderr == ""
    assert tuples(query, "job") == [(0, 3), (1, 3), (2, 3)]


def test_a_faulty_rank_is_named_and_hides_no_other():
    torch_trace("job/rank0.json")
    write("job/rank1.json", torch_trace().read_text().replace('"ProfilerStep#9"', "@"))
    write("job/rank2.json", "")
    write("job/rank3.json.gz", gzip.compress(torch_trace().read_bytes())[:-8] + bytes(8))
    result = kymoprof("import", "-o", "run", "job")
    assert "rank1.json, line" in result.stderr and "rank2.json" in result.stderr
    assert tuples("SELECT rank, complete FROM sources") == [(0, 1), (1, 0), (3, 0)]
    write("job/rank4.nsys-rep", "NVIDIA Tegra Profiler Report")
    write("job/rank4.log", "done")
    assert "rank4.nsys-rep" in kymoprof("query", "job").stderr
    assert (
        kymoprof(
            "import", "-o", "named", "job/rank0.json", "job/rank1.json", check=False
        ).returncode
        == 1
    )


def test_an_export_beside_reports_is_not_counted_again():
    kymoprof("import", "-o", "run", torch_trace())
    assert "torch.json" in kymoprof("stats", ".").stderr
    assert value("SELECT count(*) FROM kernels", ".") == 3
    write("deeper/notes.txt", "epoch 1\n")
    torch_trace("deeper/still/t.json")
    listed = kymoprof("query", "--format", "json", ".")
    assert [row["Dir Name"] for row in json.loads(listed.stdout)] == [
        "deeper/still/t.json",
        "run.kymo",
        "torch.json",
    ]
    assert listed.stderr == ""


def test_an_export_among_its_own_inputs_is_not_counted_again():
    torch_trace("job/rank0.json")
    for kind in ("chrome", "sqlite"):
        kymoprof("export", "--type", kind, "-o", f"job/{kind}", "job")
    assert value("SELECT count(*) FROM kernels", "job") == 3


def test_an_interrupted_import_leaves_nothing():
    with started(KYMOPROF, "import", "-o", "run", "-") as process:
        wait_until(lambda: open_files_here(process.pid))
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    assert os.listdir() == []


def test_merging_keeps_each_source_and_the_damage_to_itself():
    for name in ("a.kymo", "b.kymo"):
        run(program("make_report"), name, "20")
    whole = Path("a.kymo").read_bytes()
    write("a.kymo", whole[: len(whole) - 300])
    kymoprof("merge", "-o", "run", "a", "b", torch_trace())
    assert tuples(
        "SELECT complete, (SELECT count(*) FROM kernels WHERE source = s.source) FROM sources s"
    ) == [(0, 20), (1, 20), (1, 3)]


def test_nothing_is_overwritten():
    before = torch_trace().read_bytes()
    kymoprof("import", "-o", "run", "torch.json")
    for words, cause in [
        (["import", "-o", "run", "torch.json"], "add -f"),
        (["import", "-f", "-o", "torch.json", "torch.json"], "one of the files"),
        (
            ["export", "--type", "chrome", "-f", "-o", "./torch.json", "torch.json"],
            "being exported",
        ),
        (["import", "-o", "/dev/full", "torch.json"], "No space"),
    ]:
        result = kymoprof(*words, check=False)
        assert result.returncode == 1 and cause in result.stderr
    assert Path("torch.json").read_bytes() == before


def test_a_missing_temporary_folder_is_explained():
    result = kymoprof("stats", torch_trace(), env=os.environ | {"TMPDIR": "/absent"}, check=False)
    assert result.returncode == 1 and "set TMPDIR" in result.stderr


def shown_on_terminal(words, keep_busy):
    """Returns what a command writes to a terminal while `keep_busy` delays it."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    with (
        ThreadPoolExecutor(1) as reader,
        started(KYMOPROF, *words, text=False, stderr=theirs) as process,
    ):
        os.close(theirs)
        shown = reader.submit(read_until_closed, ours)
        keep_busy(process)
        process.communicate()
        assert process.returncode == 0
    return shown.result()


def test_long_work_shows_its_progress_and_then_clears_it():
    data = torch_trace(steps=range(30, 3000)).read_bytes()

    def feed(process):
        process.stdin.write(data[:1500000])
        time.sleep(0.7)
        process.stdin.write(data[1500000:])

    assert re.search(
        r"\rImporting [\d.]+ MB.*\r\x1b\[Kkymoprof: wrote",
        shown_on_terminal(["import", "-o", "run", "-"], feed),
    )

    def read_late(process):
        process.stdout.read(1)
        time.sleep(0.7)

    shown = shown_on_terminal(["export", "--type", "chrome", "run"], read_late)
    assert re.search(r"\rExporting \[#+\.*\] +\d+%", shown) and shown.endswith("\r\x1b[K")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    ("tail", "is_valid"), [("", True), ("\ud834x 1\n", False), ("\udd1ex 1\n", False)]
)
def test_utf_16_has_every_character_and_no_lone_half(encoding, tail, is_valid):
    lines = [f"main;é한𝄞{number} 1" for number in range(20_000)]
    write("stacks", ("\ufeff" + "\n".join([*lines, tail])).encode(encoding, "surrogatepass"))
    result = kymoprof("export", "--type", "folded", "stacks", check=is_valid)
    assert (
        set(result.stdout.splitlines()) == set(lines)
        if is_valid
        else "invalid UTF-16" in result.stderr
    )
