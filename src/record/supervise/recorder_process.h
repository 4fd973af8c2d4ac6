/* Runs the recorder in its own process, so that a crash can't end the target or the supervisor. */
#ifndef KYMOPROF_RECORD_SUPERVISE_RECORDER_PROCESS_H
#define KYMOPROF_RECORD_SUPERVISE_RECORDER_PROCESS_H

#include "record/supervise/recorder.h"

/* Shows the recorder's status to the user. */
struct progress_display {
    /* Called a few times a second. A NULL `status` hides the display. `show` itself may be NULL. */
    void (*show)(void *context, const struct recorder_status *status);
    /* Points to shared memory, so that the recorder can call `show` if the parent is killed. */
    void *context;
    int fd;           /* a descriptor that `show` needs, or -1 */
    bool is_lifeline; /* if `fd` hangs up, recording ends and the target runs on */
};

struct recorder_process {
    int pid;
    int fd; /* readable once the recorder has ended */
};

/* All signals must be blocked. Once this call succeeds, the caller can let the target run. */
bool recorder_process_start(struct recorder_process *process, const struct recorder_setup *setup,
                            const struct progress_display *display, struct error *err);
/* Asks the recorder to complete the report. `end` is NULL if the target is still running. */
void recorder_process_finish(struct recorder_process *process, const struct target_end *end);
/* Continues the recorder if it is stopped. */
void recorder_process_rouse(const struct recorder_process *process);
/* Waits for the recorder to end, and returns its wait status. */
int recorder_process_reap(struct recorder_process *process);

#endif
