/*
 * The live line at the bottom of the terminal while recording. The target's output scrolls above
 * it, so neither overwrites the other.
 */
#ifndef KYMOPROF_COMMAND_RECORD_STATUS_LINE_H
#define KYMOPROF_COMMAND_RECORD_STATUS_LINE_H

#include "collectors/all.h"
#include "record/supervise/recorder.h"

struct status_line {
    int fd;
    size_t row;      /* where it is shown; 0 while hidden */
    bool may_linger; /* it was hidden on a full-screen program's own screen */
};

/* NULL without a terminal. It lies in shared memory, so that the recorder can remove it for us. */
struct status_line *status_line_create(void);

/* Shows `status` on the `struct status_line` in `context`, or with NULL removes the line. */
void status_line_show(void *context, const struct recorder_status *status);
/* The events so far of all collectors that have this role. */
int64_t status_count_events(const struct recorder_status *status, enum collector_role role);
/* Adds the numbers of ranges and of kernels that are not 0, each after the separator. */
void status_add_traced_events(struct buffer *out, const struct recorder_status *status,
                              const char *separator);

#endif
