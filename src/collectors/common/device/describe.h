/* The parts of a descriptor that all device collectors share. */
#ifndef KYMOPROF_COLLECTORS_COMMON_DEVICE_DESCRIBE_H
#define KYMOPROF_COLLECTORS_COMMON_DEVICE_DESCRIBE_H

#include "collectors/common/agent_coverage.h"
#include "collectors/common/device/reader.h"

extern const struct loss_counter device_losses[];

/* `absence` is as in `struct device_collector`. */
bool device_collector_open(struct collector_run *run, const struct device_api_facts *api,
                           const char *absence, struct coverage *refusal);
void device_collector_close(struct collector_run *run);
void device_describe(const struct collector_run *run, struct coverage *coverage);
void device_describe_process(const struct collector_run *run, struct process *process,
                             struct coverage *coverage);
int64_t device_count_kernels(const struct collector_run *run);

#endif
