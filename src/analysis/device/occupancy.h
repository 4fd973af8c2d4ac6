/* How many blocks of a launch fit on one multiprocessor of an NVIDIA GPU. */
#ifndef KYMOPROF_ANALYSIS_DEVICE_OCCUPANCY_H
#define KYMOPROF_ANALYSIS_DEVICE_OCCUPANCY_H

#include <stdbool.h>
#include <stdint.h>

enum { WARP_THREADS = 32 };

/* A GPU's limits, as in the last columns of the table `devices`; 0 where unknown. */
struct gpu_limits {
    int32_t major, minor, sm_count;
    int32_t warps, blocks, registers, shared_bytes;
};

enum limiter { LIMITER_WARPS, LIMITER_REGISTERS, LIMITER_SHARED, LIMITER_BLOCKS, LIMITER_COUNT };

struct occupancy {
    int64_t blocks, warps;
    /* For each limiter, how many blocks it would allow; INT32_MAX if it sets no limit. */
    int64_t allowed_blocks[LIMITER_COUNT];
};

/*
 * Computes the theoretical occupancy. Returns false if a figure is out of range or the limits are
 * unknown. Assumes the largest configurable shared memory, and ignores barriers and clusters.
 */
bool occupancy_of(const struct gpu_limits *gpu, int64_t threads, int64_t registers,
                  int64_t shared_bytes, struct occupancy *occupancy);

#endif
