/*
 * Splits each device's time, from its first work to its last, into parts that don't overlap.
 *
 * Work arrives sorted by its start. For each kind of work, the sweep remembers only the item that
 * ends last, called its holder. Time goes to the first kind whose holder has not ended, or else is
 * a gap.
 *
 * A selection changes what is added up, but not what the sweep sees. Work and gaps are classified
 * by their whole length, and only their time within the span is counted. Choosing a process chooses
 * the devices that it used. A device's time is that of all its users, as another process's kernel
 * is no gap.
 */
#ifndef KYMOPROF_ANALYSIS_DEVICE_USAGE_H
#define KYMOPROF_ANALYSIS_DEVICE_USAGE_H

#include "analysis/device/cause.h"
#include "analysis/device/pauses.h"
#include "analysis/device/phases.h"

/* Below this, pinning a copy's memory gains nothing. */
enum { LARGE_COPY_BYTES = 64 << 10 };

/* A kernel or a transfer. */
struct work_item {
    int64_t start_ns, duration_ns, correlation;
    uint32_t place, process, name;
    uint8_t cause, phase;
    bool is_kernel;
    bool is_result; /* a copy to the host of more than a few values */
};

struct usage {
    bool is_chosen; /* a selected process has work on the device, at any time */
    bool is_timed;  /* the selected span overlaps the device's span */
    int64_t kernels, transfers, unfinished;
    int64_t first_ns, last_ns, steady_from_ns;
    int64_t busy_ns, idle_ns, longest_idle_ns;
    int64_t kernel_ns; /* the sum of compute kernels, so overlaps count twice */
    int64_t phase_ns[PHASE_COUNT];
    /* Idle causes are set by idle_attribution_load. */
    struct cause_total causes[PHASE_COUNT][CAUSE_COUNT];

    /* These four cover the whole report. */
    int64_t all_work_ns, all_kernels;
    bool communicates;

    struct pauses pauses;

    /* The rest is private to usage.c. */
    int64_t now_ns, held_ns[WORK_CAUSE_COUNT];
    struct work_item holders[WORK_CAUSE_COUNT], latest;
    size_t next_pause;
    bool has_begun;
};

/* Idle time between two work items. At least some of it lies in the selection. */
struct gap {
    int64_t start_ns, end_ns;
    const struct work_item *before, *next;
    enum phase phase;
};

/*
 * Zero it first. Optionally fill `phases`, and set `take_gap` to see each gap of the chosen
 * devices.
 */
struct usages {
    void (*take_gap)(struct usages *usages, const struct gap *gap);
    struct phases phases;
    struct filter filter;
    struct device_list devices;
    struct usage *all; /* by place */
};

/* Time that was not recorded is not idle. Call usages_free afterwards. */
void usages_load(struct usages *usages, struct report *report, const struct filter *filter);
void usages_free(struct usages *usages);

/* How much of a span lies in the selection. */
static inline int64_t usages_selected_ns(const struct usages *usages, int64_t start_ns,
                                         int64_t end_ns)
{
    start_ns = MAX(start_ns, usages->filter.from_ns);
    end_ns = MIN(end_ns, usages->filter.to_ns);
    return end_ns > start_ns ? end_ns - start_ns : 0;
}

static inline struct cause_total *usage_total(struct usage *usage, enum phase phase,
                                              enum cause cause)
{
    return &usage->causes[MIN(phase, PHASE_STEADY)][cause];
}

/* Whether summaries list the device. */
static inline bool usage_is_shown(const struct usage *usage)
{
    return usage->is_chosen && usage->is_timed;
}

static inline int64_t usage_span_ns(const struct usage *usage)
{
    return usage->busy_ns + usage->idle_ns;
}

static inline int64_t usage_cause_ns(const struct usage *usage, enum cause cause)
{
    return usage->causes[PHASE_WARM_UP][cause].total_ns +
           usage->causes[PHASE_STEADY][cause].total_ns;
}

#endif
