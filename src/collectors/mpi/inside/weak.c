/*
 * A library may test a weak reference to an MPI function to learn whether MPI is present. ld.so
 * binds that reference to our hook, so the library would be misled.
 */
#include "agent/dynamic.h"
#include "agent/hooking/next.h"
#include "collectors/mpi/inside/library.h"

/* Avoids dlsym after startup: inside dl_iterate_phdr it can deadlock with a concurrent dlopen. */
static bool is_missing(const char *name)
{
    return next_are_found ? next_is_missing(name) : !library_find(name, NULL);
}

static void undo(const struct dl_phdr_info *file, struct import import, void *unused)
{
    (void)unused;
    if (import.is_weak &&
        strncmp(import.name + (*import.name == 'P'), "MPI_", strlen("MPI_")) == 0 &&
        import_value(file, import) && is_missing(import.name))
        dynamic_store(file, import.offset, 0);
}

static int undo_in(struct dl_phdr_info *file, size_t size, void *unused)
{
    (void)size, (void)unused;
    if (!(dynamic_value(dynamic_entries(file), DT_FLAGS) & DF_TEXTREL))
        dynamic_visit_imports(file, WITHOUT_PLT, undo, NULL);
    return 0;
}

void weak_references_undo(void)
{
    dl_iterate_phdr(undo_in, NULL);
}

/* Runs as a callback of dl_iterate_phdr, so that no library is loaded or unloaded meanwhile. */
static int find_all(struct dl_phdr_info *file, size_t size, void *unused)
{
    (void)file, (void)size, (void)unused;
    next_find_all();
    return 1;
}

void weak_withdraw_missing(void)
{
    struct caller_state caller = agent_save_caller();

    if (!next_are_found) {
        dl_iterate_phdr(find_all, NULL);
        weak_references_undo();
    }
    agent_restore_caller(caller);
}
