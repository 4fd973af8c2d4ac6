"""Runs modules of unit tests, and writes each test's outcome to the folder `outcomes`.

    python_suite.py MODULE...

Each module has a process and a folder of its own. Several run at once, as they mostly wait.
If there is a file `only`, just the tests that it lists are run.
Those that match the pattern in LEFT_OUT never are. Modules are also sought in the folder `lib`.
"""

import contextlib
import faulthandler
import gc
import importlib
import os
import re
import subprocess
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

AT_ONCE = 4
PATIENCE_S = 90


def cases_of(suite):
    for part in suite:
        yield from cases_of(part) if isinstance(part, unittest.TestSuite) else [part]


def chosen_cases(module, top):
    suite = unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module(module))
    left_out = re.compile(os.environ.get("LEFT_OUT", "^$"))
    cases = [case for case in cases_of(suite) if not left_out.search(case.id())]
    if (top / "only").exists():
        only = set((top / "only").read_text().splitlines())
        cases = [case for case in cases if f"{module} {case.id()}" in only]
    done = {name for name, outcome in outcomes_of(module, top).items() if outcome != "not run"}
    return [case for case in cases if f"{module} {case.id()}" not in done]


def enter_context(case, manager):
    stack = contextlib.ExitStack()
    case.addCleanup(stack.close)
    return stack.enter_context(manager)


def run_module(module, top):
    if module.startswith("test."):
        from test import support

        support.use_resources = {}  # allow no resources, and above all not the network
        support.verbose = False
    # Python 3.10 runs the tests of 3.11, and hundreds of them need only this method.
    if not hasattr(unittest.TestCase, "enterContext"):
        unittest.TestCase.enterContext = enter_context
    faulthandler.enable()
    runner = os.getpid()

    def note(outcome, *cases):
        """Writes each outcome at once, to show where a run hung or died. A test's last line
        counts."""
        lines = "".join(f"{outcome}\t{module} {case.id()}\n" for case in cases)
        # The child of a test that forks may return to the runner.
        if os.getpid() == runner:
            with (top / "outcomes" / module).open("a") as file:
                file.write(lines)

    class Result(unittest.TextTestResult):
        def counts(self):
            return len(self.failures) + len(self.errors), len(self.skipped)

        def startTest(self, case):
            note("running", case)
            self.before = self.counts()
            super().startTest(case)

        def stopTest(self, case):
            super().stopTest(case)
            has_failed, is_skipped = map(int.__ne__, self.counts(), self.before)
            note("failed" if has_failed else "skipped" if is_skipped else "passed", case)
            self.before = self.counts()

        before = (0, 0)

    cases = chosen_cases(module, top)
    note("not run", *cases)
    # Many tests end with a garbage collection, which would mostly be spent on the loaded modules.
    gc.freeze()
    unittest.TextTestRunner(verbosity=2, resultclass=Result).run(unittest.TestSuite(cases))


def outcomes_of(module, top):
    lines = (top / "outcomes" / module).read_text().splitlines()
    return {name: outcome for outcome, name in (line.split("\t", 1) for line in lines)}


def wait_while_tests_end(process, outcomes):
    size = None
    while size != (size := outcomes.stat().st_size):
        with contextlib.suppress(subprocess.TimeoutExpired):
            return process.wait(PATIENCE_S)
    process.kill()
    process.wait()
    return None


def start_module(module):
    """After a test that ends the process or hangs, a new process runs the remaining ones."""
    top = Path.cwd()
    outcomes = top / "outcomes" / module
    outcomes.touch()
    os.mkdir(module)
    variables = os.environ | {"PYTHONPATH": str(top / "lib")}
    words = (sys.executable, os.path.abspath(__file__), "--module", module, top)
    while True:
        with open(f"{module}.log", "a") as log:
            process = subprocess.Popen(words, cwd=module, env=variables, stdout=log, stderr=log)
        status = wait_while_tests_end(process, outcomes)
        found = outcomes_of(module, top)
        fate = "hung" if status is None else "crashed"
        unended = [name for name in found if found[name] == "running"]
        with outcomes.open("a") as file:
            file.writelines(f"{fate}\t{name}\n" for name in unended)
        if not unended:
            print(f"{module} ended with {status}\n" * (status != 0), end="")
            return status != 0


if __name__ == "__main__":
    if sys.argv[1] == "--module":
        run_module(sys.argv[2], Path(sys.argv[3]))
    else:
        modules = sys.argv[1:]
        if os.path.exists("only"):
            modules = sorted({line.split()[0] for line in Path("only").read_text().splitlines()})
        os.mkdir("outcomes")
        with ThreadPoolExecutor(AT_ONCE) as pool:
            sys.exit(any(list(pool.map(start_module, modules))))
