#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

bool error_set(struct error *err, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    return false;
}

bool error_from_errno(struct error *err, const char *format, ...)
{
    int cause = errno;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    error_append(err, ": %s", strerror(cause));
    errno = cause;
    return false;
}

bool error_is_no_memory(const struct error *err)
{
    return text_ends_with(err->message, "out of memory") ||
           text_ends_with(err->message, strerror(ENOMEM));
}

bool error_append(struct error *err, const char *format, ...)
{
    size_t used = strlen(err->message);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(err->message + used, sizeof err->message - used, format, arguments);
    va_end(arguments);
    return false;
}
