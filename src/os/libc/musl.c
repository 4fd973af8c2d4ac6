/* The glibc functions that musl lacks, for static libraries that were built against glibc. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int __vsnprintf_chk(char *text, size_t size, int level, size_t room, const char *format,
                    va_list values)
{
    if (size > room)
        abort();
    return vsnprintf(text, size, format, values);
}

int __snprintf_chk(char *text, size_t size, int level, size_t room, const char *format, ...)
{
    va_list values;

    va_start(values, format);

    int length = __vsnprintf_chk(text, size, level, room, format, values);

    va_end(values);
    return length;
}

int __sprintf_chk(char *text, int level, size_t room, const char *format, ...)
{
    va_list values;

    va_start(values, format);

    int length = vsprintf(text, format, values);

    va_end(values);
    if (length >= 0 && (size_t)length >= room)
        abort();
    return length;
}

int __fprintf_chk(FILE *file, int level, const char *format, ...)
{
    va_list values;

    va_start(values, format);

    int length = vfprintf(file, format, values);

    va_end(values);
    return length;
}

char *__stpcpy_chk(char *to, const char *from, size_t room)
{
    if (strlen(from) >= room)
        abort();
    return stpcpy(to, from);
}

char *__strcpy_chk(char *to, const char *from, size_t room)
{
    __stpcpy_chk(to, from, room);
    return to;
}

char *__strcat_chk(char *to, const char *from, size_t room)
{
    __stpcpy_chk(to + strlen(to), from, room - strlen(to));
    return to;
}

/* libdw calls this only when memory runs out, to end the program. */
void error(int status, int cause, const char *format, ...)
{
    fprintf(stderr, "kymoprof: libdw: %s\n", cause ? strerror(cause) : format);
    if (status)
        exit(status);
}

void __explicit_bzero_chk(void *bytes, size_t size, size_t room)
{
    if (size > room)
        abort();
    explicit_bzero(bytes, size);
}
