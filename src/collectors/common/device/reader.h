/*
 * Turns the records of wire/device.h into rows. Each device collector runs a reader of its own,
 * which takes only the records of that collector's APIs.
 */
#ifndef KYMOPROF_COLLECTORS_COMMON_DEVICE_READER_H
#define KYMOPROF_COLLECTORS_COMMON_DEVICE_READER_H

#include "record/ring_reader.h"
#include "wire/device.h"

/* We flush CUPTI five times in this time, so records held longer are behind unfinished work. */
#define HELD_BACK_NS INT64_C(1000000000)

enum device_count {
    COUNT_PROCESSES = FIRST_OWN_COUNT, /* processes in which tracing worked */
    COUNT_CALLS,
    COUNT_KERNELS,
    COUNT_TRANSFERS,
    COUNT_OUTSIDE, /* events outside the capture window */
    COUNT_UNFINISHED,
    COUNT_UNTIMED,
    COUNT_TOO_NESTED,
    COUNT_DROPPED_BY_CUPTI,
    COUNT_CUT,       /* processes that ended while CUPTI held records */
    COUNT_HELD_BACK, /* the COUNT_CUT processes that lost more than HELD_BACK_NS */
    COUNT_LOST_NS,   /* the total time that the COUNT_CUT processes lost */
    /* Pauses for the program's own profiler. COUNT_PAUSED_NS may omit a pause that is still on. */
    COUNT_PAUSES,
    COUNT_PAUSED_NS,
    COUNT_LOST_TO_PAUSES,
    /* Launches under --kernel-metrics. */
    COUNT_MEASURED,
    COUNT_UNMEASURED,
    COUNT_SKIPPED_COLLECTIVES,
    COUNT_SKIPPED_GRAPHS,
    COUNT_SKIPPED_IN_CAPTURE,
    COUNT_SKIPPED_BEHIND_COLLECTIVE,
    COUNT_COUNTER_FAILURES, /* notes that say why counters are missing */
    /* The FACT_ entries are not counts: they hold a value, and are never summed. */
    FACT_NOTES,         /* a bit for each entry of `struct device_notes` */
    FACT_HELD_SINCE_NS, /* when the driver began to hold back a live process's records; or 0 */
    DEVICE_COUNT_LIMIT,
};

enum { MAX_DEVICE_NOTES = 64 };

/* The distinct notes that agents have sent. An entry below `count` never changes. */
struct device_notes {
    struct device_note {
        int severity;
        char text[600];
    } all[MAX_DEVICE_NOTES];
    _Atomic int count;
};

/* The properties in which the device APIs differ. */
struct device_api_facts {
    enum device_api first_api;
    const char *api_names[APIS_PER_COLLECTOR]; /* as shown in `calls`; the second may be NULL */
    const char *uuid_prefix;
    /* If true, the driver sends one record per finished call. If not, we pair begins with ends. */
    bool sends_finished_calls;
    bool has_32_bit_correlations;
    const char *cure_for_library; /* the advice shown for EVIDENCE_LIBRARY_TAKES_NO_TOOL */
};

/* The state of a device collector's run. */
struct device_collector {
    const struct device_api_facts *api;
    /* Why this machine seems to lack the driver, or NULL. A program may still bring its own. */
    const char *absence;
    struct device_notes notes;
};

extern const struct ring_reader device_reader;

#endif
