/* Finds, drains and recycles the rings of all agents. Not thread-safe. */
#ifndef KYMOPROF_RECORD_RINGS_RINGS_H
#define KYMOPROF_RECORD_RINGS_RINGS_H

#include "record/recording.h"

struct agent_rings;

struct agent_rings *agent_rings_create(struct recording *recording);
/* Reads all that the agents have published. Returns true if the next round should come soon. */
bool agent_rings_drain(struct agent_rings *rings);
/* Hands rows to the writer, including ranges and calls that have stayed open for a while. */
void agent_rings_flush(struct agent_rings *rings);
/* Also writes the spans that are still open, as unfinished. */
void agent_rings_free(struct agent_rings *rings);

#endif
