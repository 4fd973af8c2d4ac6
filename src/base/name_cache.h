/* Maps recently used names to numbers, and empties itself when full. A zeroed cache is empty. */
#ifndef KYMOPROF_BASE_NAME_CACHE_H
#define KYMOPROF_BASE_NAME_CACHE_H

#include "base/interner.h"

enum { NAME_CACHE_BYTES = 10 << 20 };

struct name_cache {
    struct interner names;
    ARRAY(uint32_t) numbers;
    size_t max_bytes; /* 0 for NAME_CACHE_BYTES */
};

/*
 * Returns a pointer to the name's number, which is 0 for a new name. The pointer is valid until the
 * next call. Returns NULL if memory runs out.
 */
uint32_t *name_cache_find(struct name_cache *cache, const char *bytes, size_t size);
/* The cache can be used again afterwards. */
void name_cache_free(struct name_cache *cache);

#endif
