/* The ways to run `record`. Each returns an exit code, or raises the target's fatal signal. */
#ifndef KYMOPROF_COMMAND_RECORD_PLACES_H
#define KYMOPROF_COMMAND_RECORD_PLACES_H

#include "command/record/options.h"
#include "record/supervise/supervisor.h"

/* Tells a rank that --launcher started it. */
#define GATHERED_OPTION "gathered"

/* Records the program or its launcher. On failure, prints why, sets `code` and returns false. */
bool supervise_program(struct arguments *arguments, struct supervision *supervision, int *code);
int record_on_this_host(struct arguments *arguments, struct supervision *supervision);
/* Records one rank of --launcher. Connects to the gatherer, and sends the report there. */
int record_as_rank(struct arguments *arguments, struct supervision *supervision);
int run_unrecorded(char *const *program);
int record_over_ssh(struct arguments *arguments, struct supervision *supervision);

#endif
