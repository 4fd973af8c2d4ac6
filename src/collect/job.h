/* Where this recorder stands in a larger job, as its launcher's environment variables tell. */
#ifndef KYMOPROF_COLLECT_JOB_H
#define KYMOPROF_COLLECT_JOB_H

#include <stdint.h>

#include "base/buffer.h"

struct job {
    char host[256];
    const char *id;      /* or NULL */
    int64_t rank;        /* VALUE_NULL outside a launcher */
    int64_t local_ranks; /* on this host; at least 1 */
};

struct job job_from_environment(void);

/* Expands %h, %p, %r, %j, %n, %q{VAR} and %%. Sets `*numbered` if %n, which is `number`, was used.
 */
bool job_expand_name(const struct job *job, const char *pattern, int number, struct buffer *out,
                     bool *numbered, struct error *err);

#endif
