#include "base/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

#include "base/array.h"

/* Longer symbols stay as they are: the demangler's time and stack grow with their length. */
enum { MAX_MANGLED_BYTES = 16384 };
/* Caps the output, as back references let every ten bytes of a symbol double its demangled size. */
enum { MAX_READABLE_BYTES = 1 << 20 };

typedef int demangler(const char *mangled, int options, demangle_callbackref add, void *context);

struct output {
    struct buffer *text;
    jmp_buf too_long;
};

static size_t plain_size(const char *symbol)
{
    static const char *const suffixes[] = {".cold",      ".part.", ".isra.",      ".constprop.",
                                           ".lto_priv.", ".llvm.", ".localalias", "@"};
    size_t size = strlen(symbol);

    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        const char *found = strstr(symbol, suffixes[i]);

        /* ".cold" is a suffix only before a dot or the end, not in Go's "cache.coldStart". */
        if (found && found > symbol && (i > 0 || strchr(".", found[strlen(suffixes[i])])))
            size = MIN(size, (size_t)(found - symbol));
    }
    return size;
}

static void add_piece(const char *piece, size_t size, void *context)
{
    struct output *output = context;

    buffer_add(output->text, piece, size);
    if (output->text->failed || output->text->size > MAX_READABLE_BYTES)
        longjmp(output->too_long, 1);
}

/* Only a longjmp can stop a demangler early. Nothing leaks, as demanglers use only the stack. */
static bool run(demangler *demangle, const char *mangled, struct buffer *readable)
{
    struct output output = {readable};

    readable->size = 0;
    if (setjmp(output.too_long))
        return false;
    return demangle(mangled, DMGL_PARAMS | DMGL_ANSI | DMGL_AUTO, add_piece, &output) != 0;
}

void demangle_add(struct buffer *out, const char *symbol)
{
    size_t start = out->size;

    buffer_add(out, symbol, plain_size(symbol));
    if (out->failed || symbol[0] != '_' || out->size - start > MAX_MANGLED_BYTES)
        return;

    const char *mangled = buffer_text(out) + start;
    struct buffer readable = {0};

    /* Rust is tried first, because its legacy symbols are also valid C++ symbols. */
    if (run(rust_demangle_callback, mangled, &readable) ||
        run(cplus_demangle_v3_callback, mangled, &readable)) {
        out->size = start;
        buffer_add(out, readable.bytes, readable.size);
    }
    out->failed |= readable.failed;
    buffer_free(&readable);
}
