#ifndef KYMOPROF_RECORD_OPTIONS_H
#define KYMOPROF_RECORD_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

#include "base/number_list.h"
#include "inject/plan.h"
#include "report/write/store.h"

struct collector;

/* A collector's id is its place in the list. */
struct collector_list {
    const struct collector *const *items;
    int count;
};

#define COLLECTOR_BIT(id) (1u << (id))

enum {
    DEFAULT_FREQUENCY_HZ = 1000,
    MAX_FREQUENCY_HZ = 100000, /* the kernel's shortest timer period is 10 microseconds */
};

/* Selects the GPU kernel launches for which kernel counters are read. */
struct metric_options {
    const char *list;           /* the counters to read; NULL for none */
    const char *kernel_pattern; /* selects kernels by name; NULL for all */
    int64_t launch_skip, launch_count;
};

struct record_options {
    const struct collector_list *collectors;
    /* These three are sets of collectors, made with COLLECTOR_BIT. */
    unsigned traced;
    unsigned required;            /* must work when the recording starts */
    unsigned required_throughout; /* must also work in every process, to the end */
    int frequency_hz;
    bool without_thread_states;
    bool samples_in_process; /* the agent samples every program, not only interpreters */
    int64_t delay_ns;
    int64_t duration_ns;       /* 0 for no limit */
    const char *capture_range; /* a range's NAME or NAME@DOMAIN, or NULL */
    bool captures_by_calls;    /* the program opens and closes the window by API calls */
    const char *iteration;     /* the name of the range that marks an iteration, or NULL */
    struct metric_options metrics;
    bool starts_paused;
    struct store_limits limits;
    const char *ranks;    /* a number_list of the ranks to record; NULL for all */
    const char *launcher; /* the command given to --launcher, or NULL */
    char *const *program; /* NULL when attaching */
    int attach_pid;
};

static inline bool options_have_capture_range(const struct record_options *options)
{
    return options->capture_range || options->captures_by_calls;
}

/* Whether to rewrite an unchanged value whose row is `age_ns` old, before --keep-last drops it. */
static inline bool options_want_restating(const struct record_options *options, int64_t age_ns)
{
    return options->limits.keep_ns && age_ns > options->limits.keep_ns / 2;
}

/* The lowest recorded rank keeps the job's reference clock and prints the closing message. */
static inline int64_t options_first_rank(const struct record_options *options)
{
    return options->ranks ? number_list_next(options->ranks, 0) : 0;
}

#endif
