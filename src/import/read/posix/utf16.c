#include "import/read/utf16.h"

#include <unistr.h>

size_t utf16_to_utf8(const uint16_t *units, size_t count, char *out)
{
    size_t size = count * MAX_UTF8_BYTES_PER_UNIT;

    /* u16_to_u8 allocates only if `out` is too small, which can't happen here. */
    return u16_to_u8(units, count, (uint8_t *)out, &size) ? size : 0;
}
