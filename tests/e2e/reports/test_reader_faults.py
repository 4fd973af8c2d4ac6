"""A reading command that runs out of memory or disk gives the right answer, or says what failed."""

import re
import resource
import shutil
import signal
from pathlib import Path

import pytest
from faults import QUICK, THOROUGH, cases, failing_runs
from harness import KYMOPROF, kymoprof, program, run, table_names

pytestmark = pytest.mark.unhurried

JOIN = """SELECT kernels.name, count(*), x'41', (SELECT group_concat(stack) FROM heap_sites)
          FROM kernels JOIN calls USING (process, correlation) GROUP BY 1"""
EXPORTS = ("perfetto", "chrome", "pprof", "folded", "sqlite", "html")
COMMANDS = {
    "stats": ("stats", "job"),
    "every-table": ("stats", "--format", "json", "-r", "EVERY", "job"),
    "pages": ("stats", "-r", "details,callers,ranks", "--function", "net::train", "job"),
    "idle": ("stats", "-r", "top-down", "--kind", "device-idle", "--tid", "100", "job"),
    "few-tables": ("stats", "--format", "csv", "-r", "kernels,leaks", "job"),
    "sql": ("sql", "job", JOIN),
    "query": ("query", "job"),
    "diff": ("diff", "--all", "--fail-above", "5", "job/0.kymo", "job/1.kymo"),
    "diff-tree": ("diff", "--tree", "job/0.kymo", "job/1.kymo"),
    "nvprof": ("nvprof", "-i", "job", "--log-file", "stdout"),
    "merge": ("merge", "-f", "-o", "out/result.kymo", "job"),
} | {kind: ("export", "--type", kind, "-f", "-o", "out/result.kymo", "job") for kind in EXPORTS}
# The other commands write through stdio, whose writes inside libc can't be intercepted.
WRITERS = ("merge", "sqlite")
RESULT, EARLIER = Path("out/result.kymo"), b"what was there before"
NONCE = b'nonce(-|=")[0-9a-f]{16}'
SLOW = pytest.mark.slow


@pytest.fixture(autouse=True)
def job():
    Path("job").mkdir()
    for rank in "01":
        run(program("make_job"), f"job/{rank}.kymo", rank, "host,device,metrics,mpi")


def words_of(name):
    return [",".join(table_names()) if word == "EVERY" else word for word in COMMANDS[name]]


def take_outcome(result=None):
    """Returns all results of a run, and restores the folder to its state before the run."""
    files = {path: re.sub(NONCE, b"", path.read_bytes()) for path in RESULT.parent.glob("*")}
    shutil.rmtree(RESULT.parent, ignore_errors=True)
    RESULT.parent.mkdir()
    RESULT.write_bytes(EARLIER)
    return result and (result.returncode, result.stdout, result.stderr, files)


def right_outcome(words):
    take_outcome()
    right = take_outcome(kymoprof(*words, check=False))
    assert right[0] in (0, 3), right[2]
    return right


def is_fitting(outcome, right, cause):
    code, _, messages, files = outcome
    # Printing the last message can fail after the output file is already in place.
    is_whole = files in ({RESULT: EARLIER}, right[3])
    # If a warning can't be formatted, the command prints the reason instead and continues.
    has_lost_warning = "kymoprof: out of memory" in messages and code == right[0]
    return (
        outcome == right
        or (has_lost_warning and outcome[1::2] == right[1::2])
        or (code == 1 and is_whole and re.search(cause, messages.splitlines()[-1]))
    )


def check_every_fault(name, fault):
    words = words_of(name)
    right = right_outcome(words)
    cause = "No space left|disk is full" if fault[0] == "write" else "(out of|allocate) memory"
    outcomes = map(take_outcome, failing_runs(fault, *words))
    wrong = [
        (number, outcome[0], outcome[2][-200:])
        for number, outcome in enumerate(outcomes)
        if not is_fitting(outcome, right, cause)
    ]
    assert not wrong


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=() if name in ("few-tables", "merge") else SLOW)
        for name in COMMANDS
    ],
)
@pytest.mark.parametrize("fault", cases(QUICK[:1]) + cases(THOROUGH[:2], SLOW))
def test_each_allocation_fails_in_turn(name, fault):
    check_every_fault(name, fault)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("fault", cases(QUICK[1:]) + cases(THOROUGH[2:], SLOW))
def test_each_write_fails_in_turn(name, fault):
    check_every_fault(name, fault)


@pytest.mark.parametrize("name", ("merge", *EXPORTS))
@pytest.mark.parametrize("steps", [2, pytest.param(40, marks=SLOW)])
def test_a_file_that_cannot_grow_replaces_nothing(name, steps):
    words = COMMANDS[name]
    size = len(right_outcome(words)[3][RESULT])
    for step in range(steps):

        def limit(most=(size - 1) * step // (steps - 1)):
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))

        code, _, messages, files = take_outcome(kymoprof(*words, check=False, preexec_fn=limit))
        assert (code, files) == (1, {RESULT: EARLIER})
        assert re.search("cannot write .*: (File too large|disk I/O error)", messages)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_full_standard_output_is_an_error(name):
    words = ["-" if word == str(RESULT) else word for word in words_of(name)]
    result = run("sh", "-c", '"$@" >/dev/full', "sh", KYMOPROF, *words, check=False)
    assert result.returncode == 1 and "standard output" in result.stderr
