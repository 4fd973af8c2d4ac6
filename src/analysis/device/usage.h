/*
 * Each device's time from its first work to its last, split without overlap.
 *
 * Work comes sorted by its start, so the union of any of it needs only its latest end. Four nested
 * unions are kept: compute; that with communication; those with pinned transfers; and all. Each
 * part of the split is the difference of two.
 */
#ifndef KYMOPROF_ANALYSIS_DEVICE_USAGE_H
#define KYMOPROF_ANALYSIS_DEVICE_USAGE_H

#include "analysis/device/work.h"

/* Below this, pinning a copy's memory gains nothing. */
enum { LARGE_COPY_BYTES = 64 << 10 };

enum layer { LAYER_COMPUTE, LAYER_COMMUNICATION, LAYER_TRANSFER, LAYER_PAGEABLE, LAYER_COUNT };

/* A kernel or a transfer, cut to the filter's span. */
struct stint {
    int64_t start_ns, duration_ns, correlation;
    uint32_t place, process, name;
    uint8_t layer;
    bool is_kernel;
    bool is_result; /* a copy to the host of more than a few values */
};

struct usage {
    int64_t kernels, transfers, unfinished;
    int64_t first_ns, idle_ns, longest_idle_ns;
    int64_t union_ns[LAYER_COUNT], until_ns[LAYER_COUNT];
    int64_t kernel_ns; /* of compute, with overlaps counted twice */
    int64_t pageable_count, pageable_bytes, pageable_ns;
    struct stint latest; /* by its end */
    struct stint longest[LAYER_COUNT];
    size_t next_pause;
    bool is_timed, is_paused;
};

struct gap {
    int64_t start_ns, end_ns;
    const struct stint *before, *next;
};

/* Zero it, and maybe set `take_gap`. */
struct usages {
    void (*take_gap)(struct usages *usages, const struct gap *gap);
    struct device_list devices;
    struct usage *all; /* for each of them */
    ARRAY(struct pause_edge) pauses;
};

/* Free them in any case. Time when the capture window was closed is not idle. */
bool usages_load(struct usages *usages, struct report *report, const struct filter *filter,
                 struct error *err);
void usages_free(struct usages *usages);

static inline int64_t usage_busy_ns(const struct usage *usage)
{
    return usage->union_ns[LAYER_COUNT - 1];
}

static inline int64_t usage_span_ns(const struct usage *usage)
{
    return usage_busy_ns(usage) + usage->idle_ns;
}

/* The time in which this layer was the first to be at work. */
static inline int64_t usage_exposed_ns(const struct usage *usage, enum layer layer)
{
    return usage->union_ns[layer] - (layer > 0 ? usage->union_ns[layer - 1] : 0);
}

#endif
