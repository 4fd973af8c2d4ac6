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
    size_t row;      /* the terminal's row that shows the line; 0 while hidden */
    bool may_linger; /* a full-screen program hid the line before we could erase it */
};

/* Returns NULL without a terminal. The line is in shared memory, so the recorder can erase it. */
struct status_line *status_line_create(void);

/* `context` is the status_line. Shows `status` there, or removes the line if `status` is NULL. */
void status_line_show(void *context, const struct recorder_status *status);
/* Counts the events so far of all collectors that have this role. */
int64_t status_count_events(const struct recorder_status *status, enum collector_role role);
/* Adds the counts of ranges and of kernels, each after `separator`. Leaves out a count of 0. */
void status_add_traced_events(struct buffer *out, const struct recorder_status *status,
                              const char *separator);

#endif
