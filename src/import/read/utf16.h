/*
 * Converts UTF-16 to UTF-8, with libunistring on Linux and the system's call on Windows. iconv
 * can't be used: a static glibc loads a module for UTF-16, which fails on a host with another
 * glibc.
 */
#ifndef KYMOPROF_IMPORT_READ_UTF16_H
#define KYMOPROF_IMPORT_READ_UTF16_H

#include <stddef.h>
#include <stdint.h>

enum { MAX_UTF8_BYTES_PER_UNIT = 3 };

/* `out` needs MAX_UTF8_BYTES_PER_UNIT for each unit. Returns the bytes written, or 0 if invalid. */
size_t utf16_to_utf8(const uint16_t *units, size_t count, char *out);

#endif
