import os
import signal
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parent))
pytest.register_assert_rewrite("harness", "full_disk", "payloads")
# A shell's background job ignores these signals. Reset them, or every test program would too.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    """Runs each test in its own folder, without the rank variables of any job that runs the
    tests."""
    monkeypatch.chdir(tmp_path)
    hooks = ("NVTX_", "CUDA_INJECTION", "OPENCL_LAYERS", "KYMOPROF_CUPTI")
    for name in list(os.environ):
        if name.startswith(("SLURM_", "OMPI_", "PMI", *hooks)) or name in ("RANK", "LOCAL_RANK"):
            monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def sanitizer_reports(tmp_path_factory, monkeypatch):
    """Collects sanitizer reports from files, because the recorder has no standard error."""
    folder = tmp_path_factory.mktemp("sanitizer")
    for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"):
        monkeypatch.setenv(name, f"log_path={folder}/report")
    yield
    reports = "".join(path.read_text() for path in folder.iterdir())
    if reports:
        pytest.fail(reports, pytrace=False)


def pytest_addoption(parser):
    parser.addoption("--one-case", action="store_true", help="run only each test's first case")
    parser.addoption("--half", type=int, choices=(1, 2), help="run only every second test")


def keep_only(kept, config, items):
    config.hook.pytest_deselected(items=list(set(items) - set(kept)))
    items[:] = kept


def pytest_collection_modifyitems(config, items):
    if config.getoption("--one-case"):
        firsts = {}
        for item in items:
            firsts.setdefault((item.path, item.originalname), item)
        keep_only(list(firsts.values()), config, items)
    if half := config.getoption("--half"):
        # Keep all cases of a test in the same half, because they share cached results.
        tests = sorted({(item.path, item.originalname) for item in items})
        ours = set(tests[half - 1 :: 2])
        keep_only([item for item in items if (item.path, item.originalname) in ours], config, items)


def unexpected_skips(reports):
    lines = (Path(__file__).parent.parent / ".ci/expected-skips").read_text().splitlines()
    expected = [line for line in lines if line and not line.startswith("#")]
    return [skip for skip in reports if not any(line in skip.longrepr[2] for line in expected)]


def pytest_terminal_summary(terminalreporter):
    """Under .ci/run, adds the test counts to that script's file, and fails on an unexpected
    skip."""
    if tally := os.environ.get("KYMOPROF_TALLY"):
        passed, failed, errors, skipped = (
            terminalreporter.stats.get(key, []) for key in ("passed", "failed", "error", "skipped")
        )
        unexpected = unexpected_skips(skipped)
        for report in unexpected:
            terminalreporter.line(f"FAILED {report.nodeid} - unexpected: {report.longrepr[2]}")
        with open(tally, "a") as file:
            failures = len(failed) + len(errors) + len(unexpected)
            print(len(passed), failures, len(skipped) - len(unexpected), file=file)
