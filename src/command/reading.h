/* The options and helpers of the commands that read a report. */
#ifndef KYMOPROF_COMMAND_READING_H
#define KYMOPROF_COMMAND_READING_H

#include "command/command.h"
#include "import/plan.h"
#include "query/filter.h"
#include "render/printer.h"

/* clang-format off */
#define FORMAT_OPTION                                                                              \
    {0, "format", "FORMAT", "table (the default), csv or json", .choice_at = format_name_at}
#define SPAN_OPTIONS                                                                               \
    {0, "from", "TIME", "only events from this time on: seconds, or 200ms, 5m, ..."},              \
    {0, "to", "TIME", "only events before this time"}
#define KIND_OPTION                                                                                \
    {0, "kind", "KIND", "the samples to use, where there are several; or device-idle"}
#define RANK_OPTION {0, "rank", "LIST", "only these ranks, such as 0 or 0-3,8"}
#define FILTER_OPTIONS                                                                             \
    SPAN_OPTIONS,                                                                                  \
    RANK_OPTION,                                                                                   \
    {0, "process", "NUMBER", "only this process, as `stats -r processes` numbers it"},             \
    {0, "pid", "PID", "only the process with this pid"},                                           \
    {0, "tid", "TID", "only this thread"},                                                         \
    KIND_OPTION
/* clang-format on */

/* Sets up a printer to standard output, in the format that --format names. */
bool read_format(struct arguments *arguments, struct printer *printer, struct error *err);
bool read_ranks(struct arguments *arguments, const char **ranks, struct error *err);
/* Reads only the filters that mean the same in every report: time span, ranks and kind. */
bool read_span_and_kind(struct arguments *arguments, struct filter *filter, struct error *err);
bool read_filter(struct arguments *arguments, struct filter *filter, struct error *err);
/* Returns `path`, or `path` with .kymo appended if only that file exists. */
const char *complete_report_path(const char *path, struct buffer *scratch);
/* Returns a listener that prints an import's warnings and progress. */
struct import_listener listen_to_import(void);
/*
 * Opens any path that `import` takes. If `plan` is not NULL, it gets the list of files that were
 * read, and the caller frees it even after a failure.
 */
struct report *open_report(const char *path, struct plan *plan, struct error *err);
/* Fails if standard output is a terminal. `what` names the binary data for the message. */
bool refuse_terminal(const char *what, struct error *err);
/* These two print the report's warnings. The report may be NULL. */
void print_warnings(const struct report *report);
void close_report(struct report *report);

/*
 * Writes the rows of `kymoprof query` for a file or a folder tree. Other tools' files in the tree
 * are skipped if their names begin with `skipped_prefix`, which may be NULL.
 */
bool query_tree(struct row_sink *sink, const char *path, const char *skipped_prefix,
                struct error *err);

#endif
