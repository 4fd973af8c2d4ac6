#include "record/supervise/doctor.h"
#include "collectors/all.h"
#include "command/connecting.h"
#include "command/reading.h"
#include "command/record/news.h"
#include "remote/session.h"

static void print_check(void *sink, const char *check, const struct coverage *result)
{
    const char *status =
        result->status == COVERAGE_COLLECTED ? "ok" : coverage_status_name(result->status);
    const char *cause = coverage_cause_name(result);
    struct cell cells[] = {cell_text(check), cell_text(status), cell_text(result->detail),
                           cause ? cell_text(cause) : (struct cell){0}};

    ((struct row_sink *)sink)->row(sink, cells);
}

static void print_step(void *sink, const char *step, const char *detail)
{
    struct coverage result = {0};

    coverage_note(&result, COVERAGE_COLLECTED, "%s", detail);
    print_check(sink, step, &result);
}

static void print_news(void *sink, const char *bytes, size_t size)
{
    struct check_news news;

    if (size != sizeof news)
        return;
    memcpy(&news, bytes, size);
    news.check[sizeof news.check - 1] = '\0';
    coverage_make_sound(&news.result);
    print_check(sink, news.check, &news.result);
}

/* Prints a row for each step of connecting, then the remote checks. Stops at a failed step. */
static bool examine_over_ssh(struct arguments *arguments, struct row_sink *sink, struct error *err)
{
    struct installation installation = {.tell = print_step, .context = sink};
    struct session session = {(char *[]){"doctor", NULL}, NULL, -1, print_news, sink};
    struct coverage result = {0};
    struct ssh ssh;

    if (connect_by_ssh(arguments, &installation, &ssh, err)) {
        session_run(&session, &ssh);
        if (session.has_ended && session.wait_status == 0)
            return true;
        error_set(err, "the remote recorder did not finish its checks on %s", installation.host);
    }
    coverage_note(&result, COVERAGE_UNAVAILABLE, "%s.", err->message);
    print_check(sink, installation.step, &result);
    return error_set(err, "the step '%s' failed", installation.step);
}

static int run(struct arguments *arguments)
{
    static const struct column columns[] = {{"check", STYLE_PLAIN},
                                            {"status", STYLE_PLAIN},
                                            {"detail", STYLE_PROSE},
                                            {"cause", STYLE_PLAIN}};
    struct printer printer;
    struct error err;
    bool is_remote = argument_text(arguments, "ssh"), is_reached = true;

    if (!read_format(arguments, &printer, &err) ||
        (!is_remote && argument_text(arguments, "ssh-command") &&
         !error_set(&err, "--ssh-command needs --ssh HOST")))
        return usage_error(arguments, &err);
    /* The last column, "cause", is meant for scripts, so only JSON output includes it. */
    printer.sink.begin(&printer.sink, columns,
                       COUNT_OF(columns) - (printer.format != &json_format));
    if (is_remote)
        is_reached = examine_over_ssh(arguments, &printer.sink, &err);
    else
        doctor_examine(&all_collectors, print_check, &printer.sink);
    return conclude(printer_finish(&printer, true, &err) && is_reached, &err);
}

const struct command doctor_command = {
    .name = "doctor",
    .operands = "",
    .summary = "Show what can be recorded here, and the cure for what can't",
    .options = (const struct option[]){{0, "ssh", "[USER@]HOST",
                                        "check that host instead, and the way there"},
                                       SSH_COMMAND_OPTION,
                                       FORMAT_OPTION,
                                       {0}},
    .examples = "  kymoprof doctor\n"
                "  kymoprof doctor --ssh me@server\n"
                "  srun kymoprof doctor --format json\n",
    .run = run,
};
