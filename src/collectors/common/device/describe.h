/* The parts of `struct collector` that all device collectors share. */
#ifndef KYMOPROF_COLLECTORS_COMMON_DEVICE_DESCRIBE_H
#define KYMOPROF_COLLECTORS_COMMON_DEVICE_DESCRIBE_H

#include "collectors/common/agent_coverage.h"
#include "collectors/common/device/reader.h"

extern const struct loss_counter device_losses[];

void device_describe(const struct collector_run *run, struct coverage *coverage);
void device_describe_process(const struct collector_run *run, struct process *process,
                             struct coverage *coverage);
int64_t device_count_kernels(const struct collector_run *run);

#endif
