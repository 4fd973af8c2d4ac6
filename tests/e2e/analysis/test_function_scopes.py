"""Every table keeps functions of the same name apart, and never splits one function."""

import json
import random
from collections import Counter

import pytest
from foreign import message, write
from harness import kymoprof, stats

pytestmark = pytest.mark.unhurried


def profile(name, *samples):
    """Writes a pprof file. A sample is a count and its frames, outermost first. A frame is a
    module, a name and a file."""
    strings, frames = {"": 0}, {}

    def text(words):
        return strings.setdefault(words, len(strings))

    fields = [(1, message((1, text("samples")), (2, text("count"))))]
    for count, *stack in samples:
        ids = [frames.setdefault(frame, len(frames) + 1) for frame in reversed(stack)]
        fields.append((2, message(*((1, n) for n in ids), (2, count))))
    for (module, function, file), n in frames.items():
        fields.append((3, message((1, n), (5, text(module)))))
        fields.append((4, message((1, n), (2, n), (4, message((1, n), (2, 10))))))
        fields.append((5, message((1, n), (2, text(function)), (4, text(file)))))
    return write(name, message(*fields, *((6, words.encode()) for words in strings)))


def cells(table, report, columns, *words):
    return sorted(
        tuple(row[name] for name in columns.split()) for row in stats(table, *words, report=report)
    )


def amounts(table, report, function):
    found = cells(table, report, "function module total_weight", "-n", "0")
    return [(module, total) for name, module, total in found if name == function]


MAIN, LOAD, SAVE = ("app", "main", "main.c"), ("app", "load", "a.c"), ("app", "save", "b.c")
INIT_A, INIT_B = ("liba.so", "init", ""), ("libb.so", "init", "")


def test_callers_keeps_two_modules_functions_apart():
    path = profile("p", (30, MAIN, LOAD, INIT_A), (10, MAIN, INIT_A), (60, MAIN, SAVE, INIT_B))
    columns = "function_module caller share_percent"
    of_a = [("liba.so", "load", 75), ("liba.so", "main", 25)]
    assert cells("callers", path, columns, "--function", "init") == [
        *of_a,
        ("libb.so", "save", 100),
    ]
    assert cells("callers", path, columns, "--function", "liba.so!init") == of_a


def test_static_functions_of_one_name_are_apart():
    in_a, in_b, header = (("app", "helper", file) for file in ("src/a.c", "src/b.c", "x.h"))
    path = profile("p", (30, MAIN, LOAD, in_a), (5, MAIN, LOAD, header), (60, MAIN, SAVE, in_b))
    for table in ("hotspots", "top-down", "bottom-up"):
        assert amounts(table, path, "helper") == [("app (a.c)", 35), ("app (b.c)", 60)], table
    assert cells("callers", path, "caller", "--function", "app (b.c)!helper") == [("save",)]
    assert cells("modules", path, "module total_weight") == [("app", 95)]


def test_a_function_with_lines_in_several_files_stays_one():
    own, header, stray, bare = (("app", "solve", file) for file in ("s.c", "v.h", "other.c", ""))
    path = profile(
        "p", (8, MAIN, own), (4, MAIN, LOAD, header), (2, MAIN, stray), (1, MAIN, SAVE, bare)
    )
    assert amounts("hotspots", path, "solve") == [("app", 15)]


def test_scripts_of_one_name_are_apart():
    one, two = (("model.py", "forward", f"/lib/{name}/net/model.py") for name in ("one", "two"))
    path = profile("p", (7, MAIN, one), (3, MAIN, one, two), (1, MAIN, two))
    assert amounts("hotspots", path, "forward") == [
        ("one/net/model.py", 10),
        ("two/net/model.py", 4),
    ]


def test_recursion_counts_once_in_totals_and_callers():
    pick = random.Random(3)
    functions = [(module, name, "") for module in ("a.so", "b.so") for name in "fgh"]
    samples = [
        (pick.randint(1, 9), MAIN, *pick.choices(functions, k=pick.randint(1, 12)))
        for _ in range(300)
    ]
    totals, callers = Counter(), Counter()
    for count, *stack in samples:
        for frame in set(stack):
            totals[frame[:2]] += count
            if frame[1] == "f":
                callers[(frame[0], *stack[stack.index(frame) - 1][:2])] += count
    path = profile("p", *samples)
    assert cells("hotspots", path, "module function total_weight") == sorted(
        (*key, total) for key, total in totals.items()
    )
    columns = "function_module caller_module caller total_weight"
    assert cells("callers", path, columns, "--function", "f") == sorted(
        (*key, total) for key, total in callers.items()
    )


def changes(*paths):
    table = json.loads(kymoprof("diff", "-r", "functions", "--format", "json", *paths).stdout)
    return {row["name"]: (row["before"], row["after"]) for row in table if row["topic"] != "totals"}


def test_one_function_does_not_hide_the_regression_of_its_namesake():
    before = profile("a", (2000, MAIN, INIT_A), (6000, MAIN, INIT_B), (500, MAIN))
    after = profile("b", (6000, MAIN, INIT_A), (2000, MAIN, INIT_B), (500, ("new", "main", "")))
    assert changes(before, after) == {
        "init in liba.so": (2000, 6000),
        "init in libb.so": (6000, 2000),
        "main": (500, 500),
    }
    result = kymoprof("diff", "--fail-above", "10", before, after, check=False)
    assert result.returncode == 3 and "init in liba.so rose" in result.stderr


def test_functions_of_one_name_are_still_matched_where_their_modules_are_renamed_or_unknown():
    before = profile("a", (20, MAIN, INIT_A), (60, MAIN, INIT_B))
    renamed = profile("b", (25, MAIN, ("liba.so.2", "init", "")), (60, MAIN, INIT_B))
    assert changes(before, renamed) == {"init": (20, 25), "init in libb.so": (60, 60)}
    assert changes(before, write("c", "main;init 70\n")) == {"init": (80, 70)}


def test_diff_does_not_add_up_namesakes_that_call_each_other():
    scripts = [(f"{name}.py", "<module>", f"{name}.py") for name in ("a", "b", "c", "new")]
    before = profile("before", (900, MAIN, *scripts[:3], INIT_A), (100, MAIN))
    after = profile("after", (500, MAIN, scripts[3], INIT_A), (500, MAIN))
    result = kymoprof("diff", "-r", "inclusive", "--all", "--format", "json", before, after)
    amounts = [row["before"] or 0 for row in json.loads(result.stdout)]
    assert 900 in amounts and max(amounts) <= 1000
