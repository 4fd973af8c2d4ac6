/* Runs `record` for our command line, for a vendor's such as nsys, and on the host of --ssh. */
#ifndef KYMOPROF_COMMAND_RECORD_COMMAND_H
#define KYMOPROF_COMMAND_RECORD_COMMAND_H

#include "command/command.h"

/* How a vendor's command line changes a recording. Any pointer may be NULL. */
struct record_hooks {
    const char *force_flag;     /* the vendor's spelling of -f */
    bool needs_standard_output; /* if false, we close our stdout after starting the target */
    /* Returns false to prevent the launch. */
    bool (*before_launch)(struct record_hooks *hooks, const char *report_path, struct error *err);
    /* Runs once the report is written, before `record` exits with the target's status. */
    void (*after_recording)(struct record_hooks *hooks, const char *report_path);
};

extern const struct option record_option_table[];
/* The name and options of `record` without its help, for callers that are not the command line. */
extern const struct command record_syntax;

/* Returns the exit code, or raises the signal that ended the target. */
int record_run(struct arguments *arguments);

/* On the host of --ssh, kymoprof is started with this word in place of a command. */
#define FORWARDER_WORD "forwarder"
int run_forwarder(void);

#endif
