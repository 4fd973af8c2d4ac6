#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/array.h"

enum { MAX_VARINT_BYTES = 10 };

/* Kept out of line, so that the usual path of its callers needs no stack frame. */
static __attribute__((noinline)) void *grow(struct buffer *buffer, size_t size)
{
    /* The extra byte is for the NUL of buffer_text, which then can't fail. */
    if (size >= buffer->capacity - buffer->size &&
        (size > SIZE_MAX / 2 ||
         !array_grow(&buffer->bytes, &buffer->capacity, buffer->size + size + 1, 1)))
        buffer->failed = true;
    return buffer->failed ? NULL : buffer->bytes + buffer->size;
}

void *buffer_reserve(struct buffer *buffer, size_t size)
{
    return size < buffer->capacity - buffer->size && !buffer->failed ? buffer->bytes + buffer->size
                                                                     : grow(buffer, size);
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
    void *room = buffer_reserve(buffer, size);

    if (room && size > 0) {
        buffer->size += size;
        memcpy(room, bytes, size);
    }
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    int size = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);

    char *room = size < 0 ? NULL : buffer_reserve(buffer, (size_t)size);

    if (!room)
        return;
    va_start(arguments, format);
    vsnprintf(room, (size_t)size + 1, format, arguments);
    va_end(arguments);
    buffer->size += (size_t)size;
}

void buffer_add_unsigned(struct buffer *buffer, uint64_t value, unsigned size)
{
    uint8_t bytes[sizeof value];

    for (unsigned i = 0; i < size; i++)
        bytes[i] = (uint8_t)(value >> (8 * i));
    buffer_add(buffer, bytes, size);
}

void buffer_add_varint(struct buffer *buffer, uint64_t value)
{
    uint8_t *start = buffer_reserve(buffer, MAX_VARINT_BYTES), *next = start;

    if (!start)
        return;
    for (; value >= 0x80; value >>= 7)
        *next++ = (uint8_t)(value | 0x80);
    *next++ = (uint8_t)value;
    buffer->size += (size_t)(next - start);
}

void buffer_remove_start(struct buffer *buffer, size_t size)
{
    buffer->size -= size;
    if (size > 0)
        memmove(buffer->bytes, buffer->bytes + size, buffer->size);
}

const char *buffer_text(struct buffer *buffer)
{
    if (!buffer->bytes)
        return "";
    buffer->bytes[buffer->size] = '\0';
    return buffer->bytes;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}
