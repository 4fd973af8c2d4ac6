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

/* Leaves a slot alone if it is not bound yet, or if it points into another copy of CUPTI. */
static void change_slot(const struct dl_phdr_info *file, struct import import, void *list)
{
    uintptr_t bound =
        strncmp(import.name, "cupti", strlen("cupti")) == 0 ? import_value(file, import) : 0;

    for (const struct redirection *entry = list; bound && entry->name; entry++) {
        if (bound == entry->original)
            dynamic_store(file, import.offset, entry->hook);
    }
}

static int change_slots(struct dl_phdr_info *file, size_t size, void *list)
{
    (void)size;
    dynamic_visit_imports(file, WITH_PLT, change_slot, list);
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

static void compare_import(const struct dl_phdr_info *file, struct import import, void *context)
{
    struct import_search *search = context;

    (void)file;
    search->is_found |= strcmp(import.name, search->function) == 0;
}

static int search_file(struct dl_phdr_info *file, size_t size, void *context)
{
    struct import_search *search = context;

    (void)size;
    if (!strstr(file->dlpi_name, search->ignored))
        dynamic_visit_imports(file, WITH_PLT, compare_import, search);
    return search->is_found;
}

bool some_file_imports(const char *function, const char *ignored)
{
    return dl_iterate_phdr(search_file, &(struct import_search){function, ignored}) != 0;
}
