/* Finds the tasks (the processes that a launcher started) that are missing from a report. */
#ifndef KYMOPROF_REPORT_READ_LAUNCH_TASKS_H
#define KYMOPROF_REPORT_READ_LAUNCH_TASKS_H

#include "base/map.h"
#include "base/text.h"
#include "report/read/reader.h"

/* A rank that starts this long after another rank has ended belongs to a later launch. */
#define LONGEST_PAUSE_NS (60 * NS_PER_SECOND)

/* A larger task count in a file is taken to be corrupt. */
enum { MAX_TASKS = 1 << 20 };

struct launch_tasks {
    int64_t task_count;   /* 0 if no launcher gave it */
    const char *chosen;   /* the value of --ranks, as a number_list; NULL for all */
    bool has_inner_ranks; /* each task starts several ranks, as torchrun does */
    struct map present;
    struct error cause; /* the likely reason why tasks are missing */
};

/* Returns false when memory runs out. Free `present` afterwards. */
bool launch_tasks_load(struct launch_tasks *launch, const struct report *report);
/* Returns the first missing task that is at least `from`, or -1. */
int64_t launch_tasks_next_missing(const struct launch_tasks *launch, int64_t from);
/* Warns of missing ranks, and of sources that belong to different launches. */
void launch_tasks_warn(struct report *report, const char *path);

#endif
