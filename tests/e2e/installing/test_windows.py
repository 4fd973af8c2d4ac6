"""kymoprof.exe under Wine. Nothing here ran on Windows itself."""

import contextlib
import gzip
import json
import os
import pty
import re
import select
import shutil
import socket
import subprocess
import tempfile
import termios
import threading
import time
import urllib.request
from pathlib import Path

import pytest
from harness import (
    BUILD,
    CORPUS,
    REPORT,
    SOURCE,
    coverage,
    coverage_of_processes,
    heap_sites,
    kymoprof,
    needs_corpus,
    program,
    record,
    run,
    started,
    stats,
    totals,
    tuples,
    value,
    wait_until,
)
from pages import needs_packages
from payloads import assert_payload_calls_pair_up, assert_payloads_name_their_marks
from pytest import approx

WINDOWS = BUILD / "windows"
EXE = WINDOWS / "bin/kymoprof.exe"
PROGRAMS = WINDOWS / "tests/windows"
RIG = WINDOWS / "wine"
KOREAN = "바탕 화면/보고서 1.kymo"

pytestmark = [
    pytest.mark.real,
    pytest.mark.skipif(not shutil.which("wine"), reason="Wine is not installed"),
    pytest.mark.skipif(not PROGRAMS.exists(), reason="`make test-real` builds for Windows"),
]


def needs(name):
    return pytest.mark.skipif(
        not (PROGRAMS / name).exists(),
        reason=f"the headers for {name} were not found at build time",
    )


def dos(path):
    return ("Z:" if os.path.isabs(path) else "") + str(path).replace("/", "\\")


TARGET = dos(PROGRAMS / "target.exe")
STANDINS = os.environ | {"WINEPATH": dos(PROGRAMS / "standin")}


@pytest.fixture(scope="module", autouse=True)
def wine():
    run("bash", SOURCE / "tests/rigs/wine.sh", "start", RIG)
    yield
    run("bash", SOURCE / "tests/rigs/wine.sh", "stop", RIG)


def exe(*words, **options):
    return run(RIG / "run", EXE, *words, **options)


def record_there(*words, **options):
    return exe("record", "-f", "-o", REPORT, *words, **options)


@pytest.fixture(scope="module")
def linux_report(tmp_path_factory):
    path = tmp_path_factory.mktemp("linux") / REPORT
    kymoprof("record", "-t", "cpu,nvtx,heap,wait", "-o", path, program("faulty"), "iterations")
    return path


@pytest.fixture
def korean(linux_report):
    Path(KOREAN).parent.mkdir()
    return shutil.copy(linux_report, KOREAN)


def assert_same_as_on_linux(*words):
    there = exe(*(dos(word) if os.path.exists(word) else word for word in map(str, words)))
    assert there.stdout and there.stdout == kymoprof(*words).stdout


def test_a_linux_report_under_a_korean_name_reads_as_on_linux(korean):
    names = ",".join(
        re.findall(
            r"^  [* ] ([a-z-]+) ",
            kymoprof("help", "stats").stdout.partition("Reports")[2].partition("Examples")[0],
            re.M,
        )
    )
    assert "hotspots" in names and "leaks" in names
    assert_same_as_on_linux("stats", korean)
    for form in ("table", "csv", "json"):
        assert_same_as_on_linux("stats", "-r", names, "--format", form, korean)
    assert_same_as_on_linux("query", Path(korean).parent)
    assert_same_as_on_linux("diff", "--all", korean, korean)
    assert_same_as_on_linux(
        "sql", korean, "SELECT '한글 😀', sqrt(2), * FROM ranges ORDER BY start_ns"
    )


@needs_corpus
@pytest.mark.parametrize(
    "name",
    [
        "kineto/two-ranks",
        "nsys/2022.2-saxpy-mpi.sqlite",
        "ascend/two-ranks-db",
        "nvprof/v12-pytorch.sql",
    ],
)
def test_other_tools_files_read_as_on_linux(name):
    assert_same_as_on_linux("stats", CORPUS / name)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_text_that_powershell_saved_is_read(encoding):
    Path("a.txt.gz").write_bytes(
        gzip.compress(("\ufeff" + "main;일😀 3\r\n" * 30000).encode(encoding))
    )
    assert (
        exe(
            "sql", "--format", "csv", "a.txt.gz", "SELECT function, sum(weight) AS n FROM samples"
        ).stdout
        == "function,n\n일😀,90000\n"
    )


def test_long_paths_are_written_and_read(korean):
    folder = Path(*["깊은 폴더" * 10] * 7)
    folder.mkdir(parents=True)
    assert len(dos(folder)) > 300
    exe("import", "-o", dos(folder / "copy"), dos(korean))
    for kind in ("sqlite", "perfetto", "html"):
        exe("export", "--type", kind, "-o", dos(folder / kind), dos(folder / "copy.kymo"))
    exe("import", "-o", REPORT, dos(folder / "sqlite"))
    assert totals(REPORT) == totals(korean)
    assert (folder / "perfetto").read_bytes() == subprocess.check_output(
        [BUILD / "bin/kymoprof", "export", "--type", "perfetto", korean]
    )


def test_nothing_is_replaced_unasked_and_errors_name_their_file(korean):
    Path(REPORT).write_text("mine")
    assert "add -f" in exe("import", "-o", REPORT, dos(korean), check=False).stderr
    assert Path(REPORT).read_text() == "mine"
    exe("import", "-f", "-o", REPORT, dos(korean))
    assert totals(REPORT) == totals(korean) and len(os.listdir()) == 2
    result = exe("stats", "없다.kymo", check=False)
    assert result.returncode == 1 and "없다.kymo: No such file" in result.stderr


def test_wildcards_are_expanded_and_temporary_files_go(korean):
    kymoprof("export", "--type", "sqlite", "-o", "a.db", korean)
    for name in ("하나.gz", "둘.gz"):
        Path(name).write_bytes(gzip.compress(Path("a.db").read_bytes()))
    exe("merge", "-o", REPORT, "*.gz")
    assert value("SELECT count(*) FROM sources") == 2
    assert not list(RIG.glob("prefix/drive_c/users/*/Temp/kymoprof-*")) + list(
        RIG.glob("tmp/kymoprof-*")
    )


def test_a_script_is_found_as_at_a_prompt():
    Path("tool.cmd").write_text("@echo got %1\r\n@exit /b 4\r\n")
    result = record_there("tool", "it", check=False)
    assert (result.stdout, result.returncode) == ("got it\n", 4)


def test_bytes_pass_through_pipes_unchanged(korean):
    report = Path(korean).read_bytes()
    assert b"\x1a" in report and b"\n" in report
    words = ["export", "--type", "sqlite", "-"]
    Path("out.db").write_bytes(subprocess.check_output([RIG / "run", EXE, *words], input=report))
    assert totals("out.db") == totals(korean)


def test_data_beyond_four_gigabytes_is_read(korean):
    """A file hole counts as damage, and the reader must find the data after it. The file is in
    memory, where a hole is quick to read."""
    with tempfile.NamedTemporaryFile(dir="/dev/shm", suffix=".kymo", buffering=0) as file:
        file.write((SOURCE / "tests/fixtures/secrets-1.4.kymo").read_bytes())
        file.seek(2**32 + 12345)
        file.write(Path(korean).read_bytes())
        query = "SELECT count(*) AS n FROM ranges WHERE name = 'checkpoint'"
        assert exe("sql", "--format", "csv", dos(file.name), query).stdout == "n\n2\n"


def on_console(*words, interrupt_at=None):
    """Returns the console's text without escapes, and the exit status. Types Ctrl-C when the given
    text appears."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (40, 120))
    streams, shown = {"stdin": theirs, "stdout": theirs, "stderr": theirs}, b""
    with started("setsid", "-cw", RIG / "run", EXE, *words, **streams) as process:
        os.close(theirs)
        with contextlib.suppress(OSError):
            while select.select([ours], [], [], 30)[0]:
                shown = re.sub(rb"\x1b\[[?\d;]*[a-zA-Z]", b"", shown + os.read(ours, 4096))
                if interrupt_at and interrupt_at in shown:
                    interrupt_at = not os.write(ours, b"\3")
        return shown.decode(), process.wait(30)


def test_a_console_shows_korean(korean):
    shown, status = on_console("sql", dos(korean), "SELECT '보고서' AS 이름")
    assert (shown.split(), status) == (["이름", "보고서"], 0)


@needs("target.exe")
def test_ctrl_c_ends_the_viewer_and_the_target_but_not_the_recorder(korean):
    assert on_console("view", "--no-browser", dos(korean), interrupt_at=b"Ctrl-C")[1] == 0
    assert "wrote" in on_console("record", "-o", REPORT, TARGET, "hang", interrupt_at=b"ready")[0]
    assert tuples("SELECT name, complete FROM ranges, sources") == [("stuck", 1)]


@pytest.mark.parametrize("is_dropped", [False, True])
def test_the_viewer_serves_it(korean, is_dropped):
    """The browser is a script that notes its address."""
    Path("browser.bat").write_text("@echo %1> opened.txt\r\n")
    words = (dos(Path(korean).resolve()),) if is_dropped else ("view", dos(korean))
    with started(
        RIG / "run", EXE, *words, env=os.environ | {"BROWSER": dos(Path("browser.bat").resolve())}
    ) as viewer:
        url = viewer.stdout.readline().strip()
        wait_until(
            lambda: Path("opened.txt").exists() and Path("opened.txt").read_text().endswith("\n")
        )
        with urllib.request.urlopen(Path("opened.txt").read_text().strip()) as page:
            assert page.url == url and b"<script" in page.read()
        assert json.load(urllib.request.urlopen(f"{url}api/report"))["title"].endswith(
            "보고서 1.kymo"
        )
        answer = json.load(urllib.request.urlopen(f"{url}api/stats?report=ranges"))
        assert answer["rows"] == [list(row.values()) for row in stats("ranges", report=korean)]


@needs("target.exe")
def test_nvtx_is_recorded_with_exact_counts():
    Path("바탕 화면").mkdir()
    exe("record", "-o", dos(KOREAN), TARGET, "ranges")
    assert tuples(
        "SELECT name, count(duration_ns), count(DISTINCT tid) FROM ranges GROUP BY 1", KOREAN
    ) == [("done", 1, 1), ("iteration", 3, 1), ("pair", 200_000, 4), ("바탕 😀", 1, 1)]
    assert value("SELECT min(duration_ns) FROM iterations", KOREAN) > 49e6
    assert value("SELECT max(value) FROM counters WHERE name = 'peak_rss'", KOREAN) > 1e6
    assert value("SELECT max(value) FROM counters WHERE name = 'cpu'", KOREAN) >= 0
    assert coverage("nvtx", KOREAN)["status"] == "collected"
    for name in ("cpu", "python", "opencl", "mpi"):
        row = coverage(name, KOREAN)
        assert row["status"] == "unavailable" and "needs Linux" in row["detail"]


@needs("payloads.exe")
def test_nvtx_payloads_are_served():
    record_there(dos(PROGRAMS / "payloads.exe"), "pairs")
    assert_payload_calls_pair_up()
    record_there(dos(PROGRAMS / "payloads.exe"), "layouts")
    assert_payloads_name_their_marks()


@needs("target.exe")
def test_the_target_gets_its_line_as_typed_and_its_exit_code_is_ours():
    words = (TARGET, "한글 😀", "", 'a "b" c\\', "--help", "%x%")
    bare, recorded = run(RIG / "run", *words, check=False), record_there(*words, check=False)
    assert recorded.stdout.splitlines()[1:] == bare.stdout.splitlines()[1:] == list(words[1:])
    assert recorded.returncode == 7 == value("SELECT exit_status FROM sources")
    Path("run.bat").write_text(f'@"{dos(EXE)}" record -f -o {REPORT} -- {TARGET} "a"  b\r\n')
    assert run(RIG / "run", "cmd", "/c", "run.bat", check=False).stdout.startswith(
        f'{TARGET} "a"  b\n'
    )


@needs("target.exe")
def test_a_tree_is_followed_and_a_cleared_environment_is_told():
    record_there(TARGET, "tree")
    children = """SELECT child.command, parent.parent, child.end_ns > child.start_ns FROM ranges
                  JOIN processes AS child USING (process)
                  JOIN processes AS parent ON parent.process = child.parent"""
    assert tuples(children) == [("child brief", None, 1)] * 2
    assert coverage("nvtx")["status"] == "collected"
    record_there(TARGET, "tree", "cleared")
    assert [status for _, status, _ in coverage_of_processes("nvtx")] == [
        "collected",
        "collected",
        "unavailable",
    ]
    assert "environment was cleared" in coverage("nvtx")["detail"]


@needs("target.exe")
def test_a_crashing_target_leaves_a_readable_report_and_its_log():
    result = record_there("--log", "기록.log", TARGET, "crash", check=False)
    assert result.returncode == 0xC0000005 & 0xFF
    assert tuples("SELECT name, duration_ns FROM ranges") == [("last words", None)]
    assert tuples("SELECT exit_status, complete FROM sources") == [(0xC0000005, 1)]
    log = Path("기록.log").read_text()
    assert "Windows " in log and "0xc0000005" in log and "report sealed" in log


@contextlib.contextmanager
def conversing(*options):
    """Yields the recording, the target's pid, and a function that makes the target emit a mark."""
    with started(
        RIG / "run", EXE, "record", "--log", "log", "-o", REPORT, *options, TARGET, "input"
    ) as process:

        def mark(name):
            print(name, file=process.stdin, flush=True)
            assert process.stdout.readline() == f"got:{name}\n"

        yield process, process.stdout.readline().strip(), mark


@needs("target.exe")
def test_the_target_runs_on_and_the_report_survives_when_we_are_killed():
    with conversing() as (_, _, mark):
        mark("before")
        wait_until(lambda: value("SELECT count(*) FROM ranges") == 1)
        run(RIG / "run", TARGET, "kill", re.search(r"\[(\d+)\]", Path("log").read_text())[1])
        mark("after")
    assert tuples("SELECT name, complete FROM ranges, sources") == [("before", 0)]


@needs("target.exe")
def test_control_opens_and_closes_the_window():
    with conversing("--paused") as (process, pid, mark):
        for name, order in (("early", "start"), ("kept", "stop")):
            mark(name)
            exe("control", pid, order)
        mark("late")
        process.communicate()
    assert tuples("SELECT name FROM ranges") == [("kept",)]


@needs("target.exe")
def test_keep_last_replaces_a_report_that_is_open():
    with conversing("--keep-last", "1") as (process, _, mark):
        mark("early")
        wait_until(lambda: value("SELECT count(*) FROM ranges") == 1)
        wait_until(
            lambda: mark("late") or value("SELECT count(*) FROM ranges WHERE name = 'early'") == 0,
            pause_s=0.2,
        )
        process.communicate()
    assert value("SELECT complete FROM sources") == 1 and sorted(os.listdir()) == ["log", REPORT]


@needs("cuda_target.exe")
@needs("standin/nvml.dll")
@pytest.mark.parametrize(
    ("ending", "code"),
    [("return", 0), ("ExitProcess", 0), ("crash", 0xC0000005)],
)
def test_stand_ins_give_kernels_and_power(ending, code):
    record_there(dos(PROGRAMS / "cuda_target.exe"), ending, env=STANDINS, check=False)
    assert value("SELECT exit_status FROM sources") == code
    kernels = """SELECT kernels.name, kernels.duration_ns, grid_y, count(*) FROM kernels
                 JOIN calls USING (process, correlation) JOIN threads USING (process, tid)
                 WHERE kernels.start_ns > calls.start_ns GROUP BY 1, 2, 3"""
    assert tuples(kernels) == [("void scale<float>(float*, int)", 50_000, 2, 100)]
    assert tuples("SELECT kind, bytes FROM transfers") == [("h2d", 10)]
    assert tuples("SELECT device, avg(value) FROM counters WHERE name = 'power' GROUP BY 1") == [
        (0, approx(100)),
        (1, approx(200)),
    ]
    assert value("SELECT DISTINCT device FROM kernels") == 1
    assert coverage("power")["status"] == "collected"
    assert coverage("cuda")["status"] == "collected" or ending == "crash"


@needs("scripted_with_rival.exe")
def test_we_step_aside_for_the_programs_own_profiler():
    script = "profiler=old-kineto device=0 before=3 start inside=7 stop collect traced=1 after=4"
    words = (dos(PROGRAMS / "scripted_with_rival.exe"), *script.split())
    result = record_there(*words, env=STANDINS | {"STANDIN_VERSION": "130101"})
    assert result.stdout.startswith("7 kernels, 7 timed, 15 calls") and "0 strange" in result.stdout
    kernels = tuples("SELECT name, count(duration_ns) FROM kernels GROUP BY 1")
    assert dict(kernels) == {"before": 3, "after": 4}
    assert "while the program's own profiler ran" in coverage("cuda")["detail"]


@needs("cuda_target.exe")
@pytest.mark.parametrize("folder", ["lib64", "lib/x64"], ids=["until 13.3", "from 13.4"])
def test_cupti_is_found_in_the_toolkit(folder):
    below = Path("toolkit/extras/CUPTI", folder)
    below.mkdir(parents=True)
    Path("driver").mkdir()
    shutil.copy(PROGRAMS / "standin/cupti64_0.0.0.dll", below)
    shutil.copy(PROGRAMS / "standin/nvcuda.dll", "driver")
    places = {"WINEPATH": dos(Path.cwd() / "driver"), "CUDA_PATH": dos(Path.cwd() / "toolkit")}
    record_there(dos(PROGRAMS / "cuda_target.exe"), "return", env=os.environ | places)
    assert value("SELECT count(*) FROM kernels") == 100


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        ("absent.exe", 127, "cannot run absent.exe"),
        ("-p 4", 125, "attaching needs Linux"),
        ("--launcher mpiexec cmd", 125, "--launcher needs Linux"),
        ("--require cpu cmd /c echo ran", 125, "cpu is required but unavailable"),
        ("--require cuda cmd /c echo ran", 125, "nvcuda.dll"),
    ],
)
def test_what_cannot_be_done_is_refused_before_the_program_runs(words, code, message):
    result = record_there(*words.split(), check=False)
    assert (result.returncode, result.stdout, os.listdir()) == (
        code,
        "",
        [],
    ) and message in result.stderr


@needs("standin/nvml.dll")
def test_doctor_tells_what_works():
    checks = json.loads(exe("doctor", "--format", "json", env=STANDINS).stdout)
    assert {row["check"] for row in checks if row["status"] == "ok"} == {"nvtx", "cuda", "power"}


def test_one_file_alone_reads_and_says_what_recording_lacks(korean):
    shutil.copy(EXE, ".")
    assert (
        run(RIG / "run", "kymoprof.exe", "stats", dos(korean)).stdout
        == kymoprof("stats", korean).stdout
    )
    result = run(RIG / "run", "kymoprof.exe", "record", "cmd", "/c", "exit")
    assert "keep kymoprof's bin and lib folders side by side" in result.stderr


@needs("target.exe")
@needs_packages
def test_the_zip_records_and_has_the_collectors_and_licences():
    [archive] = BUILD.glob("dist/*.zip")
    shutil.unpack_archive(archive, "내 도구")
    [folder] = Path("내 도구").iterdir()
    run(RIG / "run", folder / "bin/kymoprof.exe", "record", "-o", REPORT, TARGET, "brief")
    assert tuples("SELECT name FROM ranges") == [("child",)]
    for processor in ("x86_64", "aarch64"):
        assert (folder / "lib/kymoprof/targets" / processor / "bin/kymoprof").exists()
    licences = {path.stem for path in (folder / "doc/third-party").iterdir()}
    assert licences >= {
        "sqlite3",
        "libzstd",
        "libdeflate",
        "civetweb",
        "libiberty",
        "libsodium",
        "libz-mingw-w64",
        "mingw-w64",
        "musl",
        "elfutils",
    }
    assert (folder / "doc/docs/reference/windows.md").exists()


def serve_relays(listener, ssh):
    with contextlib.suppress(OSError):
        while streams := [listener.accept()[0] for _ in range(3)]:
            words = streams[0].recv(8192, socket.MSG_WAITALL).decode("utf-16-le").rstrip("\0")
            subprocess.Popen(
                [*ssh, *words.split("\0")], stdin=streams[0], stdout=streams[1], stderr=streams[2]
            )
            for stream in streams:
                stream.close()


@pytest.fixture(scope="module")
def by_ssh(tmp_path_factory):
    """Options that reach a real sshd, through tests/windows/relay.c."""
    if not Path("/usr/sbin/sshd").exists():
        pytest.skip("sshd is not installed")
    folder = tmp_path_factory.mktemp("sshd")
    run("bash", SOURCE / "tests/rigs/sshd.sh", "start", folder)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        ssh = ("ssh", "-F", folder / "ssh_config")
        threading.Thread(target=serve_relays, args=(listener, ssh), daemon=True).start()
        yield (
            "--ssh",
            "rig",
            "--ssh-command",
            f'"{dos(PROGRAMS / "relay.exe")}" {listener.getsockname()[1]}',
        )
    run("bash", SOURCE / "tests/rigs/sshd.sh", "stop", folder)


def test_a_linux_host_is_recorded_over_ssh(by_ssh):
    words = ("-t", "heap", program("allocating"), "known")
    record(*words)
    here = heap_sites("stack LIKE '%;main;%'")
    assert "wrote run.kymo" in record_there(*by_ssh, *words).stderr
    assert here and heap_sites("stack LIKE '%;main;%'") == here
    assert "Already in" in exe("doctor", *by_ssh).stdout


def test_streams_and_the_ending_cross_ssh(by_ssh):
    text = "한글\n" * 500_000
    result = record_there(
        *by_ssh, "sh", "-c", 'cat; echo "오류 \\"1\\"" >&2; kill -SEGV $$', input=text, check=False
    )
    assert (result.returncode, result.stdout == text) == (139, True) and '오류 "1"' in result.stderr
    assert value("SELECT exit_status FROM sources") == 139


@needs("cuda_target.exe")
def test_a_copy_under_a_vendor_s_name_takes_its_command_line():
    shutil.copytree(
        WINDOWS / "lib/kymoprof", "lib/kymoprof", ignore=shutil.ignore_patterns("targets")
    )
    Path("bin").mkdir()
    shutil.copy(EXE, "bin/nvprof.exe")
    words = ("--csv", "--log-file", "요약.csv", dos(PROGRAMS / "cuda_target.exe"))
    run(RIG / "run", "bin/nvprof.exe", *words, env=STANDINS)
    assert re.search(r',100,.*"void scale<float>', Path("요약.csv").read_text())


@needs("target.exe")
def test_a_deleted_report_is_put_back():
    with conversing() as (process, _, mark):
        mark("before")
        wait_until(lambda: value("SELECT count(*) FROM ranges") == 1)
        Path(REPORT).unlink()
        wait_until(Path(REPORT).exists)
        mark("after")
        assert "has been put back" in process.communicate()[1]
    assert tuples("SELECT name, complete FROM ranges, sources") == [("before", 1), ("after", 1)]


def test_a_killed_import_leaves_the_earlier_file_and_no_other():
    Path(REPORT).write_text("mine")
    with started(RIG / "run", EXE, "import", "-f", "-o", REPORT, "-"):
        wait_until(lambda: len(os.listdir()) == 2)
        time.sleep(0.3)
    wait_until(lambda: os.listdir() == [REPORT])
    assert Path(REPORT).read_text() == "mine"
