/* The toy library loads the file that TOY_TOOL_PATH names, and calls this function in it. */
#include "agent/thread_ring.h"
#include "collectors/toy/wire.h"

AGENT_EXPORT void toy_tool_set_level(int64_t level);

void toy_tool_set_level(int64_t level)
{
    struct toy_record record = {.header.kind = RECORD_TOY_LEVEL, .level = level};
    struct ring_header *ring = agent_start() ? ring_of_this_thread() : NULL;

    if (!ring)
        return;
    record.header.time = agent_time();
    ring_write(ring, &record, sizeof record, FROM_TOY);
}
