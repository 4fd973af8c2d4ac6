#include <stdlib.h>

#include "work.h"

static void *volatile last;

KEEP static void PLUGIN_WORK(void)
{
    spin_for(0.15);
}

void plugin_run(void)
{
    PLUGIN_WORK();
}

KEEP static void PLUGIN_ALLOCATION(void)
{
    last = malloc(1000);
}

void allocate(void)
{
    /* Repeat often enough for the agent to cache the stack. */
    for (volatile int i = 0; i < 10; i++)
        PLUGIN_ALLOCATION();
}
