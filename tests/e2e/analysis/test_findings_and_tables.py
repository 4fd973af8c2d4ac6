"""Every number in a finding is a cell of a table, under the same selection.

Each phrase that holds numbers is listed with the cells that they must equal. A number in any other
phrase fails the test, so new wording has to say where its figures come from.
"""

import functools
import itertools
import re
from pathlib import Path

import pytest
from agreement import GENERATED, REPORTS, report_named, selections, tables, total
from harness import REPORT, SOURCE, needs_nvtx, needs_perf, program, record

pytestmark = pytest.mark.unhurried

AMOUNT = r"(\d[\d,]*(?:\.\d+)?(?: (?:[num]?s|[kMGT]?B)\b)?)"
SCALES = {
    "ns": 1,
    "us": 1e3,
    "ms": 1e6,
    "s": 1e9,
    "B": 1,
    "kB": 1e3,
    "MB": 1e6,
    "GB": 1e9,
    "TB": 1e12,
}
CAUSES = {
    "tiny-launches": "tiny-launches",
    "needless-sync": "sync",
    "held-back-work": "held-back",
    "exposed-communication": "collectives",
    "exposed-transfers": "copies",
    "pageable-copies": "pageable-copies",
}


class Cells:
    """The rows that one finding is about."""

    def __init__(self, finding, found):
        self.finding, self.found = finding, found

    def rows(self, table, **wanted):
        return [row for row in self.found[table] if wanted.items() <= row.items()]

    def of_device(self, table, **wanted):
        place = {key: self.finding[key] for key in ("source", "device")}
        return self.rows(table, **place, **wanted)

    @functools.cached_property
    def cause(self):
        kind = self.finding["finding"]
        if kind == "warm-up":
            lost = [row for row in self.of_device("causes", phase=kind) if row["part"] != "compute"]
            return max(lost, key=lambda row: row["total_ns"] * (row["cause"] != "elsewhere"))
        starved = "host" if "waits" in self.finding["title"] else "unknown"
        [row] = self.of_device("causes", phase="steady", cause=CAUSES.get(kind, starved))
        return row

    @functools.cached_property
    def shape(self):
        """A kernel has a row for each launch shape."""
        name, ran = re.match(f"`(.*?)` ran for {AMOUNT}", self.finding["evidence"]).groups()
        own = [row for row in self.found["details"] if is_named(row["kernel"], name)]
        return next(row for row in own if is_shown_as(ran, row["total_ns"]))

    def of_process(self, table, **wanted):
        return self.rows(table, process=self.finding["process"], **wanted)

    @functools.cached_property
    def slowest(self):
        wanted = {key: self.finding[key] for key in ("start_ns", "device")}
        [row] = self.of_process("iterations", **wanted)
        return row

    def __call__(self, reference, name=None):
        """Looks up `table.column`. `table:kind.column` picks the row with that kind and the given
        name."""
        table, column = reference.split(".")
        table, _, kind = table.partition(":")
        if table in ("cause", "shape", "finding", "slowest"):
            return getattr(self, table)[column]
        if table == "staging":
            return total(self.of_device("causes", phase="steady", cause=table), column)
        if table == "all-locks":
            return total(self.of_process("locks"), column)
        if table in ("locks", "growth"):
            return self.of_process(table)[0][column]
        if table == "slow-iterations":
            own = self.of_process(table, kind=kind)
            named = [row for row in own if is_named(row["name"], name)]
            return min(named, key=lambda row: len(row["name"] or ""))[column]
        if table == "stragglers":
            [row] = self.rows(table, rank=self.finding["rank"])
        else:
            [row] = self.of_device(table)
        return row[column]


def is_named(full, shown):
    """Findings leave out a name's parameters and template arguments, and may cut its end."""
    return shown is None or shown.removesuffix("...").split("::")[-1] in full


# In a phrase, # is a number and @ a name. The cells are in the order of the numbers.
PHRASES = {
    "^Device #": "finding.device",
    " of rank # ": "finding.rank",
    " of source # ": "finding.source",
    "idle for # of its #": "device-time.idle_ns device-time.span_ns",
    "longest gap took #": "devices.longest_idle_ns",
    "For # of the idle time": "cause.total_ns",
    "in # gaps?": "cause.count",
    "after # (?:kernels|waits)": "cause.count",
    "such wait took #": "cause.longest_ns",
    "@, took # of that": "cause.longest_ns",
    "spent # of its #": "cause.total_ns cause.of_phase_ns",
    "moved # in # such cop": "cause.size_bytes cause.count",
    "at #/s": "cause.per_second_bytes",
    "ran for # of the copying": "cause.total_ns",
    "the # in which the host staged": "staging.total_ns",
    "# in the range @(?=[,.])": "cause.in_range_ns",
    "# in the call @(?=[,.])": "cause.in_call_ns",
    "(?:spent|,) # in @(?=[,.])": "cause.in_function_ns",
    "# blocked off the CPU": "cause.blocked_ns",
    "# waiting for a free CPU": "cause.ready_ns",
    "# outside its ranges": "cause.untraced_ns",
    "Of its #, it spent #": "device-time.span_ns cause.total_ns",
    "took # of its # to reach steady": "cause.of_phase_ns device-time.span_ns",
    "Of that, it spent #": "cause.total_ns",
    "ran for #, in # launch": "shape.total_ns shape.launches",
    "on #% of the GPU": "shape.threads_used_percent",
    "grid has # blocks? for # multiprocessors": "shape.blocks shape.multiprocessors",
    "grid has only # threads?": "shape.threads",
    "block has only # threads?": "shape.threads_per_block",
    "shape allows #%": "shape.theoretical_percent",
    "holds only # blocks?": "shape.blocks_per_sm",
    "slowed for # of its #": "throttling.throttled_ns throttling.span_ns",
    "from # MHz to as little as # MHz": "throttling.top_mhz throttling.lowest_mhz",
    "^Rank #": "finding.rank",
    "^Process #": "finding.pid",
    "came last to # of # coll": "stragglers.times_last stragglers.collectives",
    "the others waited # for it": "stragglers.each_waited_ns",
    "it waited # itself": "stragglers.itself_waited_ns",
    "spent # in communication": "stragglers.communication_ns",
    "every other rank at least #": "stragglers.others_communication_ns",
    "had # of # iterations?": "slow-iterations:iteration.slow slow-iterations:iteration.iterations",
    "the usual #": "slowest.usual_ns",
    "The slowest, number #, took #": "slowest.iteration slowest.duration_ns",
    "The slowest took #": "slowest.duration_ns",
    "# more in communication": "slow-iterations:communication.extra_ns",
    "# more in the range @": "slow-iterations:range.extra_ns",
    "# more in the call @": "slow-iterations:call.extra_ns",
    "# more in the kernel @": "slow-iterations:kernel.extra_ns",
    "# more in @": "slow-iterations:cpu.extra_ns",
    "# more blocked in @": "slow-iterations:blocked.extra_ns",
    "# more waiting in @": "slow-iterations:waiting.extra_ns",
    "# more waiting for a free CPU": "slow-iterations:ready.extra_ns",
    "lost #, over # threads?": "locks.waited_ns locks.threads",
    "locks add up to #": "all-locks.waited_ns",
    "gains # of": "growth.per_iteration_bytes",
    "from # to # over # of them": "growth.first_bytes growth.last_bytes growth.iterations",
}


def is_shown_as(text, value):
    digits, _, unit = text.replace(",", "").partition(" ")
    last_digit = 10 ** -len(digits.partition(".")[2])
    # A table's percentages are rounded too.
    return (
        abs(float(digits) - value / SCALES.get(unit, 1))
        <= last_digit / 2 + 0.0051 * (not unit) + 1e-9
    )


def check_numbers(finding, cells):
    text = re.sub(r" on node\d", "", f"{finding['evidence']} {finding['title']}")
    names = re.findall("`([^`]*)`", text)
    text = re.sub("`[^`]*`", "@", text)
    for phrase, references in PHRASES.items():
        while match := re.search(phrase.replace("#", AMOUNT), text):
            name = names[text.count("@", 0, match.start())] if "@" in match[0] else None
            for shown, reference in zip(match.groups(), references.split(), strict=True):
                assert is_shown_as(shown, cells(reference, name)), (shown, reference, finding)
            text = text[: match.start()] + re.sub(AMOUNT, "_", match[0]) + text[match.end() :]
    assert not re.search(r"\d", text), f"no table is named for a number in: {text}"


def check_saving(finding, cells):
    if finding["finding"] in (*CAUSES, "starved-device"):
        staged = cells("staging.total_ns") * (finding["finding"] == "pageable-copies")
        assert finding["saving_ns"] == cells("cause.total_ns") + staged
        share = 100 * finding["saving_ns"] / cells("cause.of_phase_ns")
        assert finding["saving_percent"] == pytest.approx(share, abs=0.0051)
    elif finding["finding"] == "straggler":
        if "every other rank" in finding["evidence"]:
            more, less = "others_communication_ns", "communication_ns"
        else:
            more, less = "each_waited_ns", "itself_waited_ns"
        delay_ns = cells(f"stragglers.{more}") - cells(f"stragglers.{less}")
        assert finding["saving_ns"] == min(delay_ns, cells.found["overview"][0]["duration_ns"])
    elif finding["finding"] == "slow-iterations":
        own = cells.of_process("iterations", device=finding["device"])
        excesses = [row["duration_ns"] - row["usual_ns"] for row in own if row["duration_ns"]]
        slow = cells("slow-iterations:iteration.slow")
        # The slow iterations need not be the longest ones, because warm-up is left out.
        assert finding["saving_ns"] in map(sum, itertools.combinations(excesses, slow))
    assert 0 <= (finding["saving_percent"] or 0) <= 100


def check_findings(found):
    for finding in found["findings"]:
        cells = Cells(finding, found)
        check_numbers(finding, cells)
        check_saving(finding, cells)
        for recommended in re.findall(r"-r ([a-z,-]+)", finding["advice"]):
            assert all(found[table] for table in recommended.split(",")), finding


@pytest.mark.parametrize("name", REPORTS)
def test_each_number_in_a_finding_is_a_cell_of_a_table(name):
    for selection in selections(name):
        check_findings(tables(report_named(name), *selection))


def test_the_generated_reports_have_every_kind_of_finding():
    manual = (
        (SOURCE / "docs/reference/findings.md")
        .read_text()
        .split("| `finding` |")[1]
        .split("\n\n")[0]
    )
    met = {
        finding["finding"]
        for name in GENERATED
        for finding in tables(report_named(name))["findings"]
    }
    assert met == set(re.findall(r"^\| `([a-z-]+)` ", manual, re.M))


@needs_nvtx
@needs_perf
@pytest.mark.parametrize("mode", ["locks", "iterations", "growth"])
def test_the_same_holds_for_a_recording(mode):
    record("-t", "cpu,nvtx,wait,heap", program("faulty"), mode)
    found = tables(Path(REPORT).resolve())
    assert found["findings"]
    check_findings(found)
