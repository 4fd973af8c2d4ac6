#include "analysis/device/occupancy.h"

#include "base/array.h"

enum { REGISTER_UNIT = 256, MAX_BLOCK_THREADS = 1024, MAX_THREAD_REGISTERS = 256 };

static int64_t round_up(int64_t value, int64_t unit)
{
    return (value + unit - 1) / unit * unit;
}

/* Returns the most blocks per multiprocessor, or 0 if unknown. PyTorch's traces need the table. */
static int32_t most_blocks(const struct gpu_limits *gpu)
{
    static const struct {
        int first, last, blocks;
    } generations[] = {
        {30, 37, 16},  {50, 72, 32},   {75, 75, 16},   {80, 80, 32},   {86, 87, 16},   {89, 89, 24},
        {90, 100, 32}, {101, 101, 24}, {103, 103, 32}, {110, 110, 24}, {120, 121, 24},
    };
    int64_t capability = 10 * (int64_t)gpu->major + gpu->minor;

    for (size_t i = 0; !gpu->blocks && i < COUNT_OF(generations); i++) {
        if (capability >= generations[i].first && capability <= generations[i].last)
            return generations[i].blocks;
    }
    return gpu->blocks;
}

/* Registers are split among a multiprocessor's partitions, and a warp must fit within one. */
static int64_t blocks_by_registers(const struct gpu_limits *gpu, int64_t warps, int64_t registers)
{
    int64_t partitions = gpu->major == 6 && gpu->minor == 0 ? 2 : 4;
    int64_t of_warp = round_up(registers * WARP_THREADS, REGISTER_UNIT);

    return of_warp ? partitions * (gpu->registers / partitions / of_warp) / warps : INT32_MAX;
}

/* From Ampere on, the driver reserves a kilobyte of shared memory in each block. */
static int64_t blocks_by_shared(const struct gpu_limits *gpu, int64_t bytes)
{
    bytes = gpu->major >= 8 ? round_up(bytes + 1024, 128) : round_up(bytes, 256);
    return bytes ? gpu->shared_bytes / bytes : INT32_MAX;
}

bool occupancy_of(const struct gpu_limits *gpu, int64_t threads, int64_t registers,
                  int64_t shared_bytes, struct occupancy *occupancy)
{
    if (gpu->major < 3 || !gpu->warps || !gpu->registers || !gpu->shared_bytes ||
        !most_blocks(gpu) || threads < 1 || threads > MAX_BLOCK_THREADS || registers < 0 ||
        registers > MAX_THREAD_REGISTERS || shared_bytes < 0 || shared_bytes > INT32_MAX)
        return false;

    int64_t warps = round_up(threads, WARP_THREADS) / WARP_THREADS;

    occupancy->allowed_blocks[LIMITER_WARPS] = gpu->warps / warps;
    occupancy->allowed_blocks[LIMITER_REGISTERS] = blocks_by_registers(gpu, warps, registers);
    occupancy->allowed_blocks[LIMITER_SHARED] = blocks_by_shared(gpu, shared_bytes);
    occupancy->blocks = occupancy->allowed_blocks[LIMITER_BLOCKS] = most_blocks(gpu);
    for (int limiter = 0; limiter < LIMITER_COUNT; limiter++)
        occupancy->blocks = MIN(occupancy->blocks, occupancy->allowed_blocks[limiter]);
    occupancy->warps = occupancy->blocks * warps;
    return true;
}
