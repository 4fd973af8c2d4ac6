/*
 * Reads the rings of the preloaded agent. Samples, heap events and waits refer to the same trees of
 * stacks, and must be read in one time order. So the collectors of all three share this reader.
 */
#ifndef KYMOPROF_COLLECTORS_COMMON_PRELOAD_READER_H
#define KYMOPROF_COLLECTORS_COMMON_PRELOAD_READER_H

#include "record/ring_reader.h"
#include "wire/preload.h"

/* The counts that each collector keeps of its events with a stack. */
enum stack_count {
    STACKS_ROOTED, /* the first four match `enum unwind_outcome` */
    STACKS_TOO_DEEP,
    STACKS_WITHOUT_RULE,
    STACKS_TORN,
    STACKS_WITH_PYTHON,
    STACKS_DROPPED,
    STACK_COUNT_LIMIT,
};

/* The index in `counts` of an `enum stack_count`. `source` is the sampler, the heap or waits. */
#define STACK_COUNT(source, count)                                                                 \
    (FIRST_OWN_COUNT + (int)(source)*STACK_COUNT_LIMIT + (int)(count))

enum preload_count {
    /* The next four counts include samples from outside the capture window. */
    COUNT_SAMPLED_NS = STACK_COUNT(PRELOAD_SOURCE_COUNT, 0),
    COUNT_SAMPLES_TAKEN,
    COUNT_SAMPLES_AT_TICK,
    COUNT_SAMPLES_DELAYED,

    COUNT_SAMPLED_THREADS,
    COUNT_THREADS_WITHOUT_TIMER,
    /* The numbers of processes in which a sandbox stopped sampling, heap tracing or waits. */
    COUNT_SAMPLING_ENDED,
    COUNT_HEAP_ENDED,
    COUNT_WAITS_ENDED,

    COUNT_WAITS,
    COUNT_WAITED_NS,
    COUNT_BLOCKS_LEFT_OUT,
    COUNT_OWN_ALLOCATORS,
    COUNT_INTERPRETER_MAPPINGS,
    COUNT_PYTHON_PROCESSES,
    COUNT_BLIND_TO_KERNEL,

    /* The FACT_ entries are not counts: they hold one process's value, and are never summed. */
    FACT_PRELOADED_NS,   /* when the agent started; 0 if it never did */
    FACT_PYTHON_SUPPORT, /* an `enum python_support` */
    FACT_PYTHON_VERSION, /* major << 8 | minor */
    PRELOAD_COUNT_LIMIT,
};

static inline int64_t preload_stacks(const _Atomic int64_t *counts, unsigned source)
{
    counts += STACK_COUNT(source, 0);
    return counts[STACKS_ROOTED] + counts[STACKS_TOO_DEEP] + counts[STACKS_WITHOUT_RULE] +
           counts[STACKS_TORN];
}

extern const struct ring_reader preload_reader;

/* True for names such as python3.12, libpython3.12.so.1.0 or pypy3; not python-language-server. */
bool preload_is_interpreter(const char *file_name);

#endif
