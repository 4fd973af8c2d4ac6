/* Gives each distinct run of bytes a number, counting from 1. A zeroed interner is empty. */
#ifndef KYMOPROF_BASE_INTERNER_H
#define KYMOPROF_BASE_INTERNER_H

#include <stdint.h>

#include "base/arena.h"
#include "base/array.h"

struct interned {
    const char *bytes; /* NUL-terminated; stays in place until the interner is freed */
    uint32_t size;
    uint32_t hash;
};

struct interner {
    struct arena arena;
    ARRAY(struct interned) entries;
    uint32_t *slots;
    size_t slot_count;
};

/* Returns the number of `bytes`, adding them if they are new. Returns 0 when memory runs out. */
uint32_t interner_add(struct interner *interner, const void *bytes, size_t size);
size_t interner_memory_bytes(const struct interner *interner);
void interner_free(struct interner *interner);

static inline const struct interned *interner_get(const struct interner *interner, uint32_t id)
{
    return &interner->entries.items[id - 1];
}

#endif
