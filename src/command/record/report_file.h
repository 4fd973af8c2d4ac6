/* Chooses and creates the file that `record` writes. */
#ifndef KYMOPROF_COMMAND_RECORD_REPORT_FILE_H
#define KYMOPROF_COMMAND_RECORD_REPORT_FILE_H

#include "os/output.h"
#include "record/job.h"

/* Creates the report's file. `pattern` is the value of -o, or NULL. */
bool report_file_create(struct output *output, const char *pattern, const struct job *job,
                        bool overwrite, struct error *err);
/* Returns the folder in which each rank of a job writes its file, or NULL for a single file. */
const char *report_file_job_folder(const char *pattern, const struct job *job);

#endif
