"""The tables, on a report whose every value is known: see programs/make_report.c."""

import contextlib
import sqlite3
from pathlib import Path

import foreign
import pytest
from harness import MS, REPORT, kymoprof, program, rows, run, tuples, value

pytestmark = pytest.mark.reading

# Columns may be added after these, but these must never change.
CONTRACT = {
    "sources": "source job host rank command collected_at exit_status complete clock_error_ns",
    "processes": "source process pid parent rank command start_ns end_ns exit_status",
    "devices": "source device uuid name",
    "coverage": "source pid collector status detail process",
    "threads": "source pid tid name process",
    "samples": "source pid tid time_ns kind weight_ns weight unit function module stack stack_id"
    " rooted process",
    "frames": "source stack_id depth function module file line inlined",
    "modules": "source module path build_id",
    "thread_states": "source pid tid start_ns duration_ns state cpu process",
    "ranges": "source pid tid start_ns duration_ns depth domain name process style",
    "calls": "source pid tid start_ns duration_ns api name correlation process",
    "kernels": "source pid device stream start_ns duration_ns name correlation graph_node grid_x"
    " grid_y grid_z block_x block_y block_z registers_per_thread static_shared_bytes"
    " dynamic_shared_bytes process",
    "transfers": "source pid device stream start_ns duration_ns kind bytes correlation process",
    "kernel_metrics": "source pid correlation section name unit value process",
    "counters": "source pid device time_ns name unit value process",
    "iterations": "source device model iteration start_ns duration_ns process",
    "heap_sites": "source pid function stack stack_id allocations allocated_bytes peak_bytes"
    " leaked_bytes process",
}


def make_report(count):
    run(program("make_report"), REPORT, str(count))


@pytest.mark.parametrize("table", CONTRACT)
def test_a_table_has_its_columns(table):
    make_report(1)
    header = kymoprof("sql", "--format", "csv", REPORT, f"SELECT * FROM {table} LIMIT 0").stdout
    assert (header.strip() + ",").startswith(CONTRACT[table].replace(" ", ",") + ",")


def test_values_come_back_as_written():
    make_report(7)
    stack = "main;leaf;inlined"
    last_rows = {
        "sources": (0, "job7", "node", 3, "app", "1970-01-01T00:00:00Z", 0, 1, None),
        "processes": (0, 1, 100, None, 3, "app", 0, None, None),
        "devices": (0, 0, "GPU-1", "accelerator"),
        "threads": (0, 100, 101, "worker", 1),
        "samples": (0, 100, 101, 6 * MS, "kind0", 9, 10, "unit0", "inlined", "app", stack),
        "ranges": (0, 100, 101, 6 * MS, None, 9, "domain0", "name0", 1, "style0"),
        "calls": (0, 100, 101, 6 * MS, None, "api0", "name0", 11, 1),
        "kernels": (0, 100, 7, 8, 6 * MS, None, "name0", *range(12, 23), 1),
        "transfers": (0, 100, 7, 8, 6 * MS, None, "kind0", 12, 13, 1),
        "kernel_metrics": (0, 100, 7, "section0", "name0", "unit0", 3.0, 1),
        "counters": (0, 100, 7, 6 * MS, "name0", "unit0", 3.0, 1),
        "iterations": (0, 7, 8, 9, 6 * MS, None, 1),
        "heap_sites": (0, 100, "inlined", stack, 3, 8, 9, 10, 11, 1),
    }
    for table, expected in last_rows.items():
        assert tuples(f"SELECT * FROM {table}")[-1][: len(expected)] == expected, table
    assert tuples("SELECT depth, function, file, line, inlined FROM frames WHERE stack_id = 3") == [
        (0, "inlined", "a.h", 20, 1),
        (1, "leaf", "a.c", 10, 0),
        (2, "main", None, None, 0),
    ]


def test_shortcuts_give_what_plain_sqlite_gives():
    make_report(17000)
    plain = sqlite3.connect(":memory:")
    for table in ("calls", "kernels", "counters", "frames", "heap_sites"):
        columns = tuples(f"SELECT name, type FROM pragma_table_info('{table}')")
        plain.execute(f"CREATE TABLE {table} ({', '.join(map(' '.join, columns))})")
        marks = ",".join("?" * len(columns))
        plain.executemany(f"INSERT INTO {table} VALUES ({marks})", tuples(f"SELECT * FROM {table}"))
    plain.execute("CREATE INDEX by_correlation ON kernels (correlation)")
    for rest in (
        "calls WHERE start_ns >= 16383000000 AND start_ns < 16386000000",
        "calls WHERE start_ns > 4999999.5 AND start_ns <= 9e6",
        "calls WHERE start_ns BETWEEN '5000000' AND '8000000'",
        "calls WHERE start_ns > 'text' OR start_ns < NULL",
        "calls WHERE start_ns < 2000000 OR start_ns > 16990000000 OR correlation = 70",
        "calls WHERE correlation IN (5, 6, 7.0, '8', 9.5, 10, 11, NULL)",
        "calls WHERE name = 'NAME1' COLLATE NOCASE",
        "calls c JOIN kernels k USING (source, correlation)",
        "calls c LEFT JOIN kernels k ON k.duration_ns = c.duration_ns AND k.name = c.name",
        "kernels k JOIN counters c ON c.value = k.device",
        "calls c WHERE EXISTS (SELECT 1 FROM kernels WHERE correlation = c.correlation + 9000)",
        "calls c JOIN kernels k ON k.start_ns BETWEEN c.start_ns AND c.start_ns + 3000000"
        " WHERE c.correlation < 30",
        "heap_sites JOIN frames USING (source, stack_id) WHERE depth = 1",
        "frames WHERE stack_id = 2 OR depth = 0",
    ):
        query = f"SELECT count(*) FROM {rest}"
        assert value(query) == plain.execute(query).fetchone()[0], rest


def test_a_time_filter_reads_only_the_chunks_that_it_needs():
    """Damage shows which chunks were read, because a large report's chunks are checked only when
    they are read."""
    make_report(40000)
    contents = bytearray(Path(REPORT).read_bytes())
    ranges_header = b"\xf7kym\x9c\x03\xd1\x5e" + (15).to_bytes(2, "little")
    contents[contents.rindex(ranges_header) + 55] ^= 1
    with open(REPORT, "wb") as file:
        for _ in range(64 * 2**20 // len(contents) + 1):
            file.write(contents)

    def is_damage_met(condition):
        return (
            "damaged" in kymoprof("sql", REPORT, f"SELECT max(name) FROM ranges {condition}").stderr
        )

    assert not is_damage_met("WHERE start_ns BETWEEN 1e9 AND 2e9")
    assert is_damage_met("WHERE start_ns + 0 BETWEEN 1e9 AND 2e9")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT * FROM sample", "did you mean samples?"),
        ("SELECT s.fuction FROM samples s", "did you mean function?"),
        ('SELECT name FROM ranges ORDER BY "duration"', "duration; did you mean duration_ns?"),
        ('SELECT 1 FROM ranges WHERE name = "a step"', "for text, write 'a step'"),
        ("SELEC 1", "syntax error"),
        ("SELECT 1; SELECT 2", "exactly one"),
        ("", "exactly one"),
        ("DROP TABLE samples", "only be read"),
        ("ATTACH 'made.db' AS made", "only be read"),
        ("VACUUM INTO 'made.db'", "only be read"),
    ],
)
def test_a_bad_query_is_explained(query, message):
    make_report(1)
    result = kymoprof("sql", REPORT, query, check=False)
    assert (result.returncode, result.stdout) == (1, "") and message in result.stderr
    assert not Path("made.db").exists()


def test_a_query_may_have_comments_and_a_semicolon():
    make_report(1)
    assert rows("-- which job\nSELECT job FROM sources; -- that one") == [{"job": "job7"}]


def test_double_quotes_still_name_a_column():
    make_report(3)
    assert tuples('SELECT "start_ns" AS "a b" FROM "calls" ORDER BY "a b" DESC') == [
        (2 * MS,),
        (MS,),
        (0,),
    ]


def test_a_foreign_schema_may_have_strings_in_double_quotes():
    path = foreign.nsys()
    kernels = tuples("SELECT name, duration_ns FROM kernels", path)
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("CREATE TABLE notes (kind CHECK (kind IN ('a', 'b')))")
        database.execute("PRAGMA writable_schema = ON")
        database.execute(
            """UPDATE sqlite_master SET sql = replace(sql, '''', '"') WHERE name = 'notes'"""
        )
    assert kernels and tuples("SELECT name, duration_ns FROM kernels", path) == kernels
