"""Other people's programs behave the same, and don't stall, when they are recorded."""

import os
import warnings
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import REPORT, needs_namespaces, needs_perf, needs_unprivileged_perf, tuples, value
from wild import runs
from wild.comparison import Comparison
from wild.workloads import WORKLOADS

pytestmark = [needs_namespaces, needs_perf, needs_unprivileged_perf]

SHORT = """cpython3.13_signals python_callbacks python_calling_go go_with_cgo node sshd redis
    surroundings surroundings_of_python environment"""
# Test suites mostly wait, so more workloads run at once than there are CPUs.
AT_ONCE = int(os.environ.get("KYMOPROF_WILD_JOBS", 2 * len(os.sched_getaffinity(0))))


def cases(names):
    return [pytest.param(n, marks=[pytest.mark.short] * (n in SHORT.split())) for n in names]


@pytest.fixture(scope="module")
def comparisons(request, tmp_path_factory):
    """Queues each selected workload, to run bare and in the ways that its tests ask for."""
    prefixes = defaultdict(lambda: {"bare": ()})
    for item in request.session.items:
        if item.path == request.path:
            name, way = (item.callspec.params[key] for key in ("name", "way"))
            prefixes[name][way] = runs.prefix_of(way)
    with ThreadPoolExecutor(AT_ONCE) as pool:
        queued = {
            name: pool.submit(Comparison, WORKLOADS[name], tmp_path_factory.mktemp(name), ways)
            for name, ways in prefixes.items()
            if not WORKLOADS[name].missing()
        }
        yield queued
        runs.cancelled.set()
        pool.shutdown(cancel_futures=True)
    runs.cancelled.clear()


def check(comparisons, name, way):
    if missing := WORKLOADS[name].missing():
        pytest.skip(f"{missing[0]} is not installed")
    if isinstance(error := comparisons[name].exception(), AssertionError):
        pytest.fail(str(error), pytrace=False)
    comparison = comparisons[name].result()
    print(f"\n{name}, in {comparison.length_s:.0f} s")
    for each in ("bare", way):
        print(f"    {each}: {comparison.summary(each)}")
    for told in comparison.unsteady[way]:
        warnings.warn(f"This did not recur steadily. {told}", stacklevel=1)
    if found := comparison.differences[way] + comparison.faults_of_report(way):
        pytest.fail("\n".join((*found, f"The runs are in {comparison.folder}.")), pytrace=False)
    return comparison.runs[way].folder / REPORT


@pytest.mark.wild
@pytest.mark.parametrize("way", ["perf", "denied"])
@pytest.mark.parametrize("name", cases(WORKLOADS))
def test_by_default(comparisons, name, way):
    check(comparisons, name, way)


@pytest.mark.slow
@pytest.mark.parametrize("way", ["perf_all", "denied_all"])
@pytest.mark.parametrize(
    "name", [f"cpython3.11_{part}" for part in ("signals", "system", "interpreter")]
)
def test_pythons_own_tests_with_every_collector(comparisons, name, way):
    report = check(comparisons, name, way)
    assert set(tuples("SELECT DISTINCT kind FROM samples", report)) == {("cpu",), ("wait",)}
    assert value("SELECT sum(allocations) FROM heap_sites", report) > 100
