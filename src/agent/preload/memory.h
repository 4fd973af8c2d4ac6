/* Memory for the agent's own use, and safe looks at the program's. All of it is signal-safe. */
#ifndef KYMOPROF_AGENT_PRELOAD_MEMORY_H
#define KYMOPROF_AGENT_PRELOAD_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The smallest there is. */
enum { PAGE_BYTES = 4096 };

/* Zeroed, and costing only the pages that are touched. NULL on a failure. */
void *memory_reserve(size_t size);
/* Asks the kernel, so it takes a system call. It keeps errno. */
bool memory_is_readable(uintptr_t address);

/*
 * Copies forwards without libc. ThreadSanitizer sees libc's writes but not our locks, and would
 * report races on what our threads share.
 */
static inline void memory_copy_unseen(volatile char *to, const char *from, size_t size)
{
    for (size_t i = 0; i < size; i++)
        to[i] = from[i];
}

static inline uintptr_t page_of(uintptr_t address)
{
    return address & ~(uintptr_t)(PAGE_BYTES - 1);
}

static inline uint64_t mix(uint64_t a, uint64_t b)
{
    uint64_t product = (a ^ b) * 0x9e3779b97f4a7c15u;

    return product ^ product >> 32;
}

#endif
