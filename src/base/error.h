#ifndef KYMOPROF_BASE_ERROR_H
#define KYMOPROF_BASE_ERROR_H

#include <stdbool.h>

#if defined _WIN32 && !defined __clang__
#define PRINTF_DIALECT gnu_printf
#else
#define PRINTF_DIALECT printf
#endif
#define PRINTF_LIKE(format_index)                                                                  \
    __attribute__((format(PRINTF_DIALECT, format_index, (format_index) + 1)))

/* A failure's message: the operation, the object, the cause and any known cure. */
struct error {
    char message[5120];
};

/* These return false, so that a caller can end with `return error_set(...)`. */
bool error_set(struct error *err, const char *format, ...) PRINTF_LIKE(2);
/* Appends ": " and the text of errno, which it keeps. */
bool error_from_errno(struct error *err, const char *format, ...) PRINTF_LIKE(2);
bool error_append(struct error *err, const char *format, ...) PRINTF_LIKE(2);

/* Whether memory ran out, which is no fault of an input's, and no reason to skip one. */
bool error_is_no_memory(const struct error *err);

static inline bool error_no_memory(struct error *err)
{
    error_set(err, "out of memory");
    return false;
}

#endif
