/* Writes samples to the report, and counts them for coverage. Not thread-safe. */
#ifndef KYMOPROF_RECORD_SAMPLING_SAMPLE_ROWS_H
#define KYMOPROF_RECORD_SAMPLING_SAMPLE_ROWS_H

#include "record/naming/stacks.h"
#include "record/recording.h"

struct cpu_sample {
    struct process *process;
    int64_t thread_key, time_ns, weight_ns;
    struct built_stack stack;
    bool is_of_burst;
};

struct sample_rows {
    struct recording *recording;
    struct event_stream stream;
    uint32_t kind;
    _Atomic int64_t written_ns; /* the total weight of the samples written */
};

void sample_rows_add(struct sample_rows *rows, const struct cpu_sample *sample);

#endif
