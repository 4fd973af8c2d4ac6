/* The thread that reads the agents' rings, for all collectors that use them. */
#ifndef KYMOPROF_RECORD_RINGS_DRAIN_H
#define KYMOPROF_RECORD_RINGS_DRAIN_H

#include "record/recording.h"

struct agent_drain;

/* NULL, with errno, on a failure. */
struct agent_drain *agent_drain_start(struct recording *recording);
/* Reads what is left, and ends the thread. */
void agent_drain_stop(struct agent_drain *drain);
/* Writes the open spans as unfinished. Call it only after the registry has every process. */
void agent_drain_free(struct agent_drain *drain);

#endif
