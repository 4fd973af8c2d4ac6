"""Four ranks on a real Slurm cluster of two nodes."""

import json
import shlex
import shutil
import time
from pathlib import Path

import pytest
from harness import (
    KYMOPROF,
    MS,
    SOURCE,
    is_root,
    kymoprof,
    program,
    run,
    stats,
    tuples,
    value,
    wait_until,
)
from ranks import POLITE, RANKED, flights, needs_open_mpi

pytestmark = [
    pytest.mark.real,
    needs_open_mpi,
    pytest.mark.skipif(
        not (is_root and shutil.which("slurmctld")), reason="Slurm's rig needs root"
    ),
]
SRUN = ("srun", "-N2", "-n4", "--mpi=pmix")
JOB = "job.kymo"
ALL_FOUR = [(0, "node1"), (1, "node1"), (2, "node2"), (3, "node2")]
both_forms = pytest.mark.parametrize("form", ["inside", "around"])


def shell_line(words):
    return shlex.join(map(str, words))


class Cluster:
    def __init__(self, folder):
        self.folder = folder

    def run(self, *words, env=POLITE, **options):
        return run(self.folder / "run", *words, env=env, **options)

    def submit(self, words):
        Path("job.sh").write_text(f"#!/bin/sh\n{shell_line(words)}\n")
        return self.run("sbatch", "--parsable", "-N2", "-n4", "-o", "out", "job.sh").stdout.strip()

    def wait(self):
        wait_until(lambda: not self.run("squeue", "-h").stdout, pause_s=0.1)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slurm")
    run("bash", SOURCE / "tests/rigs/slurm.sh", "start", folder)
    yield Cluster(folder)
    run("bash", SOURCE / "tests/rigs/slurm.sh", "stop", folder)


def command(form, *words, output=JOB):
    if form == "inside":
        return (*SRUN, KYMOPROF, "record", "-o", output, *words)
    return (KYMOPROF, "record", "--launcher", shlex.join(SRUN), "-o", output, *words)


def hosts(report=JOB):
    return tuples("SELECT rank, host FROM sources ORDER BY rank", report)


@both_forms
def test_srun_gives_all_ranks_and_names_the_slow_one(cluster, form):
    assert cluster.run(*command(form, RANKED, "steps", "30", "2")).stdout == "running\n"
    assert hosts() == ALL_FOUR
    assert Path(JOB).is_dir() == (form == "inside")
    assert kymoprof("stats", JOB).stderr == ""
    assert {(row["state"], row["exit_status"]) for row in stats("ranks", report=JOB)} == {
        ("complete", 0)
    }
    straggler = stats("stragglers", report=JOB)[0]
    assert (straggler["rank"], straggler["host"], straggler["worst_in"]) == (
        2,
        "node2",
        "MPI_Allreduce",
    )
    assert straggler["others_waited_ns"] > 3 * 30 * 15 * MS
    cells = stats("heat-map", report=JOB)
    assert len(cells) == 4 * 30
    assert all(cell["busy_ns"] > 24 * MS for cell in cells if cell["rank"] == 2)
    [extra] = [row for row in stats("imbalance", report=JOB) if row["name"] == "spin"]
    assert (extra["max_rank"], extra["min_ns"]) == (2, 0) and extra["max_ns"] > 400 * MS


@both_forms
def test_sbatch_gives_all_ranks(cluster, form):
    job = cluster.submit(command(form, RANKED, "steps", "2", "0"))
    cluster.wait()
    assert hosts() == ALL_FOUR
    assert tuples("SELECT DISTINCT job, complete FROM sources", JOB) == [(job, 1)]


def test_around_a_launcher_the_output_needs_no_shared_disk(cluster):
    cluster.submit(command("around", "true", output=cluster.folder / "local/one.kymo"))
    cluster.wait()
    [report] = cluster.folder.glob("nodes/*/one.kymo")
    assert hosts(report) == ALL_FOUR


def test_ranks_that_wrote_to_another_node_are_listed_with_the_cause(cluster):
    cluster.run(*command("inside", "true", output=cluster.folder / "local/apart"))
    first, second = sorted(cluster.folder.glob("nodes/*/apart"))
    result = kymoprof("stats", "-r", "ranks", "--format", "json", first)
    assert "missing ranks 2-3 of 4" in result.stderr and "node1 doesn't share" in result.stderr
    states = {row["rank"]: row["state"] for row in json.loads(result.stdout)}
    assert states == {0: "complete", 1: "complete", 2: "missing", 3: "missing"}
    kymoprof("merge", "-o", JOB, first, second)
    assert hosts() == ALL_FOUR and kymoprof("stats", JOB).stderr == ""


@pytest.mark.parametrize("ending", ["scancel", "kill", "time limit"])
def test_every_rank_of_both_forms_opens_after_the_job_is_ended(cluster, ending):
    """Both ways to record share one job, because Slurm checks time limits only twice a minute."""

    def is_under_way(report):
        query = "SELECT count(DISTINCT source) FROM iterations WHERE iteration = 5"
        return kymoprof("sql", "--format", "csv", report, query, check=False).stdout.endswith("4\n")

    reports = {form: f"{form}.kymo" for form in ("inside", "around")}
    words = ("-t", "mpi,nvtx", RANKED, "steps", "100000", "-1")
    steps = [shell_line(command(form, *words, output=path)) for form, path in reports.items()]
    job = cluster.submit(("env", "SLURM_OVERLAP=1", "sh", "-c", " & ".join([*steps, "wait"])))
    wait_until(lambda: all(map(is_under_way, reports.values())))
    if ending == "time limit":
        cluster.run("scontrol", "update", f"jobid={job}", "TimeLimit=1")
        cluster.run("scontrol", "update", f"jobid={job}", "EndTime=now+1")
    else:
        cluster.run("scancel", *(["-f", "-s", "KILL"] if ending == "kill" else []), job)
    cluster.wait()
    assert all(hosts(path) == ALL_FOUR and is_under_way(path) for path in reports.values())
    assert ("DUE TO TIME LIMIT" in Path("out").read_text()) == (ending == "time limit")


@both_forms
def test_no_message_arrives_before_it_was_sent_on_skewed_clocks(cluster, form):
    skew = {"LD_PRELOAD": str(program("libskewed_clocks.so")), "SKEW_SINCE": str(int(time.time()))}
    cluster.run(*command(form, "-t", "mpi", RANKED, "steps", "700", "-1"), env=POLITE | skew)
    ahead_s = value(
        """SELECT (julianday(max(collected_at)) - julianday(min(collected_at))) * 86400
           FROM sources""",
        JOB,
    )
    assert 3.5 < ahead_s < 6.5
    kymoprof("merge", "-o", "merged.kymo", JOB)
    times = flights("merged.kymo")
    print("the quickest message, and its bound:", min(times))
    assert len(times) == 4 * 700 * 10
    assert all(0 < bound < 200_000 and flight >= -bound for flight, bound in times)
    # The run is long enough that uncorrected drift would exceed the error bound.
    assert value("SELECT max(time_ns) - min(time_ns) FROM messages", JOB) / 10_000 > 300_000


@both_forms
def test_only_the_chosen_ranks_are_recorded_and_none_is_missing(cluster, form):
    cluster.run(*command(form, "--ranks", "1-3:2", RANKED, "known"))
    assert hosts() == [(1, "node1"), (3, "node2")]
    assert "missing" not in kymoprof("stats", JOB).stderr
    assert value("SELECT count(clock_error_ns) FROM sources", JOB) == 2


def test_mpirun_in_an_allocation_gives_its_own_ranks(cluster):
    words = ("mpirun.openmpi", "--bind-to", "none", KYMOPROF, "record", "-o", JOB, RANKED, "known")
    cluster.submit(words)
    cluster.wait()
    assert hosts() == ALL_FOUR
