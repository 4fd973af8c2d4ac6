/* Only from UTF-16 that begins with its byte order mark, to UTF-8. */
#ifndef KYMOPROF_OS_WINDOWS_ICONV_H
#define KYMOPROF_OS_WINDOWS_ICONV_H

#include <stddef.h>

typedef struct converter *iconv_t;

iconv_t iconv_open(const char *to, const char *from);
size_t iconv(iconv_t converter, char **in, size_t *in_size, char **out, size_t *out_size);
void iconv_close(iconv_t converter);

#endif
