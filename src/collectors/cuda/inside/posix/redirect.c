/*
 * Redirection has two steps. First we change CUPTI's symbol table, which covers dlsym, lazy binding
 * and files that are loaded later. Then we change the GOT slots that ld.so has already filled.
 *
 * Preloading the functions is no alternative. It would make CUPTI seem present in programs that
 * lack it, and would miss programs that call dlsym on CUPTI's handle.
 */
#include "collectors/cuda/inside/redirect.h"

#include <dlfcn.h>

#include "agent/dynamic.h"
#include "agent/symbol_table.h"
#include "collectors/cuda/inside/system.h"

struct symbol_change {
    const struct redirection *list;
    const struct link_map *library;
    bool is_done;
};

static int change_symbols(struct dl_phdr_info *file, size_t size, void *context)
{
    struct symbol_change *change = context;

    (void)size;
    if (dynamic_entries(file) != change->library->l_ld)
        return 0;

    struct symbol_table table = symbol_table_of(change->library);

    change->is_done = true;
    for (const struct redirection *entry = change->list; change->is_done && entry->name; entry++) {
        uint32_t index = entry->original ? symbol_index(&table, entry->name) : 0;

        change->is_done =
            !entry->original ||
            (index && dynamic_store(file, (uintptr_t)&table.symbols[index].st_value - table.bias,
                                    entry->hook - table.bias));
    }
    return 1;
}

typedef void import_visitor(const struct dl_phdr_info *file, const char *name, uintptr_t offset,
                            void *context);

static void visit_imports(const struct dl_phdr_info *file, import_visitor *visit, void *context)
{
    const ElfW(Dyn) *entries = dynamic_entries(file);
    const ElfW(Sym) *symbols = dynamic_table(entries, file->dlpi_addr, DT_SYMTAB);
    const char *names = dynamic_table(entries, file->dlpi_addr, DT_STRTAB);
    const struct {
        const relocation *all;
        size_t first, size_bytes;
    } tables[] = {
        {dynamic_table(entries, file->dlpi_addr, RELOCATIONS_TAG),
         dynamic_value(entries, PLAIN_COUNT_TAG), dynamic_value(entries, RELOCATIONS_SIZE_TAG)},
        {dynamic_table(entries, file->dlpi_addr, DT_JMPREL), 0,
         dynamic_value(entries, DT_PLTRELSZ)},
    };

    for (size_t t = 0; symbols && names && t < sizeof tables / sizeof *tables; t++) {
        const relocation *all = tables[t].all;

        for (size_t i = tables[t].first; all && i < tables[t].size_bytes / sizeof *all; i++) {
            const ElfW(Sym) *symbol = &symbols[RELOCATION_SYMBOL(all[i].r_info)];

            if (symbol->st_shndx == SHN_UNDEF &&
                strncmp(names + symbol->st_name, "cupti", strlen("cupti")) == 0)
                visit(file, names + symbol->st_name, all[i].r_offset, context);
        }
    }
}

/* Leaves a slot alone if it is not bound yet, or if it points into another copy of CUPTI. */
static void change_slot(const struct dl_phdr_info *file, const char *name, uintptr_t offset,
                        void *list)
{
    uintptr_t bound;

    (void)name;
    memcpy(&bound, (const void *)(file->dlpi_addr + offset), sizeof bound);
    for (const struct redirection *entry = list; bound && entry->name; entry++) {
        if (bound == entry->original)
            dynamic_store(file, offset, entry->hook);
    }
}

static int change_slots(struct dl_phdr_info *file, size_t size, void *list)
{
    (void)size;
    visit_imports(file, change_slot, list);
    return 0;
}

bool redirect_cupti(const struct redirection *list)
{
    struct symbol_change change = {list};

    if (dlinfo(cupti.library, RTLD_DI_LINKMAP, &change.library) == 0)
        dl_iterate_phdr(change_symbols, &change);
    /* dlsym also waits for a dlopen in another thread, so we never patch a half-loaded file. */
    if (!change.is_done || (uintptr_t)system_find_function(cupti.library, list->name) != list->hook)
        return false;
    dl_iterate_phdr(change_slots, (void *)list);
    return true;
}

void redirect_new_files(void)
{
}

struct import_search {
    const char *function, *ignored;
    bool is_found;
};

static void compare_import(const struct dl_phdr_info *file, const char *name, uintptr_t offset,
                           void *context)
{
    struct import_search *search = context;

    (void)file, (void)offset;
    search->is_found |= strcmp(name, search->function) == 0;
}

static int search_file(struct dl_phdr_info *file, size_t size, void *context)
{
    struct import_search *search = context;

    (void)size;
    if (!strstr(file->dlpi_name, search->ignored))
        visit_imports(file, compare_import, search);
    return search->is_found;
}

bool some_file_imports(const char *function, const char *ignored)
{
    return dl_iterate_phdr(search_file, &(struct import_search){function, ignored}) != 0;
}
