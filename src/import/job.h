/* Turns the items of a plan into one report. */
#ifndef KYMOPROF_IMPORT_JOB_H
#define KYMOPROF_IMPORT_JOB_H

#include "import/plan.h"
#include "report/copy/merge_counts.h"
#include "report/read/reader.h"

/* Writes the report to `fd`, which messages call `name`. Zero `counts` first, and free it after. */
bool job_write(const struct plan_item *items, size_t count, int fd, const char *name,
               const struct import_listener *listener, struct merge_counts *counts,
               struct error *err);
/* Opens reports in place, and imports other items into a temporary file. `name` is for messages. */
struct report *job_open(const struct plan_item *items, size_t count, const char *name,
                        const struct import_listener *listener, struct error *err);

#endif
