/* The messages and the exit status with which `record` ends. */
#ifndef KYMOPROF_COMMAND_RECORD_CLOSING_H
#define KYMOPROF_COMMAND_RECORD_CLOSING_H

#include "command/record/command.h"
#include "record/supervise/supervisor.h"

/* Prints and logs a failure from before the launch, and returns the exit code. */
int closing_fail(const struct error *err);
/* Prints the summary, runs the `after_recording` hook if any, and ends as closing_end_as does. */
int closing_conclude(const struct supervision *supervision, bool is_quiet,
                     struct record_hooks *hooks);
void closing_run_hook(struct record_hooks *hooks, const char *path);
/* Returns the exit code of a wait status, or raises the signal that the status names. */
int closing_end_as(int wait_status);
/* Returns the report's final path, which differs from -o if the file had to move. */
const char *closing_report_path(const struct supervision *supervision);

#endif
