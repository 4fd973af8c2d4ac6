/* What `record` says and does at its end. */
#ifndef KYMOPROF_COMMAND_RECORD_CLOSING_H
#define KYMOPROF_COMMAND_RECORD_CLOSING_H

#include "command/record/command.h"
#include "record/supervise/supervisor.h"

/* Prints a failure that came before the launch. This and the next return the exit code. */
int closing_fail(const struct error *err);
/* Prints the closing message, runs the hook if there is one, and ends as the target did. */
int closing_conclude(const struct supervision *supervision, bool is_quiet,
                     struct record_hooks *hooks);
void closing_run_hook(struct record_hooks *hooks, const char *path);
/* Returns the exit code of a wait status, or raises the signal that the status names. */
int closing_end_as(int wait_status);
/* Where the report ended up. */
const char *closing_report_path(const struct supervision *supervision);

#endif
