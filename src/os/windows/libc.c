#include <emmintrin.h>
#include <errno.h>
#include <stdio.h>

#include "base/array.h"
#include "os/windows/system.h"

#undef strerror

/* The values are never freed, as callers keep them. */
char *utf8_getenv(const char *name)
{
    wchar_t *wide_name = wide_of(name);
    const wchar_t *value = wide_name ? _wgetenv(wide_name) : NULL;
    struct buffer text = {0};

    free(wide_name);
    if (!value)
        return NULL;
    wide_add(&text, value, wcslen(value));
    buffer_add(&text, "", 1);
    return text.bytes;
}

int utf8_gethostname(char *name, size_t size)
{
    wchar_t wide[256];
    DWORD count = COUNT_OF(wide);

    return GetComputerNameExW(ComputerNameDnsHostname, wide, &count) &&
                   WideCharToMultiByte(CP_UTF8, 0, wide, -1, name, (int)size, NULL, NULL)
               ? 0
               : -1;
}

const char *plain_strerror(int cause)
{
    return cause == ENODATA   ? "No data available"
           : cause == EBUSY   ? "Another program is using it"
           : cause == EINVAL  ? "Invalid name or argument"
           : cause == ENOEXEC ? "Not a Windows program"
                              : strerror(cause);
}

const char *strsignal(int number)
{
    static char text[32];

    snprintf(text, sizeof text, "signal %d", number);
    return text;
}

/* Checks 16 bytes at a time, as reading a damaged report can mean searching gigabytes. */
void *memmem(const void *bytes, size_t size, const void *wanted, size_t wanted_size)
{
    const char *next = bytes, *end = next + size;

    for (; wanted_size > 0 && (size_t)(end - next) >= wanted_size; next++) {
        __m128i first = _mm_set1_epi8(*(const char *)wanted);

        while ((size_t)(end - next) >= wanted_size + sizeof first &&
               !_mm_movemask_epi8(_mm_cmpeq_epi8(first, _mm_loadu_si128((const void *)next))))
            next += sizeof first;
        if (*next == *(const char *)wanted && memcmp(next, wanted, wanted_size) == 0)
            return (void *)next;
    }
    return wanted_size > 0 ? NULL : (void *)bytes;
}

void *memrchr(const void *bytes, int wanted, size_t size)
{
    for (const unsigned char *next = (const unsigned char *)bytes + size; size > 0; size--) {
        if (*--next == (unsigned char)wanted)
            return (void *)next;
    }
    return NULL;
}

char *strsep(char **rest, const char *separators)
{
    char *word = *rest;

    if (word && (*rest = strpbrk(word, separators)))
        *(*rest)++ = '\0';
    return word;
}

char *strcasestr(const char *text, const char *wanted)
{
    for (size_t size = strlen(wanted); strncasecmp(text, wanted, size) != 0; text++) {
        if (!*text)
            return NULL;
    }
    return (char *)text;
}

unsigned towlower_l(unsigned letter, locale_t locale)
{
    wchar_t wide = (wchar_t)letter, lower;

    (void)locale;
    return wide == letter && LCMapStringW(LOCALE_INVARIANT, LCMAP_LOWERCASE, &wide, 1, &lower, 1)
               ? lower
               : letter;
}
