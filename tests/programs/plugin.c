#include "work.h"

KEEP static void PLUGIN_WORK(void)
{
    spin_for(0.15);
}

void plugin_run(void)
{
    PLUGIN_WORK();
}
