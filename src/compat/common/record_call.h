/*
 * A vendor's command line that runs a program. The vendor's command translates its flags into
 * options of `record`, and may print tables or export the report once the recording has ended.
 */
#ifndef KYMOPROF_COMPAT_COMMON_RECORD_CALL_H
#define KYMOPROF_COMPAT_COMMON_RECORD_CALL_H

#include "command/dialect.h"
#include "command/record/command.h"
#include "compat/common/files.h"

struct record_call {
    struct record_hooks hooks; /* first, so that a hook can cast it to the record_call */
    struct arguments *flags;   /* the vendor's command line */
    bool attaches;
    /* Runs after recording, to print or export results. May be NULL. A failure only warns. */
    bool (*conclude)(struct record_call *call, const char *report_path, struct error *err);

    struct arguments options; /* `flags`, translated into options of `record` */
    bool is_temporary, is_out_of_memory;
    struct path_list created_folders;
};

void record_call_init(struct record_call *call, struct arguments *flags);
/* Gives `record` an option. `value` is NULL for a switch. */
void record_call_add(struct record_call *call, const char *name, const char *value);
/* Like record_call_add, but takes the value from a buffer and frees the buffer. */
void record_call_add_and_free(struct record_call *call, const char *name, struct buffer *value);
/* Names the report after the vendor's output `name`. NULL makes the report temporary. */
bool record_call_name(struct record_call *call, const char *name, struct error *err);
/* Creates `folder` and puts the report there. Only `file_pattern` may hold patterns such as %r. */
bool record_call_place(struct record_call *call, const char *folder, const char *file_pattern,
                       struct error *err);
/* Reads hardware counters only for the kernel of exactly this name. */
void record_call_choose_kernel(struct record_call *call, const char *name);
/*
 * Passes on the flags that have a `record_option`, records, frees `call` and returns the exit code.
 * If `ok` is false, prints `err` as a usage error and records nothing.
 */
int record_call_run(struct record_call *call, bool ok, struct error *err);

#endif
