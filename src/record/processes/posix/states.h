/* Writes the spans in which threads run and wait, cut to the capture window. */
#ifndef KYMOPROF_RECORD_PROCESSES_POSIX_STATES_H
#define KYMOPROF_RECORD_PROCESSES_POSIX_STATES_H

#include "report/write/writer.h"

enum thread_state {
    THREAD_STATE_UNKNOWN,
    THREAD_STATE_RUNNING,
    THREAD_STATE_READY, /* new or preempted */
    THREAD_STATE_WAITING,
    THREAD_STATE_COUNT,
};

/* A thread's current span. Set `thread_key`, and zero the rest. */
struct state_span {
    int64_t thread_key;
    enum thread_state state;
    int cpu;
    int64_t start_ns;
    int64_t key;      /* 0 until the span has been written as unfinished */
    bool is_of_agent; /* our own thread, whose sleep is not counted as waiting */
};

struct state_writer {
    struct event_stream rows;
    uint32_t names[THREAD_STATE_COUNT];
    int64_t waiting_ns; /* total blocked time in the spans that have ended */
    bool window_is_open;
};

void state_writer_init(struct state_writer *states, struct writer *writer);
/* Ends the current span, and begins one in `state`. */
void state_writer_change(struct state_writer *states, struct state_span *span,
                         enum thread_state state, int cpu, int64_t time_ns);
/* In case we get killed, writes the span as unfinished if it began before `before_ns`. */
void state_writer_announce(struct state_writer *states, struct state_span *span, int64_t before_ns);

#endif
