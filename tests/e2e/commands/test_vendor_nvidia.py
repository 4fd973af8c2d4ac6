"""The command lines of nsys, ncu and nvprof. The vendors' own programs are never run."""

import csv
import io
import json
import os
import random
import re
import shutil
import sqlite3
import statistics
import sys
from contextlib import closing
from pathlib import Path

import foreign
import pytest
from foreign import span, trace, write
from gpu import CUDA_PROGRAM, STANDIN, needs_cuda_standin, needs_nvml_standin, standins
from harness import CORPUS, kymoprof, needs_corpus, needs_nvtx, tuples
from pytest import approx

pytestmark = pytest.mark.unhurried

SPREAD = "Avg (ns),Med (ns),Min (ns),Max (ns),StdDev (ns)"
KERNEL_HEADER = f"Time (%),Total Time (ns),Instances,{SPREAD},Name"
SCALE = "void scale<float>(float*, int)"
THREADS = 64 * 2 * 128 * 3
needs_profiler = pytest.mark.skipif(
    not (STANDIN / "cupti-13/libnvperf_host.so").exists(),
    reason="the headers of CUPTI's range profiler were not found at build time",
)


def on_gpu(line, mode="everything", **variables):
    """Runs a command line. Both ./app and train.py run the CUDA test program."""
    write("app", f"#!/bin/sh\nexec '{CUDA_PROGRAM}' {mode}\n")
    Path("app").chmod(0o755)
    write("train.py", "import subprocess\nsubprocess.run('./app', check=True)\n")
    if not Path("bin").exists():
        Path("bin").mkdir()
        Path("bin/python").symlink_to(sys.executable)
    env = standins("driver", "cupti-13", "nvml-new") | variables
    env["KYMOPROF_CUPTI"] = str(STANDIN / "cupti-13/libcupti.so.13")
    env["PATH"] = f"{Path.cwd()}/bin:{env['PATH']}"
    return kymoprof(*line.split(), env=env)


def out(line):
    return kymoprof(*line.split()).stdout


def table(text):
    return list(csv.DictReader(line for line in io.StringIO(text) if not line.startswith("==")))


def report(name, path, *more):
    return table(kymoprof("nsys", "stats", "-r", name, "-f", "csv", *more, path).stdout)


def collectors(path):
    return {name for (name,) in tuples("SELECT collector FROM coverage", path)}


def assert_describes(row, values, unit="ns", per_unit=1, within=0.051):
    wanted = {
        "Avg": statistics.mean(values),
        "Med": statistics.median(values),
        "Min": min(values),
        "Max": max(values),
        "StdDev": statistics.stdev(values) if len(values) > 1 else 0,
    }
    found = {name: float(row[f"{name} ({unit})"]) for name in wanted}
    assert found == approx({name: x / per_unit for name, x in wanted.items()}, abs=within, rel=0)


@needs_cuda_standin
@needs_nvtx
def test_nsys_profile_and_stats():
    assert on_gpu("nsys profile --trace=cuda,nvtx -o r ./app").stdout == "done\n"
    assert collectors("r.kymo") == {"cpu", "python", "cuda", "nvtx"}
    text = out("nsys stats -r cuda_gpu_kern_sum --format csv r.kymo")
    assert text.splitlines()[:2] == [
        KERNEL_HEADER,
        f'99.2,5000000,100,50000.0,50000.0,50000,50000,0.0,"{SCALE}"',
    ]
    assert out("nsys stats r.nsys-rep --report=gpukernsum -fcsv --force-export=true") == text
    headers = {
        "nvtx_sum": f"Time (%),Total Time (ns),Instances,{SPREAD},Style,Range",
        "cuda_api_sum": f"Time (%),Total Time (ns),Num Calls,{SPREAD},Name",
        "cuda_gpu_mem_time_sum": f"Time (%),Total Time (ns),Count,{SPREAD},Operation",
        "cuda_gpu_mem_size_sum": f"Total (MB),Count,{SPREAD.replace('ns', 'MB')},Operation",
        "cuda_gpu_trace": "Start (ns),Duration (ns),CorrId,GrdX,GrdY,GrdZ,BlkX,BlkY,BlkZ,Reg/Trd,"
        "StcSMem (MB),DymSMem (MB),Bytes (MB),Throughput (MB/s),SrcMemKd,DstMemKd,Device,Ctx,"
        "GreenCtx,Strm,Name",
    }
    out(f"nsys stats -r {','.join(headers)} -o . r.nsys-rep")
    texts = {name: Path(f"r_{name}.csv").read_text() for name in headers}
    assert {name: text.splitlines()[0] for name, text in texts.items()} == headers
    assert texts["nvtx_sum"].endswith(",PushPop,:scaling\n")
    calls = {row["Name"]: row["Num Calls"] for row in table(texts["cuda_api_sum"])}
    assert (calls["cudaLaunchKernel"], calls["cuLaunchKernel"]) == ("104", "1")
    work = table(texts["cuda_gpu_trace"])
    starts = [int(row["Start (ns)"]) for row in work]
    assert len(work) == 114 and starts == sorted(starts)
    assert [work[0][name] for name in ("GrdX", "GrdY", "BlkZ", "Name")] == ["64", "2", "3", SCALE]
    [upload] = [row for row in work if row["Name"] == "[CUDA memcpy Host-to-Device]"]
    assert (upload["DstMemKd"], upload["Throughput (MB/s)"]) == ("Device", "0.500")


def test_nsys_figures_agree_with_pythons():
    chance = random.Random(1)
    lengths = {
        'odd, "quoted"\n': [chance.randrange(1, 10**7) for _ in range(2501)],
        "even": [chance.randrange(1, 50) for _ in range(400)],
        "long and steady": [10**12 + n for n in (1, 2, 4, 9)],
        "=once()": [77],
    }
    events = [
        span(name, chance.randrange(10**6), f"{ns // 1000}.{ns % 1000:03}", "kernel", device=0)
        for name, values in lengths.items()
        for ns in values
    ]
    chance.shuffle(events)
    path = trace("t.json", events)
    found = report("cuda_gpu_kern_sum", path)
    names = sorted(lengths, key=lambda name: -sum(lengths[name]))
    assert [row["Name"] for row in found] == [*names[:-1], "'=once()"]
    whole = sum(map(sum, lengths.values()))
    for row, values in zip(found, map(lengths.get, names), strict=True):
        assert (int(row["Total Time (ns)"]), int(row["Instances"])) == (sum(values), len(values))
        assert float(row["Time (%)"]) == approx(100 * sum(values) / whole, abs=0.051)
        assert_describes(row, values)
    in_json = json.loads(out(f"nsys stats -r gpukernsum --format json --timeunit usec {path}"))
    assert [row["Name"] for row in in_json] == names
    assert_describes(in_json[1], lengths[names[1]], "us", 1000, 0.00051)
    # This has more rows than are buffered to work out the column widths.
    assert out(f"nsys stats -r cuda_gpu_trace {path}").count('odd, "quoted"') == 2501


@needs_corpus
def test_nsys_figures_agree_with_a_real_export():
    path = CORPUS / "nsys/2022.4-gaussian.sqlite"
    with closing(sqlite3.connect(f"file:{path}?immutable=1", uri=True)) as database:
        kernels = database.execute(
            "SELECT value, end - start FROM CUPTI_ACTIVITY_KIND_KERNEL"
            " JOIN StringIds ON id = demangledName"
        ).fetchall()
        sizes = database.execute("SELECT bytes FROM CUPTI_ACTIVITY_KIND_MEMCPY WHERE copyKind = 1")
        uploads = [size for (size,) in sizes]
    found = report("cuda_gpu_kern_sum", path)
    assert {row["Name"] for row in found} == {name for name, _ in kernels}
    for row in found:
        assert_describes(row, [ns for name, ns in kernels if name == row["Name"]])
    by_name = {row["Operation"]: row for row in report("cuda_gpu_mem_size_sum", path)}
    assert_describes(by_name["[CUDA memcpy Host-to-Device]"], uploads, "MB", 1e6, 0.00051)


def test_every_nsys_report_runs_and_says_what_it_leaves_out():
    path = foreign.nsys()
    names = re.findall(r"^  (\w+_\w+) +\w+$", out("help nsys"), re.MULTILINE)
    result = kymoprof("nsys", "stats", "-r", ",".join(names), path)
    empty = ["nvtx_startend_sum", "osrt_sum"]
    assert re.findall(r"\((\w+)\):", result.stdout) == [name for name in names if name not in empty]
    assert re.findall(r"(\w+) has no rows", result.stderr) == empty
    assert "nvtx_sum leaves out 1 event that never ended" in result.stderr
    assert [row["Range"] for row in report("nvtx_sum", path)] == [":iteration 4", ":load"]
    assert out(f"nsys stats -r osrtsum -f tsv {path}").startswith("Time (%)\tTotal Time (ns)\t")


@needs_cuda_standin
def test_nsys_takes_a_line_from_a_job_script():
    line = (
        "nsys profile -w true -t cuda,nvtx,osrt,cudnn,cublas -s none -c cudaProfilerApi"
        " --capture-range-end=stop --cuda-memory-usage true --cudabacktrace=true --cpuctxsw=none"
        " -x true -f true --stats=true --export=sqlite -o v1.5_%q{WHO}.nsys-rep ./app"
    )
    write("v1.5_me.sqlite", "old")
    result = on_gpu(line, "capture", WHO="me")
    assert re.findall(r"warning: (\S+) is ignored", result.stderr) == [
        "--cudabacktrace=true",
        "--trace=cudnn,cublas",
        "--capture-range-end=stop",
    ]
    assert collectors("v1.5_me.kymo") == {"cuda", "nvtx", "wait"}
    assert " ** CUDA GPU Kernel Summary (cuda_gpu_kern_sum):" in result.stdout
    assert re.search(r"100.0 +42000000 +4 .* inside\n", result.stdout)
    assert out("nsys stats v1.5_me.nsys-rep") == result.stdout
    out("nsys export --type sqlite -o again.sqlite v1.5_me.nsys-rep")
    for name in ("v1.5_me.sqlite", "again.sqlite"):
        with closing(sqlite3.connect(name)) as database:
            assert database.execute("SELECT count(*) FROM kernels").fetchone() == (4,)


@needs_cuda_standin
@needs_nvtx
def test_nsys_captures_a_range_by_name():
    on_gpu("nsys profile -t cuda -c nvtx -p window@* -o r ./app", "capture")
    assert tuples("SELECT name, count(*) FROM kernels", "r") == [("inside", 4)]


@pytest.mark.parametrize("outputs", ["--output=-,.", "-o -,.", "-o - -o ."])
def test_nsys_prints_one_report_in_two_formats(outputs):
    text = out(f"nsys stats -r gpukernsum --format=column,csv {outputs} {foreign.nsys()}")
    assert "(cuda_gpu_kern_sum):" in text
    assert Path("nsys_gpukernsum.csv").read_text().startswith(KERNEL_HEADER)


def test_ranks_that_share_a_name_are_read_as_one_report():
    for rank in "01":
        env = os.environ | {"SLURM_PROCID": rank, "SLURM_STEP_NUM_TASKS": "2"}
        kymoprof("nsys", "profile", "-s", "none", "-o", "r_0", "sleep", "0.01", env=env)
    [row] = report("osrt_sum", "r_0.nsys-rep")
    assert row["Num Calls"] == "2" and "sleep" in row["Name"]


@needs_profiler
def test_ncu_records_and_prints_its_pages():
    assert on_gpu("ncu -o r python train.py").stdout == "done\n"
    page = out("ncu -i r.kymo --page details")
    assert page == out("stats -r details -n 0 r.kymo") and page.startswith(SCALE)
    assert re.search(r"measured launches +100\n", page)
    out("ncu --import r.ncu-rep --log-file page.txt")
    assert Path("page.txt").read_text() == page

    text = out("ncu -i r.ncu-rep --csv")
    assert text.startswith(
        '"ID","Process ID","Process Name","Host Name","Kernel Name","Context","Stream",'
        '"Block Size","Grid Size","Device","CC","Section Name","Metric Name","Metric Unit",'
        '"Metric Value"\n"0",'
    )
    details = table(text)
    assert [details[0][name] for name in ("Process Name", "Block Size")] == [
        "cuda_program",
        "(128, 1, 3)",
    ]
    _units, *raw = table(out("ncu -i r.kymo --csv --page raw"))
    assert [row["ID"] for row in raw] == [str(n) for n in range(102)]
    assert all(raw[int(row["ID"])][row["Metric Name"]] == row["Metric Value"] for row in details)
    sums = "SELECT name, count(*), sum(value) FROM kernel_metrics GROUP BY 1"
    assert tuples(sums, write("details.csv", text)) == tuples(sums, "r.kymo")

    chosen = table(out("ncu -i r.kymo --csv -k regex:scale -s 97 --metrics gpu__time_duration"))
    assert [(row["ID"], row["Metric Value"]) for row in chosen] == [
        (str(n), "50000") for n in (97, 98, 99)
    ]
    assert table(out("ncu -i r.kymo --csv -k ')OR(1 --metrics '")) == []


@needs_profiler
@pytest.mark.parametrize(
    ("flags", "mode", "kernels"),
    [
        ("-k scale -s 1 -c 2 --target-processes all", "everything", [SCALE] * 2),
        ("-k scal", "everything", []),
        ("--kernel-name=regex:fus.d", "everything", ["triton_fused"]),
        ("--kernel-regex fus.d", "everything", ["triton_fused"]),
        ("--profile-from-start off", "capture", ["inside"] * 4),
        pytest.param("--nvtx --nvtx-include window/", "capture", ["inside"] * 4, marks=needs_nvtx),
    ],
)
def test_ncu_chooses_launches_and_keeps_no_file(flags, mode, kernels):
    line = f"ncu --csv --metrics dram__bytes_read.sum --log-file %q{{WHO}}.csv {flags} ./app"
    Path("scratch").mkdir()
    result = on_gpu(line, mode, WHO="me", TMPDIR="scratch")
    assert [row["Kernel Name"] for row in table(Path("me.csv").read_text())] == kernels
    assert "Kernel" not in result.stdout and not list(Path().rglob("*kymo*"))


@needs_profiler
@pytest.mark.parametrize(("flags", "launches"), [("", 108), ("-k scale -c 2", 2)])
def test_ncu_takes_launch_metrics_from_the_kernels(flags, launches):
    metrics = "--csv --metrics launch__grid_size,launch__registers_per_thread"
    result = on_gpu(f"ncu -o r {flags} {metrics} ./app")
    text = result.stdout.removeprefix("done\n")
    found = [(row["Metric Name"], row["Metric Value"]) for row in table(text)]
    assert found[:2] == [("launch__grid_size", "128"), ("launch__registers_per_thread", "32")]
    assert len(found) == 2 * launches and "has no metric" not in result.stderr
    assert out(f"ncu -i r {metrics}") == text
    assert tuples("SELECT count(*) FROM kernels", "r") == [(108,)]


@needs_profiler
def test_ncu_without_a_file_prints_the_details():
    result = on_gpu("ncu --set full -c 1 ./app")
    assert result.stdout.startswith(f"done\n{SCALE}\n") and "l2 hit rate" in result.stdout


def test_ncu_says_that_the_file_name_is_missing():
    result = kymoprof("ncu", "-i", "--page", "details", check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert "the file name is missing after -i" in result.stderr


@needs_cuda_standin
@needs_nvml_standin
def test_nvprof_traces_kernels_and_power():
    result = on_gpu("nvprof --print-gpu-trace --system-profiling on ./app")
    assert result.stdout == "done\n" and not list(Path().glob("*.kymo"))
    assert re.search(r"Start +Duration +Grid Size +Block Size +Regs\*", result.stderr)
    assert (
        len(re.findall(r"50.000us +\(64 2 1\) +\(128 1 3\) +32 +16B +512B", result.stderr)) == 100
    )
    assert re.search(r"\(0\) .* 100000/700000 +\[Power/Limit \(mW\)\]", result.stderr)

    quiet = on_gpu("nvprof --system-profiling on --profile-child-processes -o r.nvvp ./app")
    assert "Profiling result" not in quiet.stderr
    out("nvprof -i r.nvvp --print-gpu-trace --system-profiling=on --csv --log-file trace.csv")
    for query in (
        "SELECT name, device, stream, duration_ns, block_z, dynamic_shared_bytes FROM kernels",
        "SELECT kind, bytes, duration_ns, correlation FROM transfers",
        "SELECT device, round(value, 3) FROM counters WHERE name = 'power' AND device < 1000",
    ):
        assert sorted(tuples(query, "trace.csv")) == sorted(tuples(query, "r.kymo")) != []
    summary = kymoprof("nvprof", "-i", "r.kymo", "--system-profiling", "on").stderr
    assert re.search(r"\(1\) +Power \(mW\) +\d+ +200000 ", summary)


@needs_cuda_standin
def test_nvprof_prints_a_summary_by_default():
    result = on_gpu("nvprof ./app")
    assert result.stdout == "done\n"
    assert re.search(r"==\d+== Profiling application: ./app\n", result.stderr)
    first = r"GPU activities: +96.94% +5.0000ms +100 +50.000us +50.000us +50.000us +void scale"
    assert re.search(first, result.stderr) and "\nAPI calls: " in result.stderr
    assert on_gpu("nvprof --csv -u MS ./app").stderr.splitlines()[3:6] == [
        '"Type","Time(%)","Time","Calls","Avg","Min","Max","Name"',
        ",%,ms,,ms,ms,ms,",
        f'"GPU activities",96.936797,5.000000,100,0.050000,0.050000,0.050000,"{SCALE}"',
    ]


@needs_profiler
def test_nvprof_has_its_own_names_for_metrics():
    metrics = "achieved_occupancy,flop_count_sp"
    result = on_gpu(f"nvprof --csv --log-file %1 --kernels multiply -m {metrics} ./app", "ranks")
    found = table(result.stdout.removeprefix("done\n"))
    # The stand-in has each thread do 64 multiply-adds, at an occupancy of 40%.
    each = [("achieved_occupancy", "3", "0.4"), ("flop_count_sp", "3", str(2 * 64 * THREADS))]
    assert [(row["Metric Name"], row["Invocations"], row["Avg"]) for row in found] == each * 2
    assert [row["Device"][-3:] for row in found] == ["(0)", "(0)", "(1)", "(1)"]


def test_a_vendors_own_file_is_read_unless_ours_took_its_place():
    path = foreign.nvprof()
    kernel = report("cuda_gpu_kern_sum", path)[0]["Name"]
    assert not kernel.startswith("_Z") and kernel in kymoprof("nvprof", "-i", path).stderr
    write("r.nsys-rep", "NVIDIA Tegra Profiler Report")
    result = kymoprof("nsys", "stats", "r.nsys-rep", check=False)
    assert result.returncode == 1 and "with the vendor's own tool" in result.stderr
    kymoprof("import", "-o", "r", shutil.copy(path, "copy"))
    assert "reading r.kymo in place of" in kymoprof("nsys", "stats", "r.nsys-rep").stderr


def test_a_stale_database_gives_way_to_the_report():
    def kernel(name, *flags):
        return report("cuda_gpu_kern_sum", name, *flags)[0]["Name"]

    kymoprof("import", "-o", "r", trace("t.json", [span("ours", 1, 2, "kernel", device=0)]))
    shutil.copy(foreign.nsys(), "r.sqlite")
    assert kernel("r.sqlite") != "ours" == kernel("r.sqlite", "--force-export=true")
    os.utime("r.sqlite", (1, 1))
    assert kernel("r.sqlite") == "ours"
    assert "which is older" in kymoprof("nsys", "stats", "r.sqlite").stderr
    os.utime("r.kymo", (2, 2))
    Path("r").mkdir()
    kymoprof("import", "-o", "r/rank-0", trace("t.json", [span("new", 1, 2, "kernel", device=0)]))
    assert kernel("r.nsys-rep") == "new"
