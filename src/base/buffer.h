/*
 * Growable bytes or text. A zeroed buffer is empty. Running out of memory sets `failed` and drops
 * later additions, so callers check once, at the end.
 */
#ifndef KYMOPROF_BASE_BUFFER_H
#define KYMOPROF_BASE_BUFFER_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct buffer {
    char *bytes;
    size_t size, capacity;
    bool failed;
};

/* Returns room for `size` more bytes, or NULL. The caller adds what it writes to buffer->size. */
void *buffer_reserve(struct buffer *buffer, size_t size);
void buffer_add(struct buffer *buffer, const void *bytes, size_t size);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
/* These write what cursor_unsigned and cursor_varint read: little-endian bytes, and LEB128. */
void buffer_add_unsigned(struct buffer *buffer, uint64_t value, unsigned size);
void buffer_add_varint(struct buffer *buffer, uint64_t value);
void buffer_remove_start(struct buffer *buffer, size_t size);
/* Returns the contents with a terminating NUL. Never returns NULL. */
const char *buffer_text(struct buffer *buffer);
void buffer_free(struct buffer *buffer);

#endif
