/* Bounds-checked reading of DWARF. It uses no other layer, as it also runs inside targets. */
#ifndef KYMOPROF_UNWIND_BYTES_H
#define KYMOPROF_UNWIND_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* After one failure every read yields zero. */
struct dwarf_bytes {
    const uint8_t *start;
    size_t position, end;
    bool failed;
};

static inline bool dwarf_skip(struct dwarf_bytes *in, uint64_t size)
{
    in->failed |= in->position > in->end || size > in->end - in->position;
    in->position = in->failed ? in->end : in->position + (size_t)size;
    return !in->failed;
}

static inline bool dwarf_has_more(const struct dwarf_bytes *in)
{
    return !in->failed && in->position < in->end;
}

static inline uint64_t dwarf_unsigned(struct dwarf_bytes *in, unsigned size)
{
    uint64_t value = 0;

    if (!dwarf_skip(in, size))
        return 0;
    for (unsigned i = 0; i < size; i++)
        value |= (uint64_t)in->start[in->position - size + i] << (8 * i);
    return value;
}

static inline uint64_t dwarf_extend_sign(uint64_t value, unsigned bits)
{
    uint64_t sign = UINT64_C(1) << (bits - 1 < 63 ? bits - 1 : 63);

    return (value ^ sign) - sign;
}

/* Signed values come back in two's complement, so that arithmetic on them may wrap. */
static inline uint64_t dwarf_signed(struct dwarf_bytes *in, unsigned size)
{
    return dwarf_extend_sign(dwarf_unsigned(in, size), 8 * size);
}

static inline uint64_t dwarf_leb(struct dwarf_bytes *in, bool is_signed)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = dwarf_unsigned(in, 1);

        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return is_signed ? dwarf_extend_sign(value, shift + 7) : value;
    }
    in->failed = true;
    return 0;
}

static inline uint64_t dwarf_uleb(struct dwarf_bytes *in)
{
    return dwarf_leb(in, false);
}

static inline uint64_t dwarf_sleb(struct dwarf_bytes *in)
{
    return dwarf_leb(in, true);
}

#endif
