/*
 * Turns the records that a collector's agent wrote into rows.
 *
 * A reader has state at three levels: for the recording, for each process in which an agent runs,
 * and for each thread's ring. Each state begins with the matching `agent_` struct below, which the
 * recorder fills in; the rest is the reader's own, and is zeroed at first. The functions get the
 * states as `reader`, `process` and `thread`. One thread at a time makes all the calls. Any
 * function may be NULL, but a reader needs either `read` or `read_process`.
 */
#ifndef KYMOPROF_RECORD_RING_READER_H
#define KYMOPROF_RECORD_RING_READER_H

#include "record/recording.h"

struct agent_clock;

/* Every reader's counts begin with these two, which the recorder updates. */
enum {
    COUNT_DROPPED,   /* records for which the ring had no room */
    COUNT_MALFORMED, /* times that a ring was found overwritten, and the rest of it skipped */
    FIRST_OWN_COUNT,
};

struct agent_reader {
    const struct collector_run *run;
    struct recording *recording;
    struct writer *writer;
    const struct agent_clock *clock;
    /* Starts as `ring_reader.source`; `open` may change it. */
    unsigned source;
    struct event_stream rows[TABLE_COUNT]; /* the recorder flushes them */
};

struct agent_process {
    int64_t key; /* identifies the process in rows */
    int64_t created_ns;
    int pid, inner_pid;         /* in our PID namespace, and in its own */
    uint64_t foreign_namespace; /* its PID namespace; 0 if that is ours */
    bool has_ended;
    /* Set by the reader: the time since which the agent has had unsent events; 0 if none. */
    int64_t awaited_since_ns;
    int64_t *counts; /* the reader adds to these, and the recorder moves them to the totals */
};

struct agent_thread {
    void *process;
    int64_t *counts; /* those of the process */
    int64_t key;     /* identifies the thread in rows */
    int tid;
    uint32_t inner_tid, slot;
    struct ring_header *ring;
};

struct ring_reader {
    enum ring_kind ring_kind;
    unsigned source;    /* this reader's index in a ring's `dropped_records` */
    size_t count_limit; /* the number of entries that the reader uses in `counts` */
    bool is_shared;     /* all collectors that use this reader share one state and its counts */
    /* Each state's size; 0 if the `agent_` struct is enough. */
    size_t reader_bytes, process_bytes, thread_bytes;

    /* These three return false if memory runs out. The matching close is then not called. */
    bool (*open)(void *reader);
    bool (*open_process)(void *process);
    bool (*open_thread)(void *thread);

    /*
     * Handles the records at the start of `bytes`, and returns how many bytes they fill. It stops
     * at a record that is another reader's, is malformed, or is later than `until` on the agents'
     * clock. The target can change the bytes at any time, so copy a record before checking it.
     */
    uint32_t (*read)(void *reader, void *thread, const uint8_t *bytes, uint32_t size,
                     uint64_t until);
    /* An alternative to `read`, for a reader that merges a process's rings and advances `tail`. */
    void (*read_process)(void *reader, void *process, uint64_t until);
    /* Finds the process in place of registry_hold. For a reader whose records report execs. */
    struct process *(*hold_entry)(void *reader, void *process);

    /* Called before each round, which is one pass over all rings. */
    void (*begin_round)(void *reader);
    /* `entry` is the process in the registry, or NULL while that is not known. */
    void (*update_process)(void *reader, void *process, struct process *entry);
    /* Returns true to ask for the next round soon, for example if its agent doesn't wake us. */
    bool (*end_round)(void *reader, int64_t began_ns);

    /* In case we get killed, these two write open spans older than `before_ns` as unfinished. */
    void (*announce_thread)(void *reader, void *thread, int64_t before_ns);
    void (*announce_process)(void *reader, void *process, int64_t before_ns);
    /* Called whenever the recorder has flushed `rows`. */
    void (*flush)(void *reader);

    /* If a thread ends or loses records, writes its open spans as unfinished and frees them. */
    void (*abandon_thread)(void *reader, void *thread);
    /* Called after the final call of `update_process`. */
    void (*close_process)(void *reader, void *process, struct process *entry, int64_t end_ns);
    /* Called after the final call of `flush`. */
    void (*close)(void *reader);
};

#endif
