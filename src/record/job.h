/* This recorder's place in a larger job, read from the launcher's environment variables. */
#ifndef KYMOPROF_RECORD_JOB_H
#define KYMOPROF_RECORD_JOB_H

#include <stdint.h>

#include "base/buffer.h"

struct rank {
    int64_t number, count; /* VALUE_NULL where unknown */
};

struct job {
    char host[256];
    const char *id;      /* the scheduler's job id, or NULL */
    struct rank rank;    /* unknown outside a launcher */
    int64_t run;         /* an id shared by all ranks of one launch; VALUE_NULL if unknown */
    int64_t local_ranks; /* the number of ranks on this host; at least 1 */
    int64_t restarts;    /* how often torchrun has restarted its workers */
};

struct job job_from_environment(void);
/* The rank of another process, from the environment that the process started with. */
struct rank job_rank_of_process(int pid);

/* Expands %h, %p, %r, %j, %n, %q{VAR} and %%. A %n expands to `number` and sets `*numbered`. */
bool job_expand_name(const struct job *job, const char *pattern, int number, struct buffer *out,
                     bool *numbered, struct error *err);

#endif
