"""Holds `record --kernel-metrics` against arithmetic, with counters.cu."""

import json

from cuda_steps import known_program
from kit import KYMOPROF, Skip


def measure(kit, metrics):
    """Returns the program's figures, and each kernel's page of details."""
    report, program = f"counters-{metrics}", known_program(kit, source="counters")
    output = kit.run(
        KYMOPROF, "record", "-o", f"{report}.kymo", "--kernel-metrics", metrics, program
    )
    _, detail = kit.coverage(report)
    kit.expect(
        f"{metrics}, kernels in the timeline",
        kit.value(report, "SELECT count(duration_ns) FROM kernels"),
        3,
    )
    if "permission" in detail:
        raise Skip(detail)
    kit.check(f"{metrics}, passes", ("take 1 pass." in detail) == (metrics == "basic"), detail)
    pages = json.loads(
        kit.run(KYMOPROF, "stats", "-r", "details", "--format", "json", f"{report}.kymo")
    )
    return map(int, output.split()), {page["kernel"]: page for page in pages}


def counters(kit):
    for metrics in ("basic", "full"):
        (cells, steps, incremented_to), pages = measure(kit, metrics)
        kit.expect(
            f"{metrics}, measured",
            sorted(name for name in pages if pages[name]["measured_launches"]),
            ["increment", "multiply_add"],
        )
        if not kit.standin:  # which computes nothing
            kit.expect(f"{metrics}, a cell raised once", incremented_to, 1)
        page = pages["increment"]
        for column in ("dram_read_bytes", "dram_written_bytes"):
            share = page[column] / (4 * cells)
            kit.check(f"{metrics}, {column}", abs(share - 1) < 0.05, f"{share:.3f} of the array")
        kit.check(
            f"{metrics}, DRAM of its peak", 20 < page["dram_percent"] <= 100, page["dram_percent"]
        )
        achieved, theoretical = page["achieved_percent"], page["theoretical_percent"]
        kit.check(
            f"{metrics}, occupancy",
            0 < achieved <= theoretical == 100,
            f"{achieved}% of {theoretical}%",
        )
    page = pages["multiply_add"]
    kit.expect(
        "full, operations", (page["arithmetic"], page["operations"] // cells // 2), ("fp32", steps)
    )
    kit.check("full, under the roof", 5 < page["of_roof_percent"] <= 100, page["of_roof_percent"])
