/* Polls /proc for each process's CPU, memory, faults and I/O. For the recorder's main thread. */
#ifndef KYMOPROF_RECORD_PROCESSES_POLLER_H
#define KYMOPROF_RECORD_PROCESSES_POLLER_H

#include "record/recording.h"

struct counter_poller {
    struct recording *recording;
    struct event_stream rows;
    struct buffer contents;
};

/* Writes the counters. Also ends a vanished process, and without a follower adds its children. */
void counter_poller_poll(struct counter_poller *poller, struct process *process);
void counter_poller_free(struct counter_poller *poller);

#endif
