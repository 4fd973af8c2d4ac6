#ifndef KYMOPROF_AGENT_UTF8_H
#define KYMOPROF_AGENT_UTF8_H

#include <stdint.h>

enum { MAX_UTF8_BYTES = 4 };

/* Returns the bytes written. What is no character becomes the replacement character. */
static inline uint32_t utf8_encode(uint32_t code, char *out)
{
    static const uint8_t first_bits[] = {0, 0, 0xc0, 0xe0, 0xf0};

    if (code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        code = 0xfffd;

    uint32_t size = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;

    for (uint32_t i = size - 1; i > 0; i--, code >>= 6)
        out[i] = (char)(0x80 | (code & 0x3f));
    out[0] = (char)(first_bits[size] | code);
    return size;
}

#endif
