"""Reports of several ranks, and the tables that compare them."""

import json
import os
import socket
import threading
from contextlib import suppress
from pathlib import Path

import pytest
from harness import (
    BUILD,
    KYMOPROF,
    MS,
    REPORT,
    kymoprof,
    record,
    recording,
    run,
    stats,
    tuples,
    value,
)
from pytest import approx

pytestmark = pytest.mark.reading

JOB = "job"


def generate(ranks, iterations, slow_rank):
    Path(JOB).mkdir()
    run(BUILD / "bench/job_reports", JOB, *map(str, (ranks, iterations, slow_rank)))


def as_rank(rank, count, *words, step="0"):
    names = ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_ID", "SLURM_JOB_ID")
    told = dict(zip(names, (str(rank), str(count), step, "7"), strict=True))
    return kymoprof(
        "record", "-t", "nvtx", "-o", JOB, *words, "true", env=os.environ | told, check=False
    )


@pytest.mark.parametrize("is_merged", [False, True])
def test_the_tables_agree_with_plain_arithmetic(is_merged):
    generate(20, 30, 13)
    report = "merged.kymo" if is_merged else JOB
    if is_merged:
        kymoprof("merge", "-o", report, JOB)
    calls = tuples(
        """SELECT rank, calls.start_ns, duration_ns, collective
           FROM calls JOIN processes USING (process)""",
        report,
    )
    waits = [(rank, (20 * number + 18) * MS - start_ns) for rank, start_ns, _, number in calls]
    first, *others = stats("stragglers", report=report)
    assert (first["rank"], first["host"], first["times_last"], first["share_percent"]) == (
        13,
        "node1",
        30,
        100,
    )
    assert first["others_waited_ns"] == sum(wait for _, wait in waits)
    for row in others:
        assert row["itself_waited_ns"] == sum(wait for rank, wait in waits if rank == row["rank"])
    assert {(row["last_rank"], row["ranks"]) for row in stats("collectives", report=report)} == {
        (13, 20)
    }
    busy = {
        (row["rank"], row["iteration"]): row["busy_ns"] for row in stats("heat-map", report=report)
    }
    assert busy == {(rank, number): 20 * MS - length for rank, _, length, number in calls}
    top = stats("imbalance", report=report)[0]
    times = tuples(
        "SELECT sum(weight_ns) FROM samples WHERE function = 'stencil_0' GROUP BY source", report
    )
    assert (top["name"], top["max_rank"], top["max_ns"]) == ("stencil_0", 13, max(times)[0])
    assert top["mean_ns"] == sum(time for (time,) in times) // 20
    assert [
        (row["rank"], row["cpu_ns"], row["clock_error_ns"] >= 40_000)
        for row in stats("ranks", report=report)
    ] == [(rank, 600 * MS, True) for rank in range(20)]


def test_a_large_job_fits_a_screen_and_shows_its_slow_and_missing_ranks():
    generate(100, 100, 77)
    for rank in (3, 4, 5, 98):
        Path(f"{JOB}/rank-{rank}.kymo").unlink()
    result = kymoprof("stats", JOB)
    assert "missing ranks 3-5,98 of 100" in result.stderr
    lines = result.stdout.splitlines()
    assert len(lines) < 140 and max(map(len, lines)) <= 100
    [warm] = [line for line in lines if "oooo" in line]
    assert warm.split()[0] == "75-82"


def test_merging_counts_a_whole_job_and_warns_of_any_other():
    def merge(*paths):
        return kymoprof("merge", "-f", "-o", "merged", *paths).stderr

    generate(3, 2, 0)
    files = [Path(f"{JOB}/rank-{rank}.kymo") for rank in range(3)]
    assert merge(JOB).endswith(": 3 sources, 6 calls, 120 sample rows, 6 iterations\n")
    assert "warning" not in merge(JOB)
    assert "missing rank 2" in merge(*files[:2])
    assert "counted once" in merge(*files[:2], files[0])
    files[2].unlink()
    as_rank(2, 3)
    assert "not the ranks of one job" in merge(JOB)
    files[1].write_bytes(files[1].read_bytes()[:-10])
    assert "incomplete" in merge(files[1])


def test_nccl_kernels_of_imported_ranks_are_matched_by_order():
    Path(JOB).mkdir()
    for rank in range(3):
        events = [
            {
                "ph": "X",
                "cat": "kernel",
                "name": name,
                "pid": 0,
                "tid": 7,
                # The hosts' clocks disagree, and rank 1 comes 400 us late.
                "ts": 1000 * step + 5000 * rank + (400 if rank == 1 else 0),
                "dur": 100 if rank == 1 else 500,
                "args": {"device": 0, "stream": 7, "correlation": step},
            }
            for step in range(4)
            for name in ("ncclDevKernel_AllReduce_Sum_f32_RING_LL", "ncclDevKernel_SendRecv")
        ]
        trace = {"schemaVersion": 1, "distributedInfo": {"rank": rank}, "traceEvents": events}
        Path(f"{JOB}/{rank}.json").write_text(json.dumps(trace))
    first = stats("stragglers", report=JOB)[0]
    assert (first["rank"], first["times_last"], first["others_waited_ns"]) == (
        1,
        4,
        4 * 2 * 400_000,
    )
    assert [row["nccl_ns"] for row in stats("ranks", report=JOB)] == [4 * MS, 800_000, 4 * MS]
    assert stats("imbalance", report=JOB)[0]["excess_ns"] == approx(2 * MS - 4.4 * MS / 3, abs=1)


def test_force_replaces_one_rank_and_two_runs_never_merge_silently():
    assert as_rank(0, 2).stderr.endswith("kymoprof stats job\n") and as_rank(1, 2).stderr == ""
    assert kymoprof("stats", JOB).stderr == ""
    other = Path(f"{JOB}/rank-0.kymo").read_bytes()
    assert as_rank(1, 2, step="1").returncode == 125
    assert as_rank(1, 2, "-f", step="1").returncode == 0
    assert Path(f"{JOB}/rank-0.kymo").read_bytes() == other
    assert "not the ranks of one job" in kymoprof("stats", JOB).stderr


def test_the_default_coverage_tells_each_thing_once_and_hides_no_rank(monkeypatch):
    for rank in range(20):
        monkeypatch.setenv("NVTX_INJECTION64_PATH", "/other.so" if rank == 18 else "")
        as_rank(rank, 20)
    lines = kymoprof("stats", JOB).stdout.partition("Coverage\n")[2].splitlines()
    told = [line.split()[:3] for line in lines if " nvtx " in line]
    assert told == [["18", "nvtx", "unavailable"], ["0-17,19", "nvtx", "collected"]]


def test_one_record_around_a_launcher_labels_the_children():
    worker = "RANK=$rank LOCAL_RANK=$rank WORLD_SIZE=2 sh -c 'sleep 0.5; :' &"
    record("sh", "-c", f"for rank in 0 1; do {worker} done; wait")
    assert tuples("SELECT rank FROM processes WHERE command = 'sleep 0.5' ORDER BY 1") == [
        (0,),
        (1,),
    ]
    assert tuples("SELECT rank FROM sources") == [(None,)]


@pytest.mark.threaded
def test_the_listener_takes_nothing_without_the_key_and_ends_with_the_job():
    launcher = """sh -c 'echo $OMPI_KYMOPROF_RENDEZVOUS; read go; exec "$@"' sh"""
    record("true")
    stranger = Path(REPORT).read_bytes()
    with recording("--launcher", launcher, "echo", "ours") as job:
        key, port, _, address, *_ = job.stdout.readline().strip().split(",")
        assert key not in Path(f"/proc/{job.pid}/cmdline").read_text()
        place = (address.removeprefix("::ffff:"), int(port))
        with socket.create_connection(place) as connection:
            connection.sendall(stranger)
        forged = os.environ | {"OMPI_KYMOPROF_RENDEZVOUS": f"{'0' * 64},{port},0,{address}"}
        result = kymoprof("record", "--gathered", "echo", "runs anyway", env=forged)
        assert result.stdout == "runs anyway\n" and "is not recorded" in result.stderr
        job.communicate("\n")
    assert tuples("SELECT command FROM sources") == [("echo ours",)]
    assert key.encode() not in Path(REPORT).read_bytes()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(place)


def record_through_a_relay(change):
    """Records one rank through a relay. Returns the rank's messages, and all bytes that it sent."""
    launcher = """sh -c 'echo $OMPI_KYMOPROF_RENDEZVOUS; read OMPI_KYMOPROF_RENDEZVOUS; "$@"' sh"""
    sent = bytearray()

    def carry(source, sink, seen, change):
        with suppress(ConnectionError):
            while data := source.recv(65536):
                sink.sendall(change(len(seen), data))
                seen += data
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)

    with (
        socket.create_server(("127.0.0.1", 0)) as relay,
        recording("-t", "nvtx", "--launcher", launcher, "sleep", "0.7") as job,
    ):
        key, port, clock_port, *_ = job.stdout.readline().strip().split(",")
        job.stdin.write(f"{key},{relay.getsockname()[1]},{clock_port},::ffff:127.0.0.1\n")
        job.stdin.flush()
        with relay.accept()[0] as rank, socket.create_connection(("127.0.0.1", int(port))) as far:
            back = threading.Thread(target=carry, args=(far, rank, bytearray(), lambda _, x: x))
            back.start()
            carry(rank, far, sent, change)
            back.join()
        messages = job.communicate()[1]
    assert bytes.fromhex(key) not in sent
    return messages, sent


def test_a_ranks_report_crosses_the_network_encrypted():
    _, sent = record_through_a_relay(lambda _, data: data)
    assert tuples("SELECT command, complete FROM sources") == [("sleep 0.7", 1)]
    report = Path(REPORT).read_bytes()
    pieces = [report[i : i + 8] for i in range(len(report) - 8)]
    assert len(sent) > len(report) / 2 and not any(piece in sent for piece in pieces)


def test_a_report_that_is_changed_on_its_way_is_not_taken():
    greeting_bytes = 64

    def flip_a_bit(offset, data):
        return bytes([data[0] ^ 1]) + data[1:] if offset == greeting_bytes else data

    messages, _ = record_through_a_relay(flip_a_bit)
    assert "this rank's part of the report" in messages
    assert "holds nothing readable" in kymoprof("stats", REPORT, check=False).stderr


def test_a_rank_that_never_reports_is_named_at_once():
    launcher = """sh -c 'for PMI_RANK in 0 2; do export PMI_RANK PMI_SIZE=3; "$@"; done' sh"""
    assert "missing rank 1 of 3" in record("-q", "--launcher", launcher, "true").stderr


def test_a_restart_by_torchrun_gets_a_folder_of_its_own():
    for restarts in "01":
        told = {"RANK": "0", "LOCAL_RANK": "0", "TORCHELASTIC_RESTART_COUNT": restarts}
        kymoprof("record", "-o", JOB, "true", env=os.environ | told)
    assert sorted(map(str, Path().glob("*/*"))) == ["job-restart-1/rank-0.kymo", "job/rank-0.kymo"]


def test_no_rank_is_blamed_silently_from_a_part_of_a_collective():
    generate(4, 10, 1)
    cut = stats("stragglers", "--to", "55ms", report=JOB)
    assert [(row["rank"], row["times_last"]) for row in cut if row["times_last"]] == [(1, 2)]
    Path(f"{JOB}/rank-1.kymo").unlink()
    assert "only the last of the rest" in kymoprof("stats", "-r", "stragglers", JOB).stderr


def test_choosing_no_rank_of_the_job_is_said():
    assert "names none of the job's 2 ranks" in as_rank(0, 2, "--ranks", "9").stderr


def test_many_killed_ranks_do_not_hide_a_missing_one():
    generate(40, 1, 0)
    for path in Path(JOB).iterdir():
        path.write_bytes(path.read_bytes()[:-1])
    Path(f"{JOB}/rank-7.kymo").unlink()
    warnings = kymoprof("stats", JOB).stderr
    assert "missing rank 7 of 40" in warnings and warnings.count("\n") < 30


@pytest.mark.parametrize("name", ["job", "job.kymo", "on.%h.kymo"])
@pytest.mark.threaded
def test_six_ranks_with_one_output_name_overwrite_nothing(name):
    script = """for rank in 0 1 2 3 4 5; do
        PMI_RANK=$rank PMI_SIZE=6 "$0" record -q -o "$1" echo $rank & done; wait"""

    def contents():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    first = run("sh", "-c", script, KYMOPROF, name)
    written, ran = contents(), sorted(first.stdout.split())
    # If the pattern gives all ranks the same file name, only one rank gets the file.
    assert len(ran) == 6 - first.stderr.count("exists") == (1 if "%" in name else 6)
    commands = sorted(value("SELECT command FROM sources", path) for path in written)
    assert commands == [f"echo {rank}" for rank in ran]
    again = run("sh", "-c", script, KYMOPROF, name)
    assert again.stdout == "" and again.stderr.count("exists") == 6 and contents() == written
