"""Counts how often `diff --fail-above 10` judges identical runs and a planted regression
correctly."""

import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from measure import Result, run

COMPARISONS = 20
PLANTED = 10
RUNS = 5
WORKLOAD = Path(__file__).resolve().parent / "workload.sql"


class Gate:
    def __init__(self, build: Path) -> None:
        self.kymoprof = str(build / "bin/kymoprof")
        self.count = 0

    def record(self, *words: str) -> str:
        self.count += 1
        name = f"compared-{self.count}.kymo"
        run([self.kymoprof, "record", "-q", "-o", name, "--", *words])
        return name

    def judge(self, *words: str) -> subprocess.CompletedProcess[str]:
        command = [self.kymoprof, "diff", "--fail-above", "10", *words]
        return subprocess.run(command, capture_output=True, text=True)

    def passes(self, *words: str) -> bool:
        return self.judge(*words).returncode == 0

    def names(self, function: str, *words: str) -> bool:
        result = self.judge(*words)
        return result.returncode == 3 and f": {function} rose" in result.stderr


def folder_of(name: str, reports: Sequence[str]) -> str:
    shutil.rmtree(name, ignore_errors=True)
    Path(name).mkdir()
    for report in reports:
        shutil.copy(report, name)
    return name


def wrong(name: str, verdicts: Sequence[bool], most: int | None) -> Result:
    count = verdicts.count(False)
    ours = f"{verdicts.count(True)} of {len(verdicts)}"
    met = None if most is None else count <= most
    return Result(name, ours, "", f"{count} wrong", "" if most is None else f"{most}", met)


def measure(build: Path) -> Iterator[Result]:
    gate, program = Gate(build), str(build / "bench/three_stages")
    verdicts = [gate.passes(gate.record(program), gate.record(program)) for _ in range(COMPARISONS)]
    yield wrong("like runs pass the gate", verdicts, 1)
    verdicts = [
        gate.names("solve", gate.record(program), gate.record(program, "25"))
        for _ in range(PLANTED)
    ]
    yield wrong("25% more in one function is named", verdicts, 0)

    # This workload is memory-bound, so other load on the machine affects it.
    count = 2 * RUNS + COMPARISONS - 1
    runs = [gate.record("sqlite3", ":memory:", f".read '{WORKLOAD}'") for _ in range(count)]
    verdicts = [gate.passes(runs[i], runs[i + 1]) for i in range(COMPARISONS)]
    yield wrong("like runs of sqlite3 pass", verdicts, None)
    windows = [runs[i : i + 2 * RUNS] for i in range(COMPARISONS)]
    verdicts = [
        gate.passes("--runs", folder_of("before", window[::2]), folder_of("after", window[1::2]))
        for window in windows
    ]
    yield wrong(f"the same with --runs, {RUNS} a side in turns", verdicts, 1)
