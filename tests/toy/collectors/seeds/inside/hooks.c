/* Intercepts libc's srand. */
#include <stdlib.h>

#include "agent/hooking/next.h"
#include "agent/thread_ring.h"
#include "collectors/seeds/wire.h"

NEXT(srand);

/*
 * Hooks also call this function, because another library's constructor may call a hook before our
 * constructor has run.
 */
static __attribute__((constructor)) void prepare(void)
{
    agent.ring_kind = OWN_RING_KIND(FROM_SEEDS);
    next_prepare();
}

EXPORTED void srand(unsigned seed)
{
    prepare();

    struct ring_header *ring = agent_start() ? ring_of_this_thread() : NULL;
    struct seed_record record = {{.kind = RECORD_SEED, .time = agent_time()}, seed};

    if (ring)
        ring_write(ring, &record, sizeof record, FROM_SEEDS);
    next_srand(seed);
}
