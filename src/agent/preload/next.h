/* The functions that our hooks stand in front of: libc's, or those of a library after ours. */
#ifndef KYMOPROF_AGENT_PRELOAD_NEXT_H
#define KYMOPROF_AGENT_PRELOAD_NEXT_H

#include "agent/agent.h"

#define EXPORTED __attribute__((visibility("default")))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

struct next_function {
    const char *name;
    void *pointer; /* to the variable that gets its address */
};

/* Declares `next_NAME`, which next_find_all sets. It stays NULL where no library has the symbol. */
#define NEXT_SYMBOL(type, name, symbol)                                                            \
    static __typeof__(type) *next_##name;                                                          \
    static const struct next_function entry_##name                                                 \
        __attribute__((used, aligned(sizeof(void *)), section("next_functions"))) = {symbol,       \
                                                                                     &next_##name}
#define NEXT(name) NEXT_SYMBOL(name, name, #name)

extern HIDDEN atomic_bool next_are_found;

void next_find_all(void);
/* Whether the program defines the function itself, so that our hook is never called. */
bool next_is_bypassed(const char *name);

/* Other libraries' constructors call hooks before ours has run, so every hook begins with this. */
static inline void next_prepare(void)
{
    if (UNLIKELY(!atomic_load_explicit(&next_are_found, memory_order_acquire)))
        next_find_all();
}

#endif
