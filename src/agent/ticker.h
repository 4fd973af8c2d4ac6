/*
 * A thread that flushes a vendor's library often enough that a kill loses under a second. It blocks
 * all signals, and stops before the program's exit tears that library down.
 */
#ifndef KYMOPROF_AGENT_TICKER_H
#define KYMOPROF_AGENT_TICKER_H

#include <stdatomic.h>
#include <stdbool.h>

enum { TICK_NS = 200000000 };

/* Set `tick`, and zero the rest. */
struct ticker {
    bool (*tick)(void); /* called periodically; returns false to end the thread */
    _Atomic int owner;  /* the pid that started it; a forked child has no such thread */
    atomic_bool is_ticking, is_finished;
};

bool ticker_start(struct ticker *ticker);
/* Arranges for `handler` to be called at the exit, while the other threads still run. */
void ticker_at_exit(void (*handler)(void));
/*
 * Stops the ticker, from an exit handler. Returns false if the vendor's library must not be called:
 * in a forked child, or if a tick is stuck.
 */
bool ticker_finish(struct ticker *ticker);

#endif
