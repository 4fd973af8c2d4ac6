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
    bool keeps_standard_output; /* for printing after the recording */

    int exec_failure;         /* the errno, where the program could not be run */
    int target_wait_status;   /* 0 after attaching */
    uint32_t exit_code;       /* of the target, on Windows */
    int recorder_wait_status; /* not 0 if it died */
    bool abandoned;           /* the user would not wait for the recorder */
    bool misplaced;           /* the report could not get its name; the error says where it is */
    struct recorder_status status;
};

/* Returns false if the target never ran. Leaves signals blocked and only standard error open. */
bool supervise(struct supervision *supervision, struct error *err);

#endif
