/* The command line of VTune. A result is a folder with a report for each rank. */
#include "base/decimal.h"
#include "base/text.h"
#include "compat/common/record_call.h"
#include "compat/vtune/results.h"
#include "compat/vtune/summaries.h"
#include "os/proc.h"

#define REPORT "report"

/* clang-format off */
static const struct unsupported_flag unsupported[] = {
    {"follow-child auto-finalize no-auto-finalize summary return-app-exitcode allow-multiple-runs"
     " no-allow-multiple-runs v verbose discard-raw-data", TAKES_NOTHING, MET_ANYWAY},
    {"finalization-mode target-duration-type mrte-mode report-width", TAKES_VALUE, MET_ANYWAY},
    {"target-install-dir target-tmp-dir", TAKES_VALUE, HARMLESS,
     "kymoprof uploads its own recorder"},
    {"search-dir source-search-dir", TAKES_VALUE, HARMLESS,
     "names and lines are looked up while the program runs"},
    {"call-stack-mode", TAKES_VALUE, HARMLESS, "stacks have all their frames", "all"},
    {"inline-mode", TAKES_VALUE, HARMLESS, "inlined functions count as functions", "on"},
    {"report-knob", TAKES_VALUE, HARMLESS, "reports have no knobs", "show-issues=false"},
    {"no-follow-child", TAKES_NOTHING, HARMLESS, "child processes are always recorded too"},
    {"S sort-desc", TAKES_VALUE, CHANGES_MEANING, "rows come by their time or size; see `kymoprof sql`",
     "CPU Time|CPU Time:Self"},
    {"s sort-asc filter column time-filter source-object", TAKES_VALUE, CHANGES_MEANING,
     "use `kymoprof stats` or `kymoprof sql` on the result"},
    {"target-process", TAKES_VALUE, CHANGES_MEANING, "give -target-pid"},
    {"analyze-system", TAKES_NOTHING, CHANGES_MEANING, "only a program and its children are recorded"},
    {"cpu-mask", TAKES_VALUE, CHANGES_MEANING, "all the program's CPUs are recorded"},
    {"collect-with", TAKES_VALUE, CHANGES_MEANING, "choose an analysis with -collect"},
    {"C command", TAKES_VALUE, CHANGES_MEANING, "use `kymoprof control`"},
    {"user-data-dir", TAKES_VALUE, CHANGES_MEANING, "give the whole path to -r"},
    {0},
};
/* clang-format on */

/* -o is an alias of -r, because the messages of `record` advise the user to give -o. */
static const struct dialect dialect = {
    .unsupported = unsupported,
    .aliases = (const char *const[][2]){{"o", "result-dir"}, {"result", "result-dir"}, {0}},
    .reading_flags = "R " REPORT,
    .has_single_dashes = true,
    .harmless_in_other_modes = "app-working-dir data-limit knob trace-mpi no-summary format"
                               " csv-delimiter group-by limit",
    .taken_once = "collect " REPORT " result-dir target-pid group-by",
};

static const struct analysis {
    const char *name, *abbreviation, *collectors;
    /* The error or warning for -target-pid, which can only sample; or NULL. */
    const char *refusal, *warning;
} analyses[] = {
    {"hotspots", "hs", "cpu,python"},
    {"memory-consumption", "mc", "heap,python", "memory-consumption needs a program to start"},
    {"threading", "tr", "cpu,python,wait",
     .warning = "threading has the threads' states but not their waits"},
};

static const struct analysis *find_analysis(struct arguments *flags, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(analyses); i++) {
        if (argument_is(flags, "collect", analyses[i].name))
            return &analyses[i];
    }
    flag_unsupported(flags, "collect", argument_text(flags, "collect"), CHANGES_MEANING,
                     "the analyses are hotspots, memory-consumption and threading", err);
    return NULL;
}

static const char *result_pattern(struct arguments *flags)
{
    return argument_text(flags, "result-dir") ? argument_text(flags, "result-dir")
                                              : VTUNE_DEFAULT_RESULT;
}

/* Translates -target-system, which is ssh:USER@HOST with an optional :PORT. */
static bool add_target_system(struct record_call *call, struct error *err)
{
    const char *system = argument_text(call->flags, "target-system");
    struct slice host = slice_of(system);
    struct buffer command = {0}, login = {0};

    if (!system)
        return true;
    if (!slice_skip(&host, "ssh:") || host.size == 0)
        return flag_unsupported(call->flags, "target-system", system, CHANGES_MEANING,
                                "give ssh:USER@HOST", err);

    size_t colon = slice_find_last(host, ':');

    if (colon != SLICE_NOT_FOUND && slice_find(host, ":") == colon &&
        slice_is_digits(slice_from(host, colon + 1))) {
        buffer_printf(&command, "ssh -p %s", host.bytes + colon + 1);
        record_call_add_and_free(call, "ssh-command", &command);
        host.size = colon;
    }
    buffer_add(&login, host.bytes, host.size);
    record_call_add_and_free(call, "ssh", &login);
    return true;
}

static bool add_knobs(struct record_call *call, struct error *err)
{
    for (struct slice rest = slice_of(argument_text(call->flags, "knob")); rest.size > 0;) {
        struct slice knob = slice_take_until(&rest, ',');
        char text[128];
        double interval_ms;

        snprintf(text, sizeof text, "%.*s", SLICE_SHOWN(knob));
        if (!slice_skip(&knob, "sampling-interval=")) {
            if (!word_is_among(knob, "enable-stack-collection=true sampling-mode=sw", ' '))
                flag_unsupported(call->flags, "knob", text, HARMLESS,
                                 "only sampling-interval has a counterpart", err);
        } else if (decimal_real(knob, &interval_ms) && interval_ms >= 0.01 && interval_ms <= 1000) {
            snprintf(text, sizeof text, "%.0f", 1000 / interval_ms);
            record_call_add(call, "frequency", text);
        } else {
            return error_set(err, "-knob %s needs milliseconds from 0.01 to 1000", text);
        }
    }
    return true;
}

static bool add_limits(struct record_call *call, struct error *err)
{
    struct arguments *flags = call->flags;
    int64_t megabytes = 0;
    char size[MAX_INTEGER_BYTES + sizeof "M"] = {0};

    if (!argument_count(flags, "data-limit", &megabytes, err))
        return false;
    *text_put_integer(size, megabytes) = 'M';
    if (megabytes > 0)
        record_call_add(call, "max-size", size);
    if (argument_text(flags, "duration") && !argument_is(flags, "duration", "unlimited")) {
        record_call_add(call, "duration", argument_text(flags, "duration"));
        if (flags->operands[0])
            say("warning: after -duration the program runs on; to end it, put `timeout` before it");
    }
    return !argument_text(flags, "start-paused") || argument_text(flags, "resume-after") ||
           flag_unsupported(flags, "start-paused", NULL, CHANGES_MEANING,
                            "__itt_resume is not heard; add -resume-after, or use `kymoprof record "
                            "--paused` and `kymoprof control`",
                            err);
}

/* Prints to `stream`, unless -report-output names a file. */
static bool print_result(struct arguments *flags, const char *path,
                         const struct vtune_choice *choice, FILE *stream, struct error *err)
{
    const char *output = argument_text(flags, "report-output");
    struct plan plan = {0};
    struct report *report = vendor_open_report(path, &plan, err);
    struct output_stream out = {0};
    bool ok = report &&
              vendor_open_output(&out, output, stream,
                                 (struct overwrite_flag){argument_text(flags, "force"), "-force"},
                                 &plan, err) &&
              vtune_summary_print(report, choice, out.stream, err);

    close_report(report);
    plan_free(&plan);
    return output_stream_close(&out, ok, err);
}

/* The automatic summary goes to standard error, to stay out of the program's output. */
static bool print_summary(struct record_call *call, const char *path, struct error *err)
{
    return print_result(call->flags, path, &(struct vtune_choice){VTUNE_SUMMARY, .limit = SIZE_MAX},
                        stderr, err);
}

/* Enters -app-working-dir. A shell that ran `cd` for us would be recorded as the program. */
static bool enter_working_folder(struct record_call *call, struct vtune_result *result,
                                 struct error *err)
{
    struct arguments *flags = call->flags;
    const char *folder = argument_text(flags, "app-working-dir");

    if (!folder)
        return true;
    if (call->attaches)
        return flag_unsupported(flags, "app-working-dir", folder, HARMLESS,
                                "the process already runs", err);
    if (argument_text(flags, "target-system"))
        return flag_unsupported(
            flags, "app-working-dir", folder, CHANGES_MEANING,
            "over ssh the program starts in the login's folder; give a script that "
            "changes it",
            err);
    if (!vtune_result_make_absolute(result, err))
        return false;

    char *real = file_real_path(folder);
    bool ok = (real && file_enter_folder(real) && proc_set_variable("PWD", real)) ||
              error_from_errno(err, "cannot enter %s, which -app-working-dir names", folder);

    free(real);
    return ok;
}

static int run_collect(struct arguments *flags, const struct analysis *analysis)
{
    bool is_quiet = argument_text(flags, "quiet") || argument_text(flags, "no-summary");
    struct record_call call;
    struct vtune_result result = {0};
    struct error err;

    record_call_init(&call, flags);
    call.attaches = argument_text(flags, "target-pid");
    call.conclude = is_quiet ? NULL : print_summary;
    record_call_add(&call, "trace", call.attaches ? "cpu" : analysis->collectors);
    if (argument_text(flags, "trace-mpi"))
        record_call_add(&call, "trace", "mpi");

    bool ok =
        add_target_system(&call, &err) && add_knobs(&call, &err) && add_limits(&call, &err) &&
        (!call.attaches || !analysis->refusal ||
         flag_unsupported(flags, "target-pid", NULL, CHANGES_MEANING, analysis->refusal, &err)) &&
        vtune_result_choose(&result, result_pattern(flags), analysis->abbreviation, &err) &&
        enter_working_folder(&call, &result, &err) &&
        record_call_place(&call, buffer_text(&result.path), "rank-%r", &err);

    if (ok && call.attaches && analysis->warning)
        say("warning: with -target-pid, %s", analysis->warning);

    int code = record_call_run(&call, ok, &err);

    vtune_result_release(&result);
    return code;
}

static bool choose_separator(struct arguments *flags, char *separator, struct error *err)
{
    static const char *const named[][2] = {
        {"comma|,", ","}, {"tab|\\t|\t", "\t"}, {"semicolon|;", ";"}, {"colon|:", ":"}};
    const char *given = argument_text(flags, "csv-delimiter");

    if (!argument_is(flags, "format", "csv"))
        return true;
    *separator = (char)(!given ? ',' : strcmp(given, "|") == 0 ? '|' : 0);
    for (size_t i = 0; i < COUNT_OF(named); i++) {
        if (argument_is(flags, "csv-delimiter", named[i][0]))
            *separator = named[i][1][0];
    }
    return *separator ||
           error_set(err, "-csv-delimiter takes comma, tab, semicolon, colon or |, not '%s'",
                     given);
}

static bool choose_table(struct arguments *flags, struct vtune_choice *choice, struct error *err)
{
    const char *grouping = argument_text(flags, "group-by");
    int64_t limit = 0;

    *choice = (struct vtune_choice){VTUNE_SUMMARY};
    if (argument_is(flags, REPORT, "hotspots"))
        choice->table = argument_is(flags, "group-by", "module")        ? VTUNE_MODULES
                        : argument_is(flags, "group-by", "source-line") ? VTUNE_LINES
                                                                        : VTUNE_FUNCTIONS;
    else if (argument_is(flags, REPORT, "top-down"))
        choice->table = VTUNE_TOP_DOWN;
    else if (!argument_is(flags, REPORT, "summary"))
        return flag_unsupported(
            flags, REPORT, argument_text(flags, REPORT), CHANGES_MEANING,
            "the reports are summary, hotspots and top-down; `kymoprof stats` has more", err);
    if (grouping && choice->table != VTUNE_MODULES && choice->table != VTUNE_LINES &&
        !argument_is(flags, "group-by", "function"))
        return flag_unsupported(flags, "group-by", grouping, CHANGES_MEANING,
                                "hotspots are grouped by function, module or source-line", err);
    if (!argument_count(flags, "limit", &limit, err))
        return false;
    choice->limit = limit > 0 ? (size_t)limit : SIZE_MAX;
    return choose_separator(flags, &choice->separator, err);
}

static int run_printing(struct arguments *flags)
{
    const char *pattern = result_pattern(flags);
    struct buffer result = {0};
    struct vtune_choice choice;
    struct error err;

    if (!choose_table(flags, &choice, &err))
        return usage_error(flags, &err);

    const char *path = vtune_result_find(pattern, &result);
    bool ok = (path || error_set(&err, "no result is named like %s; give one to -r", pattern)) &&
              print_result(flags, path, &choice, stdout, &err);

    buffer_free(&result);
    return conclude(ok, &err);
}

static int run(struct arguments *flags)
{
    bool collects = argument_text(flags, "collect"), prints = argument_text(flags, REPORT);
    struct error err;

    if (collects == prints) {
        flags->runs_a_program = flags->operands[0];
        error_set(&err, "vtune needs either -collect ANALYSIS or -report REPORT");
        return usage_error(flags, &err);
    }
    if (!arguments_enter_mode(flags, collects ? PROFILE : REPORT, &err))
        return usage_error(flags, &err);
    if (prints)
        return run_printing(flags);

    const struct analysis *analysis = find_analysis(flags, &err);

    return analysis ? run_collect(flags, analysis) : usage_error(flags, &err);
}

static void add_more_help(struct buffer *out)
{
    buffer_add_text(out, "\nEach flag may have one dash or two.\n");
}

const struct command vtune_command = {
    .name = "vtune",
    .operands = "[[--] PROGRAM [ARGS]]",
    .summary = "Take the command line of VTune",
    .options =
        (const struct option[]){
            {'c', "collect", "ANALYSIS", "hotspots, memory-consumption or threading"},
            {'R', REPORT, "REPORT", "summary, hotspots or top-down"},
            {'r', "result-dir", "DIR", "by default " VTUNE_DEFAULT_RESULT ", as in r000hs"},
            {'f', "force", NULL, "replace the result or the report's file", NULL, "force"},
            {0, "target-pid", "PID", "attach to this process", PROFILE, "pid"},
            {0, "target-system", "ssh:USER@HOST", "run there; :PORT may follow", PROFILE},
            {0, "app-working-dir", "DIR", "run the program there", PROFILE},
            {'d', "duration", "SECONDS", "stop recording after this long", PROFILE},
            {0, "resume-after", "SECONDS", "start recording after this long", PROFILE, "delay"},
            {0, "start-paused", NULL, "only with -resume-after", PROFILE},
            {0, "data-limit", "MB", "stop recording at this size; 0 for never", PROFILE},
            {'k', "knob", "LIST", "sampling-interval=MS", PROFILE},
            {0, "trace-mpi", NULL, "also record MPI's calls", PROFILE},
            {0, "no-summary", NULL, "print none after the recording", PROFILE},
            {'q', "quiet", NULL, "nor anything else", NULL, "quiet"},
            {0, "format", "text|csv", "of the report", REPORT},
            {0, "csv-delimiter", "NAME", "comma, the default; tab, semicolon or colon", REPORT},
            {0, "group-by", "NAME", "function, module or source-line", REPORT},
            {0, "limit", "ROWS", "print at most so many", REPORT},
            {0, "report-output", "FILE", "print there", REPORT},
            {0},
        },
    .examples =
        "  kymoprof vtune -collect hotspots -r r -- ./app\n"
        "  kymoprof vtune -collect memory-consumption -target-system=ssh:me@server -r m -- ./app\n"
        "  kymoprof vtune -report hotspots -r r -format csv\n",
    .add_more_help = add_more_help,
    .runs_a_program = true,
    .dialect = &dialect,
    .run = run,
};
