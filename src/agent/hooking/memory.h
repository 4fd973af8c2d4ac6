/* Allocates the agent's own memory, and safely probes the program's. All of it is signal-safe. */
#ifndef KYMOPROF_AGENT_HOOKING_MEMORY_H
#define KYMOPROF_AGENT_HOOKING_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The smallest page size of any processor. */
enum { PAGE_BYTES = 4096 };

struct memory_range {
    uintptr_t start, end;
};

/* Returns how much more we may map. We take only a small share of `ulimit -v` and `-d`. */
size_t memory_spare_bytes(void);
/* Registers a mapping as ours. Needed only if it did not come from memory_reserve. */
void memory_note_mapped(const void *bytes, size_t size);
/* Maps zeroed memory, of which only touched pages take space. Returns NULL on a failure. */
void *memory_reserve(size_t size);
/* Unmaps our memory. `bytes` may be NULL. */
void memory_release(void *bytes, size_t size);
/* Returns our first mapping between the two addresses, or an empty range at `end`. */
struct memory_range memory_first_own(uintptr_t start, uintptr_t end);
/* Unlocks our present and future mappings, so that they don't count against `ulimit -l`. */
void memory_keep_unlocked(void);
/* Probes an address with a system call, keeping errno. False if a sandbox forbids the call. */
bool memory_is_readable(uintptr_t address);

static inline uintptr_t page_of(uintptr_t address)
{
    return address & ~(uintptr_t)(PAGE_BYTES - 1);
}

/* Whether a whole range is readable. `*known_page` caches the last readable page. */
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

/* Whether the first and the last page of a range are readable. */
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
