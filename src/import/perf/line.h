/*
 * The text of `perf script`. A sample is a line of optional fields,
 *
 *     COMMAND PID/TID [CPU] TIME: PERIOD EVENT: ADDRESS SYMBOL+OFFSET (MODULE)
 *
 * and with a call chain the last three are on lines of their own, innermost first.
 */
#ifndef KYMOPROF_IMPORT_PERF_LINE_H
#define KYMOPROF_IMPORT_PERF_LINE_H

#include <stdint.h>

#include "base/slice.h"

struct perf_frame {
    uint64_t address;
    struct slice symbol, module;
};

/* A sample's first line. An absent field is empty or VALUE_NULL. */
struct perf_heading {
    struct slice command, event;
    int64_t pid, tid, time_ns, period;
    bool has_frame, has_cpu, has_fields; /* has_fields: a tracepoint's or other extra text */
    struct perf_frame frame;
};

/* Never fails. If nothing else fits, the whole line is the command. */
struct perf_heading perf_parse_heading(struct slice line);
bool perf_parse_frame(struct slice line, struct perf_frame *frame);

#endif
