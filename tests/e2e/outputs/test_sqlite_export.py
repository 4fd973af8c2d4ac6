"""The tree of stacks behind an SQLite export's views, and what must survive an export."""

import random
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from foreign import database, write
from harness import kymoprof, program, run, stats, tuples, value

pytestmark = pytest.mark.reading

FRAMES = """SELECT source, stack, depth, frames.function, frames.module, file, line, inlined
            FROM {} JOIN frames USING (source, stack_id)"""


def export(path, kind="sqlite"):
    kymoprof("export", "--type", kind, "-o", f"{path}.{kind}", path)
    return f"{path}.{kind}"


def plain(query, path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(query).fetchall()


def folded(name, stacks):
    return write(name, "".join(f"{';'.join(stack)} 1\n" for stack in stacks))


def test_the_views_spell_out_every_stack_of_a_bushy_tree():
    pick, names = random.Random(5), ["a", "bb", "größe", "計算", "🙂"]
    stacks = {
        tuple(pick.choices(names, [9, 3, 1, 1, 1], k=pick.randint(1, 14))) for _ in range(600)
    }
    texts = Counter((";".join(stack),) for stack in stacks)
    frames = Counter(
        (";".join(stack), depth, name) for stack in stacks for depth, name in enumerate(stack[::-1])
    )
    prefixes = {stack[: end + 1] for stack in stacks for end in range(len(stack))}
    paths = """WITH RECURSIVE paths (id, text) AS (
                   SELECT stack_id, function FROM stacks WHERE parent_id IS NULL UNION ALL
                   SELECT stack_id, text || ';' || function FROM paths JOIN stacks ON parent_id = id
               ) SELECT text FROM paths"""
    path = folded("stacks.txt", stacks)
    exported = export(path)
    for ask, source in ((tuples, path), (plain, exported), (tuples, exported)):
        assert Counter(ask("SELECT stack FROM samples", source)) == texts
        joined = "SELECT stack, depth, f.function FROM samples JOIN frames f USING (stack_id)"
        assert Counter(ask(joined, source)) == frames
        assert ask("SELECT count(*) FROM frames", source) == [(sum(map(len, prefixes)),)]
        assert sorted(ask(paths, source)) == sorted((";".join(stack),) for stack in prefixes)


def test_a_deep_stack_takes_room_in_proportion():
    sizes = {}
    for depth in (300, 3000):
        path = folded(f"{depth}.txt", [["main", *["recurse"] * depth]])
        assert value("SELECT count(*) FROM frames", path) == depth + 1 + sum(range(65))
        sizes[depth] = Path(export(path)).stat().st_size
    assert sizes[3000] - sizes[300] < 2700 * 100


def test_samples_at_every_depth_take_room_in_proportion():
    path = export(folded("a.txt", [["recurse"] * depth for depth in range(1, 801)]))
    assert Path(path).stat().st_size < 800 * 200 + 200_000
    assert plain("SELECT count(*) FROM frames", path) == [(800 * 801 // 2,)]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM frames WHERE stack_id = 700",
        "SELECT * FROM (SELECT * FROM samples LIMIT 2) JOIN frames USING (source, stack_id)",
        "SELECT stack FROM samples LIMIT 2",
        "SELECT function, count(*) FROM samples GROUP BY 1",
    ],
)
def test_a_query_unfolds_only_the_stacks_that_it_needs(query):
    path = export(folded("a.txt", [["recurse"] * depth for depth in range(1, 801)]))
    steps = []
    with closing(sqlite3.connect(path)) as connection:
        connection.set_progress_handler(lambda: steps.append(1000), 1000)
        assert connection.execute(query).fetchall()
    # Reading all frames would take at least 320,400 steps, one for each frame.
    assert sum(steps) < 50_000


def job(parts):
    Path("job").mkdir()
    for rank in "01":
        run(program("make_job"), f"job/{rank}.kymo", rank, parts)
    return "job"


def test_lines_and_inlined_calls_of_each_source_come_back():
    exported = export(job("host"))
    for table in ("samples", "heap_sites"):
        wanted = Counter(tuples(FRAMES.format(table), "job"))
        assert {row[0] for row in wanted} == {0, 1}
        assert Counter(plain(FRAMES.format(table), exported)) == wanted
        assert Counter(tuples(FRAMES.format(table), exported)) == wanted


def test_an_export_that_has_every_frame_as_a_row_is_still_read():
    path = database(
        "old.sqlite",
        sources=["source complete start_ns end_ns clock_error_ns", (0, 1, 0, 9, None)],
        frames=[
            "source stack_id depth function module file line inlined",
            (0, 1, 0, "main", "app", "a.c", 3, 0),
            (0, 2, 0, "dot", "app", "d.h", 8, 1),
            (0, 2, 1, "main", "app", "a.c", 3, 0),
        ],
        samples=["source process tid time_ns kind stack stack_id", (0, 1, 1, 5, "cpu", "", 2)],
    )
    assert tuples(FRAMES.format("samples"), path) == [
        (0, "main;dot", 0, "dot", "app", "d.h", 8, 1),
        (0, "main;dot", 1, "main", "app", "a.c", 3, 0),
    ]


def test_a_tree_with_a_cycle_is_read_as_far_as_it_is_one():
    path = database(
        "bad.sqlite",
        sources=["source complete clock_error_ns", (0, 1, None)],
        stack_nodes=["stack_id parent_id function inlined", (1, 2, "a", 1), (2, 1, "b", 0)],
        stored_samples=["source process tid kind stack_id", *((0, 1, 1, "cpu", n) for n in (2, 9))],
    )
    assert tuples("SELECT stack FROM samples", path) == [("a;b",), (None,)]


@pytest.mark.parametrize("kind", ["sqlite", "chrome", "perfetto"])
def test_a_gap_is_still_no_idle_time_after_an_export(kind):
    run(program("make_job"), "gap.kymo", "1", "device,gap")
    run(program("make_job"), "whole.kymo", "1", "device")
    exported = export("gap.kymo", kind)
    query = """SELECT start_ns - (SELECT start_ns FROM iterations WHERE iteration = 8),
                      duration_ns, cause, lost_events FROM gaps"""
    assert tuples(query, exported) == [(12_000_000, 15_000_000, "no_space", 250)]
    idle = [stats("devices", report=path)[0]["idle_ns"] for path in (exported, "gap.kymo")]
    assert idle[0] == idle[1] < stats("devices", report="whole.kymo")[0]["idle_ns"]
    details = [detail or "" for (detail,) in tuples("SELECT detail FROM coverage", exported)]
    assert max(detail.count("has a gap") for detail in details) == 1


@pytest.mark.parametrize("kind", ["sqlite", "chrome", "perfetto"])
def test_a_failure_still_stops_the_gate_after_an_export(kind):
    kymoprof("record", "-t", "nvtx", "-o", "bad.kymo", "sh", "-c", "sleep 0.1; exit 7", check=False)
    exported = export("bad.kymo", kind)
    assert tuples("SELECT exit_status FROM sources", exported) == [(7,)]
    result = kymoprof("diff", "--fail-above", "10", exported, exported, check=False)
    assert result.returncode == 1 and "failed with exit status 7" in result.stderr
