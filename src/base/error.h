#ifndef KYMOPROF_BASE_ERROR_H
#define KYMOPROF_BASE_ERROR_H

#include <stdbool.h>
#include <stddef.h>

#if defined _WIN32 && !defined __clang__
#define PRINTF_DIALECT gnu_printf
#else
#define PRINTF_DIALECT printf
#endif
#define PRINTF_LIKE(format_index)                                                                  \
    __attribute__((format(PRINTF_DIALECT, format_index, (format_index) + 1)))

/* The failures that callers need to tell apart. Never decide anything from an error's message. */
enum error_kind {
    ERROR_OTHER,
    ERROR_NO_MEMORY,    /* unlike with a bad input file, skipping the input won't help */
    ERROR_PATH_TAKEN,   /* the output's path is taken */
    ERROR_NEEDS_EXPORT, /* a file already exists at the output's path */
};

/* A good `message` says what failed, on which object, why, and how to fix it if that is known. */
struct error {
    char message[5120];
    enum error_kind kind;
    size_t cure_bytes; /* the size of the text that error_set_cure appended */
};

/* These return false, so that a caller can end with `return error_set(...)`. */
bool error_set(struct error *err, const char *format, ...) PRINTF_LIKE(2);
bool error_set_kind(struct error *err, enum error_kind kind, const char *format, ...)
    PRINTF_LIKE(3);
/* Appends ": " and the text of errno, and leaves errno unchanged. */
bool error_from_errno(struct error *err, const char *format, ...) PRINTF_LIKE(2);
/* These three keep `kind`. error_set_cure appends "; " and advice, replacing earlier advice. */
bool error_set_cure(struct error *err, const char *format, ...) PRINTF_LIKE(2);
bool error_append(struct error *err, const char *format, ...) PRINTF_LIKE(2);
bool error_prepend(struct error *err, const char *format, ...) PRINTF_LIKE(2);

static inline bool error_no_memory(struct error *err)
{
    error_set_kind(err, ERROR_NO_MEMORY, "out of memory");
    return false;
}

#endif
