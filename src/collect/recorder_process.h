/* The recorder as a process of its own, so that no fault of its can end the target or our wait. */
#ifndef KYMOPROF_COLLECT_RECORDER_PROCESS_H
#define KYMOPROF_COLLECT_RECORDER_PROCESS_H

#include "collect/recorder.h"

struct recorder_process {
    int pid;
    int fd; /* readable once the recorder has ended */
};

/* Returns once the target may run. All signals must be blocked. */
bool recorder_process_start(struct recorder_process *process, const struct recorder_setup *setup,
                            struct error *err);
/* Asks it to complete the report. `end` is NULL where the target still runs. */
void recorder_process_finish(struct recorder_process *process, const struct target_end *end);
/* Waits for it to end, and returns its wait status. */
int recorder_process_reap(struct recorder_process *process);

#endif
