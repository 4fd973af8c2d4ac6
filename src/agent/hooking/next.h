/* Finds the real functions that our hooks call, in libc or in another library loaded after ours. */
#ifndef KYMOPROF_AGENT_HOOKING_NEXT_H
#define KYMOPROF_AGENT_HOOKING_NEXT_H

#include "agent/agent.h"

#define EXPORTED AGENT_EXPORT
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

enum next_kind {
    NEXT_PLAIN,
    NEXT_OLDEST_VERSION,
    /* next_redirect changes the symbols of these two kinds. */
    NEXT_REDIRECTED,
    NEXT_REDIRECTED_MAPPING,
};

struct next_function {
    const char *name;
    void *pointer; /* points to `next_NAME`, which receives the function's address */
    uintptr_t kind;
};

/* Declares `next_NAME`, which next_find_all sets. It stays NULL where no library has the symbol. */
#define NEXT_OF_KIND(kind, type, name, symbol)                                                     \
    static __typeof__(type) *next_##name;                                                          \
    static const struct next_function entry_##name __attribute__((                                 \
        used, aligned(sizeof(void *)), section("next_functions"))) = {symbol, &next_##name, kind}
#define NEXT_SYMBOL(type, name, symbol) NEXT_OF_KIND(NEXT_PLAIN, type, name, symbol)
#define NEXT(name) NEXT_SYMBOL(name, name, #name)
#define NEXT_OLDEST(type, name, symbol) NEXT_OF_KIND(NEXT_OLDEST_VERSION, type, name, symbol)
/* Like NEXT_SYMBOL, but the hook also catches code that looks the function up in libc directly. */
#define NEXT_SYMBOL_EVERYWHERE(type, name, symbol) NEXT_OF_KIND(NEXT_REDIRECTED, type, name, symbol)
#define NEXT_EVERYWHERE(name) NEXT_SYMBOL_EVERYWHERE(name, name, #name)

/* Declares `next_NAME` and `hook_NAME`. The hook is exported as NAME, with a type of our choice. */
#define HOOK_WITH_TYPE(type, name)                                                                 \
    NEXT_SYMBOL(type, name, #name);                                                                \
    EXPORTED __typeof__(type) hook_##name __asm__(#name)

extern HIDDEN atomic_bool next_are_found;

void next_find_all(void);
/*
 * Points libc's own symbols at our hooks. This catches plug-ins opened with RTLD_DEEPBIND, and
 * dlsym on libc's handle, which Python's ctypes uses.
 */
void next_redirect(bool with_mappings);
/*
 * Binds our own calls directly to libc, bypassing any library that interposes on libc. A sanitizer
 * would find races in our memcpy, and libfaketime would stop our clock.
 */
void next_bind_own_calls(void);
/* Whether we hook `name` but no library defines it. Call next_find_all first. */
bool next_is_missing(const char *name);
/* Whether the program defines the function itself, so that our hook is never called. */
bool next_is_bypassed(const char *name);

/* Every hook calls this first, as other libraries' constructors may run before ours. */
static inline void next_prepare(void)
{
    if (UNLIKELY(!atomic_load_explicit(&next_are_found, memory_order_acquire)))
        next_find_all();
}

/* The real function that our hook NAME wraps. Looks it up first if needed. */
#define REAL(name) (next_prepare(), next_##name)

#endif
