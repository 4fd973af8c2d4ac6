/* The list of the summaries that `kymoprof stats -r` prints and the viewer shows. */
#ifndef KYMOPROF_ANALYSIS_SUMMARIES_H
#define KYMOPROF_ANALYSIS_SUMMARIES_H

#include "analysis/common/summary.h"

/* X(NAME) stands for `const struct summary NAME_summary`. The help and output follow this order. */
#define EACH_SUMMARY(X)                                                                            \
    X(findings)                                                                                    \
    X(overview)                                                                                    \
    X(ranks)                                                                                       \
    X(stragglers)                                                                                  \
    X(collectives)                                                                                 \
    X(imbalance)                                                                                   \
    X(heat_map)                                                                                    \
    X(kinds)                                                                                       \
    X(hotspots)                                                                                    \
    X(lines)                                                                                       \
    X(modules)                                                                                     \
    X(top_down)                                                                                    \
    X(bottom_up)                                                                                   \
    X(callers)                                                                                     \
    X(waits)                                                                                       \
    X(locks)                                                                                       \
    X(heap)                                                                                        \
    X(peak)                                                                                        \
    X(leaks)                                                                                       \
    X(churn)                                                                                       \
    X(growth)                                                                                      \
    X(processes)                                                                                   \
    X(threads)                                                                                     \
    X(devices)                                                                                     \
    X(device_time)                                                                                 \
    X(causes)                                                                                      \
    X(idle)                                                                                        \
    X(gaps)                                                                                        \
    X(kernels)                                                                                     \
    X(transfers)                                                                                   \
    X(calls)                                                                                       \
    X(launches)                                                                                    \
    X(gpu_trace)                                                                                   \
    X(details)                                                                                     \
    X(metrics)                                                                                     \
    X(ranges)                                                                                      \
    X(gpu_ranges)                                                                                  \
    X(iterations)                                                                                  \
    X(slow_iterations)                                                                             \
    X(energy)                                                                                      \
    X(iteration_energy)                                                                            \
    X(kernel_energy)                                                                               \
    X(throttling)                                                                                  \
    X(counters)                                                                                    \
    X(coverage)

#define DECLARE_SUMMARY(name) extern const struct summary name##_summary;
EACH_SUMMARY(DECLARE_SUMMARY)

/* Ends with NULL. */
extern const struct summary *const summaries[];

/* Returns the summary of this name, or NULL. `name` may be NULL. */
const struct summary *summary_named(const char *name);

#endif
