/* Looks up addresses as the recorder does. The input is an ELF file, or else a JIT's map. */
#include <assert.h>
#include <sanitizer/asan_interface.h>
#include <unistd.h>

#include "base/demangle.h"
#include "fuzz.h"
#include "record/naming/module.h"
#include "symbols/jit.h"

enum { PAGE_BYTES = 4096, MOST_SYMBOLS = 16, STEPS_IN_SYMBOL = 4 };

static void add_text(struct buffer *out, const char *text)
{
    buffer_add_text(out, text ? text : "");
}

static void look_up(struct module *module, uint64_t address)
{
    struct line_frame frames[MAX_INLINE_DEPTH];
    struct buffer texts = {0};
    struct unwind_rule rule;
    size_t count = 0;

    unwind_rule_find(&module->unwind.table, address, &rule);
    module_add_function_name(module, address, &texts);
    if (module->lines)
        line_table_find(module->lines, address, frames, &count);
    for (size_t i = 0; i < count; i++) {
        demangle_add(&texts, frames[i].function ? frames[i].function : "");
        add_text(&texts, frames[i].folder);
        add_text(&texts, frames[i].file);
    }
    buffer_free(&texts);
}

static void read_module(struct image *image)
{
    /* Use a root folder that doesn't exist, so that debug links can't open any real file. */
    struct module *module = module_create(1, "/proc/self/absent/module", image, "");
    uint64_t address = 0;

    assert(module);
    module_may_hold_text(module, 0, "NVTX_INJECTION");
    if (module->has_lines)
        module->lines = line_table_open(&module->image);
    image_mapping_address(&module->image, 0, PAGE_BYTES, &address);
    look_up(module, address);
    look_up(module, module->unwind.entry_address);
    for (size_t i = 0; i < MIN(module->symbols.symbols.count, MOST_SYMBOLS); i++) {
        struct symbol symbol = module->symbols.symbols.items[i];

        for (uint64_t step = 0; step < STEPS_IN_SYMBOL; step++)
            look_up(module, symbol.address + symbol.size * step / STEPS_IN_SYMBOL);
    }
    module_free(module);
}

static void check_names(const struct intervals *code)
{
    for (size_t i = 0; i < code->sorted.count; i++) {
        const struct interval *named = &code->sorted.items[i];

        assert(intervals_find(code, named->start) == named &&
               intervals_find(code, named->end - 1) == named && !strchr(named->owner, '\n'));
    }
}

/* Reads the map while the file grows, and again after the file is rewritten. */
static void read_jit_map(const uint8_t *bytes, size_t size)
{
    const struct {
        size_t start, size;
    } versions[] = {{0, size / 2}, {0, size}, {size / 3, size - size / 3}};
    struct jit_names names = {0};

    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        struct fuzz_file file = fuzz_file_of(bytes + versions[i].start, versions[i].size);

        jit_names_refresh(&names, file.path, 0);
        close(file.fd);
        check_names(&names.code);
    }
    jit_names_free(&names);
}

void fuzz_one(const uint8_t *bytes, size_t size)
{
    struct image image;

    if (!image_open_copy(&image, bytes, size)) {
        image_close(&image);
        read_jit_map(bytes, size);
        return;
    }

    /* The sanitizer does not know where a mapping's bytes end. */
    const uint8_t *end = image.mapping.bytes + size;

    ASAN_POISON_MEMORY_REGION(end, -size % PAGE_BYTES);
    read_module(&image);
    ASAN_UNPOISON_MEMORY_REGION(end, -size % PAGE_BYTES);
}
