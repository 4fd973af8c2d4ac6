/* Memory for the agent's own use, and safe looks at the program's. All of it is signal-safe. */
#ifndef KYMOPROF_AGENT_HOOKING_MEMORY_H
#define KYMOPROF_AGENT_HOOKING_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The smallest there is. */
enum { PAGE_BYTES = 4096 };

struct memory_range {
    uintptr_t start, end;
};

/*
 * Under `ulimit -v` or `-d` we use only a small share of the limit. Returns what is left of that
 * share.
 */
size_t memory_spare_bytes(void);
/* Counts address space that was mapped in another way. */
void memory_note_mapped(const void *bytes, size_t size);
/* Zeroed, and costing only the pages that are touched. NULL on a failure. */
void *memory_reserve(size_t size);
/* `bytes` may be NULL. */
void memory_release(void *bytes, size_t size);
/* The first of our mappings between the two addresses, or else an empty range at `end`. */
struct memory_range memory_first_own(uintptr_t start, uintptr_t end);
/* Unlocks our mappings, now and as they are made, so that `ulimit -l` stays the program's. */
void memory_keep_unlocked(void);
/* Takes a system call, and keeps errno. Returns false if a sandbox forbids that call. */
bool memory_is_readable(uintptr_t address);

static inline uintptr_t page_of(uintptr_t address)
{
    return address & ~(uintptr_t)(PAGE_BYTES - 1);
}

/* Checks every page of a range. `*known_page` keeps the last readable one, to save system calls. */
static inline bool memory_can_read(uintptr_t start, size_t size, uintptr_t *known_page)
{
    if (start + size < start)
        return false;
    for (uintptr_t page = page_of(start); page < start + size; page += PAGE_BYTES) {
        if (!page || (page != *known_page && !memory_is_readable(page)))
            return false;
        *known_page = page;
    }
    return true;
}

/* Checks only the first and the last page of a range. */
static inline bool memory_holds(const void *bytes, size_t size)
{
    uintptr_t first = (uintptr_t)bytes, last = first + size - 1;

    return size > 0 && memory_is_readable(first) &&
           (page_of(last) == page_of(first) || memory_is_readable(last));
}

static inline uint64_t mix(uint64_t a, uint64_t b)
{
    uint64_t product = (a ^ b) * 0x9e3779b97f4a7c15u;

    return product ^ product >> 32;
}

#endif
