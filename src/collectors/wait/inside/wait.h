/*
 * Times a call that may block. The stack is sent before the call, so that a hung thread's stack is
 * known. During the call the thread does not count as inside the agent, as a longjmp or a
 * cancellation may leave the call.
 */
#ifndef KYMOPROF_COLLECTORS_WAIT_INSIDE_WAIT_H
#define KYMOPROF_COLLECTORS_WAIT_INSIDE_WAIT_H

#include "agent/preload/thread.h"

/*
 * Every hooked function takes at most this many words, none of them a floating-point number, and
 * returns one. In the x86 calling conventions, passing more than it takes does no harm.
 */
#define WORDS long a, long b, long c, long d, long e, long f, long g
#define PASS_WORDS a, b, c, d, e, f, g

typedef long blocking_function(WORDS);

/* Call wait_end only if wait_begin returned true. Both functions keep errno. */
bool wait_begin(const char *name, const struct call_site *site);
void wait_end(void);
/* Fails with ENOSYS, in place of a function that this libc lacks. */
long wait_lack_function(void);

/*
 * Defines the hook for `name`, which times `function`. `shortcut` is a statement that runs first.
 * It can test the arguments `a` to `g`, and return early if the call won't block.
 */
#define TIMING_HOOK(name, function, shown_name, shortcut)                                          \
    EXPORTED blocking_function hook_##name __asm__(#name);                                         \
    long hook_##name(WORDS)                                                                        \
    {                                                                                              \
        struct call_site site = CALL_SITE();                                                       \
        blocking_function *next = (next_prepare(), function);                                      \
                                                                                                   \
        if (!next)                                                                                 \
            return wait_lack_function();                                                           \
        if (process.has_looked && !(process.tasks & TASK_WAIT))                                    \
            return next(PASS_WORDS);                                                               \
        shortcut;                                                                                  \
        if (!wait_begin(shown_name, &site))                                                        \
            return next(PASS_WORDS);                                                               \
                                                                                                   \
        long result = next(PASS_WORDS);                                                            \
                                                                                                   \
        wait_end();                                                                                \
        return result;                                                                             \
    }

#define BLOCKING_HOOK(name, shown_name, shortcut)                                                  \
    NEXT_SYMBOL(blocking_function, name, #name);                                                   \
    TIMING_HOOK(name, next_##name, shown_name, shortcut)
/* Times a function that our loader already hooks, such as `system`. `function` is that hook. */
#define BLOCKING_OWN(name, function)                                                               \
    TIMING_HOOK(name, (blocking_function *)(void (*)(void))(function), #name, (void)0)
#define BLOCKING(name) BLOCKING_HOOK(name, #name, (void)0)
/* Times an alias of a function, and shows it under the name `shown`. */
#define BLOCKING_AS(name, shown) BLOCKING_HOOK(name, #shown, (void)0)
#define BLOCKING_UNLESS(name, shown, condition)                                                    \
    BLOCKING_HOOK(name, #shown, if (condition) return next(PASS_WORDS))

#endif
