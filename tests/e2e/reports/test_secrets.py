"""No password of a command line reaches a report, a log or an export: docs/reference/privacy.md."""

import base64
import gzip
import re
import subprocess
import sys
import zlib
from contextlib import suppress
from pathlib import Path

import pytest
from foreign import (
    NCU_CSV,
    NVPROF_CSV,
    NVPROF_TEXT,
    PERF_SCRIPT,
    database,
    global_tid,
    label,
    nsys,
    nvprof,
    span,
    trace,
    write,
)
from harness import (
    BUILD,
    REPORT,
    SOURCE,
    kymoprof,
    record,
    record_under,
    started,
    tuples,
    value,
    without_perf,
)

pytestmark = pytest.mark.unhurried

SECRET = "hunter2"
ARGUMENTS = ("--steps", "3", "--password", SECRET, f"--db=postgres://bob:{SECRET}@localhost/db")
REDACTED = "--steps 3 --password *** --db=postgres://bob:***@localhost/db"
LINE = " ".join(("app", *ARGUMENTS))
CHILD = ("sh", "-c", f"{sys.executable} -c 'import time; time.sleep(.3)' {' '.join(ARGUMENTS)}; :")
EXPORTS = ("perfetto", "chrome", "pprof", "folded", "sqlite", "html")
# Imported by the last version that wrote format 1.4, from a trace with named tracks.
EARLIER = SOURCE / "tests/fixtures/secrets-1.4.kymo"


def is_stored_in(path):
    """Searches the decompressed report, including strings that no row refers to."""
    data = Path(path).read_bytes()
    if page := re.search(rb'id="data">([^<]*)<', data):
        data += zlib.decompress(base64.b64decode(page[1]))
    with suppress(gzip.BadGzipFile):
        data = gzip.decompress(data)
    for chunk in data.split(b"\xf7kym\x9c\x03\xd1\x5e")[1:]:
        frames = re.finditer(rb"\x28\xb5\x2f\xfd", chunk) if chunk[0] == 2 else ()
        for frame in frames:
            unpacked = subprocess.run(
                ["zstd", "-dc"], input=chunk[frame.start() :], capture_output=True, check=False
            )
            data += unpacked.stdout
    return SECRET.encode() in data


def exports_with_the_secret(report, *options):
    for kind in EXPORTS:
        kymoprof("export", "--type", kind, "-f", "-o", kind, *options, report, check=False)
    return {kind for kind in EXPORTS if Path(kind).exists() and is_stored_in(kind)}


def over_ssh():
    if not (BUILD / "lib/kymoprof/targets").exists():
        pytest.skip("this build has no remote recorder")
    write("login", '#!/bin/sh\nXDG_CACHE_HOME=$PWD exec sh -c "$3"\n').chmod(0o700)
    return "--ssh", "here", "--ssh-command", "./login"


PLACES = {
    "here": lambda *words: record(*words),
    "without perf": lambda *words: record_under(without_perf(), *words),
    "over ssh": lambda *words: record(*over_ssh(), *words),
    "under a launcher": lambda *words: record("--launcher", f"env API_TOKEN={SECRET}", *words),
}


@pytest.mark.parametrize("place", PLACES)
def test_a_recording_holds_no_secret_unless_asked(place):
    result = PLACES[place]("--log", "log", *CHILD)
    commands = [command for (command,) in tuples("SELECT command FROM processes")]
    assert any(line.startswith(sys.executable) and line.endswith(REDACTED) for line in commands)
    assert REDACTED in value("SELECT command FROM sources") and REDACTED in Path("log").read_text()
    assert not is_stored_in(REPORT) and not is_stored_in("log") and SECRET not in result.stderr

    PLACES[place]("--keep-secrets", "--log", "log", *CHILD)
    assert " ".join(ARGUMENTS) in value("SELECT command FROM sources")
    assert is_stored_in(REPORT) and is_stored_in("log")


def test_the_program_gets_its_secrets_and_only_a_report_that_keeps_them_exports_them():
    assert record("echo", *ARGUMENTS).stdout.split() == list(ARGUMENTS)
    assert exports_with_the_secret(REPORT) == set()
    record("--keep-secrets", *CHILD)
    kymoprof("merge", "-o", "merged", REPORT)
    assert exports_with_the_secret("merged") >= {"sqlite", "html"}


def test_attaching_leaves_out_the_secrets_of_a_title():
    with started("bash", "-c", f"exec -a 'worker: {LINE}' cat") as process:
        process.stdin.write("running\n"), process.stdin.flush(), process.stdout.readline()
        record("-t", "nvtx", "-d", "0.1", "-p", str(process.pid))
    assert value("SELECT command FROM sources") == f"'worker: app {REDACTED}'"
    assert not is_stored_in(REPORT)


@pytest.mark.parametrize("word", [f"PGPASSWORD={SECRET}", LINE])
def test_a_message_leaves_out_the_secrets(word):
    result = record("--log", "log", word, check=False)
    assert "cannot run" in result.stderr and "***" in result.stderr
    assert SECRET not in result.stderr and not is_stored_in("log")


def nsys_with_arguments():
    words = [(f"PROCESS_0:ARGUMENT_{i}", word) for i, word in enumerate(ARGUMENTS)]
    return database(
        nsys(),
        META_DATA_CAPTURE=["name value", ("PROCESS_0:COMMAND", "app"), *words],
        PROCESSES=["globalPid name", (global_tid(50, 0), LINE)],
    )


def nvprof_with_a_name():
    names = ["objectKind objectId name", (1, (60).to_bytes(12, "little"), LINE)]
    return database(nvprof(), CUPTI_ACTIVITY_KIND_NAME=names)


def chrome_trace():
    return trace("trace.json", [label(LINE, 1), label(LINE, 1, 1), span("step", 0, 5)])


def exported_as(kind):
    kymoprof("export", "--keep-secrets", "--type", kind, "-o", kind, chrome_trace())
    return kind


IMPORTS = {
    "chrome": chrome_trace,
    "chrome with names for numbers": lambda: trace("t.json", [span("a", 0, 5, pid=LINE, tid=LINE)]),
    "perfetto": lambda: exported_as("perfetto"),
    "sqlite": lambda: exported_as("sqlite"),
    "nsys": nsys_with_arguments,
    "ncu": lambda: write("ncu.csv", NCU_CSV.replace('"app"', f'"{LINE}"')),
    "nvprof": nvprof_with_a_name,
    "nvprof's CSV": lambda: write("gpu.csv", NVPROF_CSV.replace("./app 1", LINE)),
    "nvprof's text": lambda: write("gpu.txt", NVPROF_TEXT.replace("./app 1", LINE)),
    "perf": lambda: write("perf.txt", PERF_SCRIPT.replace("./my app\n", f"{LINE}\n")),
    "py-spy": lambda: write("stacks.txt", f'process 7:"{LINE}";main (a.py:1) 3\n'),
}


@pytest.mark.parametrize("kind", IMPORTS)
def test_an_import_holds_no_secret_unless_asked(kind):
    path = IMPORTS[kind]()
    kymoprof("import", "-o", REPORT, path)
    names = "command FROM sources", "command FROM processes", "function FROM frames"
    assert REDACTED in str(tuples("SELECT " + " UNION SELECT ".join(names)))
    assert not is_stored_in(REPORT)
    kymoprof("import", "--keep-secrets", "-f", "-o", REPORT, path)
    assert is_stored_in(REPORT)


def test_an_earlier_report_is_exported_without_its_secrets():
    assert is_stored_in(EARLIER) and exports_with_the_secret(EARLIER) == set()
    assert value("SELECT command FROM sources", EARLIER) == "app --password=*** --steps 3"
    assert len(exports_with_the_secret(EARLIER, "--keep-secrets")) >= 4
    assert SECRET in kymoprof("sql", "--keep-secrets", EARLIER, "SELECT * FROM threads").stdout


@pytest.mark.parametrize("is_cut", [False, True])
def test_a_copy_of_an_earlier_report_lacks_only_its_secrets(is_cut):
    earlier = write("earlier.kymo", EARLIER.read_bytes()[: -1 if is_cut else None])
    kymoprof("import", "-o", REPORT, earlier)
    assert not is_stored_in(REPORT) and value("SELECT complete FROM sources") == (not is_cut)
    for table in ("sources", "processes", "threads", "ranges", "coverage"):
        assert tuples(f"SELECT * FROM {table}") == tuples(f"SELECT * FROM {table}", earlier)
    kymoprof("import", "--keep-secrets", "-f", "-o", REPORT, earlier)
    assert is_stored_in(REPORT)


def test_the_quick_check_hides_no_secret_from_the_full_search():
    """The quick check treats @ as a sign of a secret, so a leading @ forces the full search."""
    rules = "".join(path.read_text() for path in (SOURCE / "src/base/secrets").glob("*.[ch]"))
    literals = re.findall(r'"((?:[^"\\\n]|\\.)*)"', rules)
    words = sorted({word.strip("*") for word in " ".join(literals).split()} - {""})
    random = "Zq8Lm3Xv9Tb2Nc7Rd4Wf"
    forms = ["{0}={1}", "a_{0}: {1}", "set {0} {1}", "-{0} {1}", "{0}{1}", "{0}{1}.b.c", "{0} {1}"]
    forms += ["{0} bob/{1}", "{0} -p{1}", "{0} /p:{1}", "cargo {0} {1}", "\"{0} by '{1}'\""]
    texts = [form.format(word, random) for word in words for form in forms]
    texts += [f"{word[:1]}{cut}{word[1:]}={random}" for word in words for cut in ("''", "\\\n")]
    events = [span("e", n, 1, quick=text, full=f"@ {text}") for n, text in enumerate({*texts})]
    query = "SELECT a.text, b.text FROM args a JOIN args b USING (arg_set) WHERE a.key > b.key"
    pairs = tuples(query, trace("t.json", events))
    assert len(pairs) == len(events) and sum("***" in quick for quick, _ in pairs) > 500
    assert [(quick, full) for quick, full in pairs if f"@ {quick}" != full] == []
