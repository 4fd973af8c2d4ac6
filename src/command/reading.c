#include "command/reading.h"

#include <unistd.h>

#include "base/number_list.h"
#include "command/progress_bar.h"
#include "import/job.h"
#include "report/format/format.h"

enum { MAX_WARNINGS = 20, LAST_WARNINGS = 4 };

bool read_format(struct arguments *arguments, struct printer *printer, struct error *err)
{
    const char *name = argument_text(arguments, "format");
    int index = name ? choose_name(name, format_name_at, "format", err) : 0;

    printer_init(printer, stdout, format_at(MAX(index, 0)));
    return index >= 0;
}

bool read_ranks(struct arguments *arguments, const char **ranks, struct error *err)
{
    *ranks = argument_text(arguments, "rank");
    return !*ranks || number_list_is_valid(*ranks) ||
           error_set(err, "--rank takes a list such as 0, 0-3,8 or 0-63:8, not '%s'", *ranks);
}

bool read_span_and_kind(struct arguments *arguments, struct filter *filter, struct error *err)
{
    *filter = FILTER_ALL;
    filter->kind = argument_text(arguments, "kind");
    return read_ranks(arguments, &filter->ranks, err) &&
           argument_duration(arguments, "from", &filter->from_ns, err) &&
           argument_duration(arguments, "to", &filter->to_ns, err) &&
           (filter->from_ns < filter->to_ns || error_set(err, "--to must be later than --from"));
}

bool read_filter(struct arguments *arguments, struct filter *filter, struct error *err)
{
    return read_span_and_kind(arguments, filter, err) &&
           argument_integer(arguments, "process", 1, UINT32_MAX, &filter->process, err) &&
           argument_integer(arguments, "pid", 0, INT64_MAX, &filter->pid, err) &&
           argument_integer(arguments, "tid", 0, INT64_MAX, &filter->tid, err);
}

const char *complete_report_path(const char *path, struct buffer *scratch)
{
    buffer_printf(scratch, "%s" REPORT_SUFFIX, path);
    return access(path, F_OK) != 0 && access(buffer_text(scratch), F_OK) == 0 ? buffer_text(scratch)
                                                                              : path;
}

static void warn(const char *message)
{
    say("warning: %s", message);
}

struct import_listener listen_to_import(void)
{
    return (struct import_listener){progress_bar_begin("Importing"), warn};
}

struct report *open_report(const char *path, struct plan *plan, struct error *err)
{
    struct import_listener listener = listen_to_import();
    struct buffer scratch = {0};
    struct plan own = {0};

    plan = plan ? plan : &own;
    path = complete_report_path(path, &scratch);

    struct report *report =
        plan_add(plan, path, &listener, err)
            ? job_open(plan->items.items, plan->items.count, path, &listener, err)
            : NULL;

    progress_bar_hide();
    plan_free(&own);
    buffer_free(&scratch);
    return report;
}

bool refuse_terminal(const char *what, struct error *err)
{
    return !isatty(STDOUT_FILENO) ||
           error_set(
               err,
               "%s is binary, and standard output is a terminal; give -o a file, or use a pipe",
               what);
}

/* Shortens a long list in the middle, as the last few warnings are about the whole job. */
void print_warnings(const struct report *report)
{
    size_t count = report ? report_warning_count(report) : 0;

    for (size_t i = 0; i < count; i++) {
        if (i < MAX_WARNINGS || i + LAST_WARNINGS >= count)
            say("warning: %s", report_warning(report, i));
        else if (i == MAX_WARNINGS)
            say("warning: and %zu more; the table `sources` tells which are incomplete",
                count - MAX_WARNINGS - LAST_WARNINGS);
    }
}

void close_report(struct report *report)
{
    print_warnings(report);
    report_close(report);
}
