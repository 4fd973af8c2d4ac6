/*
 * The records of the preloaded agent.
 *
 * A stack travels as one number. Each ring defines a tree of frames, one node at a time and
 * numbered from 1, and an event names the node of its innermost frame. A ring for hooks belongs to
 * one thread, and passes to a new thread when that one ends. A ring for samples serves all threads.
 *
 * Sorting heap events by time gives a valid order: a block's release is published before the
 * allocator gets the block back, and an allocation is timed after the allocator returns.
 */
#ifndef KYMOPROF_WIRE_PRELOAD_H
#define KYMOPROF_WIRE_PRELOAD_H

#include <stdint.h>

enum {
    /* glibc reserves this signal, so no program can use it, block it or wait for it. */
    SAMPLING_SIGNAL = 33,
    MAX_CODE_MAPPINGS = 4096,
    MAX_RING_NODES = 1 << 18,
    MAX_PRELOAD_TEXT_BYTES = 4096,
    NO_MAPPING = MAX_CODE_MAPPINGS,
};

/* Who wrote a record: the index in `dropped_records`. See wire/record.h. */
enum { FROM_SAMPLER, FROM_HEAP, FROM_WAIT, PRELOAD_SOURCE_COUNT };

enum preload_kind {
    /* Each of these has two words after the header: `first` and `second`. */
    PRELOAD_ALLOCATE = 32, /* a block's address and size */
    PRELOAD_MAP,           /* an anonymous range's address and size */
    PRELOAD_UNMAP,         /* the same for a range that is unmapped */
    PRELOAD_RESERVE,       /* an anonymous range that is only reserved, with PROT_NONE */
    PRELOAD_OPEN,          /* reserved memory in this range became accessible */
    PRELOAD_CLOSE,         /* memory in this range is now only reserved */
    PRELOAD_REMAP_FROM,    /* mremap's old range; PRELOAD_REMAP_TO or PRELOAD_MOVE_FAILED follows */
    PRELOAD_REMAP_TO,      /* mremap's new range; ignored unless the old range was tracked */
    PRELOAD_NODE,          /* a frame's address and its mapping's slot; `node` is its caller */
    PRELOAD_PYTHON_NODE,   /* a line, and the name's length; the text is the name, then the file */
    PRELOAD_SAMPLE,        /* the weight in ns, and (perf signal count << 32) | tid */
    /* These have only `first`. */
    PRELOAD_FREE,         /* a block's address */
    PRELOAD_REALLOC_FROM, /* realloc's old block; PRELOAD_MOVE_FAILED may undo this */
    PRELOAD_WAIT_BEGIN,   /* the thread's CPU time; the text is the function's name */
    PRELOAD_WAIT_END,     /* nanoseconds off the CPU */
    PRELOAD_THREAD,       /* a tid; the text is its name. No flags: it has taken over the ring */
    PRELOAD_EXEC,         /* the pid that is about to exec; the text is the program */
    PRELOAD_EXEC_FAILED,  /* the pid whose exec failed */
    PRELOAD_STEP_BACK,    /* the TASK_ flags that the agent gives up because of a sandbox */
    /* These have no payload. */
    PRELOAD_MOVE_FAILED,
    PRELOAD_FORGET, /* discards the tree of frames; nodes count from 1 again */
    /* The first has a `struct wire_process` as its payload, the second a `struct wire_mapping`. */
    PRELOAD_PROCESS, /* the text is its arguments, each ended by a zero */
    PRELOAD_MAPPING, /* the text is the path; `node` is the slot */
    PRELOAD_KIND_LIMIT,
};

/* The `flags` of an event with a stack. The lowest bits are an `enum unwind_outcome`. */
enum {
    STACK_OUTCOME_BITS = 3,
    STACK_HAS_PYTHON = 1 << 2,
    SAMPLE_IN_KERNEL = 1 << 3,
    SAMPLE_AT_TICK = 1 << 4,    /* its thread is sampled at the kernel's tick, and no faster */
    SAMPLE_IS_DELAYED = 1 << 5, /* taken a varying time after the kernel's tick */
    SAMPLE_IN_AGENT = 1 << 6,   /* its weight is time spent in our own signal handler */
};

/* The `flags` of PRELOAD_THREAD. */
enum {
    THREAD_BEGINS_SAMPLING = 1 << 0,
    THREAD_IS_NOT_SAMPLED = 1 << 1, /* for want of a timer or of address space */
    THREAD_ENDS = 1 << 2,
};

/* Laid out like `struct record`. Records that define a node or a mapping have no time. */
struct preload_record {
    uint8_t kind, flags;
    uint16_t text_bytes;
    uint32_t node;
    uint64_t time;
};

struct preload_event {
    struct preload_record header;
    uint64_t first, second;
};

enum python_support {
    PYTHON_ABSENT,
    PYTHON_READABLE,
    PYTHON_UNKNOWN_VERSION,
    PYTHON_UNKNOWN_BUILD,
};

struct wire_process {
    uint32_t parent_pid;
    uint8_t is_fork, has_own_allocator, is_blind_to_kernel;
    uint8_t python_support;
    uint32_t python_major, python_minor;
};

struct wire_mapping {
    uint64_t start, size, file_offset;
    uint64_t inode;  /* the recorder fills it in */
    uint32_t serial; /* distinguishes mappings that reuse the same slot */
    uint8_t build_id[20], build_id_bytes;
    uint8_t unused[7];
};

static inline uint32_t preload_payload_size(unsigned kind)
{
    return kind < PRELOAD_FREE          ? 2 * sizeof(uint64_t)
           : kind < PRELOAD_MOVE_FAILED ? sizeof(uint64_t)
           : kind < PRELOAD_PROCESS     ? 0
           : kind == PRELOAD_PROCESS    ? sizeof(struct wire_process)
                                        : sizeof(struct wire_mapping);
}

static inline uint32_t preload_record_size(unsigned kind, uint32_t text_bytes)
{
    return (uint32_t)sizeof(struct preload_record) + preload_payload_size(kind) +
           ((text_bytes + 7) & ~UINT32_C(7));
}

_Static_assert(sizeof(struct preload_event) == 32 && sizeof(struct wire_process) == 16 &&
                   sizeof(struct wire_mapping) == 64,
               "shared between processes");

#endif
