"""Measures kymoprof against comparable tools. Name benchmarks to run only those."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import comparing
import importing
import inside
import merging
import viewing
from measure import Result, cpu_seconds_of_children, ratio_result, run, seconds

SOURCE = Path(__file__).resolve().parent.parent
PERF_RECORD = "perf record -q -F 1000 --call-graph dwarf,32768 -N -B --no-bpf-event -o perf.data"
PERF_TIMER = "perf record -q -e cpu-clock -F 1000 -N -B --no-bpf-event -o perf.data"
COST_S = 20
PING_PONG = "taskset -c 0 perf bench -f simple sched pipe -l 100000"
# perf's quickest way to a flat table: no call graphs, and no search for inlined functions.
PERF_REPORT = "perf report -i perf.data --stdio --no-children --no-inline -g none"
SQLITE = ["sqlite3", ":memory:"]
WORKLOAD = f".read '{SOURCE / 'bench/workload.sql'}'"


class Bench:
    def __init__(self, build: Path) -> None:
        self.build = build
        self.kymoprof = str(build / "bin/kymoprof")
        self.ours = [self.kymoprof, "record", "-q", "-f", "-o", "run.kymo", "--"]
        self.peer = [*PERF_RECORD.split(), "--"]

    def value(self, query: str) -> float:
        [row] = json.loads(run([self.kymoprof, "sql", "--format", "json", "run.kymo", query]))
        [only] = row.values()
        return float(only)

    def fresh(self, words: Sequence[str]) -> Sequence[str]:
        """Deletes earlier recordings, so that neither tool is timed while it deletes one."""
        for name in ("perf.data", "perf.data.old", "run.kymo"):
            Path(name).unlink(missing_ok=True)
        return words

    def slowdown_of(self, name: str, target: Sequence[str], rounds: int) -> Result:
        """The tools take turns. A sample has the same kernel cost for both, so a tie is likely."""
        prefixes: list[list[str]] = [[], self.ours, self.peer]
        lost: list[list[float]] = [[], [], []]
        for _ in range(rounds):
            for prefix, results in zip(prefixes, lost, strict=True):
                output = run(self.fresh([*prefix, *target]))
                results.append(statistics.mean(map(float, output.split())))
        bare, ours, peer = (statistics.median(results) for results in lost)
        differences = [a - b for a, b in zip(lost[1], lost[2], strict=True)]
        noise = 2 * statistics.stdev(differences) / rounds**0.5 / (peer - bare)
        ratio = (ours - bare) / (peer - bare)
        figure = f"{ratio:.2f}±{noise:.2f}"
        return Result(
            name, f"{ours - bare:.2%}", f"{peer - bare:.2%}", figure, "1", ratio <= 1 + noise
        )

    def slowdown(self) -> Iterator[Result]:
        target = str(self.build / "bench/steady_work")
        yield self.slowdown_of("target's slowdown at 1 kHz, one thread", [target, "1"], 21)
        script = 'for _ in $(seq "$(nproc)"); do "$0" 5 & done; wait'
        yield self.slowdown_of(
            "target's slowdown at 1 kHz, every CPU busy", ["sh", "-c", script, target], 5
        )

    def cost_of(self, prefix: Sequence[str]) -> tuple[float, float]:
        """Returns the target's time lost to interruptions and the tool's own CPU time, as
        fractions."""
        target = ["bash", "-c", 'TIMEFORMAT="%U %S"; { time "$@"; } 2>&1', "-"]
        words = self.fresh([*prefix, *target, str(self.build / "bench/steady_work"), str(COST_S)])
        before_s = cpu_seconds_of_children()
        lost, user_s, system_s = map(float, run(words).split())
        return lost, (cpu_seconds_of_children() - before_s - user_s - system_s) / COST_S

    def cost(self) -> Iterator[Result]:
        timer = [*PERF_TIMER.split(), "--"]
        prefixes: list[list[str]] = [[], timer, self.ours, self.peer]
        rounds = [[self.cost_of(prefix) for prefix in prefixes] for _ in range(3)]
        bare, *tools = (
            [statistics.median(shares) for shares in zip(*runs, strict=True)]
            for runs in zip(*rounds, strict=True)
        )
        (floor, _), ours, peer = ((lost - bare[0], own) for lost, own in tools)
        name = "CPU of target and recorder, at 1 kHz"
        figure = f"{sum(ours):.2%}"
        yield Result(name, figure, f"{sum(peer):.2%}", figure, "2%", sum(ours) < 0.02)
        yield Result("of that, the recorder's", f"{ours[1]:.2%}", f"{peer[1]:.2%}", "")
        yield Result(
            "the target's (peer: a timer with no stacks)", f"{ours[0]:.2%}", f"{floor:.2%}", ""
        )

    def switches(self) -> Iterator[Result]:
        """The worst case for thread states: two processes that do nothing but wake each other."""
        # Debian's perf links libpython, and so would by default be sampled from inside.
        ways = ("-t cpu", "-t cpu --no-thread-states", "-t cpu --in-process")
        prefixes: list[list[str]] = [[], self.peer]
        prefixes += [[*self.ours[:-1], *way.split(), "--"] for way in ways]
        rounds = [
            [float(run(self.fresh([*words, *PING_PONG.split()]))) for words in prefixes]
            for _ in range(5)
        ]
        bare, peer, *ours = (statistics.median(column) for column in zip(*rounds, strict=True))
        for way, time_s in zip(ways, ours, strict=True):
            yield Result(
                f"only switches, {way}", f"{time_s / bare - 1:.0%}", f"{peer / bare - 1:.0%}", ""
            )

    def startup(self) -> Iterator[Result]:
        times = []
        for _ in range(11):
            row = []
            for prefix in (self.ours, self.peer):
                # After a second with no perf events, the kernel delays the next perf_event_open.
                time.sleep(1.2)
                row += [seconds(self.fresh([*prefix, "true"])) for _ in range(2)]
            times.append(row)
        medians = [statistics.median(column) for column in zip(*times, strict=True)]
        ours, ours_again, peer, peer_again = medians
        yield ratio_result("record -- true", ours, peer, 0.1)
        yield ratio_result("the same again at once", ours_again, peer_again, 0.1)

    def exit_to_table(self, prefix: Sequence[str], report: Sequence[str]) -> float:
        script = '"$@" >/dev/null; exec date +%s.%N'
        exited = float(run(self.fresh([*prefix, "sh", "-c", script, "-", *SQLITE, WORKLOAD])))
        if "sqlite3VdbeExec" not in run(report):
            sys.exit(f"{report[0]} did not name sqlite3's hot function")
        return time.time() - exited

    def table(self) -> Iterator[Result]:
        stats = [self.kymoprof, "stats", "-r", "hotspots", "run.kymo"]
        times = [
            (
                self.exit_to_table(self.ours, stats),
                self.exit_to_table(self.peer, PERF_REPORT.split()),
            )
            for _ in range(3)
        ]
        ours, peer = (statistics.median(column) for column in zip(*times, strict=True))
        yield ratio_result("exit to hotspot table", ours, peer, 0.1)

    def bytes_per_sample(self, words: Sequence[str]) -> float:
        run(self.fresh([*self.ours, *words]))
        return Path("run.kymo").stat().st_size / self.value("SELECT count(*) FROM samples")

    def peer_bytes_per_sample(self, words: Sequence[str]) -> str:
        run(self.fresh([*self.peer, *words]))
        samples = len(run(["perf", "script", "-i", "perf.data", "-F", "tid", "-G"]).split())
        return f"{Path('perf.data').stat().st_size / samples:,.0f} B"

    def size(self) -> Iterator[Result]:
        repeats = int(66 / seconds([*SQLITE, WORKLOAD])) + 1
        ours = self.bytes_per_sample([*SQLITE, *[WORKLOAD] * repeats])
        duration_s = self.value("SELECT end_ns / 1e9 FROM sources")
        peer = self.peer_bytes_per_sample([*SQLITE, WORKLOAD])
        name = f"size per sample, {duration_s:.0f} s of sqlite3"
        yield Result(name, f"{ours:.1f} B", peer, f"{ours:.1f} B", "20 B", ours <= 20)

        run(["cmake", "-S", str(SOURCE), "-B", "tree"])
        build = ["cmake", "--build", "tree", "--clean-first", "-j", str(os.cpu_count())]
        ours = self.bytes_per_sample(build)
        peer = self.peer_bytes_per_sample(build)
        yield Result("size per sample, parallel C build", f"{ours:.1f} B", peer, f"{ours:.1f} B")

    def pairs_program(self, count: int) -> list[str]:
        path = self.build / "bench/nvtx_pairs"
        if not path.exists():
            sys.exit("the NVTX benchmarks need NVTX's headers: a CUDA toolkit, or micromamba")
        return [str(path), str(count)]

    def nvtx(self) -> Iterator[Result]:
        count, runs, missing = 20_000_000, [], 0.0
        for _ in range(7):
            output = run(self.fresh([*self.ours, *self.pairs_program(count)]))
            runs.append(tuple(map(float, output.split())))
            missing += count - self.value("SELECT count(duration_ns) FROM ranges")
        pair, counters = sorted(runs, key=lambda times: times[0] / times[1])[len(runs) // 2]
        yield Result(
            f"NVTX pair, {missing:.0f} dropped (peer: 2 counter reads)",
            f"{pair:.1f} ns",
            f"{counters:.1f} ns",
            f"{pair / counters:.2f}",
            "1.5",
            pair <= 1.5 * counters and missing == 0,
        )

    def launch_cost(self, name: str, device: str, size: int, *options: str) -> Result:
        """Only launches that are not each followed by a wait have a goal."""
        batches, rounds = 100_000 // size if size > 1 else 20_000, 15
        program = str(self.build / "bench/opencl_launches")
        target = ["env", "OCL_ICD_VENDORS=pocl.icd", f"POCL_DEVICES={device}", program]
        target += [str(batches), str(size)]
        bare, added, missing = [], [], 0.0
        for _ in range(rounds):
            bare.append(float(run(target)) / 1000)
            output = run(self.fresh([*self.ours[:-1], *options, "--", *target]))
            added.append(float(output) / 1000 - bare[-1])
            missing += (batches + 1) * size - self.value("SELECT count(duration_ns) FROM kernels")
        if missing:
            sys.exit(f"{missing:.0f} OpenCL kernels were not recorded")
        bare_us, added_us = statistics.median(bare), statistics.median(added)
        figure = f"{added_us:+.1f}±{2 * statistics.stdev(added) / rounds**0.5:.1f}"
        goal = ("2 us", added_us < 2) if size > 1 else ("", None)
        return Result(name, f"{bare_us + added_us:.1f} us", f"{bare_us:.1f} us", figure, *goal)

    def opencl(self) -> Iterator[Result]:
        yield self.launch_cost("OpenCL launch, run in place (peer: bare)", "basic", 1000)
        yield self.launch_cost("OpenCL launch, run by PoCL's threads", "pthread", 1000)
        yield self.launch_cost("launch and wait, run in place", "basic", 1)
        yield self.launch_cost("launch and wait, run by PoCL's threads", "pthread", 1)
        yield self.launch_cost("the same, -t opencl", "pthread", 1, "-t", "opencl")

    def memory(self) -> Iterator[Result]:
        for count in (2_000_000, 20_000_000):
            words = self.fresh([*self.ours, *self.pairs_program(count)])
            with subprocess.Popen(words, stdout=subprocess.DEVNULL) as process:
                # ru_maxrss is the peak of the largest descendant, which is the recorder.
                peak_mb = os.wait4(process.pid, 0)[2].ru_maxrss * 1024 / 1e6
            events = self.value("SELECT count(*) FROM ranges")
            name = f"recorder's peak memory, {events:,.0f} events"
            yield Result(
                name, f"{peak_mb:.0f} MB", "", f"{peak_mb:.0f} MB", "100 MB", peak_mb < 100
            )


BENCHMARKS: dict[str, Callable[[Bench], Iterator[Result]]] = {
    "slowdown": Bench.slowdown,
    "cost": Bench.cost,
    "switches": Bench.switches,
    "startup": Bench.startup,
    "table": Bench.table,
    "size": Bench.size,
    "nvtx": Bench.nvtx,
    "opencl": Bench.opencl,
    "memory": Bench.memory,
    "heap": lambda bench: inside.heap(bench.build),
    "python": lambda bench: inside.python(bench.build),
    "import": lambda bench: importing.measure(bench.build),
    "ranks": lambda bench: merging.measure(bench.build),
    "diff": lambda bench: comparing.measure(bench.build),
    "summary": lambda bench: viewing.summary(bench.build),
    "view": lambda bench: viewing.measure(bench.build),
}


def print_row(*cells: str) -> None:
    print("{:<46} {:>10} {:>10} {:>10} {:>8}  {}".format(*cells).rstrip(), flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=SOURCE / "build")
    parser.add_argument("names", nargs="*", metavar="|".join(BENCHMARKS))
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {', '.join(unknown)}")
    if not shutil.which("perf"):
        parser.error("perf is not installed")

    bench, missed = Bench(arguments.build.resolve()), False
    print(f"peer: {PERF_RECORD}")
    print_row("", "kymoprof", "peer", "figure", "at most", "")
    with tempfile.TemporaryDirectory(dir=bench.build) as folder:
        os.chdir(folder)
        for name in arguments.names or BENCHMARKS:
            for result in BENCHMARKS[name](bench):
                verdict = {True: "met", False: "MISSED", None: ""}[result.met]
                print_row(
                    result.name, result.ours, result.peer, result.figure, result.goal, verdict
                )
                missed |= result.met is False
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
