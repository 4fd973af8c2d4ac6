"""Importing an export gives back every column that the export holds."""

import sqlite3
from contextlib import closing

import pytest
from exported import export
from harness import REPORT, SOURCE, kymoprof, program, rows, run

pytestmark = pytest.mark.reading

# A report numbers its own stacks and sets of arguments, so their contents are compared instead.
IDS = {"stack_id", "parent_id", "arg_set"}
ARGUMENTS = """(SELECT group_concat(key || '=' || quote(coalesce(text, number)))
                FROM args WHERE args.arg_set = events.arg_set) AS arguments"""
# An import keeps only the stacks that a source's rows use.
USED_FRAMES = """WHERE (source, stack_id) IN (SELECT source, stack_id FROM samples
                                              UNION SELECT source, stack_id FROM heap_sites)"""
# These describe the import, and no longer the recording.
OF_THE_IMPORT = {"origin", "clock_error_ns", "clock_method"}
TIMELINE = ("ranges", "calls", "kernels", "transfers", "iterations", "counters", "devices")
# make_report fills every column of events. This adds the rest, and words that timelines know.
FILLING = """
    UPDATE devices SET parent = 40, device = 1;
    UPDATE kernels SET device = 1;
    UPDATE transfers SET device = 1, kind = 'h2d', host_memory = 'pinned';
    UPDATE ranges SET style = 'push', depth = 0;
    UPDATE processes SET parent = 2, end_ns = 9000000, exit_status = 3;
    UPDATE sources SET collected_at = '2026-01-31T09:30:00Z', complete = 0;
    INSERT INTO processes (source, process, pid, rank) VALUES (0, 2, 99, 3);
    INSERT INTO losses VALUES (0, 1, 'cpu', 'full', 2, 'samples', 'minor', 'Two are lost.', 100);
    INSERT INTO coverage VALUES (0, 100, 'cpu', 'partial', 'Two are lost.', 1);
    INSERT INTO gaps VALUES (0, 10, 20, 'overwritten', 5);
"""


def rows_of_database(query, path):
    with closing(sqlite3.connect(path)) as database:
        database.row_factory = sqlite3.Row
        return [dict(row) for row in database.execute(query)]


def contents(table, path, left_out, read=rows):
    found = read(f"SELECT * FROM {table} {USED_FRAMES if table == 'frames' else ''}", path)
    if found and "arg_set" in found[0] and table != "args":
        found = read(f"SELECT *, {ARGUMENTS} FROM {table} AS events", path)
    kept = [{key: row[key] for key in row if key not in IDS | left_out} for row in found]
    return sorted((row for row in kept if row.get("collector") != "import"), key=str)


def full_database():
    run(program("make_report"), "made.kymo", "6")
    path = export("sqlite", "made.kymo")
    with closing(sqlite3.connect(path)) as database:
        database.executescript(FILLING)
    return path


@pytest.mark.parametrize("is_recorded", [False, True])
def test_sqlite_keeps_every_column_of_every_table(is_recorded):
    golden = SOURCE / "tests/golden/format-1.5.kymo"
    path = export("sqlite", golden) if is_recorded else full_database()
    kymoprof("import", "--keep-secrets", "-o", REPORT, path)
    for table in (row["name"] for row in rows("SELECT name FROM sqlite_master")):
        wanted = contents(table, path, OF_THE_IMPORT, rows_of_database)
        assert wanted or is_recorded, table
        assert contents(table, REPORT, OF_THE_IMPORT) == wanted, table


@pytest.mark.parametrize("kind", ["chrome", "perfetto"])
def test_a_timeline_keeps_every_column_of_its_tables(kind):
    kymoprof("import", "-o", REPORT, full_database())
    path = export(kind, REPORT)
    for table in (*TIMELINE, "samples") if kind == "chrome" else TIMELINE:
        # In Perfetto, a device's counter belongs to the device alone.
        left_out = {"process", "pid"} if (kind, table) == ("perfetto", "counters") else {"process"}
        assert contents(table, path, left_out) == contents(table, REPORT, left_out), table
