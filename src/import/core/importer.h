/*
 * Builds one source of a report from another tool's files. A format's reader looks up processes and
 * threads, and adds rows with the file's own times. The importer derives the rest: the source's
 * time span, its devices, its rank and its coverage row. Names, processes and threads are ids, with
 * 0 for none. After a failure, every later call does nothing, so a reader needs to check
 * importer_ok only once in each of its loops.
 */
#ifndef KYMOPROF_IMPORT_CORE_IMPORTER_H
#define KYMOPROF_IMPORT_CORE_IMPORTER_H

#include "base/group_by.h"
#include "base/name_cache.h"
#include "base/progress.h"
#include "import/core/coverage.h"
#include "import/read/input.h"
#include "import/read/resources.h"
#include "os/file.h"
#include "report/write/writer.h"

enum { MAX_IMPORTED_THREADS = 1 << 22 };
/* The scale for decimal_scaled that turns microseconds into nanoseconds. */
enum { MICROSECONDS = 3 };

/* Times and durations are kept below this, so that adding them can't overflow. */
#define MAX_IMPORTED_NS (INT64_MAX / 2)

struct imported_process {
    int64_t pid, rank;
    uint32_t command, same_as;
    bool is_used;
    bool is_written; /* the format's reader has already written this process's row */
};

struct imported_thread {
    uint32_t process, name;
    int64_t tid;
    bool is_used;
};

struct importer {
    const char *path;          /* the file that is being read */
    const struct input *input; /* that file's input, while it is open */
    uint64_t work_bytes, work_limit_bytes;
    struct progress *progress;
    struct error *err;
    bool failed;

    /* A format's reader may set these fields. */
    uint32_t job, host, command;
    uint32_t stated_time, stated_device; /* see SOURCE_STATED_TIME */
    int64_t rank, exit_status;
    int64_t epoch_ns;     /* the wall clock at the file's time 0 */
    bool keeps_origin;    /* the report's times start at the file's 0, not at its first event */
    int64_t device;       /* the default for events that give no device */
    int64_t record_count; /* how many events, rows or samples the file has */
    bool has_step_file;   /* another file lists the iterations, so don't infer them from tasks */

    int fd;
    const char *origin, *output_name;
    struct writer *writer;
    struct event_stream streams[TABLE_COUNT];
    int64_t row_counts[TABLE_COUNT];
    int64_t blank_rows[TABLE_COUNT][MAX_COLUMNS], row[MAX_COLUMNS];
    enum table row_table;
    int64_t first_ns, last_ns;
    uint32_t newest_name;
    struct name_cache commands;               /* maps a raw command line to its redacted name id */
    ARRAY(struct imported_process) processes; /* ids count from 1 */
    ARRAY(struct imported_thread) threads;
    struct map seen_steps; /* the steps already imported, which a folder's files may repeat */
    struct map process_by_pid, thread_by_tid, devices;
    struct import_coverage coverage;
    struct arg_list args; /* the current event's arguments; see core/args.h */
    struct buffer arg_key, arg_text;
    struct spans *spans;
    struct frame_builder *stacks;
    /* An optional hook that may edit each new row. Returning false drops the row. */
    bool (*row_filter)(void *context, enum table table, int64_t *row);
    void *row_filter_context;
};

/* The report goes to `fd`, which error messages call `name`. `origin` is the input's name. */
struct importer *importer_create(int fd, const char *name, const char *origin,
                                 struct progress *progress, struct error *err);
/* Returns false, with a message, if writing the report has failed. */
bool importer_check_output(struct importer *importer);
/* Writes the source's remaining rows and seals it. Returns false on any failure. */
bool importer_finish(struct importer *importer);
/* Finishes the current source and begins the file's next source. All ids become invalid. */
void import_next_source(struct importer *importer);
void importer_free(struct importer *importer);

static inline bool importer_ok(const struct importer *importer)
{
    return !importer->failed && !(importer->writer && writer_failure(importer->writer));
}

bool import_fail(struct importer *importer, const char *format, ...) PRINTF_LIKE(2);
bool import_fail_with(struct importer *importer, const struct error *err);
void import_fail_no_memory(struct importer *importer);

/* Returns `ok`. If that is false, fails the import for lack of memory. */
static inline bool import_allocated(struct importer *importer, bool ok)
{
    if (!ok)
        import_fail_no_memory(importer);
    return ok;
}

/* Only import_count_work calls this. */
bool import_raise_work_limit(struct importer *importer);

/*
 * Adds to the work done, in bytes, and fails the import if the total is far beyond the file's size.
 * A few input bytes can refer to a long name or a deep stack, so without this limit a crafted file
 * could take quadratic time.
 */
static inline bool import_count_work(struct importer *importer, uint64_t size_bytes)
{
    importer->work_bytes += size_bytes;
    return importer->work_bytes <= importer->work_limit_bytes || import_raise_work_limit(importer);
}

/* Returns an interned text, and charges its size to import_count_work. Id 0 gives "". */
static inline struct slice import_interned(struct importer *importer, const struct interner *texts,
                                           uint64_t id)
{
    const struct interned *entry = id ? interner_get(texts, (uint32_t)id) : NULL;

    return entry && import_count_work(importer, entry->size)
               ? (struct slice){entry->bytes, entry->size}
               : slice_of("");
}

uint32_t import_name(struct importer *importer, struct slice text);
uint32_t import_word(struct importer *importer, const char *text);
/* Like import_name, but removes secrets. Use it for command lines and process or thread names. */
uint32_t import_command_line(struct importer *importer, struct slice text);

/* These find or add an entry. Unused entries aren't written. `pid` and `tid` may be VALUE_NULL. */
uint32_t import_process(struct importer *importer, int64_t pid);
uint32_t import_thread(struct importer *importer, uint32_t process, int64_t tid);
/* These find or add an entry by name, for files without pids or tids. Threads get negative tids. */
uint32_t import_named_process(struct importer *importer, uint32_t name);
uint32_t import_named_thread(struct importer *importer, uint32_t process, uint32_t name);
/* Finds or adds a process by the caller's own `key`, for files in which processes share a pid. */
uint32_t import_distinct_process(struct importer *importer, int64_t key);
/* Returns a thread that stands for a device's stream, to hold its annotations and waits. */
uint32_t import_stream_thread(struct importer *importer, int64_t device, int64_t stream);
/* Describes a device. Only its first description is kept. `limits` may be NULL. */
void import_device(struct importer *importer, int64_t device, uint32_t name, uint32_t uuid,
                   const int64_t limits[DEVICE_LIMIT_COUNT]);
/* Like import_device, but takes an import_row. Does nothing if only the device's number is set. */
void import_device_row(struct importer *importer, const int64_t *row);
/* Assigns to `process` all events that have no process of their own. */
void import_identify_unknown_process(struct importer *importer, uint32_t process);

/* Writes the processes and threads, and derives the source's rank and command from them. */
void import_write_entities(struct importer *importer);

/* Returns the placeholder process for events that give no process. */
static inline uint32_t import_unknown_process(struct importer *importer)
{
    return import_process(importer, VALUE_NULL);
}

/* Starts a row of NULLs. Fill it in, then call import_add_row. Only one row can be open. */
static inline int64_t *import_row(struct importer *importer, enum table table)
{
    importer->row_table = table;
    return memcpy(importer->row, importer->blank_rows[table], sizeof importer->row);
}

/*
 * Sets the open row's column called `name`, for reading our own exports. Only number and text
 * columns from index `first` on are searched. Returns false if none has that name.
 */
bool import_set_column(struct importer *importer, int first, struct slice name, struct slice text);
void import_add_row(struct importer *importer);
/* Adds a counter reading. Encode `value` with value_from_real. */
void import_counter(struct importer *importer, uint32_t process, int64_t device, int64_t time_ns,
                    const char *name, const char *unit, int64_t value);
void import_iteration(struct importer *importer, uint32_t process, int64_t device, int64_t model,
                      int64_t number, int64_t start_ns, int64_t duration_ns);

/* Adds a span in which a kymoprof recording lost events. `cause` is text from gap_cause_name. */
void import_gap(struct importer *importer, int64_t start_ns, int64_t duration_ns,
                struct slice cause, int64_t lost_events);

/* Returns end_ns - start_ns, or VALUE_NULL if either is unknown or the end precedes the start. */
static inline int64_t duration_between(int64_t start_ns, int64_t end_ns)
{
    return start_ns == VALUE_NULL || end_ns < start_ns ? VALUE_NULL
                                                       : value_subtract(end_ns, start_ns);
}

#endif
