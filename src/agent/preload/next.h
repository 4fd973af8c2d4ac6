/* The functions that our hooks stand in front of: libc's, or those of a library after ours. */
#ifndef KYMOPROF_AGENT_PRELOAD_NEXT_H
#define KYMOPROF_AGENT_PRELOAD_NEXT_H

#include "agent/agent.h"

#define EXPORTED __attribute__((visibility("default")))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

struct next_function {
    const char *name, *version;
    void *pointer; /* to the variable that gets its address */
};

/*
 * Declares `next_NAME`, which next_find_all sets; it stays NULL where no library has the symbol.
 * `version` is for those whose oldest version dlsym would find.
 */
#define NEXT_SYMBOL(type, name, symbol, version)                                                   \
    static __typeof__(type) *next_##name;                                                          \
    static const struct next_function entry_##name                                                 \
        __attribute__((used, aligned(sizeof(void *)), section("next_functions"))) = {              \
            symbol, version, &next_##name}
#define NEXT(name) NEXT_SYMBOL(name, name, #name, NULL)

extern HIDDEN atomic_bool next_are_found;

/* False for a call from inside the search itself, as when dlsym allocates. */
bool next_find_all(void);

/* Other libraries' constructors call hooks before ours has run, so every hook asks. */
static inline bool next_ready(void)
{
    return __builtin_expect(atomic_load_explicit(&next_are_found, memory_order_acquire), 1) ||
           next_find_all();
}

#endif
