"""Checks real profiles against their EXPECTED.tsv, whose answers were computed without kymoprof."""

import collections
import csv
import functools
import json
import re
import sqlite3
from pathlib import Path

import pytest
from harness import CORPUS, kymoprof, needs_corpus, totals, tuples

pytestmark = [needs_corpus, pytest.mark.reading]


@functools.cache
def expected():
    facts = collections.defaultdict(dict)
    if (CORPUS / "EXPECTED.tsv").exists():
        with (CORPUS / "EXPECTED.tsv").open() as file:
            for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE):
                facts[row["file"]][row["fact"]] = row["value"]
    return facts


def files_with(fact):
    return [name for name, facts in expected().items() if fact in facts] or ["none"]


def top(column, table, key, weight):
    return f"SELECT {column} FROM {table} GROUP BY {key} ORDER BY sum({weight}) DESC LIMIT 1"


def listed(key, table):
    groups = f"SELECT {key} || '=' || count(*) AS entry FROM {table} GROUP BY {key} ORDER BY {key}"
    return f"SELECT group_concat(entry, ' ') FROM ({groups})"


KERNEL_COUNT = "SELECT count(*) FROM kernels"
KERNEL_TIME = "SELECT coalesce(sum(duration_ns), 0) FROM kernels"
TOP_KERNEL = top("name", "kernels", "name", "duration_ns")
TOP_KERNEL_TIME = top("sum(duration_ns)", "kernels", "name", "duration_ns")
# Ascend aligns its clocks only to a few microseconds.
SKEW_NS = 5000
IS_COMMUNICATION = "type IN ('HCCL', 'COMMUNICATION')"
SAMPLE_COUNT = "SELECT sum(iif(unit = 'samples', weight, 1)) FROM samples"

QUERIES = {
    "kernel_count": KERNEL_COUNT,
    "kernel_total_ns": KERNEL_TIME,
    "top_kernel_name": TOP_KERNEL,
    "top_kernel_total_ns": TOP_KERNEL_TIME,
    "nccl_kernel_count": f"{KERNEL_COUNT} WHERE name LIKE '%nccl%'",
    "device_task_types": listed("type", "kernels"),
    "device_task_count": f"SELECT ({KERNEL_COUNT}) + count(*) FROM ranges WHERE domain = 'task'",
    "device_task_total_ns": KERNEL_TIME,
    "top_device_task_name": TOP_KERNEL,
    "top_device_task_total_ns": TOP_KERNEL_TIME,
    "communication_op_count": f"SELECT ({KERNEL_COUNT} WHERE {IS_COMMUNICATION}) + count(*)"
    " FROM ranges WHERE domain = 'communication'",
    "compute_total_ns": f"{KERNEL_TIME} WHERE NOT {IS_COMMUNICATION}",
    "memcpy_count": "SELECT count(*) FROM transfers WHERE kind != 'set'",
    "memset_count": "SELECT count(*) FROM transfers WHERE kind = 'set'",
    "peer_memcpy_count": "SELECT count(*) FROM transfers WHERE kind = 'p2p'",
    "memcpy_bytes": "SELECT sum(bytes) FROM transfers WHERE kind != 'set'",
    "iteration_count": "SELECT count(*) FROM iterations",
    "top5_iterations": "SELECT group_concat(iteration) FROM"
    " (SELECT iteration FROM iterations ORDER BY duration_ns DESC LIMIT 5)",
    "rank": "SELECT coalesce(rank, 'absent') FROM sources",
    "nvtx_closed_range_count": "SELECT count(duration_ns) FROM ranges",
    "marker_range_count": "SELECT count(*) FROM ranges",
    "cpu_sample_count": "SELECT count(*) FROM samples",
    "line_count": "SELECT count(*) FROM samples",
    "sample_records": "SELECT count(*) FROM samples",
    "total_samples": SAMPLE_COUNT,
    "total_samples_count": SAMPLE_COUNT,
    "total_cpu_nanoseconds": "SELECT sum(weight_ns) FROM samples WHERE kind = 'cpu'",
    "total_period": "SELECT sum(coalesce(weight_ns, weight)) FROM samples",
    "samples_by_event": listed("kind", "samples"),
    "top_leaf_name": top("function", "samples", "function", "weight"),
    "top_leaf_samples": top("sum(weight)", "samples", "function", "weight"),
}

# No table holds these facts, which are about a file's structure or kernels' short names.
CHECKED_INDIRECTLY = {"event_count", "phase_counts", "nvtx_row_count", "schema_version"} | {
    "x_total_ns",
    "be_pair_count",
    "be_total_ns",
    "top_kernel_short_name",
    "top_kernel_short_total_ns",
}


def tally(detail, what):
    found = re.search(re.escape(what) + r" \(([\d,]+)\)", detail)
    return int(found[1].replace(",", "")) if found else 0


def check_phases(phases, detail, value):
    """Each event is either a row, or counted in the coverage."""
    assert tally(detail, "flow arrows") == sum(phases[phase] for phase in "stf")
    assert tally(detail, "metadata events, but for their names") == phases["M"]
    assert tally(detail, "object events") == sum(phases[phase] for phase in "NOD")
    memory = value("SELECT count(*) FROM counters WHERE name = 'tensors_allocated'")
    assert value("SELECT count(*) FROM counters") - memory == phases["C"]
    marks = value("SELECT count(*) FROM ranges WHERE style = 'mark'")
    profiles = value("SELECT count(DISTINCT tid) FROM samples") if not phases["P"] else 0
    assert marks + memory + profiles == sum(phases[phase] for phase in "iInRTp")
    spans = sum(
        value(f"SELECT count(*) FROM {table}") for table in ("kernels", "transfers", "calls")
    )
    spans += value("SELECT count(*) FROM ranges WHERE style IN ('push', 'summary')")
    assert (
        spans + tally(detail, "second listings of kernels and copies") == phases["X"] + phases["B"]
    )
    started = "SELECT count(*) FROM ranges WHERE style = 'start'"
    assert value(started) == phases["b"] + phases["S"]
    ends = value(f"{started} AND duration_ns IS NOT NULL") + phases["B"]
    assert ends + tally(detail, "ends with no beginning") == sum(phases[phase] for phase in "eFE")


def check_indirectly(facts, value):
    detail = value("SELECT detail FROM coverage")
    if "event_count" in facts:
        assert f"{int(facts['event_count']):,} events" in detail
        counts = (entry.split("=") for entry in facts["phase_counts"].split())
        check_phases(collections.Counter({phase: int(n) for phase, n in counts}), detail, value)
    if "x_total_ns" in facts:
        total = value("SELECT sum(duration_ns) FROM ranges WHERE style != 'start'")
        # Only TensorFlow's file has work on a device, and it lists all of that twice.
        total += 2 * value(f"SELECT ({KERNEL_TIME}) + coalesce(sum(duration_ns), 0) FROM transfers")
        assert total == int(facts["x_total_ns"]) + int(facts.get("be_total_ns", 0))
    if "nvtx_row_count" in facts:
        named = tally(detail, "NVTX events that only name things")
        assert value("SELECT count(*) FROM ranges") + named == int(facts["nvtx_row_count"])
        assert facts["top_kernel_short_name"] in value(TOP_KERNEL)
        assert value(TOP_KERNEL_TIME) == int(facts["top_kernel_short_total_ns"])
    if "schema_version" in facts:
        assert f"version {facts['schema_version']}." in detail


READABLE = [
    name
    for name, facts in expected().items()
    if not {"query_job_info", "first_4_bytes_hex"} & set(facts)
] or ["none"]


@pytest.mark.parametrize("name", READABLE)
def test_the_tables_hold_every_expected_fact(name):
    facts = expected()[name]
    assert set(facts) <= set(QUERIES) | CHECKED_INDIRECTLY
    kymoprof("import", "-o", "run.kymo", CORPUS / name)

    def value(query):
        return tuples(query)[0][0]

    asked = [fact for fact in facts if fact in QUERIES]
    [answers] = (
        tuples("SELECT " + ", ".join(f"({QUERIES[fact]}) AS {fact}" for fact in asked))
        if asked
        else [()]
    )
    assert dict(zip(asked, map(str, answers), strict=True)) == {fact: facts[fact] for fact in asked}
    check_indirectly(facts, value)


@pytest.mark.parametrize("name", files_with("query_job_info"))
def test_query_gives_the_columns_of_msprof(name):
    facts, folder = expected()[name], CORPUS / name
    [steps] = folder.glob("timeline/step_trace*")
    step_facts = expected()[str(steps.relative_to(CORPUS))]
    wanted = {
        "Job Info": facts["query_job_info"],
        "Device ID": int(facts["query_device_id"]),
        "Dir Name": facts["query_dir_name"],
        "Collection Time": facts["query_collection_time"],
        # msprof prints N/A for these, because it reads only its database. We also read the exported
        # trace.
        "Model ID": int(re.search(r"Model ID:(\d+)", steps.read_text())[1]),
        "Iteration Number": int(step_facts["iteration_count"]),
        "Top Time Iteration": step_facts["top5_iterations"],
        "Rank ID": int(facts["query_rank_id"]),
    }
    for path in (folder, folder.parent):
        assert json.loads(kymoprof("query", "--format", "json", path).stdout) == [wanted]
    assert wanted in json.loads(kymoprof("query", "--format", "json", folder.parent.parent).stdout)


@pytest.mark.parametrize("name", files_with("first_4_bytes_hex"))
def test_a_visual_profiler_session_is_recognised(name):
    result = kymoprof("stats", CORPUS / name, check=False)
    assert result.returncode == 1 and "nvprof -o" in result.stderr


@pytest.mark.parametrize(
    ("folder", "ranks"),
    [
        ("kineto/two-ranks", [(0, 1154, 2), (1, 1104, 2)]),
        ("ascend/two-ranks-db", [(0, 187, 1), (1, 187, 1)]),
        ("ascend/two-ranks-2023", [(0, 490, 10), (1, 490, 10)]),
        ("ascend/rank1_ascend_pt", [(1, 191, 1)]),
        ("ascend/2026_ascend_pt", [(None, 36, 5)]),
        ("ascend/2026-matmul", [(None, 4, 0)]),
    ],
)
def test_a_folder_is_one_job_with_each_event_once(folder, ranks):
    counts = [
        f"(SELECT count(*) FROM {table} WHERE source = s.source)"
        for table in ("kernels", "iterations")
    ]
    query = f"SELECT rank, {', '.join(counts)} FROM sources s"
    assert kymoprof("sql", CORPUS / folder, query).stderr == ""
    assert tuples(query, CORPUS / folder) == ranks


@pytest.mark.parametrize(
    "name",
    [
        "kineto/a100-alexnet.json.gz",
        "kineto/mi250-rocm62.json.gz",
        "nsys/2022.2-saxpy-mpi.sqlite",
        "nvprof/v12-pytorch.sql",
        "ascend/two-ranks-db/ascend_pytorch_profiler_0.db",
        "ascend/2026_ascend_pt/ASCEND_PROFILER_OUTPUT/trace_view.json",
    ],
)
def test_each_kernel_follows_the_call_that_launched_it(name):
    launch = (
        "SELECT min(start_ns) FROM calls WHERE process = k.process AND correlation = k.correlation"
    )
    computing = "kernels k WHERE name NOT LIKE 'PROFILING%'"
    [(count, launched)] = tuples(
        f"SELECT count(*), sum(({launch}) <= start_ns + {SKEW_NS}) FROM {computing}", CORPUS / name
    )
    assert count == launched > 0


@pytest.mark.parametrize("kind", ["chrome", "perfetto", "sqlite"])
@pytest.mark.parametrize(
    "name",
    [
        "kineto/two-ranks",
        "nsys/2022.2-saxpy-mpi.sqlite",
        "nvprof/v12-pytorch.sql",
        "chrome/chrome65-timeline.json",
        "ascend/two-ranks-2023",
    ],
)
def test_export_then_import_keeps_counts_and_totals(name, kind):
    kymoprof("export", "--type", kind, "--kind", "cpu", "-o", "exported", CORPUS / name)
    assert totals("exported") == totals(CORPUS / name, kind="cpu")


def test_the_environment_in_an_export_stays_there():
    Path("with.sqlite").write_bytes((CORPUS / "nsys/2026.1-small.sqlite").read_bytes())
    with sqlite3.connect("with.sqlite") as database:
        database.execute(
            "UPDATE TARGET_INFO_SYSTEM_ENV SET value = 'KEY=hunter2' WHERE name LIKE '%Env%'"
        )
        database.execute(
            "UPDATE META_DATA_CAPTURE SET value = 'KEY=hunter2' WHERE name LIKE '%ENV%'"
        )
        assert database.total_changes > 0
    kymoprof("export", "--type", "sqlite", "-o", "all.db", "with.sqlite")
    assert b"add_parallel" in Path("all.db").read_bytes()
    assert b"hunter2" not in Path("all.db").read_bytes()
