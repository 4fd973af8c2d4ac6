/* The coverage that the collectors of the preloaded agent have in common. */
#ifndef KYMOPROF_COLLECTORS_COMMON_PRELOAD_DESCRIBE_H
#define KYMOPROF_COLLECTORS_COMMON_PRELOAD_DESCRIBE_H

#include "collectors/common/agent_coverage.h"
#include "collectors/common/preload/reader.h"

#define SANDBOX_WORDING(consequence)                                                                           \
    "{process entered|processes entered} a seccomp sandbox that forbids what the agent needs, so " consequence \
    "; turn the sandbox off while you record."

/* Entries for a table of losses. */
#define LOSS_BY_FULL_RING(source, consequence)                                                      \
    {                                                                                               \
        STACK_COUNT(source, STACKS_DROPPED), {"dropped", LOSS_EVENTS, "records"},                   \
            "{record was|records were} dropped, as the recorder stood still for 100 ms" consequence \
            "; give it a CPU of its own, or write the report to a faster disk."                     \
    }
#define LOSS_BY_SANDBOX(index, consequence)                                                        \
    {                                                                                              \
        index, {"sandbox", LOSS_BLIND_SPOT, "processes"}, SANDBOX_WORDING(consequence)             \
    }

/* Returns false, and notes the reason, if the agent did not enter the process. */
bool preload_describe_entry(const struct recording *recording, const struct process *process,
                            struct coverage *coverage);
void preload_describe_cut_stacks(const _Atomic int64_t *counts, unsigned source,
                                 struct coverage *coverage);
/* Notes how many code addresses got no source line, and why. */
void preload_describe_naming(const struct recording *recording, struct coverage *coverage);

#endif
