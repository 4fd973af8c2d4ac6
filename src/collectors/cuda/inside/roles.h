/* Which of CUDA's calls are recorded, and the role that gives a call special handling. */
#ifndef KYMOPROF_COLLECTORS_CUDA_INSIDE_ROLES_H
#define KYMOPROF_COLLECTORS_CUDA_INSIDE_ROLES_H

#include "agent/device.h"

enum role {
    ROLE_UNLISTED,
    ROLE_PLAIN,
    ROLE_POLLS,
    ROLE_WAITS_IN_STREAM,
    /* Calls with this role or a later one get a callback. */
    ROLE_BLOCKS,
    ROLE_WAITS_FOR_DEVICE,
    ROLE_WAITS_FOR_STREAM,
    ROLE_WAITS_FOR_EVENT,
    ROLE_MAKES_GRAPH,
    ROLE_MAKES_CONDITION,
    ROLE_STARTS_CAPTURE,
    ROLE_STOPS_CAPTURE,
    ROLE_RESETS,
};

static inline bool role_synchronizes(enum role role)
{
    return role >= ROLE_WAITS_FOR_DEVICE && role <= ROLE_WAITS_FOR_EVENT;
}

static inline bool role_blocks(enum role role)
{
    return role == ROLE_BLOCKS || role_synchronizes(role);
}

/* `name` has no version or suffix. Examples are cudaLaunchKernel and cuMemAlloc. */
enum role role_of(enum device_api api, struct device_name name);

#endif
