/* The coverage messages shared by all collectors that use the agent. */
#ifndef KYMOPROF_COLLECTORS_COMMON_AGENT_COVERAGE_H
#define KYMOPROF_COLLECTORS_COMMON_AGENT_COVERAGE_H

#include "record/ring_reader.h"

#define AGENT_COULD_NOT_CONNECT                                                                    \
    "The agent was loaded but sent nothing: the program ended just then, is static, runs as "      \
    "another user or has another /dev/shm. Link it dynamically, or run kymoprof where it runs."
#define AGENT_DID_NOT_ENTER                                                                                \
    "The agent did not enter it: it or a program that led to it is statically linked, set-uid or "         \
    "not for glibc, or runs under a debugger, Valgrind, a sandbox, another user or another root. Link it " \
    "dynamically, and run kymoprof where it runs."
#ifdef _WIN32
#define AGENT_IS_NOT_IN(variable)                                                                  \
    "Its environment was cleared or changed; pass " variable " and " AREA_VARIABLE " on."
#define AGENT_IS_64_BIT                                                                            \
    "It is a 32-bit program, which the agent can't enter on Windows; build it for 64 bits."
#else
#define AGENT_IS_NOT_IN(variable) "Its " variable " names another tool; unset it."
#define AGENT_IS_64_BIT                                                                            \
    "It is a 32-bit program, and kymoprof was built without a 32-bit agent; install libc6-dev-i386, and build it again."
#endif
#define LOSS_BY_OVERWRITING                                                                                  \
    {                                                                                                        \
        COUNT_MALFORMED, {"overwritten", LOSS_EVENTS, "skips"},                                              \
            "The program wrote over the agent's memory, and records were skipped; look for a stray pointer." \
    }

/* If neither perf events nor any agent saw the process, notes that and returns true. */
bool agent_describe_unseen(const struct recording *recording, const struct process *process,
                           struct coverage *coverage);
/* Mentions the threads that could get no ring, if there are any. */
void agent_describe_ringless(const struct recording *recording, struct coverage *coverage);
/* Returns `partial` if more than 1% of the whole is affected, and otherwise `collected`. */
enum coverage_status status_for_share(int64_t part, int64_t whole);
/* For `doctor`: checks that a preloaded library is present, and that it has a 32-bit build. */
void agent_examine_preloaded(struct examination *exam);

#endif
