"""Findings name the cause and all of its time. They never blame the rank or thread that waits."""

import pytest
from foreign import event, span, trace
from harness import MS, stats
from job_traces import Job
from made_up_runs import LIBC, Run

pytestmark = pytest.mark.unhurried

SLOW = (5, 11, 17)


def findings(report, *selection):
    return {row["finding"]: row for row in stats("findings", *selection, report=report)}


def loop(extra, thread=None):
    """20 iterations of 10 ms, of which three also do `extra`."""
    thread = thread or Run().thread()
    for number in range(20):
        start = thread.now
        thread.compute("main;step;diffuse", 10)
        if number in SLOW:
            extra(thread)
        thread.iteration(number, start)
    return thread.run


def sort(thread):
    thread.compute(f"main;step;median;qsort@{LIBC}", 28)
    thread.compute(f"main;step;median;qsort@{LIBC};compare", 26)


def test_a_function_has_the_time_of_its_callees():
    report = loop(sort).save()
    found = findings(report)["slow-iterations"]
    assert found["saving_ns"] == 3 * 54 * MS
    assert found["evidence"] == (
        "Process 1 had 3 of 20 iterations far above the usual 10.0 ms. The slowest, number 5, "
        "took 64.0 ms. On average they spend 54.0 ms more in `median`."
    )
    parts = stats("slow-iterations", report=report)
    assert [(row["name"], row["slow_mean_ns"] / MS, row["extra_ns"] / MS) for row in parts] == [
        (None, 64, 54),
        ("median", 54, 54),
        ("compare", 26, 26),
    ]


def test_the_function_named_is_where_slow_iterations_leave_the_usual_path():
    def save(thread):
        thread.compute("main;step;save;dump;dump;encode;copy_from_user@[kernel]", 50)

    assert "50.0 ms more in `save`." in findings(loop(save).save())["slow-iterations"]["evidence"]


def test_a_straggler_is_told_by_the_others_waits_in_gloo():
    gloo = "libtorch_cpu.so"
    receive = f"run@{gloo};gloo::transport::tcp::UnboundBuffer::waitRecv(int*)@{gloo}"
    run = Run(2)
    for rank in (0, 1):
        main, worker, idler = (run.thread(rank, tid) for tid in (1, 2, 3))
        idler.block(f"gloo::transport::tcp::Loop::run()@{gloo};epoll_wait@{LIBC}", 12 * 61)
        for _ in range(12):
            main.compute("main;step", 10)
            if rank == 1:
                main.compute("main;prepare", 50)
            worker.now, waited = main.now, (51, 1)[rank]
            worker.block(f"{receive};pthread_cond_timedwait@{LIBC}", waited)
            main.block(f"main;backward;pthread_cond_wait@{LIBC}", waited)
    report = run.save()
    times = {row["rank"]: row["communication_ns"] for row in stats("stragglers", report=report)}
    assert times == {0: 12 * 51 * MS, 1: 12 * MS}
    cut = stats("ranks", "--from", "20ms", "--to", "61ms", report=report)
    assert [row["other_communication_ns"] for row in cut] == [41 * MS, MS]
    found = findings(report)["straggler"]
    assert found["rank"] == 1 and found["saving_ns"] == 12 * 50 * MS
    assert "`prepare`" in found["evidence"]


@pytest.mark.parametrize("stall", ["compute", "block"])
def test_a_long_start_up_does_not_put_the_blame_on_the_loop(stall):
    run = Run(2)
    for rank in (0, 1):
        main = run.thread(rank)
        main.compute("main;load", 300)
        main.block("main;connect", 100)
        for number in range(12):
            main.compute("main;train;step", 1)
            if rank == 1:
                getattr(main, stall)("main;train;prepare", 30)
            main.mpi("MPI_Allreduce", 400 + 32 * (number + 1), number)
    assert "in `prepare`" in findings(run.save())["straggler"]["evidence"]


def test_a_range_within_its_namesake_counts_once():
    def save(thread):
        start = thread.now
        thread.advance(40)
        thread.range("save", start, 2)
        thread.advance(10)
        thread.range("save", start, 1)

    evidence = findings(loop(save).save())["slow-iterations"]["evidence"]
    assert evidence.endswith("50.0 ms more in the range `save`.")


def test_threads_that_idle_or_spin_all_along_are_not_blamed():
    run = loop(lambda thread: thread.block("main;step;save;fsync@[wait]", 50))
    idle, spinning = run.thread(tid=2), run.thread(tid=3)
    for number in range(20):
        idle.block("pool;pthread_cond_wait@[wait]", 60 if number in SLOW else 10)
    spinning.compute("poll_card", idle.now)
    evidence = findings(run.save())["slow-iterations"]["evidence"]
    assert evidence.endswith("they spend 50.0 ms more blocked in `save`.")


def test_a_loop_that_waits_for_a_thread_or_a_cpu_is_not_told_to_move_work():
    run = Run()
    main, loader = run.thread(), run.thread(tid=2)

    def wait_for_loader(thread):
        loader.now = thread.now
        loader.compute("load;reshuffle", 50)
        thread.block("main;step;next_batch;pthread_cond_wait@[wait]", 50)

    found = findings(loop(wait_for_loader, main).save("parked.db"))["slow-iterations"]
    assert "50.0 ms more in `reshuffle` on another thread" in found["evidence"]
    assert found["advice"].startswith("The loop only waits there")
    found = findings(loop(lambda thread: thread.be_ready(50)).save())["slow-iterations"]
    assert found["evidence"].endswith("50.0 ms more waiting for a free CPU.")
    assert found["advice"].startswith("Other threads or programs had the CPU")


def all_reduce(ranks, number, name="MPI_Allreduce"):
    until = max(rank.now for rank in ranks) + 1
    for rank in ranks:
        rank.mpi(name, until, number)


def barrier(ranks, number):
    all_reduce(ranks, number, "MPI_Barrier")


def wait_all(ranks, _):
    all_reduce(ranks, None, "MPI_Waitall")


def relay(ranks, number):
    """Rank 1 waits for a message from rank 2, and so reaches the collective last."""
    ranks[1].mpi("MPI_Recv", ranks[2].now + 2)
    ranks[2].mpi("MPI_Send", ranks[2].now + 1)
    all_reduce(ranks, number)


def checkpointing(exchange, when, write=lambda rank: rank.compute("main;checkpoint", 100)):
    """Rank 2 of 3 writes before the exchange, after it, or between the iterations."""
    run = Run(3)
    ranks = [run.thread(rank) for rank in range(3)]
    for number in range(20):
        starts = [rank.now for rank in ranks]
        for rank in ranks:
            rank.compute("main;solve", 10)
        for moment in ("before", "after", "between"):
            if moment == when and number in SLOW:
                write(ranks[2])
            if moment == "before":
                exchange(ranks, number)
            for rank, start in zip(ranks, starts, strict=True) if moment == "after" else ():
                rank.iteration(number, start)
    return run.save()


@pytest.mark.parametrize("exchange", [all_reduce, barrier, wait_all, relay])
@pytest.mark.parametrize("when", ["before", "after", "between"])
def test_only_the_rank_that_writes_the_checkpoint_is_advised(exchange, when):
    found = findings(checkpointing(exchange, when))
    assert set(found) == {"straggler", "slow-iterations"} - {
        when == "between" and "slow-iterations"
    }
    for finding in found.values():
        assert finding["rank"] == 2 and "in `checkpoint`." in finding["evidence"]
    assert (
        when == "between" or "100 ms more in `checkpoint`" in found["slow-iterations"]["evidence"]
    )


def test_a_stragglers_figures_are_those_of_its_table():
    report = checkpointing(all_reduce, "before")
    found = findings(report)["straggler"]
    assert (
        "came last to 3 of 20 collectives. On average the others waited 300 ms" in found["evidence"]
    )
    assert "imbalance" in found["advice"] and stats("imbalance", report=report)
    row = stats("stragglers", report=report)[0]
    assert (row["times_last"], row["collectives"], row["each_waited_ns"]) == (3, 20, 300 * MS)
    end_ns = found["start_ns"] + found["duration_ns"]
    example = ("--from", f"{found['start_ns']}ns", "--to", f"{end_ns}ns")
    assert [row["last_rank"] for row in stats("collectives", *example, report=report)] == [2]


def test_a_rank_that_waits_is_told_so_when_it_is_looked_at_alone():
    [found] = findings(checkpointing(all_reduce, "before"), "--rank", "0").values()
    assert found["advice"].startswith("This rank is not the cause")
    assert found["evidence"].endswith("100 ms more in communication.")


def test_writing_a_file_through_mpi_is_work_and_no_wait():
    report = checkpointing(
        all_reduce, "before", lambda rank: rank.mpi("MPI_File_write_at", rank.now + 100)
    )
    found = findings(report)
    assert [row["rank"] for row in found.values()] == [2, 2]
    assert "100 ms more in the call `MPI_File_write_at`" in found["slow-iterations"]["evidence"]


@pytest.mark.parametrize("kernel", ["ncclDevKernel_AllReduce_Sum", "ncclDevKernel_SendRecv"])
def test_a_rank_that_waits_in_a_kernel_is_not_advised(kernel):
    for rank in range(2):
        job = Job()
        for step in range(20):
            start, late = job.now, 9000 * (step in SLOW)
            if late and rank == 1:
                job.work("checkpoint", late)
            job.launch("gemm", 1000)
            job.launch(kernel, 100 + (late + 50 if late and rank == 0 else 0))
            job.wait()
            job.step(step, start)
        job.save(f"job/{rank}.json", rank)
    found = findings("job")
    assert {row["rank"] for row in found.values()} == {1} and "straggler" in found
    assert "9.00 ms more in the range `checkpoint`" in found["slow-iterations"]["evidence"]
    alone = findings("job/0.json")["slow-iterations"]
    assert alone["advice"].startswith("This rank is not the cause")


@pytest.mark.parametrize("is_deadlock", [False, True])
def test_a_rank_that_never_came_is_not_told_to_share_its_work(is_deadlock):
    run = Run(3)
    ranks = [run.thread(rank) for rank in range(3)]
    barrier(ranks, 0)
    ranks[0].mpi("MPI_Barrier", None, 1)
    ranks[1].mpi("MPI_Recv", None)
    if is_deadlock:
        ranks[2].mpi("MPI_Recv", None)
        ranks[2].advance(500)
    else:
        ranks[2].block("main;wait_for_file;nanosleep@[wait]", 500)
    found = findings(run.save())["straggler"]
    assert "never came to `MPI_Barrier`. On average the others waited 500 ms" in found["evidence"]
    assert found["evidence"].endswith("`MPI_Recv`." if is_deadlock else "`wait_for_file`.")
    assert is_deadlock or found["rank"] == 2


def test_the_holder_of_a_lock_is_named_and_not_a_bystander():
    run = Run()
    holder, logger, *workers = (run.thread(tid=tid) for tid in range(1, 5))
    for _ in range(12):
        holder.block("refresher;refresh;nanosleep@[wait]", 20)
        holder.block("refresher;usleep@[wait]", 10)
        logger.block("log;write@[wait]", 30)
        for worker in workers:
            worker.block("serve;get;std::mutex::lock;pthread_mutex_lock@[wait]", 20)
            worker.compute("serve;checksum", 10)
    report = run.save()
    found = findings(report)["lock-contention"]
    assert found["saving_ns"] == 240 * MS and found["advice"].startswith(
        "Change the code that holds"
    )
    assert "lost 480 ms, over 2 threads, waiting in `get`" in found["evidence"]
    assert "holder is `refresh`" in found["evidence"]
    [row] = stats("locks", "--tid", "3", report=report)
    assert (row["waited_ns"], row["count"], row["holder"]) == (240 * MS, 12, "refresh")
    assert findings(report, "--to", "100ms") == {}


def test_growth_is_not_blamed_on_one_large_allocation():
    run = loop(lambda _: None)
    for number in range(20):
        run.add("counters", 0, 10 * number * MS + 1, "heap", "bytes", 900e6 + 2e6 * number)
    run.add("heap_sites", 0, run.stack(0, "main;load_model"), 1, 900 * 10**6, 900 * 10**6, 0)
    run.add("heap_sites", 0, run.stack(0, "main;remember"), 20, 40 * 10**6, 40 * 10**6, 0)
    report = run.save()
    evidence = findings(report)["memory-growth"]["evidence"]
    assert "gains 2.00 MB of heap in each iteration" in evidence and "`remember`" in evidence
    [row] = stats("growth", report=report)
    assert row["last_bytes"] - row["first_bytes"] == 2 * 10**6 * row["iterations"]


def test_a_data_loaders_shared_tensors_do_not_hide_a_leak():
    """PyTorch gives a total of 0 with each tensor in shared memory."""

    def memory(time, change, total):
        told = {"Bytes": change, "Total Allocated": total, "Device Id": -1, "Device Type": 0}
        return event("i", "[memory]", time, args=told)

    events = []
    for step in range(20):
        events += [
            span(f"ProfilerStep#{step}", 1000 * step, 1000, "user_annotation"),
            memory(1000 * step + 100, 4 * 10**6, 4 * 10**6 * (step + 1)),
            memory(1000 * step + 200, 4096, 0),
            memory(1000 * step + 300, -4096, 0),
        ]
    found = findings(trace("train.json", events, schemaVersion=1))["memory-growth"]
    assert "gains 4.00 MB of tensors in each iteration" in found["evidence"]
