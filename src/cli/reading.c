#include "cli/reading.h"

#include <unistd.h>

#include "cli/message.h"
#include "report/format.h"

enum { MAX_WARNINGS = 20 };

bool read_filter(struct arguments *arguments, struct filter *filter, struct error *err)
{
    *filter = FILTER_ALL;
    return argument_duration(arguments, "from", &filter->from_ns, err) &&
           argument_duration(arguments, "to", &filter->to_ns, err) &&
           argument_integer(arguments, "pid", 0, INT64_MAX, &filter->pid, err) &&
           argument_integer(arguments, "tid", 0, INT64_MAX, &filter->tid, err) &&
           (filter->from_ns < filter->to_ns || error_set(err, "--to must be later than --from"));
}

const char *complete_report_path(const char *path, struct buffer *scratch)
{
    buffer_printf(scratch, "%s" REPORT_SUFFIX, path);
    return access(path, F_OK) != 0 && access(buffer_text(scratch), F_OK) == 0 ? buffer_text(scratch)
                                                                              : path;
}

struct report *open_report(const char *path, struct error *err)
{
    struct buffer scratch = {0};
    struct report *report =
        report_open(complete_report_path(path, &scratch), REPORT_CHECKED_BYTES, err);

    buffer_free(&scratch);
    return report;
}

void close_report(struct report *report)
{
    size_t count = 0;

    for (; report && report_warning(report, count); count++) {
        if (count < MAX_WARNINGS)
            say("warning: %s", report_warning(report, count));
    }
    if (count > MAX_WARNINGS)
        say("warning: and %zu more; the table `sources` tells which are incomplete",
            count - MAX_WARNINGS);
    report_close(report);
}

int conclude(bool ok, const struct error *err)
{
    if (!ok)
        say("%s", err->message);
    return ok ? EXIT_OK : EXIT_ERROR;
}
