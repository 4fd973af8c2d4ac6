/*
 * UTF-8, and UTF-16's surrogate pairs, one character at a time.
 *
 * The agent includes this header too, and can link no library. So everything here is inline, needs
 * only the compiler's headers, and is safe in a signal handler. A whole file is converted by a
 * library instead: see import/read/utf16.h.
 */
#ifndef KYMOPROF_BASE_UTF8_H
#define KYMOPROF_BASE_UTF8_H

#include <stdbool.h>
#include <stdint.h>

enum { MAX_UTF8_BYTES = 4, REPLACEMENT_CHARACTER = 0xfffd };

static inline bool utf16_is_high_surrogate(uint32_t unit)
{
    return unit >> 10 == 0xd800 >> 10;
}

static inline bool utf16_is_low_surrogate(uint32_t unit)
{
    return unit >> 10 == 0xdc00 >> 10;
}

static inline uint32_t utf16_join_surrogates(uint32_t high, uint32_t low)
{
    return 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
}

static inline bool unicode_is_character(uint32_t code)
{
    return code <= 0x10ffff && !utf16_is_high_surrogate(code) && !utf16_is_low_surrogate(code);
}

/* True for every byte of a character except the first. */
static inline bool utf8_is_continuation(char byte)
{
    return (byte & 0xc0) == 0x80;
}

/* Returns the number of bytes written. An invalid code point is written as U+FFFD. */
static inline uint32_t utf8_encode(uint32_t code, char *out)
{
    code = unicode_is_character(code) ? code : REPLACEMENT_CHARACTER;

    uint32_t size = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;

    for (uint32_t i = size - 1; i > 0; i--, code >>= 6)
        out[i] = (char)(0x80 | (code & 0x3f));
    out[0] = (char)(size > 1 ? 0xff00u >> size | code : code);
    return size;
}

/*
 * Reads one character of a NUL-terminated text, and returns its size in bytes. For invalid UTF-8 it
 * returns 0, and `*code` is the first byte.
 */
static inline uint32_t utf8_decode(const char *text, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    uint32_t first = *code = (uint8_t)text[0];

    if (first < 0x80)
        return 1;
    if (first < 0xc0 || first > 0xf4)
        return 0;

    uint32_t size = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4, value = first & (0x7fu >> size);

    for (uint32_t i = 1; i < size; i++) {
        if (!utf8_is_continuation(text[i]))
            return 0;
        value = value << 6 | ((uint8_t)text[i] & 0x3fu);
    }
    if (value < smallest[size] || !unicode_is_character(value))
        return 0;
    *code = value;
    return size;
}

#endif
