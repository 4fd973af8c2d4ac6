/*
 * Splits each device's time, from its first work to its last, into parts that don't overlap.
 *
 * A sweep visits the work in order of its start. For each kind of work, it remembers only the item
 * that ends last, called its holder. Each moment counts for the first kind whose holder is still
 * running. If none is, the device is in a gap.
 *
 * A selection changes what is added up, but not what the sweep sees. Work and gaps are classified
 * by their whole length, and only their time within the span is counted. Selecting a process
 * selects its devices. Other processes' work on those devices still counts as busy time.
 */
#ifndef KYMOPROF_ANALYSIS_DEVICE_USAGE_H
#define KYMOPROF_ANALYSIS_DEVICE_USAGE_H

#include "analysis/device/pauses.h"
#include "analysis/device/phases.h"

/* What a device's time was spent on. Causes never overlap, so no saving is counted twice. */
enum cause {
    /* Busy time. Where several kinds of work overlap, the earliest in this list gets the time. */
    CAUSE_COMPUTE,
    CAUSE_COMMUNICATION,
    CAUSE_TRANSFER,
    CAUSE_PAGEABLE,
    /* Idle time. */
    CAUSE_HOST,      /* the host was doing other work */
    CAUSE_SYNC,      /* the host had waited for the device, and so fell behind */
    CAUSE_STAGING,   /* the host was staging a pageable copy */
    CAUSE_TINY,      /* the work took less time than a launch does */
    CAUSE_LATENCY,   /* the normal delay between a launch and its start */
    CAUSE_HELD,      /* the work was launched, but started unusually late */
    CAUSE_UNKNOWN,   /* the report lacks the launch */
    CAUSE_ELSEWHERE, /* a thread outside the selection launched the next work */
    CAUSE_COUNT,
    WORK_CAUSE_COUNT = CAUSE_HOST,
};

/* What one kernel, transfer or gap added to a cause. */
struct piece {
    int64_t amount_ns;             /* the time that it added, within the selection */
    int64_t start_ns, duration_ns; /* of the whole kernel, transfer or gap, uncut */
    /* The work's name; for a gap, the name of the work that ended it. */
    uint32_t name;
    bool is_cut; /* the piece reaches outside the selection */
};

enum { LEADING_PIECES = 3 };

struct cause_total {
    int64_t total_ns;
    int64_t count;       /* the number of pieces that begin in the selection */
    int64_t atypical_ns; /* time in pieces with `is_cut`, or in a lone slow iteration */
    /* Time in which some thread of the launching process was communicating, as in gloo. */
    int64_t exchange_ns;
    int64_t leading_ns[LEADING_PIECES];
    struct piece longest;
    int64_t bytes, copy_ns; /* sums over the counted transfers whose size is known */
};

void cause_total_add(struct cause_total *total, const struct piece *piece, bool is_outlier);

/* The smallest copy that gains from pinned memory. */
enum { LARGE_COPY_BYTES = 64 << 10 };

/* A kernel or a transfer. */
struct work_item {
    int64_t start_ns, duration_ns, correlation;
    uint32_t place, process, name;
    uint8_t cause, phase;
    bool is_kernel;
    bool is_result; /* a copy to the host that is larger than FEW_VALUES_BYTES */
};

struct usage {
    const struct listed_device *device;
    bool is_chosen; /* a selected process has work on the device, at any time */
    bool is_timed;  /* the selection overlaps the device's working time */
    int64_t kernels, transfers, unfinished;
    int64_t first_ns, last_ns, steady_from_ns;
    int64_t busy_ns, idle_ns, longest_idle_ns;
    int64_t kernel_ns; /* the compute kernels' summed durations; overlaps count twice */
    int64_t phase_ns[PHASE_COUNT];
    /* Idle causes are set by idle_attribution_load. */
    struct cause_total causes[PHASE_COUNT][CAUSE_COUNT];

    /* These three cover the whole report, whatever is selected. */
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

/* Zero it first. Optionally set `phases`, and `take_gap` to get each gap of a chosen device. */
struct usages {
    void (*take_gap)(struct usages *usages, const struct gap *gap);
    struct phases phases;
    struct filter filter;
    struct device_list devices;
    struct usage *all; /* by place */
};

/* Adds up each device's time, leaving out pauses in the recording. Call usages_free afterwards. */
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
