"""Checks a saved report of each format against its saved output. Neither may ever change."""

import csv
import io
import json
import re
import sqlite3

import pytest
from harness import SOURCE, kymoprof, rows

pytestmark = [
    pytest.mark.parametrize(
        "report", sorted(SOURCE.glob("tests/golden/*.kymo")), ids=lambda path: path.stem
    ),
    pytest.mark.unhurried,
]


def saved(report):
    """Reads a file of saved output. It begins with the warnings, in which PATH stands for the
    report. Each heading is then a table, a query, or `stats` with its options, and is followed by
    the expected CSV."""
    warnings, *sections = re.split("^# ", report.with_suffix(".txt").read_text(), flags=re.M)
    return warnings, [section.split("\n", 1) for section in sections]


def cells(text, columns):
    return [[row[name] for name in columns] for row in csv.DictReader(io.StringIO(text))]


def test_an_earlier_report_gives_the_saved_answers(report):
    kymoprof("merge", "-o", "merged.kymo", report)
    warnings, sections = saved(report)
    for heading, shown in sections:
        header = shown.splitlines()[0]
        if heading.startswith("stats "):
            result = kymoprof(*heading.split(), "--format", "csv", report)
            columns = header.split(",")
            assert cells(result.stdout, columns) == cells(shown, columns), heading
            continue
        query = heading if " " in heading else f"SELECT {header} FROM {heading}"
        for path in (report, "merged.kymo"):
            result = kymoprof("sql", "--format", "csv", path, query)
            assert result.stdout == shown, heading
            assert result.stderr.replace(str(path), "PATH") == warnings, heading


def test_an_earlier_report_is_summed_up_and_compared(report):
    tables = json.loads(kymoprof("stats", "--format", "json", report).stdout)
    [counted] = rows("SELECT count(*) AS count, sum(duration_ns) AS total_ns FROM kernels", report)
    assert {name: sum(row[name] or 0 for row in tables["kernels"]) for name in counted} == counted
    changes = json.loads(kymoprof("diff", "--format", "json", report, report).stdout)
    assert {row["verdict"] for row in changes} == {"same"}


def test_an_earlier_report_is_exported(report):
    for kind in ("perfetto", "chrome", "pprof", "folded", "sqlite", "html"):
        kymoprof("export", "--type", kind, "-o", kind, report)
    query = "SELECT count(*) AS count, sum(duration_ns) AS total FROM kernels"
    [expected] = rows(query, report)
    assert rows(query, "perfetto") == rows(query, "chrome") == [expected]
    assert sqlite3.connect("sqlite").execute(query).fetchone() == tuple(expected.values())
