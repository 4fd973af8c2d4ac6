"""What counts as communication, on a device and across ranks."""

import pytest
from foreign import database, label, span, trace
from harness import CORPUS, needs_corpus, stats, tuples

pytestmark = pytest.mark.unhurried

US = 1000
COLLECTIVES = [
    "ncclDevKernel_AllGather_RING_LL(ncclDevComm*, unsigned long, ncclWork*)",
    "_Z42ncclKernel_AllReduce_RING_LL_Sum_floatP11ncclDevCommmP8ncclWork",
    "ncclReduceScatterRingLLKernel_sum_f32(ncclColl)",
    "void rccl_main_kernel<false>(ncclDevComm*, unsigned long, ncclWork*)",
    "mscclKernel_Sum_half_LL_false",
    "oneccl_allreduce_small<float, 4>",
    "void vllm::cross_device_reduce_1stage<__half, 2>(vllm::RankData*)",
    "one_shot_all_reduce_kernel<float, 16>",
    "void (anonymous namespace)::multimem_all_reduce_kernel<c10::BFloat16, 16>(c10::BFloat16*)",
    "_ZN5aiter26cross_device_reduce_2stageIDF16bLi8EEEvPNS_8RankDataE",
    "void tensorrt_llm::kernels::twoShotAllReduceKernel<__half, 8>(AllReduceParams)",
    "void quickreduce::allreduce_prototype_twoshot<half>(half const*)",
    "all-reduce.12",
    "all-gather-done.3",
    "reduce-scatter",
]
# The durations of these kernels can't show which rank arrived last.
UNMATCHED = [
    "ncclDevKernel_SendRecv(ncclDevComm*, unsigned long, ncclWork*)",
    "ncclDevKernel_Broadcast_RING_LL(ncclDevComm*, unsigned long, ncclWork*)",
    "nvshmemi_proxy_rma_entrypoint",
    "void dpsk::ep::internode::combine<false, 8>(int4*, float*)",
    "_ZN7deep_ep9intranode8dispatchILi8EEEvP4int4",
    "MoeDistributeDispatchV2",
    "all-gather-start.3",
    "collective-permute-done.1",
]
LOCAL = [
    "triton_poi_fused_all_reduce_0",
    "void cub::BlockAllReduce<float>()",
    "reduce.4",
    "send",
    "pack_for_nccl(float*)",
    "nccl_unpack_gradients",
    "void nccl_utils::scale<float>(float*)",
    "void convert<(ncclDataType_t)7>(void*)",
    "_Z5scalePf14ncclDataType_t",
    "_Z4fill8ncclColl",
    "jacobi(float*, nvshmem_team_t)",
    "prepare_one_shot_all_reduce",
    "void deep_ep::layout::get_dispatch_layout<256, 32, 8>(long const*)",
    "_ZN99cut",
]


def save_job(events_of):
    for rank in range(2):
        trace(f"job/{rank}.json", events_of(rank), distributedInfo={"rank": rank})
    return "job"


def test_one_list_of_kernels_serves_the_device_and_the_ranks():
    names = COLLECTIVES + UNMATCHED + LOCAL
    lengths = [50 + place for place in range(len(names))]

    def kernels(rank):
        return [
            span(name, 100 * place, 10 if rank else lengths[place], "kernel", 0, 7)
            for place, name in enumerate(names)
        ]

    job = save_job(kernels)
    [device] = stats("device-time", report="job/0.json")
    assert device["communication_ns"] == sum(lengths[: -len(LOCAL)]) * US
    assert device["compute_ns"] == sum(lengths[-len(LOCAL) :]) * US
    waits = [row["waited_ns"] for row in stats("collectives", report=job) if row["waited_ns"]]
    assert sorted(waits) == [(length - 10) * US for length in lengths[: len(COLLECTIVES)]]


def test_gloos_ranges_tell_the_straggler():
    def steps(rank):
        events = [label("python", 42)]
        for step in range(6):
            start, late = 1000 * step, 700 * rank
            events += [
                span(f"ProfilerStep#{step}", start, 1000, "user_annotation", 42, 42),
                span("c10d::allreduce_", start + 190 + late, 5, "cpu_op", 42, 42),
                span("nccl:all_reduce", start + 10, 9 - 5 * rank, "user_annotation", 42, 42),
                # Two worker threads take turns, and the trace may repeat their ranges on a device.
                span(
                    "gloo:all_reduce",
                    start + 200 + late,
                    750 - late,
                    "user_annotation",
                    42,
                    50 + step % 2,
                ),
                span("gloo:all_reduce", start + 950, 9 - 5 * rank, "gpu_user_annotation", 0, 7),
                span("gloo:recv", start + 100, 20 - 10 * rank, "user_annotation", 42, 42),
            ]
        return events

    job = save_job(steps)
    first = stats("stragglers", report=job)[0]
    assert (first["rank"], first["times_last"], first["others_waited_ns"]) == (1, 6, 6 * 700 * US)
    ranks = [(row["nccl_ns"], row["other_communication_ns"]) for row in stats("ranks", report=job)]
    assert ranks == [(None, 6 * 770 * US), (None, 6 * 60 * US)]
    busy = {(row["rank"], row["busy_ns"]) for row in stats("heat-map", report=job)}
    assert busy == {(0, 230 * US), (1, 940 * US)}
    assert "Rank 1 came last" in stats("findings", report=job)[0]["evidence"]


def test_ranges_that_only_look_like_a_process_groups_are_no_communication():
    names = ["mpi: setup", "mpi::partition", "gloo:init", "mpi:send buffers ready", "mpi:barrier"]
    job = save_job(
        lambda _: [span(name, 100 * i, 2**i, "user_annotation") for i, name in enumerate(names)]
    )
    assert [row["other_communication_ns"] for row in stats("ranks", report=job)] == [16 * US] * 2


def test_mpis_ranges_in_an_older_nsight_systems_export_are_communication():
    calls = [("MPI_Init", 0, 500), ("MPI_Recv", 600, 630), ("MPI_Allreduce", 700, 707)]
    for rank in range(2):
        thread = (10 + rank) << 24 | 10 + rank
        database(
            f"job/{rank}.sqlite",
            NVTX_EVENTS=[
                "globalTid start end eventType domainId text",
                (thread, 0, None, 75, 1, "MPI"),
                (thread, 0, None, 39, 0, f"MPI Rank {rank}"),
                (thread, 550, 800, 59, 0, "MPI_phase"),
                *((thread, start, end, 59, 1, name) for name, start, end in calls),
            ],
        )
    assert [row["other_communication_ns"] for row in stats("ranks", report="job")] == [37, 37]


@needs_corpus
def test_hccls_operations_in_real_databases_are_matched():
    job = CORPUS / "ascend/two-ranks-db"
    spreads = tuples(
        "SELECT name, max(duration_ns) - min(duration_ns) FROM ranges"
        " WHERE domain = 'communication' GROUP BY name",
        job,
    )
    matched = [(row["name"], row["waited_ns"]) for row in stats("collectives", report=job)]
    assert len(spreads) == 4 and sorted(matched) == spreads
