/*
 * Turns the records of wire/device.h into rows. Each device collector runs a reader of its own,
 * which takes only the records of that collector's APIs.
 */
#ifndef KYMOPROF_COLLECTORS_COMMON_DEVICE_READER_H
#define KYMOPROF_COLLECTORS_COMMON_DEVICE_READER_H

#include "record/ring_reader.h"
#include "wire/device.h"

/*
 * CUPTI is flushed five times within this time, so only unfinished work can hold records back for
 * longer.
 */
#define HELD_BACK_NS INT64_C(1000000000)

enum device_count {
    COUNT_PROCESSES = FIRST_OWN_COUNT, /* in which the agent worked */
    COUNT_CALLS,
    COUNT_KERNELS,
    COUNT_TRANSFERS,
    COUNT_OUTSIDE, /* of the capture window */
    COUNT_UNFINISHED,
    COUNT_UNTIMED,
    COUNT_TOO_NESTED,
    COUNT_DROPPED_BY_CUPTI,
    /*
     * The processes that ended while CUPTI held records; those where it had held them for long; and
     * the time lost.
     */
    COUNT_CUT,
    COUNT_HELD_BACK,
    COUNT_LOST_NS,
    /* Pauses for the program's own profiler. The time may lack a pause that has not ended. */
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
    /* These two are set, and never added up. */
    FACT_NOTES,         /* a bit for each of `struct device_notes` */
    FACT_HELD_SINCE_NS, /* of a running process; 0 if its driver holds no records */
    DEVICE_COUNT_LIMIT,
};

enum { MAX_DEVICE_NOTES = 64 };

/* The different sentences that agents sent. Those below `count` never change. */
struct device_notes {
    struct device_note {
        int severity;
        char text[600];
    } all[MAX_DEVICE_NOTES];
    _Atomic int count;
};

/* What sets one device collector apart from the others. */
struct device_api_facts {
    enum device_api first_api;
    const char *api_names[APIS_PER_COLLECTOR]; /* in the table `calls`; the second may be NULL */
    const char *uuid_prefix;
    /* The driver sends each call when it has finished. Otherwise calls are seen only as they
     * happen. */
    bool sends_finished_calls;
    bool has_32_bit_correlations;
    const char *cure_for_library; /* for EVIDENCE_LIBRARY_TAKES_NO_TOOL */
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
