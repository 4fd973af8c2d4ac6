/*
 * The steps that ncu and nvprof share. Each tool either runs a program or imports a file, keeps a
 * report only if asked to, and prints its results to a standard stream or to --log-file.
 */
#ifndef KYMOPROF_COMPAT_COMMON_LOG_FILE_H
#define KYMOPROF_COMPAT_COMMON_LOG_FILE_H

#include "compat/common/record_call.h"

struct log_file_run {
    struct record_call call; /* must be initialised even for log_file_import */
    FILE *stream;            /* where results go by default */
    bool (*print)(struct arguments *flags, struct report *report, FILE *out, struct error *err);

    struct buffer log_pattern; /* empty unless --log-file names a file */
};

/*
 * Prints the results read from file `name`, and returns the exit code. If `ok` is false, only
 * prints `err` as a usage error.
 */
int log_file_import(struct log_file_run *run, const char *name, bool ok, struct error *err);
/*
 * Like log_file_import, but records first. If `name` is given, the report is kept, and results are
 * printed only with `asked_for` or --log-file.
 */
int log_file_record(struct log_file_run *run, const char *name, bool asked_for, bool ok,
                    struct error *err);

#endif
