/*
 * Shares the sampler's signal with the program, which sees its own action and mask as it set them.
 *
 * SIGURG is ignored by default, so one that outlives our handler, as across an exec, does no harm.
 * It also leaves SIGPROF and the real-time signals to the program.
 */
#ifndef KYMOPROF_AGENT_PRELOAD_SIGNALS_H
#define KYMOPROF_AGENT_PRELOAD_SIGNALS_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#define SAMPLING_SIGNAL SIGURG

/* Installs the handler. */
bool signals_take_over(void);
/* For a thread that may have started with every signal blocked. False if it must stay blocked. */
bool signals_unblock_sampling(void);
/* Whether the program takes our signal for blocked in this thread, though it is open. */
bool signals_seem_blocked(void);
/* Whether some handlers block our signal only because we made them. A jump out would keep that. */
bool signals_may_be_widened(void);
void signals_undo_widening(void);
/* Whether this is a handler on a signal stack that may have no room for our signal too. */
bool signals_are_on_small_stack(void);
/* These go straight to the kernel. The first returns the mask that there was. */
uint64_t signals_block_all(void);
void signals_set_blocked(uint64_t mask);

#endif
