/* Reads and writes the wire format of Protocol Buffers, for pprof and Perfetto files. */
#ifndef KYMOPROF_BASE_PROTOBUF_H
#define KYMOPROF_BASE_PROTOBUF_H

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/slice.h"

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5,
};

struct protobuf_field {
    uint32_t number;
    enum wire_type type;
    uint64_t value;     /* 0 for WIRE_BYTES */
    struct slice bytes; /* the contents for WIRE_BYTES, else the value as it is encoded */
};

static inline struct cursor protobuf_over(struct slice message)
{
    return cursor_over(message.bytes, message.size);
}

/* Reads a field. Returns false at the end, or fails the cursor if the message is malformed. */
bool protobuf_next(struct cursor *message, struct protobuf_field *field);
/* Returns the last field with this number, or a zeroed field if there is none. */
struct protobuf_field protobuf_find(struct slice message, uint32_t number);

void protobuf_add_integer(struct buffer *out, uint32_t number, int64_t value);
void protobuf_add_fixed64(struct buffer *out, uint32_t number, uint64_t value);
/* Replaces invalid UTF-8, which strict readers refuse. */
void protobuf_add_text(struct buffer *out, uint32_t number, const char *text);
/* Whatever is added between these two calls becomes the field's contents. */
size_t protobuf_open(struct buffer *out, uint32_t number);
void protobuf_close(struct buffer *out, size_t opened);

#endif
