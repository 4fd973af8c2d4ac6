"""The parts of any split add up to the whole, and a selection never increases a total."""

import collections

import pytest
from agreement import (
    REPORTS,
    between,
    moments,
    owners,
    report_named,
    selections,
    tables,
    total,
    totals_by,
)
from pytest import approx

pytestmark = [pytest.mark.parametrize("name", REPORTS), pytest.mark.unhurried]
PARTS = ("compute", "communication", "transfer", "idle")
DEVICE = "source device"
# The summaries whose values add up over time, each with the columns that identify its rows.
SUMS = [
    *(("device-time", DEVICE, f"{part}_ns") for part in PARTS),
    ("causes", f"{DEVICE} phase cause", "total_ns"),
    ("devices", DEVICE, "kernels"),
    ("kernels", "name type", "total_ns"),
    ("kernels", "name type", "count"),
    ("transfers", "kind", "total_ns"),
    ("calls", "api name", "total_ns"),
    ("ranges", "domain name", "count"),
    ("iterations", "rank pid device iteration", "duration_ns"),
    ("kinds", "kind", "total_ns"),
    ("threads", "process pid tid", "running_ns"),
    ("threads", "process pid tid", "waiting_ns"),
    ("waits", "function origin", "waited_ns"),
]


def assert_shares(table, column, share="share_percent"):
    whole = total(table, column)
    for row in table if whole else ():
        assert (row[share] or 0) == approx(100 * (row[column] or 0) / whole, abs=0.0051), row


def assert_devices_add_up(found):
    split, devices = found["device-time"], found["devices"]
    for row in split:
        assert sum(row[f"{part}_ns"] for part in PARTS) == row["span_ns"]
        assert row["span_ns"] == 0 or sum(row[f"{part}_percent"] for part in PARTS) == approx(
            100, abs=0.021
        )
    idle = totals_by(split, DEVICE, "idle_ns")
    assert totals_by(devices, DEVICE, "idle_ns") == idle
    assert totals_by(devices, DEVICE, "busy_ns") + idle == totals_by(split, DEVICE, "span_ns")
    # A gap belongs to the thread whose work ended it, and that may not be selected.
    elsewhere = totals_by(
        [row for row in found["causes"] if row["cause"] == "elsewhere"], DEVICE, "total_ns"
    )
    assert totals_by(found["gaps"], DEVICE, "duration_ns") + elsewhere == idle
    for part in PARTS:
        causes = [row for row in found["causes"] if row["part"] == part]
        assert totals_by(causes, DEVICE, "total_ns") == totals_by(split, DEVICE, f"{part}_ns")
    longest = collections.Counter()
    for gap in found["gaps"]:
        key = gap["source"], gap["device"]
        longest[key] = max(longest[key], gap["duration_ns"])
        assert (gap["host_ns"] or 0) <= gap["duration_ns"]
    assert elsewhere or totals_by(devices, DEVICE, "longest_idle_ns") == longest
    # Each interval of idle time is divided among its samples, and each share is rounded.
    assert total(found["idle"], "idle_ns") == approx(idle.total(), rel=1e-6, abs=len(found["idle"]))
    assert_shares(found["idle"], "idle_ns")
    for row in found["gpu-ranges"]:
        assert row["device_ns"] == row["kernel_ns"] + row["transfer_ns"]
    assert total(found["details"], "total_ns") in (0, total(found["kernels"], "total_ns"))


def assert_tree_adds_up(tree, amount):
    """Checks that each call's total is its self time plus its callees' totals."""
    path = []
    for row in [*tree, {"depth": 0, f"total_{amount}": 0, f"self_{amount}": 0}]:
        while len(path) > row["depth"]:
            assert path.pop() == 0
        if path:
            path[-1] -= row[f"total_{amount}"]
        path.append(row[f"total_{amount}"] - row[f"self_{amount}"])


def assert_samples_add_up(found):
    if not found["hotspots"]:
        return
    amount = "ns" if "self_ns" in found["hotspots"][0] else "weight"
    own, all_in = f"self_{amount}", f"total_{amount}"
    whole = total(found["hotspots"], own)
    assert whole in [row[all_in] or row["samples"] for row in found["kinds"]]
    for name in ("lines", "modules", "top-down"):
        assert total(found[name], own) == whole, name
    for name in ("top-down", "bottom-up"):
        assert total([row for row in found[name] if row["depth"] == 0], all_in) == whole, name
    assert_tree_adds_up(found["top-down"], amount)
    assert_shares(found["hotspots"], own, "self_percent")
    assert all(row[own] <= row[all_in] <= whole for row in found["hotspots"])
    inclusive = totals_by(found["hotspots"], "function module", all_in)
    assert (
        totals_by(found["callers"], "function function_module", all_in).items() <= inclusive.items()
    )
    shares = totals_by(found["callers"], "function function_module", "share_percent")
    assert all(share == approx(100, abs=0.005 * len(found["callers"])) for share in shares.values())


def test_the_parts_add_up_to_the_whole(name):
    for selection in selections(name):
        found = tables(report_named(name), *selection)
        assert_devices_add_up(found)
        assert_samples_add_up(found)
        for table in ("kernels", "transfers", "calls"):
            assert_shares(found[table], "total_ns")
        assert_shares(found["waits"], "waited_ns")
        [overview] = found["overview"]
        for table in ("kernels", "transfers", "calls", "ranges"):
            assert (overview[table] or 0) == total(found[table], "count"), (table, selection)


def assert_sums_make_up(whole, parts, sums):
    for table, keys, column in sums:
        added = sum((totals_by(part[table], keys, column) for part in parts), collections.Counter())
        assert added == totals_by(whole[table], keys, column), (table, column)


def test_adjacent_spans_add_up_to_their_union(name):
    report = report_named(name)
    first, middle, last = moments(report, name)
    parts = [tables(report, *between(*span)) for span in [(first, middle), (middle, last)]]
    assert_sums_make_up(tables(report, *between(first, last)), parts, SUMS)


def test_ranks_or_processes_add_up_to_the_job(name):
    report = report_named(name)
    if parts := [tables(report, *owner) for owner in owners(report)]:
        # Processes can share a device.
        assert_sums_make_up(tables(report), parts, SUMS[len(PARTS) + 1 :])


def test_a_selection_creates_no_result(name):
    whole = tables(report_named(name))
    for selection in selections(name)[1:]:
        part = tables(report_named(name), *selection)
        for table, keys, column in [
            ("heat-map", "rank iteration", "busy_ns"),
            ("heat-map", "rank iteration", "duration_ns"),
            ("iterations", "rank pid device iteration start_ns", "duration_ns"),
            ("collectives", "name communicator collective last_rank", "waited_ns"),
        ]:
            some, every = (totals_by(found[table], keys, column) for found in (part, whole))
            assert some.items() <= every.items(), (table, column, selection)
        for table, keys, column in [
            *SUMS,
            ("stragglers", "rank", "others_waited_ns"),
            ("stragglers", "rank", "times_last"),
        ]:
            some, every = (totals_by(found[table], keys, column) for found in (part, whole))
            # Only the cause `elsewhere` may be new, because it stands for what the selection leaves
            # out.
            assert all("elsewhere" in key for key in some - every), (table, column, selection)
        assert not totals_by(part["gaps"], DEVICE, "duration_ns") - totals_by(
            whole["gaps"], DEVICE, "duration_ns"
        )
