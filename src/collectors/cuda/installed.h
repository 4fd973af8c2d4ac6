/* Finds this machine's CUDA driver and CUPTI from files alone, as loading a driver is slow. */
#ifndef KYMOPROF_COLLECTORS_CUDA_INSTALLED_H
#define KYMOPROF_COLLECTORS_CUDA_INSTALLED_H

#include "record/coverage.h"

/* If the machine has no NVIDIA driver, returns a sentence that says so. Otherwise returns NULL. */
const char *cuda_absence(void);

/* These two checks of `doctor` exist only on Linux. */
void cuda_describe_driver(struct coverage *result);
void cuda_describe_cupti(struct coverage *result);

#endif
