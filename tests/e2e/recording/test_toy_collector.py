"""A collector needs only one folder and one line. The examples in tests/toy must prove that."""

import json
import os
import re

import pytest
from harness import (
    ALL_COLLECTORS,
    REPORT,
    SOURCE,
    coverage,
    coverage_of_processes,
    kymoprof,
    needs_nvtx,
    needs_perf,
    program,
    run,
    started,
    tuples,
)

pytestmark = pytest.mark.unhurried

TOY, LEVELS = program("toy/bin/kymoprof"), program("toy/levels")
NAMES = ALL_COLLECTORS.split(",")


def record_toy(*words, **options):
    return run(TOY, "record", "-f", "-o", REPORT, *words, **options)


def levels():
    query = "SELECT value FROM counters WHERE name = 'toy_level' ORDER BY time_ns"
    return [level for (level,) in tuples(query)]


def test_its_records_become_rows_and_its_losses_coverage():
    record_toy("-t", "toy", "sh", "-c", f"{LEVELS} 3 1 -4 5; true")
    assert levels() == [3, 1, 5]
    assert coverage("toy")["status"] == "partial"
    assert coverage("toy")["detail"].startswith("3 levels. 1 level was left out for being negative")
    [own] = [row for row in coverage_of_processes("toy") if row[2].startswith("3 levels.")]
    assert own[1] == "partial"


def test_the_help_lists_it():
    assert re.search(r"\n  with -t +heap wait toy\b", run(TOY, "help", "record").stdout)


@pytest.mark.parametrize("kind", ["chrome", "perfetto", "pprof", "folded", "sqlite", "html"])
def test_an_export_without_coverage_warns_of_its_losses(kind):
    warning = "the export can't say so: 1 level was left out for being negative"
    for level, is_lost in (("1", False), ("-1", True)):
        record_toy("-t", "nvtx,toy", "--keep-last", "1h", LEVELS, level)
        messages = kymoprof("export", "--type", kind, "-f", "-o", "out", REPORT).stderr
        warns = is_lost and kind not in ("sqlite", "html")
        assert (warning in messages, messages.count("events are missing")) == (warns, warns)


def test_a_kymoprof_that_lacks_it_words_its_losses_from_their_rows():
    record_toy("-t", "toy", "sh", "-c", f"{LEVELS} -1 2; {LEVELS} -3 -4; true")
    rest = "left out for being negative; set none below 0."
    query = """SELECT pid IS NULL, count, detail FROM losses
               WHERE (collector, cause, unit, effect) = ('toy', 'negative', 'levels', 'events')
               ORDER BY count"""
    assert tuples(query) == [
        (0, 1, f"1 level was {rest}"),
        (0, 2, f"2 levels were {rest}"),
        (1, 3, f"3 levels were {rest}"),
    ]
    assert coverage("toy")["detail"] == f"1 level. 3 levels were {rest}"


@needs_nvtx
def test_it_shares_a_ring_with_another_collector():
    numbers = [str(number) for number in range(20_000)]
    record_toy("-t", "toy,nvtx", LEVELS, *numbers)
    assert sorted(levels()) == list(range(len(numbers)))
    assert sorted(name for (name,) in tuples("SELECT name FROM ranges")) == sorted(numbers)
    assert coverage("toy")["status"] == coverage("nvtx")["status"] == "collected"


def test_it_stays_out_unless_it_is_asked_for():
    record_toy("-t", "nvtx", LEVELS, "1")
    assert levels() == []
    assert tuples("SELECT * FROM coverage WHERE collector = 'toy'") == []


@needs_perf
def test_its_evidence_shows_the_process_that_it_missed():
    record_toy("-t", "toy", "sh", "-c", f"env -i {LEVELS} 1; LD_DEBUG=statistics {LEVELS} 2; true")
    assert levels() == [1]
    missed = [row for row in coverage_of_processes("toy") if row[1] == "unavailable"]
    assert [command.split()[0] for command, _, _ in missed] == [str(LEVELS)]
    assert "Data is missing for 1 process" in coverage("toy")["detail"]


def test_it_can_not_be_required_of_a_running_program():
    with started(LEVELS) as target:
        result = record_toy("-t", "toy", "--require", "toy", "-p", str(target.pid), check=False)
    assert result.returncode == 125 and "attaching is too late" in result.stderr


@pytest.mark.parametrize(
    ("variables", "status", "cause"),
    [({}, "ok", None), ({"TOY_TOOL_PATH": "/another/tool.so"}, "unavailable", "no_agent")],
)
def test_doctor_checks_it(variables, status, cause):
    checks = json.loads(run(TOY, "doctor", "--format", "json", env=os.environ | variables).stdout)
    [toy] = [check for check in checks if check["check"] == "toy"]
    assert (toy["status"], toy["cause"]) == (status, cause)


def build_dice():
    """Builds two programs that print their mappings. One calls srand directly, and one via a
    library."""
    show = 'FILE *f = fopen("/proc/self/maps", "r"); for (int c; (c = getc(f)) > 0;) putchar(c);'
    library = "void srand(unsigned); void roll(void) { srand(20); }"
    run("cc", "-shared", "-fPIC", "-xc", "-", "-o", "libdice.so", input=library)
    linked = ("-L.", "-ldice", "-Wl,-rpath,$ORIGIN")
    for name, call, *flags in ("direct", "srand(3)"), ("linked", "roll()", *linked), ("plain", ""):
        head = "#include <stdio.h>\nvoid srand(unsigned), roll(void);\n"
        run("cc", "-xc", "-", "-o", name, *flags, input=f"{head}int main() {{ {call}; {show} }}")


def test_a_preloaded_toy_enters_only_the_programs_that_show_its_symbol_or_library():
    def libraries(*words):
        parts = record_toy(*words).stdout.split("=\n")
        return [set(re.findall(r"libkymoprof-(\w+)", part)) for part in parts]

    build_dice()
    both = {"loader", "seeds"}
    script = "./direct; echo =; env -i ./linked; echo =; ./plain"
    assert libraries("-t", "seeds", "sh", "-c", script) == [both, both, set()]
    assert coverage("seeds")["detail"] == "2 seeds, with the sum 23."
    assert libraries("-t", "seeds", "./direct") == [both]
    assert coverage("seeds")["detail"] == "1 seed, with the sum 3."
    assert libraries("-t", "toy", "sh", "-c", script) == [set(), {"loader"}, set()]


def files_of(folder):
    paths = sorted((SOURCE / "src" / folder).rglob("*.[ch]"))
    assert paths
    return {str(path.relative_to(SOURCE / "src")): path.read_text() for path in paths}


def test_the_list_has_the_collectors_that_these_tests_look_for():
    assert (
        re.findall(r"^COLLECTOR\((\w+)", files_of("collectors")["collectors/list.h"], re.M) == NAMES
    )


def test_the_recorder_names_no_collector():
    # These are ordinary words too, so they count only within a collector's identifiers.
    ordinary = {"cpu", "heap", "wait", "power"}
    pattern = "|".join(
        rf"\b{name}_collector|(COLLECTOR|TASK|PLAN|FROM)_{name}"
        + ("" if name in ordinary else f"|(?<![a-z]){name}")
        for name in NAMES
    )
    pattern += "|cupti|nvperf|nvml"
    # Open MPI and MPICH are also launchers, whose variables give a rank its number.
    launchers = r"OPEN_MPI|mpirun|MPI_LOCALNRANKS"
    named = {
        name: found[0]
        for name, text in files_of("record").items()
        if (found := re.search(pattern, re.sub(launchers, "", text), re.I))
    }
    assert named == {}


def test_no_collector_includes_another_and_inside_code_includes_no_recorder():
    wrong = []
    for name, text in files_of("collectors").items():
        own = "/".join(name.split("/")[:2]) + "/"
        if "/inside/" in name:
            allowed = (
                own,
                "collectors/list.h",
                "agent/",
                "arch/",
                "inject/",
                "unwind/",
                "wire/",
                "base/utf8.h",
            )
            forbidden = (f"{own}reader.h",)
        else:
            allowed = (own, "collectors/common/", "collectors/all.h", "collectors/list.h")
            allowed += ("base/", "inject/", "os/", "record/", "report/", "unwind/", "wire/")
            forbidden = (f"{own}inside/",)
        for include in re.findall(r'#include "(.*)"', text):
            if not include.startswith(allowed) or include.startswith(forbidden):
                wrong.append((name, include))
    assert wrong == []
