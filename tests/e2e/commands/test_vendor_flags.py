"""Behaviour that the five vendor commands share. Links are always called by their full paths."""

import re
import signal
import subprocess
from pathlib import Path

import foreign
import pytest
from foreign import write
from harness import KYMOPROF, TIMEOUT_S, kymoprof, run, value

pytestmark = pytest.mark.unhurried

RECORDERS = {
    "nsys": "profile --stats=true --export=sqlite",
    "ncu": "--csv --log-file log",
    "nvprof": "",
    "vtune": "-collect hotspots",
    "msprof": "",
}


@pytest.mark.parametrize("tool", RECORDERS)
def test_under_a_link_the_target_keeps_its_streams_and_its_end(tool, tmp_path):
    link = tmp_path / tool
    link.symlink_to(KYMOPROF)
    words = (link, *RECORDERS[tool].split(), "sh", "-c")
    result = run(*words, 'cat; echo "$0" >&2; exit 3', "--help", input="in\n", check=False)
    assert result.returncode == 3 and "--help\n" in result.stderr
    assert result.stdout.partition("\n ** ")[0] == "in\n"
    Path("log").unlink(missing_ok=True)
    assert run(*words, "kill -TERM $$", check=False).returncode == -signal.SIGTERM
    text = run(link, "--help").stdout
    assert text == kymoprof("help", tool).stdout and f"Examples:\n  kymoprof {tool} " in text


def test_a_name_from_windows_is_recognised():
    result = run("/tools/NCU.exe", "--version", executable=KYMOPROF)
    assert result.stdout.endswith("with the command line of ncu\n")
    assert "Commands:" in run("/opt/ncu/profiler", "--help", executable=KYMOPROF).stdout


def test_tables_that_cannot_be_written_leave_the_exit_status_alone():
    with open("/dev/full", "w") as full:
        words = (KYMOPROF, "nsys", "profile", "--stats", "true", "sleep", "0.01")
        result = subprocess.run(
            words, stdout=full, stderr=subprocess.PIPE, text=True, timeout=TIMEOUT_S
        )
    assert result.returncode == 0 and "cannot write to standard output" in result.stderr


def test_nsys_sets_variables():
    result = kymoprof("nsys", "profile", "-e", "A=1,B=2", "-or", "sh", "-c", "echo $A$B")
    assert result.stdout == "12\n" and value("SELECT exit_status FROM sources", "r.kymo") == 0


def test_nsys_variables_leave_the_program_and_our_agent_alone():
    Path(
        write("bs=4/app", '#!/bin/sh\necho "$1 $LD_PRELOAD"; grep -om1 kymoprof- /proc/$$/maps\n')
    ).chmod(0o755)
    result = kymoprof("nsys", "profile", "-e", "LD_PRELOAD=libm.so.6", "./bs=4/app", "echo", "hi")
    assert result.stdout == "echo libm.so.6\nkymoprof-\n"


@pytest.mark.parametrize(
    "line",
    ["vtune -report hotspots -r h -force -report-output", "ncu -i h -f --csv --log-file"],
)
def test_no_output_replaces_a_part_of_the_input(line):
    kymoprof("vtune", "-collect", "hotspots", "-r", "h", "true")
    before = Path("h/rank-0.kymo").read_bytes()
    result = kymoprof(*line.split(), "h/rank-0.kymo", check=False)
    assert result.returncode == 1 and "is being read" in result.stderr
    assert Path("h/rank-0.kymo").read_bytes() == before


def test_what_is_harmless_is_a_warning():
    kymoprof("ncu", "-fo", "r", "--launch-skip-before-match", "0", "true")
    for flags, ignored in (("--set full", "--set=full"), ("-c 1 -c 2", "-c=1")):
        result = kymoprof("ncu", "-i", "r", "--csv", "--filter-mode=global", *flags.split())
        assert re.findall(r"(\S+) is ignored", result.stderr) == [ignored]


def test_a_log_takes_the_first_free_number():
    kymoprof("ncu", "--csv", "-o", "r", "--log-file", "l_%i.txt", "true")
    kymoprof("ncu", "--csv", "-f", "-i", "r", "--log-file", "l_%i.txt")
    assert Path("l_1.txt").read_text() == Path("l_2.txt").read_text() != ""


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("nsys", 2, "profile, stats and export"),
        ("nsys launch APP", 2, "kymoprof control"),
        ("nsys profile", 125, "needs a program"),
        ("nsys profile --trase=cuda APP", 125, "no flag --trase here; did you mean --trace?"),
        ("nsys profile -t cuda,nvxt APP", 125, "not 'nvxt'"),
        ("nsys profile -t none -s none APP", 125, "nothing to record"),
        ("nsys profile -f APP", 125, "-f takes true|false, not 'touch'"),
        ("nsys profile --output= APP", 125, "is empty"),
        ("nsys profile -o r_%q{UNSET} APP", 125, "UNSET, which is not set"),
        ("nsys profile -c nvtx APP", 125, "--nvtx-capture=NAME"),
        ("nsys profile -d 5 --kill=sigkill APP", 125, "--kill=sigkill can't be honoured"),
        ("nsys profile --start-later=true APP", 125, "--start-later=true can't be honoured"),
        ("nsys profile ./absent", 127, "cannot run ./absent"),
        ("nsys profile -e A=1 ./absent", 127, "cannot run ./absent"),
        ("nsys profile -e =1 APP", 125, "takes NAME=VALUE"),
        ("vtune -collect hotspots ./absent", 127, "cannot run ./absent"),
        ("vtune -collect hotspots -r a/b -app-working-dir / ./absent", 127, "cannot run ./absent"),
        ("vtune -collect hotspots -app-working-dir absent APP", 125, "cannot enter absent"),
        ("vtune -c hotspots -app-working-dir . -target-system ssh:-x APP", 125, "dir=. can't"),
        ("msprof --output=/dev/null/a APP", 125, "folder /dev/null/a: Not a directory"),
        ("msprof --output=a/b ./absent", 127, "cannot run ./absent"),
        ("nsys stats", 2, "the file name is missing"),
        ("nsys stats --stats=true r", 2, "nsys stats has no flag --stats"),
        ("nsys stats -r cuda_gpu_kern_summ r", 2, "did you mean 'cuda_gpu_kern_sum'?"),
        ("nsys stats -r cuda_gpu_kern_sum:base r", 2, "leave out :base"),
        ("nsys stats -r nvtx_gpu_proj_sum r", 2, "-r gpu-ranges"),
        ("nsys stats -f xml r", 2, "not 'xml'"),
        ("nsys stats --filter-time=1/2 r", 2, "--filter-time=1/2 can't be honoured"),
        ("nsys stats r.nsys-rep", 1, "r.nsys-rep"),
        ("nsys export -t hdf r", 2, "--type=hdf can't be honoured"),
        ("ncu -i", 2, "the file name is missing"),
        ("ncu -i r APP", 2, "did not expect 'touch'"),
        ("ncu -i r --page source", 2, "--page=source can't be honoured"),
        ("ncu -i r -k regex:a|b", 2, "give plain text"),
        ("ncu --csv=1 APP", 125, "--csv takes no value"),
        ("ncu --metrics regex:sm__.* APP", 125, "name each metric"),
        ("ncu --kernel-id :::2 APP", 125, "--kernel-id=:::2 can't be honoured"),
        ("ncu --replay-mode range APP", 125, "--replay-mode=range can't be honoured"),
        ("ncu --nvtx-include a/b/ APP", 125, "give one range"),
        ("ncu --devices 0 APP", 125, "--devices=0 can't be honoured"),
        ("ncu --filter-mode global -c 1 APP", 125, "--filter-mode=global can't be honoured"),
        ("ncu -i r --nvtx-include x/", 2, "--nvtx-include=x/ can't be honoured"),
        ("ncu -i a -i b", 2, "-i=b can't be honoured"),
        ("ncu -i r --kernel-regex a|b", 2, "--kernel-regex=a|b can't be honoured"),
        ("ncu -forc APP", 125, "no flag -forc"),
        ("nvprof -i m --metrics ipc --kernels foo", 2, "--kernels=foo can't be honoured"),
        ("nvprof -i m -o n", 2, "--export-profile=n can't be honoured"),
        ("vtune -report hotspots -r A -r B", 2, "-r=B can't be honoured"),
        ("vtune -collect hotspots -report-output s APP", 125, "-report-output=s can't"),
        ("msprof --export=on --output=. --application=true", 2, "--application=true can't"),
        ("msprof --sys-devices=0 APP", 125, "--sys-devices=0 can't be honoured"),
        ("nvprof --events inst_executed APP", 125, "--events=inst_executed can't be honoured"),
        ("nvprof -m achieved_ocupancy APP", 125, "did you mean 'achieved_occupancy'?"),
        ("nvprof -o r --log-file r.kymo -f APP", 125, "r.kymo is the report"),
        ("vtune -r r APP", 125, "either -collect"),
        ("vtune -colect hotspots APP", 125, "no flag -colect here; did you mean -collect?"),
        ("vtune -collect uarch-exploration APP", 125, "-collect=uarch-exploration can't"),
        ("vtune -collect hotspots -start-paused APP", 125, "-start-paused can't"),
        ("vtune -collect hotspots -target-system android APP", 125, "give ssh:USER@HOST"),
        ("vtune -report gprof-cc -r r", 2, "summary, hotspots and top-down"),
        ("vtune -report summary", 1, "give one to -r"),
        ("msprof --query=on", 2, "add --output=DIR"),
        ("msprof --export=on --output=. --model-id=1", 2, "go together"),
        ("msprof --export=on --output=. --model-id=x --iteration-id=1", 2, "not 'x'"),
        ("msprof op APP", 125, "`msprof op` can't be honoured"),
    ],
)
def test_a_mistake_is_named_and_nothing_runs(line, code, message):
    result = kymoprof(*line.replace("APP", "touch ran").split(), check=False)
    assert (result.returncode, result.stdout) == (code, "") and message in result.stderr
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("line", "name", "force"),
    [
        ("nsys profile FORCE -o r true", "r.kymo", "--force-overwrite=true"),
        ("nsys profile FORCE -o r --export=sqlite true", "r.sqlite", "-f true"),
        (
            "nsys stats FORCE -r nvtx_sum -o r nsys.sqlite",
            "r_nvtx_sum.csv",
            "--force-overwrite true",
        ),
        ("ncu FORCE -o r.ncu-rep true", "r.kymo", "-f"),
        ("nvprof FORCE --log-file log true", "log", "-f"),
        ("vtune FORCE -collect hotspots -r r true", "r/rank-0.kymo", "-f"),
        ("vtune FORCE -report summary -r nsys.sqlite -report-output s", "s", "-force"),
    ],
)
def test_nothing_is_replaced_without_the_force_flag(line, name, force):
    foreign.nsys()
    write(name, "mine")
    before = set(Path().rglob("*"))
    result = kymoprof(*line.replace("FORCE", "").split(), check=False)
    assert result.returncode in (1, 125) and f"{name} exists; add -" in result.stderr
    assert ("add --force-overwrite=true" in result.stderr) == line.startswith("nsys")
    assert Path(name).read_text() == "mine" and set(Path().rglob("*")) == before
    kymoprof(*line.replace("FORCE", force).split())
    assert Path(name).read_bytes() != b"mine"
