/* Puts into words what the two samplers got and missed. */
#ifndef KYMOPROF_COLLECTORS_CPU_DESCRIBE_H
#define KYMOPROF_COLLECTORS_CPU_DESCRIBE_H

#include "record/sampling/perf_follower.h"

#define KERNEL_CURE "record as root, or set kernel.perf_event_paranoid to 1"
#define KERNEL_NAMES_HIDDEN "Kernel frames have no names; set kernel.kptr_restrict to 0."

extern const struct loss_counter cpu_losses[];

void cpu_describe(const struct collector_run *run, struct coverage *coverage);
void cpu_describe_process(const struct collector_run *run, struct process *process,
                          struct coverage *coverage);
void cpu_describe_hardware_counters(const struct hardware_counters *counters,
                                    struct coverage *coverage);

#endif
