/*
 * Looks symbols up as dlsym(RTLD_NEXT) would. dlsym itself won't do: it allocates, and the first
 * hook to run may have been called by an allocator that is still starting, with its lock held.
 */
#include "agent/hooking/next.h"

#include "agent/dynamic.h"
#include "agent/symbol_table.h"

/* ld.so's list of loaded files. */
#pragma weak _r_debug

enum { LARGEST_HEADER_BYTES = 1 << 20 };

/* The linker defines these as the bounds of the section. */
extern HIDDEN const struct next_function __start_next_functions[], __stop_next_functions[];
extern HIDDEN const ElfW(Ehdr) __ehdr_start;

#define FOR_EACH_NEXT(entry)                                                                       \
    for (const struct next_function *(entry) = __start_next_functions;                             \
         (entry) != __stop_next_functions; (entry)++)

atomic_bool next_are_found;

static uintptr_t found_address(const struct next_function *entry)
{
    uintptr_t address;

    memcpy(&address, entry->pointer, sizeof address);
    return address;
}

static void search(const struct link_map *library)
{
    struct symbol_table table = symbol_table_of(library);

    FOR_EACH_NEXT (entry) {
        uintptr_t address = found_address(entry);

        table.wanted_hiding = entry->kind == NEXT_OLDEST_VERSION ? HIDDEN_VERSION : 0;
        address = address ? address : symbol_address(&table, entry->name);
        table.wanted_hiding = 0;
        address = address ? address : symbol_address(&table, entry->name);
        memcpy(entry->pointer, &address, sizeof address);
    }
}

/*
 * Gives the symbol table its original protection plus `extra`, such as PROT_WRITE. Fails unless the
 * table is in the file's first segment, and that segment is read-only.
 */
static bool protect_symbols(const ElfW(Ehdr) * file, const struct symbol_table *table, int extra)
{
    const ElfW(Phdr) *first = (const void *)((const char *)file + file->e_phoff);

    while (first->p_type != PT_LOAD)
        first++;
    return (uintptr_t)table->symbols - (uintptr_t)file < first->p_memsz &&
           !(first->p_flags & PF_W) &&
           syscall(SYS_mprotect, file, (size_t)first->p_memsz,
                   PROT_READ | (first->p_flags & PF_X ? PROT_EXEC : 0) | extra) == 0;
}

/*
 * Hides the hooks whose function no library defines. Such a hook would shadow a definition that is
 * loaded later, such as a library's own operator new. ld.so skips a symbol whose value is 0.
 */
static void withdraw_idle_hooks(const struct link_map *own)
{
    struct symbol_table table = symbol_table_of(own);
    bool is_writable = false;

    FOR_EACH_NEXT (entry) {
        uint32_t index = found_address(entry) ? 0 : symbol_index(&table, entry->name);

        if (index &&
            (is_writable || (is_writable = protect_symbols(&__ehdr_start, &table, PROT_WRITE))))
            ((ElfW(Sym) *)table.symbols)[index].st_value = 0;
    }
    if (is_writable)
        protect_symbols(&__ehdr_start, &table, 0);
}

/* No lock is needed: pthread_create is hooked, so this runs before there is a second thread. */
void next_find_all(void)
{
    const struct link_map *own = NULL;

    for (const struct link_map *library = _r_debug.r_map; library; library = library->l_next) {
        if (own)
            search(library);
        else if (library->l_ld == _DYNAMIC)
            own = library;
    }
    next_are_found = true;
    if (own)
        withdraw_idle_hooks(own);
}

/*
 * Points a library's symbols at our hooks. It changes a symbol only if the hook's `next_NAME` is
 * that very definition, as a hook could otherwise end up calling itself.
 */
static void redirect_in(const struct link_map *library, const struct symbol_table *own,
                        bool with_mappings)
{
    struct symbol_table table = symbol_table_of(library);
    const ElfW(Ehdr) *file = (const void *)library->l_addr;

    /* A prelinked library has a bias of 0, so its ELF header is not at that address. */
    if (!file || !table.symbols ||
        (uintptr_t)table.symbols - library->l_addr > LARGEST_HEADER_BYTES ||
        !protect_symbols(file, &table, PROT_WRITE))
        return;
    FOR_EACH_NEXT (entry) {
        bool is_wanted = entry->kind == NEXT_REDIRECTED ||
                         (entry->kind == NEXT_REDIRECTED_MAPPING && with_mappings);
        uint32_t index = is_wanted ? symbol_index(&table, entry->name) : 0;
        ElfW(Sym) *symbol = (ElfW(Sym) *)&table.symbols[index];

        if (index && table.bias + symbol->st_value == found_address(entry) &&
            symbol_index(own, entry->name))
            symbol->st_value = symbol_address(own, entry->name) - table.bias;
    }
    protect_symbols(file, &table, 0);
}

static bool is_libc(const struct link_map *library)
{
    const char *name = library->l_name;

    for (const char *next = name; *next; next++)
        name = *next == '/' ? next + 1 : name;
    return symbol_names_match(name, "libc.so.6");
}

void next_redirect(bool with_mappings)
{
    struct symbol_table own = {0};

    for (const struct link_map *library = _r_debug.r_map; library; library = library->l_next) {
        if (library->l_ld == _DYNAMIC)
            own = symbol_table_of(library);
        else if (own.symbols && is_libc(library))
            redirect_in(library, &own, with_mappings);
    }
}

static void bind_to_libc(const struct dl_phdr_info *own, struct import import, void *context)
{
    const struct link_map *libc = context;
    uintptr_t bound = import_value(own, import);

    /* Skip an import already bound to libc, whose code lies between its symbols and `l_ld`. */
    if (bound > (uintptr_t)dynamic_table(libc->l_ld, libc->l_addr, DT_SYMTAB) &&
        bound < (uintptr_t)libc->l_ld)
        return;

    struct symbol_table theirs = symbol_table_of(libc);
    unsigned type = ELF64_ST_TYPE(theirs.symbols[symbol_index(&theirs, import.name)].st_info);

    /* Rebind only functions, as a variable such as `environ` may live in the program. */
    if ((type == STT_FUNC || type == STT_GNU_IFUNC) &&
        symbol_address(&theirs, import.name) != bound)
        dynamic_store(own, import.offset, symbol_address(&theirs, import.name));
}

void next_bind_own_calls(void)
{
    struct dl_phdr_info own;

    /* Set each field: an initialiser could call memset before a sanitizer is ready for it. */
    own.dlpi_addr = (uintptr_t)&__ehdr_start;
    own.dlpi_phdr = (const void *)(own.dlpi_addr + __ehdr_start.e_phoff);
    own.dlpi_phnum = __ehdr_start.e_phnum;
    for (struct link_map *library = _r_debug.r_map; library; library = library->l_next) {
        if (is_libc(library))
            dynamic_visit_imports(&own, WITH_PLT, bind_to_libc, library);
    }
}

bool next_is_missing(const char *name)
{
    FOR_EACH_NEXT (entry) {
        if (strcmp(entry->name, name) == 0)
            return !found_address(entry);
    }
    return false;
}

bool next_is_bypassed(const char *name)
{
    for (const struct link_map *library = _r_debug.r_map; library && library->l_ld != _DYNAMIC;
         library = library->l_next) {
        struct symbol_table table = symbol_table_of(library);

        if (symbol_address(&table, name))
            return true;
    }
    return false;
}
