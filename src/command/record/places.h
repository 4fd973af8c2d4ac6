/* The places where `record` runs. Each returns its exit code, or raises the target's signal. */
#ifndef KYMOPROF_COMMAND_RECORD_PLACES_H
#define KYMOPROF_COMMAND_RECORD_PLACES_H

#include "command/record/options.h"
#include "record/supervise/supervisor.h"

/* Tells a rank that --launcher started it. */
#define GATHERED_OPTION "gathered"

/* Runs the program, or its launcher. If that never ran, prints why and returns false. */
bool supervise_program(struct arguments *arguments, struct supervision *supervision, int *code);
int record_on_this_host(struct arguments *arguments, struct supervision *supervision);
/* For a rank under --launcher. It opens the output itself, as a connection to the gatherer. */
int record_as_rank(struct arguments *arguments, struct supervision *supervision);
int run_unrecorded(char *const *program);
int record_over_ssh(struct arguments *arguments, struct supervision *supervision);

#endif
