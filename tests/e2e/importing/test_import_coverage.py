"""Everything in a file is either kept or named in coverage. Unreadable formats are refused."""

import contextlib
import pickle
import re
import sqlite3

import pytest
from foreign import database, event, span, trace, write
from harness import CORPUS, coverage, kymoprof, needs_corpus, stats, tuples, value

pytestmark = pytest.mark.reading


def detail(path):
    return coverage("import", path)["detail"]


def test_a_trace_names_the_fields_and_members_that_are_not_kept():
    events = [
        span("a", 0, 1, detail="kept"),
        span("b", 1, 1, shape=[2]),
        # An event that becomes a counter has no place for arguments.
        event("i", "[memory]", 2, args={"Total Allocated": 8, "Addr": 4}),
        span("d", 3, 1) | {"tdur": 1},
        span("gemm", 4, 1, "kernel", 0, 7, device=0, stream=7, grid=[1, 1, 1]),
    ]
    text = detail(trace("t.json", events, notes="x", WARNING=["Ran out of buffers"]))
    assert "further fields of events (2: Addr, tdur)" in text
    assert "further members of the file (1: notes)" in text
    assert "PyTorch said: Ran out of buffers." in text


def test_a_long_list_of_names_is_cut_and_the_count_is_not():
    text = detail(trace("t.json", [span("a", i, 1) | {f"key{i}": 1} for i in range(40)]))
    assert f"(40: {', '.join(f'key{i}' for i in range(12))} and more)" in text


def test_a_database_names_its_other_tables_and_columns():
    path = database(
        "r.sqlite",
        StringIds=["id value", (1, "gemm")],
        CUPTI_ACTIVITY_KIND_KERNEL=["start end demangledName localMemoryTotal", (1, 2, 1, 64)],
        PROFILER_OVERHEAD=["start end", (1, 2)],
        TARGET_INFO_CUDA_STREAM=["streamId"],
        NVTX_EVENTS=["start eventType text", (1, 35, "pushed"), (1, 33, "a category")],
    )
    row = coverage("import", path)
    assert row["status"] == "partial" and "NVTX events of other types (1)" in row["detail"]
    assert "further columns (1: localMemoryTotal)" in row["detail"]
    assert "own work (1: PROFILER_OVERHEAD)" in row["detail"]


@needs_corpus
@pytest.mark.parametrize("name", ["nsys/2026.1-small.sqlite", "nvprof/v8-tensorflow.nvvp"])
def test_each_table_of_a_real_database_is_read_or_named(name):
    read = ("KERNEL", "MEMCPY", "MEMSET", "RUNTIME", "DRIVER", "_DEVICE", "_NAME", "_GPU")
    read += ("StringIds", "StringTable", "Version", "ThreadNames", "PROCESSES", "OSRT_API")
    read += ("COMPOSITE_EVENTS", "SCHED_EVENTS", "SAMPLING_CALLCHAINS")
    read += ("META_DATA_CAPTURE", "SYSTEM_ENV", "SESSION_START_TIME", "sqlite_sequence")
    words = re.findall(r"\w+", detail(CORPUS / name))
    with contextlib.closing(sqlite3.connect(f"file:{CORPUS / name}?immutable=1", uri=True)) as file:
        for (table,) in file.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
            has_rows = file.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
            if has_rows and not table.startswith("ENUM_"):
                assert table.endswith(read) != (table in words), table


TASKS = "Name;Accelerator Core;Start Time(us);Duration(us);Input Shapes;{}\n"
TASKS += "MatMul;AI_CORE;1,5;2,5;8;{}\n"


@pytest.mark.parametrize(
    ("column", "cell", "number"),
    [
        ("aic_total_cycles", "5 295 467", 5295467),
        ("aic_total_cycles", "5\u00a0295\u202f467", 5295467),
        ("aicore_time(us)", "1'295.467", 1295.467),
        ("aicore_time(us)", "1 295,467", 1295.467),
        ("cube_utilization(%)", "79,5%", 79.5),
        ("aic_mac_ratio", "25\u00a0%", 0.25),
    ],
)
def test_a_metric_is_read_as_a_spreadsheet_writes_it(column, cell, number):
    path = write("t.csv", TASKS.format(column, cell))
    assert value("SELECT value FROM kernel_metrics", path) == pytest.approx(number)
    row = coverage("import", path)
    assert row["status"] == "collected" and "Not kept" not in row["detail"]


@pytest.mark.parametrize(
    "rows",
    [
        ["1782291497409494.490\t;7,840;N/A"],
        ["1782291497409494.490;7,840;0.319", "1782291497409594.001;1234,5;0.5"],
        ["1782291497409494.490;7,840;0.319", "1782291497409594.001;1 234,5;0.5"],
    ],
)
def test_points_that_a_spreadsheet_left_do_not_make_its_commas_thousands(rows):
    header = "Op Name;Task Type;Task Start Time(us);Task Duration(us);aic_mac_ratio\n"
    path = write("t.csv", header + "".join(f"MatMul;AI_CORE;{row}\n" for row in rows))
    assert value("SELECT min(duration_ns) FROM kernels", path) == 7840


@pytest.mark.parametrize("cell", ["5 29", "12 ms", "####", "#VALUE!", "(12)"])
def test_a_metric_that_is_no_number_makes_the_import_partial(cell):
    path = write("t.csv", TASKS.format("aic_total_cycles", cell))
    row = coverage("import", path)
    assert row["status"] == "partial" and "numbers (1: aic_total_cycles)" in row["detail"]
    assert value("SELECT count(*) FROM kernel_metrics", path) == 0


def test_an_ascend_capture_names_the_files_that_hold_more():
    folder = "a_ascend_pt/ASCEND_PROFILER_OUTPUT"
    trace(f"{folder}/trace_view.json", [span("MatMul", 1, 2, **{"Task Type": "AI_CORE"})])
    write(f"{folder}/op_statistic.csv", "OP Type,Count\n")
    write("a_ascend_pt/profiler_info.json", "{}")
    assert coverage("import", "a_ascend_pt")["status"] == "collected"
    write(f"{folder}/kernel_details.csv", TASKS.format("aic_mac_ratio", "0,5"))
    write(f"{folder}/memory_record.csv", "Component,Total Allocated(MB)\n")
    skipped = detail("a_ascend_pt").split("Not kept")[0]
    assert "(1: kernel_details.csv)" in skipped and "(1: memory_record.csv)" in skipped


def test_perf_counts_what_its_samples_say_besides():
    line = "app 7 [003] 1.5: sched:sched_switch: prev_comm=app\n\t401000 f (/app)\n\n"
    assert "CPUs of samples (2), further fields" in detail(write("p.txt", 2 * line))


def test_kernels_that_were_never_timed_are_not_unfinished():
    path = write(
        "m.csv",
        "ID,Process ID,Kernel Name,Device,Metric Name,Metric Unit,Metric Value\n"
        "0,7,scale,0,dram__bytes.sum,byte,40\n1,7,add,0,gpu__time_duration.avg,usecond,2\n"
        "2,7,add,0,dram__bytes.sum,byte,40\n",
    )
    result = kymoprof("stats", path)
    assert "unfinished" not in result.stdout + result.stderr
    facts = ("name", "count", "unfinished", "mean_ns")
    assert [tuple(row[fact] for fact in facts) for row in stats("kernels", report=path)] == [
        ("add", 2, 0, 2000),
        ("scale", 1, 0, None),
    ]


REFUSED = {
    "metrics.txt": (
        "==1== Metric result:\nInvocations  Metric Name  Min\n  1  ipc  0.5\n",
        "nvprof",
    ),
    "metrics.csv": ('"Kernel","Invocations","Metric Name","Metric Description"\n', "nvprof"),
    "events.csv": ('"Device","Kernel","Invocations","Event Name","Min"\n', "nvprof"),
    "each.csv": ('==1== Profiling result:\n"Device","Context","Kernel","ipc"\n', "nvprof"),
    "v3.json": ('{"rocprofiler-sdk-tool":[{"metadata":{}}]}', "output of rocprof"),
    "v3.csv": ('"Kernel_Name","Correlation_Id","Start_Timestamp"\n"k",1,2\n', "output of rocprof"),
    "x.pb": (b"\n\x13\x08\x00\x12\x0d/device:GPU:0\x1a\x00", "XPlane"),
    "snapshot": (pickle.dumps({"segments": []}), "pickle"),
    "train.log": ("epoch 1 loss 0.52\nepoch 2 loss 0.41\n", "nor in a format"),
    "run.log": ("Using seed 1\nWorkers: 4\nDone\n", "nor in a format"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_we_cannot_read_is_refused_as_what_it_is(name):
    contents, word = REFUSED[name]
    result = kymoprof("stats", write(name, contents), check=False)
    assert result.returncode == 1 and word in result.stderr.replace(name, "")


@needs_corpus
@pytest.mark.parametrize(
    ("name", "word"),
    [
        ("rocm/rocprofv3-results.json.gz", "output of rocprof"),
        ("rocm/rocprofv3-kernel-trace.csv", "output of rocprof"),
        ("xla/mi300-jax-conv.xplane.pb", "XPlane"),
        ("torch-memory/inference.pickle", "Python pickle"),
    ],
)
def test_real_files_of_other_formats_are_refused_by_name(name, word):
    result = kymoprof("stats", CORPUS / name, check=False)
    assert result.returncode == 1 and word in result.stderr


def test_perfettos_counters_may_be_increments_in_larger_units():
    def field(number, payload):
        is_bytes = isinstance(payload, bytes)
        key = number << 3 | 2 * is_bytes
        head = bytes([key] if key < 128 else [key & 127 | 128, key >> 7])
        return head + (bytes([len(payload)]) + payload if is_bytes else bytes([payload]))

    track = field(60, field(1, 5) + field(2, b"read") + field(8, field(4, 100) + field(5, 1)))
    counts = [field(8, n) + field(11, field(9, 4) + field(11, 5) + field(30, n)) for n in (2, 3)]
    path = write("t.pftrace", b"".join(field(1, p + field(10, 1)) for p in (track, *counts)))
    assert tuples("SELECT value FROM counters ORDER BY time_ns", path) == [(200,), (500,)]
