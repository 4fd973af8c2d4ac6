#include "os/windows/iconv.h"

#include <errno.h>

#include "os/windows/system.h"

struct converter {
    bool has_begun, is_swapped;
};

iconv_t iconv_open(const char *to, const char *from)
{
    iconv_t converter = calloc(1, sizeof *converter);

    (void)to, (void)from;
    return converter ? converter : (iconv_t)-1;
}

static wchar_t unit_at(iconv_t converter, const char *bytes)
{
    return (wchar_t)((uint8_t)bytes[converter->is_swapped] | (uint8_t)bytes[!converter->is_swapped]
                                                                 << 8);
}

size_t iconv(iconv_t converter, char **in, size_t *in_size, char **out, size_t *out_size)
{
    for (size_t count; *in_size >= 2; *in += 2 * count, *in_size -= 2 * count) {
        wchar_t units[2] = {unit_at(converter, *in)};

        count = IS_HIGH_SURROGATE(units[0]) ? 2 : 1;
        if (!converter->has_begun) {
            *converter = (struct converter){true, units[0] == 0xfffe};
            continue;
        }
        if (*in_size < 2 * count || *out_size == 0)
            return 0;
        units[1] = count == 2 ? unit_at(converter, *in + 2) : 0;

        int size = WideCharToMultiByte(CP_UTF8, WC_ERR_INVALID_CHARS, units, (int)count, *out,
                                       *out_size < 4 ? (int)*out_size : 4, NULL, NULL);

        if (size == 0) {
            errno = GetLastError() == ERROR_INSUFFICIENT_BUFFER ? E2BIG : EILSEQ;
            return (size_t)-1;
        }
        *out += size;
        *out_size -= (size_t)size;
    }
    return 0;
}

void iconv_close(iconv_t converter)
{
    free(converter);
}
