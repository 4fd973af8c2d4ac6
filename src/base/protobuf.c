#include "base/protobuf.h"

#include "base/text.h"

enum { TYPE_BITS = 3 };

bool protobuf_next(struct cursor *message, struct protobuf_field *field)
{
    if (message->remaining == 0 || message->failed)
        return false;

    uint64_t tag = cursor_varint(message);
    const uint8_t *start = message->next;

    *field = (struct protobuf_field){(uint32_t)(tag >> TYPE_BITS), (enum wire_type)(tag & 7)};
    if (field->number == 0 || tag > UINT32_MAX) {
        message->failed = true;
    } else if (field->type == WIRE_VARINT) {
        field->value = cursor_varint(message);
    } else if (field->type == WIRE_BYTES) {
        uint64_t size = cursor_varint(message);

        start = cursor_bytes(message, size);
    } else {
        message->failed |= field->type != WIRE_FIXED64 && field->type != WIRE_FIXED32;
        if (!message->failed)
            field->value = cursor_unsigned(message, field->type == WIRE_FIXED64 ? 8 : 4);
    }
    if (message->failed)
        return false;
    field->bytes = slice_between((const char *)start, (const char *)message->next);
    return true;
}

struct protobuf_field protobuf_find(struct slice message, uint32_t number)
{
    struct protobuf_field field, found = {0};

    for (struct cursor fields = protobuf_over(message); protobuf_next(&fields, &field);) {
        if (field.number == number)
            found = field;
    }
    return found;
}

static uint64_t tag_of(uint32_t number, enum wire_type type)
{
    return (uint64_t)number << TYPE_BITS | type;
}

/* Adds a tag and a varint. The fast path is for the usual case that each takes one byte. */
static void add_tagged(struct buffer *out, uint64_t tag, uint64_t value)
{
    if ((tag | value) < 0x80 && out->size + 2 < out->capacity) {
        out->bytes[out->size] = (char)tag;
        out->bytes[out->size + 1] = (char)value;
        out->size += 2;
        return;
    }
    buffer_add_varint(out, tag);
    buffer_add_varint(out, value);
}

void protobuf_add_integer(struct buffer *out, uint32_t number, int64_t value)
{
    add_tagged(out, tag_of(number, WIRE_VARINT), (uint64_t)value);
}

void protobuf_add_fixed64(struct buffer *out, uint32_t number, uint64_t value)
{
    buffer_add_varint(out, tag_of(number, WIRE_FIXED64));
    buffer_add_unsigned(out, value, sizeof value);
}

void protobuf_add_text(struct buffer *out, uint32_t number, const char *text)
{
    size_t opened = protobuf_open(out, number);

    text_add_valid(out, text);
    protobuf_close(out, opened);
}

/* Leaves one byte for the length. protobuf_close makes more room if the field is longer. */
size_t protobuf_open(struct buffer *out, uint32_t number)
{
    add_tagged(out, tag_of(number, WIRE_BYTES), 0);
    return out->size;
}

void protobuf_close(struct buffer *out, size_t opened)
{
    size_t size = out->size - opened, more = 0;

    for (size_t rest = size >> 7; rest; rest >>= 7)
        more++;
    if (!buffer_reserve(out, more))
        return;
    if (more > 0)
        memmove(out->bytes + opened + more, out->bytes + opened, size);
    for (size_t i = 0; i <= more; i++)
        out->bytes[opened - 1 + i] = (char)((size >> (7 * i) & 0x7f) | (i < more ? 0x80 : 0));
    out->size += more;
}
