/*
 * Enters each fork, exec and exit of the target's tree in the registry, as the system announces it.
 * Linux does so through perf events, and the same events then carry the samples. Windows does so
 * through a job object. For the recorder's main thread.
 */
#ifndef KYMOPROF_RECORD_FOLLOWER_H
#define KYMOPROF_RECORD_FOLLOWER_H

#include "record/recording.h"

/* Sets `follows_processes` if the system allows it. NULL when memory runs out. */
struct follower *follower_create(struct recording *recording);
/* Called just before the target runs. Returns false, with errno, on a failure. */
bool follower_start(struct follower *follower);
/* Handles the remaining records, and writes the last rows. Every process is then in the registry.
 */
void follower_stop(struct follower *follower);
void follower_free(struct follower *follower);

#endif
