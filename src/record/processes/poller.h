/* Polls /proc for each process's CPU, memory, faults and I/O. For the recorder's main thread. */
#ifndef KYMOPROF_RECORD_PROCESSES_POLLER_H
#define KYMOPROF_RECORD_PROCESSES_POLLER_H

#include "record/recording.h"

struct counter_poller {
    struct recording *recording;
    struct event_stream rows;
    struct buffer contents;
};

/*
 * Writes the process's counters, or marks it as ended if it is gone. If no follower reports the
 * process's forks, this also adds its children to the registry.
 */
void counter_poller_poll(struct counter_poller *poller, struct process *process);
void counter_poller_free(struct counter_poller *poller);

#endif
