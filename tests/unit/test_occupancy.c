/* Checks occupancy against NVIDIA's own calculator, cuda_occupancy.h. */
#include "analysis/device/occupancy.h"
#include "base/array.h"
#include "unit.h"

#ifdef HAVE_CUDA_OCCUPANCY
#include <cuda_occupancy.h>

/* Leave out the limit on blocks, as PyTorch's traces do, so that our code has to infer it. */
static const struct gpu_limits gpus[] = {
    {3, 5, 15, 64, 0, 65536, 49152},    {5, 2, 24, 64, 0, 65536, 98304},
    {6, 0, 56, 64, 0, 65536, 65536},    {6, 1, 28, 64, 0, 65536, 98304},
    {7, 0, 80, 64, 0, 65536, 98304},    {7, 5, 40, 32, 0, 65536, 65536},
    {8, 0, 108, 64, 0, 65536, 167936},  {8, 6, 82, 48, 0, 65536, 102400},
    {8, 7, 16, 48, 0, 65536, 167936},   {8, 9, 128, 48, 0, 65536, 102400},
    {9, 0, 132, 64, 0, 65536, 233472},  {10, 0, 148, 64, 0, 65536, 233472},
    {10, 3, 148, 64, 0, 65536, 233472}, {11, 0, 20, 48, 0, 65536, 233472},
    {12, 0, 170, 48, 0, 65536, 102400},
};

/* Returns false if the header is too old to know the GPU. */
static bool compare(const struct gpu_limits *gpu, int threads, int registers, size_t shared_bytes)
{
    size_t reserved = gpu->major >= 8 ? 1024 : 0;
    cudaOccDeviceProp device = {
        gpu->major,
        gpu->minor,
        1024,
        gpu->warps * WARP_THREADS,
        65536,
        gpu->registers,
        WARP_THREADS,
        49152,
        (size_t)gpu->shared_bytes,
        gpu->sm_count,
        (size_t)gpu->shared_bytes - reserved,
        reserved,
    };
    cudaOccFuncAttributes kernel = {
        1024, registers, 0, PARTITIONED_GC_OFF, FUNC_SHMEM_LIMIT_OPTIN, shared_bytes};
    cudaOccDeviceState defaults = {CACHE_PREFER_NONE, SHAREDMEM_CARVEOUT_DEFAULT};
    cudaOccResult truth = {0};
    struct occupancy ours;
    cudaOccError result = cudaOccMaxActiveBlocksPerMultiprocessor(&truth, &device, &kernel,
                                                                  &defaults, threads, shared_bytes);

    if (result == CUDA_OCC_ERROR_UNKNOWN_DEVICE && gpu->major > 9)
        return false;
    assert_int_equal(result, CUDA_OCC_SUCCESS);
    REQUIRE(occupancy_of(gpu, threads, registers, (int64_t)shared_bytes, &ours));
    /* No trace has a launch that could not run. */
    if (truth.activeBlocksPerMultiprocessor == 0)
        return false;
    assert_int_equal(ours.blocks, truth.activeBlocksPerMultiprocessor);
    assert_int_equal(ours.allowed_blocks[LIMITER_WARPS], truth.blockLimitWarps);
    assert_int_equal(ours.allowed_blocks[LIMITER_REGISTERS], truth.blockLimitRegs);
    assert_int_equal(ours.allowed_blocks[LIMITER_SHARED], truth.blockLimitSharedMem);
    assert_int_equal(ours.allowed_blocks[LIMITER_BLOCKS], truth.blockLimitBlocks);
    return true;
}
#endif

TEST(every_limit_is_that_of_cuda_occupancy_h)
{
#ifdef HAVE_CUDA_OCCUPANCY
    long compared = 0;

    for (size_t i = 0; i < COUNT_OF(gpus); i++) {
        for (int round = 0; round < 40000; round++) {
            size_t shared_bytes =
                next_random() % (size_t)gpus[i].shared_bytes >> next_random() % 20;

            compared += compare(&gpus[i], (int)(1 + next_random() % 1024),
                                (int)(next_random() % 256), shared_bytes);
        }
    }
    assert_true(compared > 200000);
#else
    skip();
#endif
}

TEST(what_is_unknown_gives_no_occupancy)
{
    struct gpu_limits h100 = {9, 0, 132, 64, 32, 65536, 233472},
                      future = {19, 0, 132, 64, 0, 65536, 233472};
    struct occupancy occupancy;

    REQUIRE(occupancy_of(&h100, 256, 40, 0, &occupancy));
    assert_int_equal(occupancy.warps, 48);
    assert_false(occupancy_of(&h100, 256, -1, 0, &occupancy));
    assert_false(occupancy_of(&h100, 0, 40, 0, &occupancy));
    assert_false(occupancy_of(&future, 256, 40, 0, &occupancy));
    assert_false(occupancy_of(&(struct gpu_limits){0}, 256, 40, 0, &occupancy));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_limit_is_that_of_cuda_occupancy_h),
        cmocka_unit_test(what_is_unknown_gives_no_occupancy),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
