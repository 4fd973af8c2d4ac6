/* Bounds-checked reading of little-endian bytes. After one failure every read yields zero. */
#ifndef KYMOPROF_BASE_CURSOR_H
#define KYMOPROF_BASE_CURSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct cursor {
    const uint8_t *next;
    size_t remaining;
    bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
    return (struct cursor){bytes, size, false};
}

/* Takes the next `size` bytes. Returns NULL if fewer remain. */
static inline const uint8_t *cursor_bytes(struct cursor *cursor, uint64_t size)
{
    if (cursor->failed || size > cursor->remaining) {
        cursor->failed = true;
        cursor->remaining = 0;
        return NULL;
    }
    cursor->next += size;
    cursor->remaining -= (size_t)size;
    return cursor->next - size;
}

static inline uint64_t cursor_unsigned(struct cursor *cursor, unsigned size)
{
    const uint8_t *bytes = cursor_bytes(cursor, size);
    uint64_t value = 0;

    for (unsigned i = 0; bytes && i < size; i++)
        value |= (uint64_t)bytes[i] << (8 * i);
    return value;
}

static inline uint64_t cursor_varint(struct cursor *cursor)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = cursor_unsigned(cursor, 1);

        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor->failed = true;
    return 0;
}

#endif
