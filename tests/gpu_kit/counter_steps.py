"""Holds `record --kernel-metrics` against arithmetic, with counters.cu."""

import json

from kit import KYMOPROF, Skip


def measure(kit, metrics):
    """Returns the program's figures, and each kernel's page of details."""
    report = f"counters-{metrics}"
    output = kit.record(report, kit.program("counters"), flags=("--kernel-metrics", metrics))
    _, detail = kit.coverage(report)
    kit.expect(
        f"{metrics}, kernels in the timeline",
        kit.value(report, "SELECT count(duration_ns) FROM kernels"),
        3,
    )
    if "INSUFFICIENT_PRIVILEGES" in detail:  # the name of CUPTI's error
        raise Skip(detail)
    kit.check(f"{metrics}, passes", ("take 1 pass." in detail) == (metrics == "basic"), detail)
    pages = json.loads(
        kit.run(KYMOPROF, "stats", "-r", "details", "--format", "json", f"{report}.kymo")
    )
    return map(int, output.split()), {page["kernel"]: page for page in pages}


def check_metrics(kit, metrics):
    (cells, steps, incremented_to), pages = measure(kit, metrics)
    kit.expect(
        f"{metrics}, measured",
        sorted(name for name in pages if pages[name]["measured_launches"]),
        ["increment", "multiply_add"],
    )
    kit.check_on_gpu(f"{metrics}, a cell raised once", incremented_to == 1, incremented_to)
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
    if metrics == "full":
        page = pages["multiply_add"]
        found = (page["arithmetic"], page["operations"] // cells // 2)
        kit.expect("full, operations", found, ("fp32", steps))
        share = page["of_roof_percent"]
        kit.check("full, under the roof", 5 < share <= 100, share)


def counters(kit):
    kit.program("counters")
    for metrics, seconds in (("basic", 25), ("full", 60)):
        with kit.case(metrics, seconds):
            check_metrics(kit, metrics)
