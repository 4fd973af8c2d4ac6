/*
 * The fast path through a run of ordinary pushes and pops in one domain. A busy thread writes a
 * record every 25 ns, and must wait if we read more slowly. So this loop keeps its state in
 * registers, and stops at anything unusual.
 */
#ifndef KYMOPROF_COLLECTORS_NVTX_BURST_H
#define KYMOPROF_COLLECTORS_NVTX_BURST_H

#include "collectors/nvtx/labels.h"
#include "record/rings/clock.h"

enum { MAX_BURST_DEPTH = 64 };

struct burst {
    /* The caller sets the fields from here to `latest_ns`. */
    struct labels *labels;
    const struct agent_clock *clock;
    struct block *block; /* for finished ranges */
    uint32_t domain, style;
    int64_t thread_key, depth;
    int64_t window_end_ns; /* the capture window is open from `latest_ns` to this time */
    int64_t latest_ns;

    /* The ranges that are still open when burst_read returns. The caller must take them over. */
    struct {
        int64_t start_ns;
        const struct cached_label *slot;
    } open[MAX_BURST_DEPTH];
    size_t open_count;
};

/* Turns pushes and pops into rows of `block`. Returns the bytes consumed, which may be 0. */
uint32_t burst_read(struct burst *burst, const uint8_t *bytes, uint32_t size);

#endif
