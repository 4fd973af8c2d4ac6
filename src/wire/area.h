/*
 * The shared file through which agents hand records to the recorder.
 *
 *   | area_header | slot 0: ring_header, bytes | slot 1: ring_header, bytes | ...
 *
 * The file is sparse. A thread claims a slot and allocates its pages before touching them, since a
 * full tmpfs would otherwise raise SIGBUS in the target. Each ring has one writer and one reader.
 * `head` and `tail` are offsets, equal when the ring is empty, and a RECORD_WRAP sends the reader
 * back to offset 0. So only the writer knows the capacity, and a busy thread can enlarge its ring
 * by carrying on past the old end. The preloaded agent asks the recorder for those pages.
 *
 * Layouts are the same for 32-bit and 64-bit targets. The recorder trusts nothing that it reads.
 */
#ifndef KYMOPROF_WIRE_AREA_H
#define KYMOPROF_WIRE_AREA_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include "wire/record.h"

#define AREA_VARIABLE "KYMOPROF_AREA"
#define AREA_DOORBELL_SUFFIX "-doorbell" /* names the doorbell's event on Windows */
#define AGENT_THREAD_NAME "kymoprof-flush"
#define AREA_MAGIC UINT64_C(0x3761657261796b6b) /* changes whenever a layout does */

enum {
    AREA_HEADER_BYTES = 64 << 10,
    AREA_MAX_SLOTS = 8192,
    SLOT_BYTES = 4 << 20,
    /* The bytes allocated when a slot is claimed. Any record of wire/preload.h fits in 16 KiB. */
    SLOT_FIRST_BYTES = 64 << 10,
    SLOT_FIRST_PRELOADED_BYTES = 16 << 10,
};

enum slot_state {
    SLOT_FREE,    /* set by the recorder, once it has emptied the slot */
    SLOT_CLAIMED, /* this and the later states are set by the writer, with release order */
    SLOT_ACTIVE,
    /* Also set by the recorder if it can't read the ring, so that the writer never waits. */
    SLOT_CLOSED,
};

enum area_clock {
    AREA_CLOCK_MONOTONIC,
    AREA_CLOCK_CYCLES,
};

/* The tasks that the recorder gives the preloaded agent. */
enum area_task {
    TASK_PYTHON = 1 << 0,
    TASK_HEAP = 1 << 1,
    TASK_WAIT = 1 << 2,
    TASK_SAMPLE_PYTHON = 1 << 3, /* sample only processes with readable Python frames */
    TASK_SAMPLE_ALL = 1 << 4,
    TASK_USE_PERF = 1 << 5,  /* the recorder can use perf events */
    TASK_WAKE_PERF = 1 << 6, /* the recorder may pause its perf events */
};

enum perf_state {
    PERF_SAMPLING,
    PERF_PAUSED, /* set by the recorder */
    PERF_WANTED, /* set by an agent, for a program that no agent will sample */
};

enum { MAX_METRIC_LIST_BYTES = 8192, MAX_KERNEL_PATTERN_BYTES = 1024 };

/* What opens the capture window, and so when the agent must wait for a fresh `window_is_open`. */
enum window_kind {
    WINDOW_OF_TIME,
    WINDOW_OF_CUDA, /* it waits after each cudaProfilerStart or cudaProfilerStop */
    WINDOW_OF_NVTX, /* it waits every time that it reads the flag */
};

/* Which launches get hardware counters. Only 64-bit agents read it. */
struct counter_orders {
    /* Written before the target starts. */
    char metrics[MAX_METRIC_LIST_BYTES]; /* empty for none */
    char kernel_pattern[MAX_KERNEL_PATTERN_BYTES];
    int64_t launch_skip, launch_count;
    int64_t earliest_ns, latest_ns;
    uint32_t window_kind;
    /* Whether the window was open at `window_known_ns`. The flag is written before the time. */
    _Atomic uint32_t window_is_open;
    _Atomic int64_t window_known_ns;
};

struct area_header {
    /* Written by the recorder before the target starts. */
    uint64_t magic;
    uint32_t slot_count;
    uint32_t clock;
    int64_t monotonic_offset_ns; /* what the recorder's time namespace adds to the kernel's clock */
    uint32_t tasks;
    uint32_t sample_period_ns; /* of the recorder's perf timers */
    uint32_t tick_ns, cpu_count;
    /* Set by the recorder when it wants no more records. */
    _Atomic uint32_t stopped;

    /* A futex that writers increment to wake the recorder. */
    _Alignas(64) _Atomic uint32_t doorbell;
    _Atomic uint32_t last_instance, last_serial;
    _Atomic uint32_t slots_used; /* 1 more than the highest slot that was ever claimed */
    _Atomic uint32_t threads_without_ring;
    _Atomic uint32_t perf_state;
    /* The file system's space left for rings. Writers subtract from it; the recorder renews it. */
    _Atomic int32_t spare_bytes;

    /* Incremented whenever the recorder reads a ring, so that waiting writers know it is alive. */
    _Alignas(64) _Atomic uint32_t progress;

    _Alignas(64) _Atomic uint32_t slot_states[AREA_MAX_SLOTS];

    struct counter_orders counters;
};
_Static_assert(offsetof(struct area_header, counters) == 192 + 4 * AREA_MAX_SLOTS &&
                   sizeof(struct area_header) <= AREA_HEADER_BYTES,
               "shared between processes");

/* Which of our libraries writes a ring. */
enum ring_kind {
    RING_OF_VENDORS,     /* the agent that a vendor's library loads through a variable */
    RING_PRELOADED,      /* the preloaded agent, with the records of wire/preload.h */
    RING_OF_OWN_LIBRARY, /* the lowest value that OWN_RING_KIND returns */
};

/* The ring kind for a collector that has its own preloaded library and this source number. */
#define OWN_RING_KIND(source) ((enum ring_kind)(RING_OF_OWN_LIBRARY + (source)))

struct ring_header {
    /* The writer advances this with release order, which publishes the records before it. */
    _Alignas(64) _Atomic uint32_t head;
    _Atomic uint32_t wanted_bytes; /* the size that the writer asks the recorder to allocate */
    /*
     * The agent sets this in its first ring, so that the recorder closes the process's perf timers,
     * and then waits for `perf_timer_count` to be 0. To avoid a race, the recorder increments that
     * count before it reads this flag.
     */
    _Atomic uint32_t refuses_perf_timers;
    /* Advanced by the recorder, with release order. The writer may reuse the earlier bytes. */
    _Alignas(64) _Atomic uint32_t tail;
    _Atomic uint32_t granted_bytes; /* the recorder has allocated this much of the slot */
    _Atomic uint32_t perf_timer_count;

    /* Written before the slot becomes active. */
    _Alignas(64) uint32_t pid;
    uint32_t tid;
    uint32_t instance; /* the same for all threads of one process, until it forks or execs */
    uint32_t kind;
    uint64_t pid_namespace;
    uint64_t created_at;
    /* Written by the writer, at any time. */
    _Atomic uint64_t dropped_records[RECORD_SOURCE_COUNT];
    _Atomic uint64_t shortened_names;

    _Alignas(64) uint8_t writer_private[64];
};
_Static_assert(sizeof(struct ring_header) == 320 &&
                   offsetof(struct ring_header, dropped_records) == 160,
               "shared between processes of both widths");

enum { RING_MAX_BYTES = SLOT_BYTES - sizeof(struct ring_header) };

static inline uint64_t area_slot_offset(uint32_t slot)
{
    return AREA_HEADER_BYTES + (uint64_t)slot * SLOT_BYTES;
}

static inline uint8_t *ring_bytes(struct ring_header *ring)
{
    return (uint8_t *)(ring + 1);
}

#endif
