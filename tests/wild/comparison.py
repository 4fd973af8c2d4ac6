"""Tells how a workload's recorded runs differ from its bare run."""

import difflib
import itertools
import re
import time
from collections import Counter

from harness import REPORT, coverage, kymoprof, tuples, value
from wild.runs import prepare, run_together

# Some tests fail by chance. A test that differs counts only if it differs again in enough of the
# repeats, while all of its bare runs agree.
REPEATS = 6
RECURRENCES = 3
STALL_REPEATS = 2
FEWEST_SAMPLES = 3
FATES = ("running", "hung", "crashed")


class Comparison:
    """Runs a workload in several ways, each with its own command prefix. One way must be `bare`."""

    def __init__(self, workload, folder, prefixes):
        began = time.monotonic()
        self.workload, self.folder, self.prefixes = workload, folder, prefixes
        self.inputs = folder / "inputs"
        self.unsteady = {way: [] for way in prefixes}
        prepare(workload, self.inputs)
        self.runs = run_together(workload, self.inputs, folder, prefixes)
        self.bare = self.runs["bare"]
        self.check_bare_run()
        self.differences = {way: self.compare(way) for way in prefixes if way != "bare"}
        self.length_s = time.monotonic() - began

    def check_bare_run(self):
        """Checks that the bare run worked, because two runs that fail alike would show no
        difference."""
        bare, workload = self.bare, self.workload
        told = f"in {bare.folder}:\n{bare.text('stdout')[-2000:]}\n{bare.text('stderr')[-2000:]}"
        assert bare.status == workload.status, f"The bare run ended with {bare.status}, {told}"
        assert re.search(workload.prints, bare.text("stdout")), f"The bare run failed, {told}"
        assert bare.heartbeat.beats > 0
        if workload.suite:
            outcomes = list(bare.outcomes.values())
            passed, failed = outcomes.count("passed"), outcomes.count("failed")
            assert passed > 4 * failed, f"{passed} tests passed and {failed} failed, {told}"

    def compare(self, way):
        run = self.runs[way]
        if run.has_hung:
            return [f"It hung, after printing {run.text('stdout')[-300:]!r}.", *self.unended(run)]
        found = []
        if run.status != self.bare.status:
            last_words = (run.text("stdout")[-300:] + run.text("stderr")[-300:]).strip()
            found.append(f"The status is {run.status}, not {self.bare.status}: {last_words}")
        if self.workload.suite:
            found += self.unended(run) + self.other_outcomes(way)
        else:
            found += self.other_output(run, "stdout")
        return found + self.other_output(run, "stderr") + self.stalls(way)

    def other_output(self, run, stream):
        texts = (each.output(stream).splitlines(keepends=True) for each in (self.bare, run))
        lines = [line for line in difflib.unified_diff(*texts, n=0) if not line.startswith("@@")]
        told = f"The {stream} differs in {len(lines) - 2} lines (- bare, + recorded):\n"
        return [told + "".join(list(dict.fromkeys(lines[2:]))[:20])] if lines else []

    def unended(self, run):
        """A crash or a hang is a finding even if it is rare."""
        outcomes = run.outcomes.items() - self.bare.outcomes.items() if self.workload.suite else ()
        return [f"{name}: {fate}" for name, fate in outcomes if fate in FATES]

    def other_outcomes(self, way):
        bare, recorded = self.bare.outcomes, self.runs[way].outcomes
        if unshared := sorted(bare.keys() ^ recorded.keys()):
            return [f"{len(unshared)} tests have an outcome in one run only, as {unshared[0]}."]
        suspects = [name for name in bare if recorded[name] not in (bare[name], *FATES)]
        seen = {name: {"bare": [bare[name]], way: [recorded[name]]} for name in suspects}

        def recurrences(name):
            is_steady = len(set(seen[name]["bare"])) == 1
            again = sum(outcome != bare[name] for outcome in seen[name][way][1:])
            return again if is_steady else -REPEATS

        for left in range(REPEATS, 0, -1):
            suspects = [name for name in seen if 0 < RECURRENCES - recurrences(name) <= left]
            if not suspects:
                break
            runs = self.repeat(way, f"repeat-{REPEATS - left}", suspects)
            for each, name in itertools.product(runs, suspects):
                seen[name][each].append(runs[each].outcomes.get(name, "no outcome"))
        found = []
        for name, outcomes in seen.items():
            told = f"{name}: " + "; ".join(f"{w}: {', '.join(o)}" for w, o in outcomes.items())
            (found if recurrences(name) >= RECURRENCES else self.unsteady[way]).append(told)
        return found

    def stalls(self, way):
        """The kernel's work varies, so a stall outside kymoprof's code counts only if every repeat
        has it."""
        runs, bare, told = self.runs, [], []
        for number in range(1 + STALL_REPEATS):
            if number > 0:
                runs = self.repeat(way, f"stall-{number}")
            bare.append(runs["bare"].heartbeat)
            if runs[way].has_hung:
                return [f"It hung in {runs[way].folder}."]
            if not (stalls := runs[way].heartbeat.stalls_lacking_in(*bare)):
                self.unsteady[way] += told
                return []
            longest = "".join(f"\n    {stall}" for stall in stalls[:3])
            told.append(f"The bare run lacks {len(stalls)} stalls:{longest}")
            if any(stall.is_ours for stall in stalls):
                break
        return told

    def repeat(self, way, name, only=()):
        prefixes = {each: self.prefixes[each] for each in ("bare", way)}
        folder = self.folder / f"{way}-{name}"
        return run_together(self.workload, self.inputs, folder, prefixes, only)

    def faults_of_report(self, way):
        run = self.runs[way]
        report = run.folder / REPORT
        if run.has_hung:
            return []
        if (opened := kymoprof("stats", report, check=False)).returncode != 0:
            return [f"The report does not open: {opened.stderr}"]
        found = []
        sources = tuples("SELECT complete, exit_status FROM sources", report)
        if sources != [(1, run.status)]:
            found.append(f"The report's completeness and status are {sources}.")
        module = self.workload.module
        query = f"SELECT count(*) FROM samples WHERE kind = 'cpu' AND module LIKE '{module}'"
        if (count := value(query, report)) < FEWEST_SAMPLES:
            found.append(f"The report has {count} samples in {module}.")
        # The report has thread states only if perf was used.
        has_perf = value("SELECT EXISTS (SELECT 1 FROM thread_states)", report)
        if has_perf != way.startswith("perf"):
            detail = coverage("cpu", report)["detail"]
            found.append(f"It was sampled {'with' if has_perf else 'without'} perf: {detail}")
        return found

    def summary(self, way):
        run = self.runs[way]
        if run.has_hung:
            return "hung"
        outcomes = Counter(run.outcomes.values() if self.workload.suite else ())
        tests = (f"{count} {outcome}" for outcome, count in sorted(outcomes.items()))
        stall = f"longest stall {run.heartbeat.longest_ms:.0f} ms"
        return ", ".join((f"{run.heartbeat.cpu_ms / 1000:.1f} s of CPU", stall, *tests))
