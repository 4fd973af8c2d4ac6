/*
 * The records about CUDA and OpenCL. Each is a `struct record`, then its payload, then a name
 * padded with zeros. The header's `domain` is an `enum device_api`, and its `time` is when the
 * record was written.
 *
 * CUDA's calls and work arrive once they have finished, late and in any order, as RECORD_CALL and
 * RECORD_WORK. OpenCL is recorded as it happens: a RECORD_LAUNCH or RECORD_SYNC, with no times,
 * follows the end of its call, and a RECORD_COMPLETION comes from any thread.
 */
#ifndef KYMOPROF_WIRE_DEVICE_H
#define KYMOPROF_WIRE_DEVICE_H

#include "wire/record.h"

enum {
    MAX_KERNEL_NAME_BYTES = 16384,
    WIRE_UNKNOWN = -1, /* marks an unknown value in any signed field */
};

/* Each device collector has two values here: CUDA has 0 and 1, and OpenCL has 2 and 3. */
enum device_api { API_CUDA_RUNTIME, API_CUDA_DRIVER, API_OPENCL };
enum { APIS_PER_COLLECTOR = 2 };

/* The source number of an API's records in a ring. */
#define DEVICE_API_SOURCE(api) (1 + (unsigned)(api) / APIS_PER_COLLECTOR)

enum device_record_kind {
    RECORD_CALL_BEGIN = 16,
    RECORD_CALL_END,
    RECORD_CALL,
    RECORD_WORK,
    RECORD_LAUNCH,
    RECORD_COMPLETION,
    RECORD_SYNC,
    RECORD_MEMORY,
    RECORD_DEVICE,
    RECORD_CAPTURE_BEGIN,
    RECORD_CAPTURE_END,
    RECORD_BACKLOG,
    RECORD_NOTE,
    RECORD_METRIC,
    RECORD_MEASURING,
    RECORD_PAUSE,
    /* No RECORD_CALL_END will come for the calls that have begun so far. */
    RECORD_CALLS_UNWATCHED,
    RECORD_KIND_LIMIT,
};

/* For RECORD_CALL_BEGIN, whose time is the call's start. `correlation` is 0 if there is none. */
struct wire_call_begin {
    uint64_t correlation;
};

/* Times in payloads are on the recorder's monotonic clock, and 0 where unknown. */
struct wire_call {
    int64_t start_ns, end_ns;
    uint64_t correlation, tid;
};

enum work_kind {
    WORK_KERNEL,
    WORK_H2D,
    WORK_D2H,
    WORK_D2D,
    WORK_H2H,
    WORK_P2P,
    WORK_SET,
    WORK_OTHER,
    WORK_KIND_COUNT,
};

enum host_memory { HOST_UNKNOWN, HOST_PAGEABLE, HOST_PINNED, HOST_MEMORY_COUNT };

/* For RECORD_WORK and RECORD_LAUNCH. Devices are numbered as the sending process sees them. */
struct wire_work {
    int64_t start_ns, end_ns;
    uint64_t correlation;
    int64_t graph_node, bytes;
    int64_t grid[3], block[3];
    int32_t device, stream;
    uint16_t kind, host_memory;
    int32_t registers, static_shared_bytes, dynamic_shared_bytes;
};

/* In nanoseconds on the device's clock; all 0 for a command that failed or could not be timed. */
struct wire_completion {
    uint64_t correlation;
    uint64_t queued_ns, start_ns, end_ns;
};

enum wait_kind {
    WAIT_FOR_DEVICE,
    WAIT_FOR_STREAM,
    WAIT_FOR_EVENT,
    WAIT_IN_STREAM,
    WAIT_KIND_COUNT
};

struct wire_sync {
    int64_t start_ns, end_ns;
    uint64_t correlation;
    int32_t device, stream;
    uint64_t kind;
};

/* An allocation if `bytes` is positive, else a release. 0 releases the whole block at `address`. */
struct wire_memory {
    int64_t time_ns; /* 0 means the record's own time */
    uint64_t address;
    int64_t bytes;
    int32_t device;
    uint32_t is_pinned; /* pinned host memory, which belongs to no device */
};

struct wire_device {
    int32_t device;
    uint32_t ordinal; /* distinguishes devices with equal names and no UUID or address */
    uint8_t uuid[16]; /* all 0 where unknown */
    char pci_address[16];
    /* The same as these columns of the table `devices`; all 0 where unknown. */
    uint32_t compute_major, compute_minor, sm_count, sm_warps, sm_blocks, sm_registers,
        sm_shared_bytes;
    uint32_t padding;
};

/* Whether CUPTI still buffers records. Several threads send this; the highest `serial` wins. */
struct wire_backlog {
    uint64_t serial;
    int64_t held_since_ns; /* 0 if CUPTI buffers nothing */
    uint64_t dropped;      /* records dropped since the previous RECORD_BACKLOG */
};

/* A pause in CUDA tracing while the program's own profiler runs. Sent at its start and its end. */
struct wire_pause {
    int64_t start_ns, end_ns;
    uint64_t unfinished_work; /* at the start: the count of unfinished launches, which are lost */
};

enum note_severity {
    NOTE_WORKS,
    NOTE_PARTIAL,
    NOTE_NO_COUNTERS, /* coverage is partial; the note says why --kernel-metrics gave nothing */
    NOTE_FAILED,
    NOTE_ENDED,        /* tracing has stopped, so the rest of the run is missing */
    NOTE_RECORDS_LOST, /* an unknown number of records is missing */
};

/* A note for the report's coverage. Its text is in the record's name. */
struct wire_note {
    uint64_t severity;
};

/* The record's name is "HARDWARE METRIC UNIT". */
struct wire_metric {
    uint64_t correlation;
    double value;
};

/* The outcome of a launch under --kernel-metrics. */
enum measuring {
    MEASURING_DONE,
    MEASURING_COLLECTIVE,
    MEASURING_GRAPH,
    MEASURING_IN_CAPTURE,
    MEASURING_BEHIND_COLLECTIVE,
    MEASURING_FAILED,
    MEASURING_COUNT,
};

struct wire_measuring {
    uint64_t outcome;
};

union wire_payload {
    struct wire_call_begin call_begin;
    struct wire_call call;
    struct wire_work work;
    struct wire_completion completion;
    struct wire_sync sync;
    struct wire_memory memory;
    struct wire_device device;
    struct wire_backlog backlog;
    struct wire_pause pause;
    struct wire_note note;
    struct wire_metric metric;
    struct wire_measuring measuring;
};
_Static_assert(sizeof(union wire_payload) == 112, "shared between processes");

static inline uint32_t device_payload_size(unsigned kind)
{
    static const uint8_t sizes[RECORD_KIND_LIMIT] = {
        [RECORD_CALL_BEGIN] = sizeof(struct wire_call_begin),
        [RECORD_CALL] = sizeof(struct wire_call),
        [RECORD_WORK] = sizeof(struct wire_work),
        [RECORD_LAUNCH] = sizeof(struct wire_work),
        [RECORD_COMPLETION] = sizeof(struct wire_completion),
        [RECORD_SYNC] = sizeof(struct wire_sync),
        [RECORD_MEMORY] = sizeof(struct wire_memory),
        [RECORD_DEVICE] = sizeof(struct wire_device),
        [RECORD_BACKLOG] = sizeof(struct wire_backlog),
        [RECORD_PAUSE] = sizeof(struct wire_pause),
        [RECORD_NOTE] = sizeof(struct wire_note),
        [RECORD_METRIC] = sizeof(struct wire_metric),
        [RECORD_MEASURING] = sizeof(struct wire_measuring),
    };

    return sizes[kind];
}

static inline uint32_t device_record_size(unsigned kind, uint32_t name_bytes)
{
    return (uint32_t)sizeof(struct record) + device_payload_size(kind) +
           ((name_bytes + 7) & ~UINT32_C(7));
}

#endif
