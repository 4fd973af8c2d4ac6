#include "cli/closing.h"

#include <string.h>
#include <sys/wait.h>

#include "base/text.h"
#include "cli/message.h"

bool closing_report_failures(const struct supervision *supervision)
{
    const struct recorder_status *status = &supervision->status;
    const char *path = supervision->output->path;
    int death = supervision->recorder_wait_status;

    if (status->write_failure)
        say("warning: %s is incomplete: writing failed after %s (%s), and the rest of the run was lost",
            path, text_bytes((double)status->written_bytes).text, strerror(status->write_failure));
    else if (supervision->abandoned)
        say("warning: %s is incomplete until the recorder has finished writing it", path);
    else if (death)
        say("warning: %s is incomplete: the recorder died (%s), and it holds the run until then",
            path, WIFSIGNALED(death) ? strsignal(WTERMSIG(death)) : "--log FILE would tell why");
    return !status->write_failure && !supervision->abandoned && !death;
}

static void say_what_is_missing(const struct supervision *supervision)
{
    struct buffer absent = {0};

    for (int id = 0; id < COLLECTOR_COUNT; id++) {
        const struct coverage *coverage = &supervision->status.coverage[id];

        if (strcmp(coverage->detail, COLLECTOR_NOT_BUILT) == 0)
            buffer_printf(&absent, "%s%s", absent.size ? ", " : "", collector_name(id));
        else if (coverage->status != COVERAGE_COLLECTED)
            say("%s is %s: %s", collector_name(id), coverage_status_name(coverage->status),
                coverage->detail);
    }
    if (absent.size > 0)
        say("not in this version: %s", buffer_text(&absent));
    buffer_free(&absent);
}

static bool worked(const struct supervision *supervision, int id)
{
    return (supervision->options->traced & COLLECTOR_BIT(id)) &&
           supervision->status.coverage[id].status != COVERAGE_UNAVAILABLE;
}

void closing_summarize(const struct supervision *supervision)
{
    const struct recorder_status *status = &supervision->status;
    struct buffer counts = {0}, next = {0};

    buffer_add_text(&counts, text_quantity(status->processes, "process", "processes").text);
    if (worked(supervision, COLLECTOR_CPU))
        buffer_printf(&counts, ", %s", text_quantity(status->samples, "sample", "samples").text);
    if (worked(supervision, COLLECTOR_HEAP))
        buffer_printf(&counts, ", %s",
                      text_quantity(status->allocations, "allocation", "allocations").text);
    if (status->ranges > 0)
        buffer_printf(&counts, ", %s", text_quantity(status->ranges, "range", "ranges").text);
    if (status->kernels > 0)
        buffer_printf(&counts, ", %s", text_quantity(status->kernels, "kernel", "kernels").text);
    buffer_add_text(&next, "kymoprof stats");
    text_add_shell_word(&next, supervision->output->path);
    say("wrote %s (%s): %s, %s", supervision->output->path,
        text_bytes((double)status->written_bytes).text,
        text_duration(status->end_ns - status->start_ns).text, buffer_text(&counts));
    say_what_is_missing(supervision);
    say("see the results with: %s", buffer_text(&next));
    buffer_free(&counts);
    buffer_free(&next);
}
