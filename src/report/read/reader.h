/*
 * A report opened for reading: one file, or several. For one thread at a time.
 *
 * In a file, each source numbers its own ids. The reader translates them to ids that are valid
 * across the report, so that equal names and equal stacks get equal ids. All ids count from 1, with
 * 0 for none. Times are nanoseconds since the earliest source started.
 *
 * Damage is never an error: the intact chunks are read, and a warning says what was skipped.
 */
#ifndef KYMOPROF_REPORT_READ_READER_H
#define KYMOPROF_REPORT_READ_READER_H

#include "base/map.h"
#include "base/progress.h"
#include "os/file.h"
#include "report/format/losses.h"
#include "report/format/schema.h"

/* Stands in for a name or a stack whose chunk is damaged. */
#define LOST_NAME "[lost]"

struct report;

struct report_source {
    uint32_t job, host, command;
    uint32_t origin;                     /* if imported, the name of the original file */
    uint32_t stated_time, stated_device; /* see SOURCE_STATED_TIME */
    int64_t rank, collected_at_ns, exit_status, clock_error_ns;
    int64_t start_ns, end_ns;
    int64_t task, task_count, host_tasks, run; /* from the source's launcher */
    uint32_t chosen_tasks, clock_method;
    bool is_gathered;
    bool complete;
    /* False in format 1.4, which wrote no row for a CPU reading that equalled the one before. */
    bool has_every_poll;
    const char *path;
};

struct report_process {
    size_t source;
    uint32_t parent, command;
    int64_t pid, rank, start_ns, end_ns, exit_status;
};

struct report_thread {
    size_t source;
    uint32_t process, name;
    int64_t tid;
};

/* A span of time in which a source's events were lost. */
struct report_gap {
    size_t source;
    int64_t start_ns, end_ns;
    enum gap_cause cause;
    int64_t lost_rows;
};

/* Something that a collector missed, in one process or, with process 0, in a whole source. */
struct report_loss {
    size_t source;
    uint32_t process, collector, cause, unit;
    int64_t count; /* or VALUE_NULL */
    enum loss_effect effect;
    uint32_t detail; /* the name id of a sentence that describes the loss */

    /* Private. `worded_coverage` caches the coverage row's full text, in that row's first loss. */
    int64_t coverage_key, place;
    size_t order;
    uint32_t worded_coverage;
};

/* Up to this size, all checksums are verified on opening; above it, as each chunk is read. */
#define REPORT_CHECKED_BYTES (UINT64_C(64) << 20)

/*
 * Opens the files of one job. Messages call them `path`. `fd`, unless it is -1, is one more file to
 * read after the others. The report takes over `files` and `fd`, even if opening fails.
 */
struct report *report_open(const char *path, struct path_list *files, int fd,
                           uint64_t checked_bytes, struct error *err);
/*
 * Opens a report's files again as they are now, along with any new reports in the folder `path`.
 * This and report_size_on_disk may be called while another thread reads `report`.
 */
struct report *report_reopen(const struct report *report, const char *path, uint64_t checked_bytes,
                             struct error *err);
uint64_t report_size_on_disk(const struct report *report, const char *path);
uint64_t report_size_as_opened(const struct report *report);
void report_close(struct report *report);

/* The `path` that was given to report_open. */
const char *report_path(const struct report *report);

/* Sources count from 0, in the order of their files. */
size_t report_source_count(const struct report *report);
const struct report_source *report_source(const struct report *report, size_t source);
/* Process and thread 0 exist, with every field unknown. */
uint32_t report_process_count(const struct report *report);
const struct report_process *report_process(const struct report *report, uint32_t process);
uint32_t report_thread_count(const struct report *report);
const struct report_thread *report_thread(const struct report *report, uint32_t thread);
/* Fills `row` with all columns of a source, process or thread, using the report's ids and times. */
void report_entity_row(struct report *report, enum table table, size_t id, int64_t *row);
bool report_process_has_tid(const struct report *report, uint32_t process, int64_t tid);
/* Returns NULL past the last gap. The gaps of one source may overlap. */
const struct report_gap *report_gap(const struct report *report, size_t index);
/* Returns NULL past the last loss. */
const struct report_loss *report_loss(struct report *report, size_t index);
bool report_loss_has_cause(const struct report *report, const struct report_loss *loss,
                           const char *cause);
/* Returns NULL for name 0. The text lasts as long as the report. */
const char *report_text(const struct report *report, uint32_t name);
/* Returns the name id of `text`, as the columns of a scan would hold it. */
uint32_t report_name(struct report *report, const char *text);
/* Counts rows from the chunks' headers. The count may include keyed rows that were replaced. */
uint64_t report_row_estimate(const struct report *report, enum table table);

/* From now on, rows of events count towards `progress` as they are read. */
void report_watch(struct report *report, struct progress *progress);
/* Makes all further reading fail. A progress callback may call it. */
void report_cancel(struct report *report);
/* Call this during long computations, so that they can be cancelled. False means stop. */
bool report_goes_on(struct report *report);

/*
 * Call this before work that can grow faster than the report, such as a product of two tables. If
 * `rows`, its cost, exceeds what the report's size allows, fails the report and returns false.
 * `what` completes the message "has too ...", as in "many devices".
 */
bool report_affords(struct report *report, uint64_t rows, const char *what);
/* To get the `rows` for report_affords, divide a simple loop's iterations by this. */
enum { STEPS_PER_ROW = 64 };
/*
 * Returns function_name_demangled's cache. The report owns it, as it holds the report's name ids.
 */
struct map *report_demangled_names(struct report *report);
/* Fails the report with this error, unless the report has already failed. */
void report_fail(struct report *report, const struct error *failure);
void report_fail_for_memory(struct report *report);
bool report_has_failed(const struct report *report);
/* Returns `ok`. If `ok` is false, fails the report for lack of memory. */
static inline bool report_allocated(struct report *report, bool ok)
{
    if (!ok)
        report_fail_for_memory(report);
    return ok;
}
/* Frees `text`. If the buffer had run out of memory, fails the report. */
void report_free_text(struct report *report, struct buffer *text);

/* Adds a warning, unless the report already has the same one. */
void report_warn(struct report *report, const char *format, ...) PRINTF_LIKE(2);
/* Returns NULL past the last warning. Reading can add warnings, so ask for them last. */
const char *report_warning(const struct report *report, size_t index);
size_t report_warning_count(const struct report *report);
/* Returns the first warning about lost events or ranks, or NULL if there is none so far. */
const char *report_defect(const struct report *report);
/* Returns false, with a message, once reading has failed for a reason other than damage. */
bool report_check(const struct report *report, struct error *err);

#endif
