#include "record/naming/module.h"

#include <inttypes.h>
#include <string.h>

#include "base/demangle.h"
#include "base/shortage.h"
#include "base/text.h"
#include "record/log.h"

/* We don't search constant data above this size, as it is GPU code or model weights. */
enum { MAX_SEARCHED_BYTES = 64 << 20 };

static int compare_entries(const void *a, const void *b)
{
    return COMPARE(((const struct unwind_entry *)a)->start,
                   ((const struct unwind_entry *)b)->start);
}

/* Static programs often lack the sorted table of .eh_frame_hdr. */
static void build_entries(struct module *module)
{
    struct unwind_table *table = &module->unwind.table;
    struct image_span frames = image_section(&module->image, ".eh_frame");

    *table = (struct unwind_table){
        .frames = frames.bytes,
        .frames_size = frames.size,
        .frames_address = frames.address,
        .entries_base = frames.address,
        .is_32_bit = table->is_32_bit,
    };

    size_t count = unwind_table_list(table, NULL, 0);

    module->own_entries =
        count > 0 ? shortage_check(calloc(count, sizeof *module->own_entries)) : NULL;
    if (!module->own_entries)
        return;
    unwind_table_list(table, module->own_entries, count);
    array_sort(module->own_entries, count, sizeof *module->own_entries, compare_entries);
    table->entries = module->own_entries;
    table->entry_count = count;
}

static void prepare_unwinding(struct module *module)
{
    struct unwind_module *unwind = &module->unwind;
    struct image_span header = image_segment(&module->image, PT_GNU_EH_FRAME, 0);
    struct image_span code = image_segment(&module->image, PT_LOAD, PF_X);

    unwind->table.is_32_bit = module->image.header.e_ident[EI_CLASS] == ELFCLASS32;
    unwind->entry_address = module->image.header.e_entry;
    unwind->is_go = image_section(&module->image, ".go.buildinfo").bytes ||
                    image_section(&module->image, ".gopclntab").bytes;
    unwind->code = code.bytes;
    unwind->code_address = code.address;
    unwind->code_size = code.size;
    if (!header.bytes ||
        !unwind_table_read_header(&unwind->table, header.bytes, header.size, header.address)) {
        build_entries(module);
        return;
    }

    struct image_span frames = image_from_address(&module->image, unwind->table.frames_address);

    unwind->table.frames = frames.bytes;
    unwind->table.frames_size = frames.size;
}

/* Checks the name too, as our libraries may have been copied out of lib/kymoprof. */
static bool is_our_library(const char *path)
{
    return text_starts_with(text_base_name(path), "libkymoprof") ||
           (strstr(path, "/lib/kymoprof/") && text_ends_with(path, ".so"));
}

struct module *module_create(uint32_t identity, const char *path, struct image *image,
                             const char *root)
{
    struct module *module = shortage_check(calloc(1, sizeof *module));

    if (!module || !(module->path = shortage_check(strdup(path)))) {
        image_close(image);
        free(module);
        return NULL;
    }
    pthread_mutex_init(&module->mutex, NULL);
    module->image = *image;
    module->unwind.identity = identity;
    module->is_ours = is_our_library(path);
    module->serves_only_us = strcmp(path, "[vdso]") == 0;
    if (!module_is_readable(module)) {
        log_line("module %s: unreadable", path);
        return module;
    }
    prepare_unwinding(module);
    if (module->is_ours)
        module->own_got = image_section(&module->image, ".got");
    /* The debug file is opened now, while the process's root folder can still be reached. */
    if (!image_has_lines(&module->image) &&
        !image_open_debug_file(&module->debug, &module->image, root, path) && *root)
        image_open_debug_file(&module->debug, &module->image, "", path);
    module->has_lines = image_has_lines(&module->image) || image_has_lines(&module->debug);
    log_line("module %s: build id '%s', %zu unwind entries, %s", path, module->image.build_id.text,
             module->unwind.table.entry_count, module->has_lines ? "lines" : "no lines");
    return module;
}

void module_free(struct module *module)
{
    if (!module)
        return;
    line_table_close(module->lines);
    symbol_table_free(&module->symbols);
    image_close(&module->debug);
    image_close(&module->image);
    free(module->own_entries);
    free(module->path);
    free(module);
}

static bool search_constants(const struct module *module, const char *text)
{
    struct image_span constants = image_section(&module->image, ".rodata");

    if (!constants.bytes || constants.size > MAX_SEARCHED_BYTES)
        return constants.bytes;

    bool holds = memmem(constants.bytes, constants.size, text, strlen(text));

    mapping_forget(constants.bytes, constants.size);
    return holds;
}

bool module_may_hold_text(struct module *module, int number, const char *text)
{
    unsigned bit = 1u << number;

    pthread_mutex_lock(&module->mutex);
    if (!(module->searched_texts & bit) && search_constants(module, text))
        module->held_texts |= bit;
    module->searched_texts |= bit;

    bool holds = module->held_texts & bit;

    pthread_mutex_unlock(&module->mutex);
    return holds;
}

static void load_symbols(struct module *module)
{
    pthread_mutex_lock(&module->mutex);
    if (!module->symbols_loaded) {
        symbol_table_add_image(&module->symbols, &module->image);
        symbol_table_add_image(&module->symbols, &module->debug);
        symbol_table_add_stubs(&module->symbols, &module->image);
        symbol_table_sort(&module->symbols);
        module->symbols_loaded = true;
    }
    pthread_mutex_unlock(&module->mutex);
}

const struct symbol *module_symbol(struct module *module, uint64_t address)
{
    if (!module_is_readable(module))
        return NULL;
    if (!module->symbols_loaded)
        load_symbols(module);
    return symbol_table_find(&module->symbols, address);
}

bool module_is_signal_return(const struct module *module, uint64_t address)
{
    struct unwind_function function;

    return unwind_table_find(&module->unwind.table, address, &function) && function.is_signal_frame;
}

const char *module_symbol_name(struct module *module, uint64_t address)
{
    const struct symbol *symbol = module_symbol(module, address);

    return symbol ? symbol->name : NULL;
}

void module_add_function_name(struct module *module, uint64_t address, struct buffer *out)
{
    const char *file = text_base_name(module->path);
    struct unwind_function function;

    if (!module_is_readable(module)) {
        buffer_printf(out, "[unreadable %s]", file);
        return;
    }

    const struct symbol *symbol = module_symbol(module, address);

    if (!symbol || !symbol->size)
        unwind_table_find(&module->unwind.table, address, &function);
    /* Assume that a symbol without a size ends where the unwind table's next function begins. */
    if (symbol && (symbol->size || symbol->address >= function.start)) {
        demangle_add(out, symbol->name);
        buffer_add_text(out, symbol->is_stub ? "@plt" : "");
    } else {
        buffer_printf(out, "%s+0x%" PRIx64, file, function.start);
    }
}
