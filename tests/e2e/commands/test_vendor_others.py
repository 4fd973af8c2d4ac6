"""The command lines of vtune and msprof. The vendors' own programs are never run."""

import csv
import getpass
import io
import json
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from foreign import label, span, torch_trace, write
from harness import (
    BUILD,
    CORPUS,
    SOURCE,
    heap_sites,
    kymoprof,
    needs_corpus,
    needs_perf,
    program,
    run,
    started,
    tuples,
    value,
)
from pytest import approx

pytestmark = pytest.mark.unhurried


def call(line, **options):
    return kymoprof(*line.split(), **options)


def table(text, **options):
    return list(csv.DictReader(io.StringIO(text), **options))


def app(name, *words):
    path = Path(write("app", f"#!/bin/sh\nexec '{program(name)}' {' '.join(words)}\n"))
    path.chmod(0o755)
    return path


def assert_summary_of_known_heap(text):
    assert re.match(r"Elapsed Time: \d+\.\d{3}s\n    Allocation Size: 10\.\d MB\n", text)
    assert re.search(r"Top Memory-Consuming Functions\n.*\n.*\nmake_peak +10.0 MB +0 B +10 ", text)


@pytest.mark.real
@pytest.mark.skipif(not Path("/usr/sbin/sshd").exists(), reason="sshd is not installed")
@pytest.mark.skipif(
    not (BUILD / "lib/kymoprof/targets").exists(), reason="this build has no remote recorder"
)
def test_vtune_records_memory_over_ssh(tmp_path):
    rig = ("bash", SOURCE / "tests/rigs/sshd.sh")
    folder = tmp_path / "sshd"
    write("bin/ssh", f"#!/bin/sh\nexec {shutil.which('ssh')} -F '{folder}/ssh_config' \"$@\"\n")
    Path("bin/ssh").chmod(0o755)
    env = os.environ | {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    run(*rig, "start", folder)
    try:
        # The program exists only on the remote side, in the login's home folder.
        app("allocating", "known").rename(folder / "home/app")
        target = f"-target-system=ssh:{getpass.getuser()}@rig"
        result = call(f"vtune -collect memory-consumption {target} -r r -- ./app", env=env)
        port = (folder / "port").read_text().strip()
        line = f"vtune -c hotspots {target}:{port} -target-install-dir /opt -r other false"
        failed = call(line, env=env, check=False)
    finally:
        run(*rig, "stop", folder)
    summary = call("vtune -report summary -r r").stdout
    assert_summary_of_known_heap(summary)
    assert result.stderr.endswith(summary) and "Elapsed" not in result.stdout
    assert heap_sites(report="r")["leak"] == (7, 7000, 7000, 7000)
    assert failed.returncode == 1 and "-target-install-dir=/opt is ignored" in failed.stderr


def test_vtune_reports_memory():
    app("allocating", "known")
    assert call("vtune -q -collect memory-consumption -result-dir m ./app").stderr == ""
    assert_summary_of_known_heap(call("vtune -report summary -r m").stdout)
    facts = table(call("vtune -report summary -r m/ -format=csv").stdout)
    total = value("SELECT sum(allocated_bytes) FROM heap_sites", "m")
    assert list(facts[1].values()) == ["1", "Allocation Size", str(total)]
    call("vtune -R hotspots -r m -format csv -csv-delimiter tab -report-output m.tsv")
    rows = {row["Function"]: row for row in table(Path("m.tsv").read_text(), delimiter="\t")}
    assert list(rows["leak"].values()) == ["leak", "7000", "7000", "0", "7", "allocating"]
    assert sum(int(row["Allocation Size"]) for row in rows.values()) == total
    assert re.search(r"\n +make_peak +10.0 MB", call("vtune -report top-down -r m").stdout)
    assert "allocating.c" in call("vtune -report hotspots -group-by source-line -r m").stdout


@needs_perf
def test_vtune_numbers_its_results_and_reports_the_last():
    waiting = call("vtune -collect threading sleep 0.05").stderr
    assert re.search(r"Wait Time: 0\.\d+s", waiting) and "Top Waits" in waiting
    app("split", "0.2")
    call("vtune -collect hotspots -knob sampling-interval=2 -data-limit=0 -no-summary -- ./app")
    assert sorted(path.name for path in Path().glob("r0*")) == ["r000tr", "r001hs"]
    assert value("SELECT min(weight_ns) FROM samples", "r001hs") == approx(2e6, rel=0.02)
    [top] = table(call("vtune -report hotspots -format csv -limit 1").stdout)
    spun_ns = value("SELECT sum(weight_ns) FROM samples WHERE function = 'spin'", "r001hs")
    assert (top["Function"], top["Module"]) == ("spin", "split")
    assert float(top["CPU Time"]) == approx(spun_ns / 1e9, abs=1e-6)
    tree = table(call("vtune -report top-down -format csv").stdout)
    assert "    sixty" in [row["Function Stack"] for row in tree]
    modules = call("vtune -report hotspots -group-by module").stdout
    assert re.match(r"Module +CPU Time\n[- ]+\nsplit ", modules)


def test_vtune_runs_the_program_in_its_folder():
    Path(write("w/a=b", "#!/bin/sh\npwd -P\n")).chmod(0o755)
    for flags in ("", "-force"):
        result = call(f"vtune {flags} -collect hotspots -r r -app-working-dir w ./a=b")
        assert result.stdout == f"{Path('w').resolve()}\n" and "Elapsed Time" in result.stderr
    assert value("SELECT command FROM sources", "r").strip("'") == "./a=b"
    assert os.listdir("w") == ["a=b"]


@pytest.mark.parametrize("steps", [("0", "1"), ("", "")])
def test_vtune_gives_the_ranks_of_a_step_one_folder(steps):
    def rank(number, step, name="true"):
        slurm = {"SLURM_PROCID": str(number), "SLURM_STEP_NUM_TASKS": "4", "SLURM_STEP_ID": step}
        return call(f"vtune -q -collect hotspots {name}", env=os.environ | slurm, check=False)

    for step in steps:
        with ThreadPoolExecutor(4) as pool:
            assert [each.returncode for each in pool.map(rank, range(4), [step] * 4)] == [0] * 4
    assert rank(0, "2", "./absent").returncode == 127
    assert sorted(os.listdir()) == ["r000hs", "r001hs"]
    for folder in os.listdir():
        assert value("SELECT count(*) FROM sources", folder) == 4


def test_results_get_their_parents_and_any_width_of_number():
    for _ in range(2):
        call("vtune -collect hotspots -r=./a/b/r@@{at} true")
    assert sorted(os.listdir("a/b")) == ["r00hs", "r01hs"]
    Path("a/b/r02hs").mkdir()
    assert "Elapsed Time" in call("vtune -report summary -r a/b/r@@{at}").stdout
    call("msprof --output=c/d true")
    assert Path("c/d/PROF_1.kymo").exists()


@needs_perf
def test_vtune_attaches():
    with started(program("split"), "30") as process:
        result = call(f"vtune -collect hotspots -target-pid {process.pid} -d 0.2 -r r")
        assert process.poll() is None
    assert re.search(r"Top Hotspots\n.*\n.*\nspin ", result.stderr)


def capture(folder, device):
    """Model 4 has three iterations. The nth iteration has n operators and a wait."""
    write(
        f"{folder}/device_{device}/info.json.{device}", f'{{"jobInfo":"NA","devices":"{device}"}}'
    )
    steps, tasks = [label("Step Trace", 10), label("Model ID:4", 10, 10)], []
    for n in (1, 2, 3):
        steps.append(
            span(f"Iteration {n}", 100 * n, 50 + n, "Iteration Time", 10, 10, **{"Iteration ID": n})
        )
        for i, kind in enumerate(["AI_CORE"] * n + ["EVENT_WAIT"]):
            tasks.append(span(f"op{n}", 100 * n + 5 * i, 2.5, "", 20, 5, **{"Task Type": kind}))
    timelines = f"{folder}/device_{device}/timeline"
    write(f"{timelines}/step_trace_{device}_4_1.json", json.dumps(steps))
    write(
        f"{timelines}/msprof_{device}_4_1.json", json.dumps([*tasks, label("Ascend Hardware", 20)])
    )


def test_msprof_queries_and_exports_one_iteration():
    for device in (0, 1):
        capture(f"DIR/PROF_{device}", device)
    answer = call("msprof --query=on --output=DIR").stdout
    assert answer == (
        "[INFO] Start query data in DIR.\n"
        "Job Info\tDevice ID\tDir Name\tCollection Time\tModel ID\tIteration Number\t"
        "Top Time Iteration\tRank ID\t\n\n"
        + "".join(
            f"NA      \t{n:<9}\tdevice_{n}\t{'N/A':15}\t{4:<8}\t{3:<16}\t{'3,2,1':18}\t"
            "-1     \t\n\n"
            for n in (0, 1)
        )
        + "[INFO] Query all data in DIR done.\n"
    )
    line = "msprof --export=on --output=DIR --model-id=4 --iteration-id 2"
    assert call(line).stdout == answer
    for device in (0, 1):
        prefix = f"DIR/PROF_{device}/kymoprof"
        operators = table(Path(f"{prefix}_op_summary_4_2.csv").read_text())
        assert [(op["Device_id"], op["Op Name"], op["Task Duration(us)"]) for op in operators] == [
            (str(device), "op2", "2.500")
        ] * 2
        assert len(table(Path(f"{prefix}_task_time_4_2.csv").read_text())) == 3
        timeline = f"{prefix}_msprof_4_2.json"
        assert tuples("SELECT name, count(*) FROM kernels GROUP BY 1", timeline) == [("op2", 3)]
    assert "kymoprof_op_summary_4_2.2.csv" in call(line).stderr
    assert value("SELECT count(*) FROM kernels", "DIR") == 18

    call("msprof --export=on --output=DIR/PROF_0 --summary-format=json")
    assert len(json.loads(Path("DIR/PROF_0/kymoprof_op_summary.json").read_text())) == 6
    call("msprof --export=on --output=DIR/PROF_0 --type=db")
    assert value("SELECT count(*) FROM kernels", "DIR/PROF_0/kymoprof_msprof.db") == 9
    absent = call("msprof --export=on --output=DIR --model-id=4 --iteration-id=9", check=False)
    assert absent.returncode == 1 and "no iteration 9 of model 4" in absent.stderr


def test_msprof_chooses_a_step_of_any_report():
    kymoprof("import", "-o", "r", torch_trace())
    call("msprof --export=on --output=r.kymo --model-id=4294967295 --iteration-id=8")
    assert tuples("SELECT iteration FROM iterations", "kymoprof_r_msprof_4294967295_8.json") == [
        (8,)
    ]


@needs_corpus
def test_msprof_exports_the_operators_that_the_real_one_did():
    shutil.copytree(CORPUS / "ascend/2026-matmul", "PROF_1", copy_function=shutil.copyfile)
    Path("PROF_1").chmod(0o755)
    call("msprof --export=on --output=PROF_1")
    [theirs], [ours] = (
        table(next(Path("PROF_1").glob(pattern)).read_text())
        for pattern in ("mindstudio*/op_summary*", "kymoprof_op_summary*")
    )
    assert set(ours) <= set(theirs)
    for name in ("Device_id", "Stream ID", "Op Name", "Task Type", "Task Duration(us)"):
        assert ours[name] == theirs[name]


def test_msprof_runs_an_application():
    result = kymoprof("msprof", "--output=out", "--application=echo 'a  b'", "--ai-core=on")
    assert result.stdout == "a  b\n" and "NPU is not recorded" in result.stderr
    call("msprof --output=out true")
    answer = call("msprof --parse=on --output=out").stdout
    assert re.findall(r"\t(\S+\.\w+)\t", answer) == ["PROF_1.kymo", "PROF_2.kymo"]
