/*
 * A summary is one table of `kymoprof stats -r`, such as `hotspots`.
 *
 * Each summary is a `struct summary`, defined beside the code that computes it and listed in
 * analysis/summaries.h. The help, the shells' completion, the manual page, the explanation of an
 * empty table and the viewer's table all follow from that descriptor.
 *
 * A summary writes columns and rows of plain values to a sink. It knows nothing of widths or
 * drawing: render/ lays rows out for a terminal, and viewer/ for a browser.
 *
 * Analyses return no errors. The report remembers the first failure to read, allocate
 * (report_allocated) or sort. After a failure, its scans and sorters yield nothing, and the
 * functions below write nothing. So an analysis can run to its end, and summary_write then returns
 * the failure. Only code that would use a missing allocation has to check. The few loaders that
 * return a bool return false once the report has failed.
 */
#ifndef KYMOPROF_ANALYSIS_COMMON_SUMMARY_H
#define KYMOPROF_ANALYSIS_COMMON_SUMMARY_H

#include "analysis/common/report_facts.h"
#include "analysis/common/row_identity.h"
#include "base/group_by.h"
#include "query/function_name.h"
#include "report/read/stacks.h"

struct summary_request {
    struct report *report;
    struct filter filter;
    struct row_sink *sink;
    /* A cache that the summaries of one selection share. The caller zeroes and frees it. */
    struct profile *profile;
    const char *function; /* `callers` lists this function; NULL for the hottest functions */
    bool has_all_callees; /* list the callers of every function, sorted by total time */
    const char *kernel;   /* show details only of kernels with this text in their name; or NULL */
    size_t limit;         /* the most rows that will be shown; a summary may write more */
    bool brief;           /* part of the default output, so write only the rows that stand out */
    bool is_unasked;      /* the user did not name this summary, so don't warn of missing data */
    bool for_people;      /* leave out needless columns; programs get the same columns every time */
    bool is_interactive;  /* for the viewer, which lets users pick a kind and follow links */
    /* A cache like `profile`. If it is NULL, each summary matches the collectives again. */
    struct collectives *collectives;
    struct error *why_empty; /* receives why there are no rows, or ""; may be NULL */

    /* summary_write sets these two. */
    int variant;
    struct summary_table *table;
};

/* Something that a report must hold for a summary to have rows. */
struct summary_need {
    uint32_t tables;       /* TABLE_BITs; one row in any of these tables is enough */
    const char *noun;      /* the X in "the report has no X" */
    const char *cure;      /* how to record it; NULL to suggest `stats -r coverage` */
    const char *collector; /* the collector to turn on, if it is off by default; or NULL */
};

#define TABLE_BIT(table) (1u << (table))

/* The columns that give a sample's thread, time, kind, duration and stack. */
#define TIMED_STACK_COLUMNS                                                                        \
    COLUMN_BITS(SAMPLE_THREAD, SAMPLE_TIME, SAMPLE_KIND, SAMPLE_WEIGHT_NS, SAMPLE_STACK)

extern const struct summary_need need_samples, need_samples_or_kernels, need_samples_or_calls,
    need_waits, need_heap, need_work, need_kernels, need_transfers, need_calls, need_metrics,
    need_ranges, need_iterations, need_counters;

typedef void summary_function(const struct summary_request *request);

struct summary {
    const char *name; /* the argument of `stats -r` */
    const char *help; /* one short line */
    const char *title;
    const char *brief_title; /* the title in the default output, if it differs */
    const char *grouping;    /* for a summary of samples, what a row is, such as "by function" */
    summary_function *write; /* begins one table, and writes its rows */
    int variant;             /* tells apart the summaries that share one `write` */

    /* The next three fields are used to tell the user why the table is empty. */
    const struct summary_need *needs[3];
    const char *rows; /* the X in "the selection has no X"; NULL for needs[0]->noun */
    bool compares_ranks;

    bool is_default; /* `stats` prints it when no -r is given */
    bool is_one_row; /* it always has exactly one row */
    bool is_paged;   /* each row prints as a page, titled by its first column */
    bool is_tree;    /* rows are calls in depth-first order, with a STYLE_DEPTH column */
};

/* Calls `write`, and explains an empty table. Returns false if the report has failed. */
bool summary_write(const struct summary *summary, const struct summary_request *request,
                   struct error *err);

/*
 * Begins the table. `needless` has a COLUMN_BIT for each column to hide if `for_people` is set. A
 * first column named `source` is also hidden then, if the report has only one source.
 */
void summary_begin(const struct summary_request *request, const struct column *columns,
                   size_t count, uint32_t needless);
/* Begins the table, and leaves out the `hidden` columns for people and programs alike. */
void summary_begin_without(const struct summary_request *request, const struct column *columns,
                           size_t count, uint32_t hidden);
/* Writes a row. `cells` has a cell for every column, including the hidden ones. */
void summary_row(const struct summary_request *request, const struct cell *cells);
/*
 * Begins a table with pids or tids, which can repeat from host to host. Adds the columns `process`
 * and `rank` unless the table has them. Programs always get both, as the last columns. People get
 * them only if they tell rows apart.
 */
void summary_begin_owned(const struct summary_request *request, const struct column *columns,
                         size_t count, uint32_t needless);
/* Writes a row after summary_begin_owned. If `process` is 0, the row gets its source's rank. */
void summary_row_owned(const struct summary_request *request, const struct cell *cells,
                       size_t source, uint32_t process);

/* Sets `why` to the reason that the table is empty, without a leading capital or a full stop. */
void empty_reason_find(const struct summary *summary, const struct summary_request *request,
                       struct error *why);
/* Sets the reason to show if the table ends up empty. It overrides the one based on `needs`. */
void summary_explain(const struct summary_request *request, const char *reason);
/*
 * Whether a brief request should skip a summary, because sorting `rows` rows takes over a second.
 * If so, warns the user to ask for the summary `name` with -r.
 */
bool summary_is_too_slow(const struct summary_request *request, const char *name, uint64_t rows);

static inline struct cell summary_name(const struct summary_request *request, int64_t name)
{
    return cell_text(report_text(request->report, (uint32_t)name));
}

/* Returns a range's name to show. A brief summary turns "iteration 7" into "iteration N". */
static inline uint32_t summary_range_name(const struct summary_request *request, uint32_t name)
{
    return request->brief ? range_name_folded(request->report, name) : name;
}

/* strcmp, with NULL as "". Use it to break ties, as name ids depend on the order of reading. */
static inline int summary_compare_text(const char *a, const char *b)
{
    return strcmp(a ? a : "", b ? b : "");
}

#endif
