/*
 * Redirection changes each module's import table. CUPTI's export table can't point to our hooks, as
 * its entries are 32-bit offsets. A module that is loaded later is therefore changed at the next
 * tick, and GetProcAddress still returns CUPTI's real functions.
 */
#include "collectors/cuda/inside/redirect.h"

#include "agent/windows/imports.h"

#include <psapi.h>

#define CUPTI_PREFIX "cupti64_"

enum { MAX_MODULES = 2048 };

static const struct redirection *redirections;

static void redirect_import(void *unused, const char *name, uintptr_t *slot)
{
    (void)unused, (void)name;
    for (const struct redirection *entry = redirections; entry->name; entry++) {
        if (entry->original && *slot == entry->original)
            imports_store(slot, entry->hook);
    }
}

/* `ignored` may be NULL. */
static void visit_modules(const char *ignored, import_visitor *visit, void *context)
{
    static HMODULE modules[MAX_MODULES];
    char path[MAX_PATH];
    DWORD size = 0;

    EnumProcessModules(GetCurrentProcess(), modules, sizeof modules, &size);
    for (size_t i = 0; i < size / sizeof(HMODULE) && i < MAX_MODULES; i++) {
        HMODULE held;

        /* Takes a reference, as another thread may be unloading the module. */
        if (!GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, (wchar_t *)modules[i],
                                &held))
            continue;
        if (!ignored || !GetModuleBaseNameA(GetCurrentProcess(), held, path, sizeof path) ||
            !strstr(path, ignored))
            imports_visit(held, CUPTI_PREFIX, visit, context);
        FreeLibrary(held);
    }
}

void redirect_new_files(void)
{
    if (redirections)
        visit_modules(NULL, redirect_import, NULL);
}

bool redirect_cupti(const struct redirection *list)
{
    redirections = list;
    redirect_new_files();
    return true;
}

static void look_for(void *wanted, const char *name, uintptr_t *slot)
{
    const char **missing = wanted;

    (void)slot;
    if (*missing && strcmp(name, *missing) == 0)
        *missing = NULL;
}

bool some_file_imports(const char *function, const char *ignored)
{
    visit_modules(ignored, look_for, (void *)&function);
    return function == NULL;
}
