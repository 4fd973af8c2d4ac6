"""A terminal or a spreadsheet must never interpret a name as anything but text."""

import csv
import io
import os
import pty
import re
import unicodedata
from pathlib import Path

import pytest
from foreign import NCU_CSV, NVPROF_CSV, torch_trace, write
from harness import KYMOPROF, REPORT, kymoprof, read_until_closed, started

pytestmark = pytest.mark.unhurried

# C0 and C1 controls, a C1 control as a raw byte, a right-to-left override, and a bidi isolate.
CODES = "\x1b]0;\x07\x1b[5m\x9b5m\udc9b\u202e\u2066"
SHOWN = r"\x1b]0;\x07\x1b[5m\x9b5m\x9b\u202e\u2066"
NAMES = (
    r"gemm|aten::mm|cudaLaunchKernel|Test GPU|python|main|Duration(?=\",\"[un])|node|usecond|app"
)


def as_bytes(text):
    return text.encode(errors="surrogateescape")


def report_with(mark):
    """Makes a report in which most kinds of name begin with `mark`."""
    escaped = "".join(c if c >= " " else f"\\u{ord(c):04x}" for c in mark)
    trace = re.sub(NAMES, lambda name: escaped + name[0], torch_trace().read_text())
    counters = re.sub(NAMES, lambda name: mark + name[0], NCU_CSV)
    stacks = f"{mark}main;{mark}leaf 5\n"
    texts = {f"{mark}.json": trace, f"{mark}.csv": counters, f"{mark}.txt": stacks}
    files = [write(f"files/{name}", as_bytes(text)) for name, text in texts.items()]
    kymoprof("merge", "-o", REPORT, *files)
    write("other.txt", as_bytes(f"{mark}main;{mark}leaf 5000\n"))


def on_terminal(*words):
    ours, theirs = pty.openpty()
    with started(KYMOPROF, *words, stdout=theirs, stderr=theirs):
        os.close(theirs)
        return read_until_closed(ours).replace("\r\n", "\n")


def assert_harmless(text):
    assert not [c for c in text if unicodedata.category(c) in ("Cc", "Cf") and c not in "\t\n"]
    assert re.search(r"\\(x|u00)1b\[5m", text), text


def every_report():
    return ",".join(re.findall(r"^  [* ] ([a-z-]+) ", kymoprof("help", "stats").stdout, re.M))


def commands_that_write_csv(mark):
    query = f'SELECT name AS "{mark}heading" FROM kernels'
    return [
        ("stats", "-r", every_report(), "--format", "csv", REPORT),
        ("sql", "--format", "csv", REPORT, query),
        ("query", "--format", "csv", "files"),
        ("diff", "--format", "csv", f"files/{mark}.txt", "other.txt"),
        ("nsys", "stats", "-r", "cuda_gpu_trace,cuda_api_trace", "--format", "csv", REPORT),
        ("ncu", "-i", REPORT, "--csv"),
        ("ncu", "-i", REPORT, "--csv", "--page", "raw"),
        ("nvprof", "-i", REPORT, "--csv", "-s", "--print-gpu-trace", "--log-file", "stdout"),
        ("vtune", "-report", "top-down", "-format", "csv", "-r", "other.txt"),
    ]


@pytest.mark.lengthy
def test_no_table_sends_escape_codes_to_a_terminal():
    report_with(CODES)
    for words in [
        *commands_that_write_csv(CODES),
        ("stats", REPORT),
        ("stats", "-r", every_report(), REPORT),
        ("stats", "-r", every_report(), "--format", "json", REPORT),
        ("sql", REPORT, f'SELECT name AS "{CODES}" FROM kernels'),
        ("query", "files"),
        ("diff", "--fail-above", "1", f"files/{CODES}.txt", "other.txt"),
        ("diff", "--tree", f"files/{CODES}.txt", "other.txt"),
        *(("export", "--type", kind, REPORT) for kind in ("folded", "chrome")),
        *(("nsys", "stats", "--format", form, REPORT) for form in ("column", "json", "tsv")),
        *(("ncu", "-i", REPORT, "--page", page) for page in ("details", "raw")),
        ("nvprof", "-i", REPORT),
        ("vtune", "-report", "hotspots", "-r", "other.txt"),
        ("msprof", "--query=on", f"--output=files/{CODES}.json"),
    ]:
        print(words)
        # On a slow machine, the output also has our own progress bar.
        assert_harmless(re.sub(r"\r((Im|Ex)porting[^\x1b]*)?\x1b\[K", "", on_terminal(*words)))


def test_no_message_sends_escape_codes():
    kymoprof("record", "-t", "nvtx", "-o", CODES, "--log", "log", "true")
    cut = write(f"{CODES}-cut.kymo", Path(f"{CODES}.kymo").read_bytes()[:-9])
    for words in [
        ("stats", "-r", "overview", cut),
        ("stats", f"{CODES}absent"),
        ("stats", "-r", CODES, cut),
        ("sql", cut, f'SELECT * FROM "{CODES}"'),
        ("record", "-t", "nvtx", f"./{CODES}"),
        ("record", "-t", "nvtx", "-f", "-o", CODES, "true"),
    ]:
        text = kymoprof(*words, check=False).stderr
        assert SHOWN in text
        assert_harmless(text)
    assert_harmless(Path("log").read_text())


@pytest.mark.parametrize("pause", ["0", "1.3"])
def test_a_login_cannot_send_escape_codes(pause):
    write("noise", as_bytes(f"{CODES}\r\n"))
    write("login", f"#!/bin/sh\ncat noise >&2; sleep {pause}").chmod(0o700)
    result = kymoprof("record", "--ssh", "here", "--ssh-command", "./login", "true", check=False)
    assert f"failed: {SHOWN};" in result.stderr
    assert_harmless(result.stderr)


def assert_no_formula(text, mark):
    cells = [cell for row in csv.reader(io.StringIO(text)) for cell in row]
    assert any(cell.startswith("'") and mark in cell for cell in cells), text
    for cell in cells:
        if cell.lstrip(" ").startswith(tuple("=+-@")) and not cell.startswith("=="):
            assert re.fullmatch(r"-[\d.]+(e[+-]\d+)?", cell), text


@pytest.mark.parametrize("mark", ["=1+", "-2+"])
@pytest.mark.lengthy
def test_no_csv_holds_a_formula(mark):
    report_with(mark)
    for words in commands_that_write_csv(mark):
        print(words)
        assert_no_formula(kymoprof(*words).stdout, mark)
    kymoprof("msprof", "--export=on", f"--output={REPORT}")
    assert_no_formula(Path("kymoprof_run_task_time.csv").read_text(), mark)


def test_numbers_stay_numbers_and_what_only_looks_like_one_is_text():
    texts = ["-inf", "-0x10", "+nan", "-", " =1", "\t1", "\n=1", "@a", "-1+1"]
    numbers = ["-1", "+2.5", "-1e-3", "a=1", "1-1"]
    query = "SELECT " + ", ".join([*(f"'{text}'" for text in texts + numbers), "-7, -0.5, -1e999"])
    text = kymoprof("sql", "--format", "csv", torch_trace(), query).stdout
    *_, row = csv.reader(io.StringIO(text))
    assert row == [*(f"'{text}" for text in texts), *numbers, "-7", "-0.5", "'-inf"]


def test_the_command_above_nvprofs_csv_holds_no_formula():
    trace = write("trace.csv", NVPROF_CSV.replace("./app 1", "./app 1,=1+1"))
    assert "application: ./app 1 =1+1\n" in kymoprof("nvprof", "-i", trace, "--csv").stderr
