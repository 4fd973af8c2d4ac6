/*
 * The follower adds each fork, exec and exit in the target's process tree to the registry. On Linux
 * it uses perf events, which also carry the samples. On Windows it uses a job object. Call these
 * functions on the recorder's main thread.
 */
#ifndef KYMOPROF_RECORD_FOLLOWER_H
#define KYMOPROF_RECORD_FOLLOWER_H

#include "record/recording.h"

/* Sets `follows_processes` if the system allows it. NULL when memory runs out. */
struct follower *follower_create(struct recording *recording);
/* Called just before the target runs. Returns false, with errno, on a failure. */
bool follower_start(struct follower *follower);
/* Handles the remaining records and writes the last rows. The registry is then complete. */
void follower_stop(struct follower *follower);
void follower_free(struct follower *follower);

#endif
