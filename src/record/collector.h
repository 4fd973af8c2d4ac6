/*
 * A collector records one kind of data, such as the ranges or the calls of one library. It is a
 * constant descriptor in a list, and the recorder knows no collector by name. The descriptor says
 * how the collector's code gets into the target, how to tell that a process has a use for it, who
 * reads its records, what it can lose, and how `doctor` checks it. Only `name`, `describe`,
 * `describe_process` and `examine` are required.
 *
 * The recorder's main thread makes all the calls below.
 */
#ifndef KYMOPROF_RECORD_COLLECTOR_H
#define KYMOPROF_RECORD_COLLECTOR_H

#include "base/text.h"
#include "record/coverage.h"

struct area;
struct collector_run;
struct process;
struct recording;
struct ring_reader;

/* How a collector's code gets into the target. */
struct collector_entry {
    /* A file name in lib/kymoprof; NULL if the collector runs no code in the target. */
    const char *library;
    /* An environment variable that makes a vendor's library load ours; or NULL. */
    const struct tool_variable *variable;
    const struct preload_rule *preload; /* which programs get `library` preloaded; or NULL */
    bool has_sampler;                   /* the library contains the in-process sampler */
    uint32_t tasks;                     /* TASK_ flags for the preloaded agent */
    const char *programs; /* for `doctor`: which programs the library can be preloaded into */
    /* Whether `file_name` is a library that only our agent calls, and not the program. */
    bool (*is_helper)(const char *file_name);
    const char *title;           /* of the traced library, for messages; NULL if there is none */
    const char *missing_headers; /* what to install if `library` could not be built */
};

/* How to tell a process that had nothing to record from one that the collector missed. */
struct collector_evidence {
    /* Whether a mapped file of this name is the traced library. */
    bool (*is_library)(const char *file_name);
    /*
     * Set if only some versions of the traced library can load our agent. We recognise those
     * versions by the string `variable->name` in their file.
     */
    bool needs_variable_in_library;
    /* A string that reveals the traced library in any binary that it was compiled into. */
    const char *embedded_text;
};

/* A count of lost data; if nonzero, coverage is partial. End an array with a zeroed entry. */
struct loss_counter {
    int index;           /* in the collector's counts */
    struct loss loss;    /* its `count` is filled in later */
    const char *wording; /* as for coverage_note_loss */
};

/* The state of `doctor` while one collector is checked. */
struct examination {
    const struct collector *collector;
    struct area *area;
    const char *obstacle; /* why the collector's agent can't be loaded; or NULL */
    struct coverage result;
    void (*tell)(void *context, const char *check, const struct coverage *result);
    void *context;
};

struct collector {
    const char *name;
    struct collector_entry entry;
    struct collector_evidence evidence;
    const struct ring_reader *reader;
    const struct loss_counter *losses;
    bool takes_samples; /* the recorder samples stacks if such a collector is traced */
    /* Whether the agent will probably sample this command. A wrong guess costs only time. */
    bool (*expects_agent_samples)(char *const *program);

    size_t state_bytes; /* of `run->state`, which the recorder allocates zeroed */
    /* Returns false after noting in `refusal` why the collector can't work. */
    bool (*open)(struct collector_run *run, struct coverage *refusal);
    /* Called just before the target runs. Returns false, with errno, on a failure. */
    bool (*start)(struct collector_run *run);
    /* Ends the collector's threads, and writes its last rows. */
    void (*stop)(struct collector_run *run);
    void (*close)(struct collector_run *run);

    /* `describe` fills in the whole source's coverage, and `describe_process` one process's. */
    void (*describe)(const struct collector_run *run, struct coverage *coverage);
    void (*describe_process)(const struct collector_run *run, struct process *process,
                             struct coverage *coverage);
    /* If this collector failed to open the capture window, notes why and returns true. */
    bool (*describe_unopened_window)(const struct record_options *options,
                                     struct coverage *coverage);
    /* The number of events so far, for the status line. */
    int64_t (*count_events)(const struct collector_run *run);
    /* Checks the collector for `doctor`. Calls examination_conclude once for each check. */
    void (*examine)(struct examination *exam);
};

/* One collector in one recording. */
struct collector_run {
    const struct collector *collector;
    struct recording *recording;
    int id;
    bool is_traced, is_running;
    struct coverage refusal; /* why a traced collector is not running */
    size_t first_count;
    void *state; /* the collector's own */
};

/* Returns the collector's counts for `process`, or for the source if it is NULL. Thread-safe. */
_Atomic int64_t *collector_counts(const struct collector_run *run, struct process *process);
/* Adds to `coverage` each of the collector's losses whose count is not 0. */
void collector_describe_losses(const struct collector_run *run, const _Atomic int64_t *counts,
                               struct coverage *coverage);

/* If the collector's agent can't be loaded, notes why in `exam->result` and returns false. */
bool examination_has_agent(struct examination *exam);
/* Reports `exam->result` under the name `check`, and clears it for the next check. */
void examination_conclude(struct examination *exam, const char *check);

#endif
