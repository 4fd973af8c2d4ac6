#include "agent/preload/stack_cache.h"

enum { MOST_CHECKS_OF_A_STACK = STACK_CACHE_CHECKS / 32 };

void stack_cache_forget(struct stack_cache *stacks)
{
    stacks->check_count = 0;
    if (++stacks->round == 0)
        memset(stacks->places, 0, sizeof stacks->places);
}

uint64_t stack_cache_walk(struct stack_cache *stacks, struct cached_stack *place,
                          struct native_stack *native, const struct call_site *site)
{
    uint64_t hash = native_walk_from_hook(native, site);

    if (!hash)
        return 0;
    if (place->patience > 0 && place->round == stacks->round) {
        place->patience--;
        return hash;
    }

    const struct native_frame *innermost = &native->frames[native->count - 1];
    uint32_t count = innermost->check_count;

    /* Saving costs as much as a walk, so save a stack only if it also had the last miss here. */
    if (place->hash != hash || count > MOST_CHECKS_OF_A_STACK) {
        *place = (struct cached_stack){hash};
        return hash;
    }
    if (stacks->check_count + count > STACK_CACHE_CHECKS)
        stack_cache_forget(stacks);
    *place = (struct cached_stack){
        hash, *site, stacks->check_count, (uint16_t)count, stacks->round, STACK_CACHE_PATIENCE};
    place->at.frame_pointer = innermost->needs_frame_pointer ? site->frame_pointer : 0;
    memcpy(stacks->checks + place->first_check, native->checks, count * sizeof *native->checks);
    stacks->check_count = (uint16_t)(place->first_check + count);
    return hash;
}
