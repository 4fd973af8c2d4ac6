/*
 * A cache of the stacks that reach a hook again and again, which then need no walk. A stack is
 * guessed from its innermost frames. The guess is then verified by checking that every word that
 * the original walk depended on is unchanged.
 */
#ifndef KYMOPROF_AGENT_PRELOAD_STACK_CACHE_H
#define KYMOPROF_AGENT_PRELOAD_STACK_CACHE_H

#include "agent/preload/native.h"

enum {
    STACK_CACHE_BITS = 10,
    STACK_CACHE_CHECKS = 8192,
    STACK_CACHE_PATIENCE = 4,
};

struct cached_stack {
    uint64_t hash;
    struct call_site at; /* `at.frame_pointer` is 0 if the walk didn't use it */
    uint16_t first_check, check_count;
    uint16_t round;    /* the entry is valid only while this equals the cache's round */
    uint16_t patience; /* misses left before this stack is evicted */
};

/* A zeroed cache is empty. */
struct stack_cache {
    uint16_t round, check_count;
    struct cached_stack places[1 << STACK_CACHE_BITS];
    struct stack_check checks[STACK_CACHE_CHECKS];
};

void stack_cache_forget(struct stack_cache *stacks);
/* The slow half of stack_cache_identify. */
uint64_t stack_cache_walk(struct stack_cache *stacks, struct cached_stack *place,
                          struct native_stack *native, const struct call_site *site);

/* Guesses where the function at `site` will return to. A wrong guess only causes a cache miss. */
static ALWAYS_INLINE uintptr_t stack_cache_guess_caller(struct native_stack *native,
                                                        const struct call_site *site)
{
    const struct quick_rule *rule = native_quick_rule(native, site->address);
    uintptr_t above =
        rule->frame_offset +
        (rule->kind == QUICK_FROM_FRAME_POINTER ? site->frame_pointer : site->stack_pointer);
    uintptr_t caller = 0;

    if (native->own.readable_from && site->stack_pointer >= native->own.readable_from &&
        above >= site->stack_pointer + sizeof caller && above <= native->own.top)
        memcpy(&caller, (const void *)(above - sizeof caller), sizeof caller);
    return caller;
}

/* Returns the same hash as native_walk_from_hook. A cache hit leaves `native` unchanged. */
static ALWAYS_INLINE uint64_t stack_cache_identify(struct stack_cache *stacks,
                                                   struct native_stack *native,
                                                   const struct call_site *site)
{
    uint32_t key = (uint32_t)(stack_cache_guess_caller(native, site) * 31 + site->address +
                              (site->stack_pointer << 8));
    struct cached_stack *known = &stacks->places[key * 0x9e3779b1u >> (32 - STACK_CACHE_BITS)];

    if (known->at.address != site->address || known->at.stack_pointer != site->stack_pointer ||
        known->round != stacks->round ||
        (known->at.frame_pointer && known->at.frame_pointer != site->frame_pointer) ||
        !stack_checks_pass(stacks->checks + known->first_check, known->check_count))
        return stack_cache_walk(stacks, known, native, site);
    known->patience = STACK_CACHE_PATIENCE;
    return known->hash;
}

#endif
