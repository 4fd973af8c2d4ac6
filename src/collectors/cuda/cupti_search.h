/* The search for CUPTI when a program brings none. The agent and `doctor` share it. */
#ifndef KYMOPROF_COLLECTORS_CUDA_CUPTI_SEARCH_H
#define KYMOPROF_COLLECTORS_CUDA_CUPTI_SEARCH_H

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define CUPTI_VARIABLE "KYMOPROF_CUPTI"
#define CUPTI_CURE                                                                                 \
    "install the CUDA toolkit or conda-forge's cuda-cupti, or name the file in " CUPTI_VARIABLE "."
#ifdef _WIN32
#define CUDA_DRIVER "nvcuda.dll"
#define CUPTI_FILES "a cupti64_*.dll that suits the driver"
#else
#define CUDA_DRIVER "libcuda.so.1"
#define CUPTI_FILES "libcupti.so.13 or .12"
#endif
#define CUPTI_IS_MISSING "CUPTI (" CUPTI_FILES ") was not found; " CUPTI_CURE
#define CUPTI_NEEDS_DRIVER                                                                         \
    "%.400s needs driver %d or later; update the driver, or use CUDA 12 and its CUPTI."
#define CUDA_DRIVER_IS_MISSING                                                                     \
    "There is no NVIDIA driver (" CUDA_DRIVER "); install one, or give the container a GPU."

enum { OLDEST_CUPTI = 12, NEWEST_CUPTI = 13, FIRST_DRIVER_OF_13 = 580 };

/* Calls `accept` with the bare file name, and then with each likely path, until it returns true. */
static inline bool cupti_search(int major, bool (*accept)(void *context, const char *path),
                                void *context)
{
    static const char *const folders[] = {"lib64", "lib", "extras/CUPTI/lib64"};
    char path[PATH_MAX], versioned[32];
    const char *roots[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), getenv("CONDA_PREFIX"),
                           "/usr/local/cuda", versioned};

    snprintf(versioned, sizeof versioned, "/usr/local/cuda-%d", major);
    snprintf(path, sizeof path, "libcupti.so.%d", major);
    if (accept(context, path))
        return true;
    for (size_t root = 0; root < sizeof roots / sizeof *roots; root++) {
        for (size_t i = 0; roots[root] && *roots[root] && i < sizeof folders / sizeof *folders;
             i++) {
            snprintf(path, sizeof path, "%s/%s/libcupti.so.%d", roots[root], folders[i], major);
            if (accept(context, path))
                return true;
        }
    }
    return false;
}

#endif
