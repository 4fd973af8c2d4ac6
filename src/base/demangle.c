#include "base/demangle.h"

#include <errno.h>
#include <libiberty/demangle.h>
#include <string.h>

#include "base/array.h"
#include "base/shortage.h"

/* Longer symbols stay as they are: the demangler's time and stack grow with their length. */
enum { MAX_MANGLED_BYTES = 16384 };

static size_t plain_size(const char *symbol)
{
    static const char *const suffixes[] = {".cold",      ".part.", ".isra.",      ".constprop.",
                                           ".lto_priv.", ".llvm.", ".localalias", "@"};
    size_t size = strlen(symbol);

    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        const char *found = strstr(symbol, suffixes[i]);

        /* A letter after ".cold" makes it part of a name, as in Go's "cache.coldStart". */
        if (found && found > symbol && (i > 0 || strchr(".", found[strlen(suffixes[i])])))
            size = MIN(size, (size_t)(found - symbol));
    }
    return size;
}

void demangle_add(struct buffer *out, const char *symbol)
{
    size_t start = out->size;

    buffer_add(out, symbol, plain_size(symbol));
    if (out->failed || symbol[0] != '_' || out->size - start > MAX_MANGLED_BYTES)
        return;

    errno = 0;

    char *readable = cplus_demangle(buffer_text(out) + start, DMGL_PARAMS | DMGL_ANSI | DMGL_AUTO);

    shortage_check_errno();
    out->failed |= !readable && errno == ENOMEM;
    if (readable) {
        out->size = start;
        buffer_add_text(out, readable);
    }
    free(readable);
}
