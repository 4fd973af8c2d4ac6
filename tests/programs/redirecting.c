/*
 * redirecting CUPTI BEFORE... -- LATER...
 *
 * Redirects two functions of a real CUPTI with the agent's own code. Each other file is a client,
 * loaded before or after that. Prints what each way of calling returns, and copies the process's
 * mappings to maps-before and maps-after. CUPTI itself is never called: with no driver, 13.2 would
 * crash.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "collectors/cuda/inside/redirect.h"
#include "collectors/cuda/inside/system.h"

enum { MAX_CLIENTS = 8, ENABLE_MARK = 1000, FINALIZE_MARK = 2000 };

/* Defined here, because linking the rest of the agent would need the recorder's shared memory. */
struct cupti cupti;

void *system_find_function(void *library, const char *name)
{
    return dlsym(library, name);
}

static int enable(int kind)
{
    return ENABLE_MARK + kind;
}

static int finalize(void)
{
    return FINALIZE_MARK;
}

static _Noreturn void fail(const char *reason)
{
    fprintf(stderr, "%s\n", reason);
    exit(1);
}

/* Binds lazily. A client that needs immediate binding asks for it in its own link flags. */
static void *load(const char *path)
{
    void *library = dlopen(path, RTLD_LAZY);

    if (!library)
        fail(dlerror());
    return library;
}

static void copy_mappings(const char *path)
{
    FILE *from = fopen("/proc/self/maps", "r"), *to = fopen(path, "w");

    if (!from || !to)
        fail("cannot copy the mappings");
    for (int byte; (byte = getc(from)) != EOF;)
        putc(byte, to);
    fclose(from);
    fclose(to);
}

static void call(const char *label, void *library, const char *enable_name,
                 const char *finalize_name)
{
    int (*their_enable)(int), (*their_finalize)(void);

    *(void **)&their_enable = dlsym(library, enable_name);
    *(void **)&their_finalize = dlsym(library, finalize_name);
    if (!their_enable || !their_finalize)
        fail("a function is missing");
    printf("%s %d %d\n", label, their_enable(CUPTI_ACTIVITY_KIND_MEMCPY), their_finalize());
}

static struct redirection redirection_of(const char *name, uintptr_t hook)
{
    return (struct redirection){name, (uintptr_t)dlsym(cupti.library, name), hook};
}

int main(int count, char **words)
{
    void *earlier[MAX_CLIENTS];
    int earlier_count = 0;

    if (count < 3 || count > MAX_CLIENTS)
        fail("usage: redirecting CUPTI BEFORE... -- LATER...");
    cupti.library = load(words[1]);

    char **paths = words + 2;

    for (; paths[earlier_count] && strcmp(paths[earlier_count], "--") != 0; earlier_count++)
        earlier[earlier_count] = load(paths[earlier_count]);

    const struct redirection list[] = {
        redirection_of("cuptiActivityEnable", (uintptr_t)enable),
        redirection_of("cuptiOfSomeLaterRelease", (uintptr_t)abort),
        redirection_of("cuptiFinalize", (uintptr_t)finalize),
        {0},
    };

    copy_mappings("maps-before");
    if (!redirect_cupti(list))
        fail("redirect_cupti failed");
    copy_mappings("maps-after");
    for (int i = 0; i < count - 2; i++) {
        if (i != earlier_count)
            call(paths[i], i < earlier_count ? earlier[i] : load(paths[i]), "client_enable",
                 "client_finalize");
    }
    call("dlsym", cupti.library, "cuptiActivityEnable", "cuptiFinalize");
    return 0;
}
