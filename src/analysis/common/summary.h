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
 * Analyses return no errors. The report remembers the first failure, be it of reading, of memory
 * (report_allocated) or of a sorter. From then on its scans and sorters yield nothing, and the
 * functions below write nothing, so an analysis can run on to its end. summary_write then gives the
 * failure. Only code that would use a missing allocation has to check, and the few loaders that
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
    /* Shared by the summaries of one selection. The caller zeroes and frees it. */
    struct profile *profile;
    const char *function; /* whose callers to list; NULL for the hottest functions */
    bool has_all_callees; /* list the callers of every function, sorted by total time */
    const char *kernel;   /* show details only of kernels with this text in their name; or NULL */
    size_t limit;         /* the most rows that will be shown; a summary may write more */
    bool brief;           /* part of the default output, so write only the rows that stand out */
    bool is_unasked;      /* every summary is being written, so don't warn of what this one lacks */
    bool for_people;      /* leave out needless columns; programs get the same columns every time */
    bool is_interactive;  /* the reader can choose a kind of samples, and follow rows' identities */
    /* Shared like `profile`. If it is NULL, each summary matches the collectives again. */
    struct collectives *collectives;
    struct error *why_empty; /* gets the reason if there are no rows, and else ""; may be NULL */

    /* summary_write sets these two. */
    int variant;
    struct summary_table *table;
};

/* Something that a report must hold for a summary to have rows. */
struct summary_need {
    uint32_t tables;       /* a TABLE_BIT for each; rows in any of them meet the need */
    const char *noun;      /* ends "the report has no ..." */
    const char *cure;      /* how to record it; NULL points to `stats -r coverage` */
    const char *collector; /* that records it, if that collector is off by default; or NULL */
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
    const char *name; /* as `stats -r` takes it */
    const char *help; /* one short line */
    const char *title;
    const char *brief_title; /* the title in the default output, if it differs */
    const char *grouping;    /* such as "by function", if it adds up the filter's kind of samples */
    summary_function *write; /* begins one table, and writes its rows */
    int variant;             /* tells apart the summaries that share one `write` */

    /* These three explain an empty table. */
    const struct summary_need *needs[3];
    const char *rows; /* ends "the selection has no ..."; by default the first need's noun */
    bool compares_ranks;

    bool is_default; /* `stats` prints it when no -r is given */
    bool is_one_row; /* it always has exactly one row */
    bool is_paged;   /* each row is a record of its own, named by the first column */
    bool is_tree;    /* rows are calls in depth-first order, with a STYLE_DEPTH column */
};

/* Calls `write`, and explains an empty table. Returns false if the report has failed. */
bool summary_write(const struct summary *summary, const struct summary_request *request,
                   struct error *err);

/*
 * Begins the table. `needless` has a COLUMN_BIT for each column that would tell a person nothing;
 * programs still get it. A first column named `source` is needless if the report has one source.
 */
void summary_begin(const struct summary_request *request, const struct column *columns,
                   size_t count, uint32_t needless);
/* Leaves out the `hidden` columns for people and programs alike. */
void summary_begin_without(const struct summary_request *request, const struct column *columns,
                           size_t count, uint32_t hidden);
/* Takes a cell for every column, including those that are left out. */
void summary_row(const struct summary_request *request, const struct cell *cells);
/*
 * For a table that names pids or tids, which can repeat from host to host. Adds the columns
 * `process` and `rank` unless the table has them. Programs always get both, last. People get them
 * only where they tell rows apart.
 */
void summary_begin_owned(const struct summary_request *request, const struct column *columns,
                         size_t count, uint32_t needless);
/* If `process` is 0, the row gets the rank of its source. */
void summary_row_owned(const struct summary_request *request, const struct cell *cells,
                       size_t source, uint32_t process);

/* Derives why a table is empty from its descriptor. The sentence has no capital or full stop. */
void empty_reason_find(const struct summary *summary, const struct summary_request *request,
                       struct error *why);
/* Gives the reason to show if the table ends up empty, in place of one derived from `needs`. */
void summary_explain(const struct summary_request *request, const char *reason);
/*
 * True if the request is brief and sorting this many rows would take over a second. A warning then
 * tells the user to ask for the summary `name`.
 */
bool summary_is_too_slow(const struct summary_request *request, const char *name, uint64_t rows);

static inline struct cell summary_name(const struct summary_request *request, int64_t name)
{
    return cell_text(report_text(request->report, (uint32_t)name));
}

/* In a brief summary, "iteration 1", "iteration 2" and so on are the one row "iteration N". */
static inline uint32_t summary_range_name(const struct summary_request *request, uint32_t name)
{
    return request->brief ? range_name_folded(request->report, name) : name;
}

/* Orders names by their text, so that ties never depend on the order of reading. */
static inline int summary_compare_text(const char *a, const char *b)
{
    return strcmp(a ? a : "", b ? b : "");
}

#endif
