/* The parent process, which starts the target and the recorder, waits, and passes signals on. */
#ifndef KYMOPROF_RECORD_SUPERVISE_SUPERVISOR_H
#define KYMOPROF_RECORD_SUPERVISE_SUPERVISOR_H

#include "os/output.h"
#include "record/supervise/recorder_process.h"

struct supervision {
    /* Set by the caller. */
    const struct record_options *options;
    const struct job *job;
    const char *job_folder; /* the folder of all ranks' reports; or NULL */
    struct output *output;  /* committed once the target runs */
    struct delivery delivery;
    struct progress_display display;
    bool keeps_standard_output; /* leave standard output open, to print after the recording */

    int exec_failure;         /* the errno, if the program could not be run */
    int target_wait_status;   /* 0 after attaching */
    uint32_t exit_code;       /* of the target, on Windows */
    int recorder_wait_status; /* nonzero if the recorder crashed or was killed */
    bool abandoned;           /* the user interrupted our wait for the recorder */
    bool misplaced;           /* output_commit failed; the error says where the report is */
    struct recorder_status status;
};

/*
 * Returns false if the target never ran. Afterwards, signals are still blocked, and standard error
 * is the only open stream unless `keeps_standard_output` is set.
 */
bool supervise(struct supervision *supervision, struct error *err);

#endif
