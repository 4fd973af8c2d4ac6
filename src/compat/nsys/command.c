/* The command line of Nsight Systems. */
#include "command/exporting.h"
#include "compat/common/record_call.h"
#include "compat/nsys/summaries.h"
#include "os/proc.h"

#define FORCE_FLAG "--force-overwrite=true"
#define NOT_RECORDED "kymoprof does not record that"
#define RUNS_ON "the program runs on when the recording ends"

/* clang-format off */
static const struct unsupported_flag unsupported[] = {
    {"cuda-memory-usage trace-fork-before-exec mpi-impl resolve-symbols"
     " cuda-flush-interval flush-on-cudaprofilerstop lazy", TAKES_VALUE, MET_ANYWAY},
    {"q quiet", TAKES_NOTHING, MET_ANYWAY},
    {"w show-output", TAKES_VALUE, HARMLESS, "the program keeps its output", "true"},
    {"x stop-on-exit", TAKES_VALUE, HARMLESS, "the recording ends with the program", "true"},
    {"wait", TAKES_VALUE, HARMLESS, "the recording ends with the program", "primary"},
    {"b backtrace", TAKES_VALUE, HARMLESS, "stacks are always unwound", "auto|dwarf"},
    {"cuda-graph-trace", TAKES_VALUE, HARMLESS, "each node of a graph is recorded", "node"},
    {"sampling-period samples-per-backtrace python-sampling-frequency", TAKES_VALUE, HARMLESS,
     "--sampling-frequency sets the rate of all samples"},
    {"osrt-threshold osrt-backtrace-threshold osrt-backtrace-depth osrt-backtrace-stack-size",
     TAKES_VALUE, HARMLESS, "every wait from 10 microseconds on is recorded with its stack"},
    {"gpu-metrics-device gpu-metrics-devices gpu-metrics-set gpu-metrics-frequency", TAKES_VALUE,
     HARMLESS, "see `kymoprof record --trace power` and --kernel-metrics", "none"},
    {"cudabacktrace python-backtrace cuda-um-cpu-page-faults cuda-um-gpu-page-faults"
     " cuda-event-trace cuda-trace-all-apis gpuctxsw nic-metrics event-sample pytorch"
     " opengl-gpu-workload", TAKES_VALUE, HARMLESS, NOT_RECORDED, "false|none"},
    {"cpu-core-events cpu-core-metrics os-events enable ftrace", TAKES_VALUE, HARMLESS, NOT_RECORDED,
     "none"},
    {"session-new", TAKES_VALUE, HARMLESS, "a recording is known by its pid; see `kymoprof control`"},
    {"n inherit-environment", TAKES_VALUE, CHANGES_MEANING, "put `env -i` before the program", "true"},
    {"Y start-later", TAKES_VALUE, CHANGES_MEANING,
     "use `kymoprof record --paused` and `kymoprof control`", "false"},
    {"run-as", TAKES_VALUE, CHANGES_MEANING, "start kymoprof as that user"},
    {"command-file", TAKES_VALUE, CHANGES_MEANING, "give its flags on the command line"},
    {"nvtx-domain-include nvtx-domain-exclude", TAKES_VALUE, CHANGES_MEANING,
     "all domains are recorded; choose among them with `kymoprof sql`"},
    {"filter-nvtx filter-time", TAKES_VALUE, CHANGES_MEANING, "use `kymoprof stats --from --to`"},
    {"sqlite", TAKES_VALUE, CHANGES_MEANING, "use `nsys export -o FILE`"},
    {0},
};
/* clang-format on */

static const struct dialect dialect = {
    .unsupported = unsupported,
    .aliases = (const char *const[][2]){{"force", "force-overwrite"}, {"reports", "report"}, {0}},
    .verbs = PROFILE " stats export",
    .taken_once = "nvtx-capture",
};

/* The names that --trace takes, and our collector for each. */
static const char *const tracers[][2] = {
    {"cuda cuda-hw cuda-sw", "cuda"},
    {"nvtx", "nvtx"},
    {"osrt", "wait"},
    {"mpi", "mpi"},
    {"opencl", "opencl"},
};
#define UNTRACED                                                                                   \
    "cublas cublas-verbose cudnn cusolver cusolver-verbose cusparse cusparse-verbose cudla"        \
    " cudla-verbose nccl ucx oshmem openacc openmp opengl opengl-annotations vulkan"               \
    " vulkan-annotations nvvideo nvmedia python-gil syscall gds"

static bool add_collectors(struct record_call *call, struct error *err)
{
    struct arguments *flags = call->flags;
    const char *list = argument_text(flags, "trace");
    bool samples =
        !argument_is(flags, "sample", "none") || argument_is(flags, "python-sampling", "true");
    bool has_any = samples;
    struct buffer untraced = {0};
    bool ok = true;

    if (samples)
        record_call_add(call, "trace", "cpu,python");
    for (struct slice rest = slice_of(list ? list : "cuda,nvtx,osrt"); ok && rest.size > 0;) {
        struct slice name = slice_trim(slice_take_until(&rest, ','));
        size_t i = 0;

        while (i < COUNT_OF(tracers) && !word_is_among(name, tracers[i][0], ' '))
            i++;
        has_any |= i < COUNT_OF(tracers);
        if (i < COUNT_OF(tracers))
            record_call_add(call, "trace", tracers[i][1]);
        else if (word_is_among(name, UNTRACED, ' '))
            buffer_printf(&untraced, "%s%.*s", untraced.size ? "," : "", SLICE_SHOWN(name));
        else if (!slice_is(name, "none"))
            ok = error_set(err, "--trace takes cuda, nvtx, osrt, mpi, opencl or none, not '%.*s'",
                           SLICE_SHOWN(name));
    }
    if (ok && untraced.size > 0)
        flag_unsupported(flags, "trace", buffer_text(&untraced), HARMLESS,
                         "those calls are not recorded, though any kernels that they launch are",
                         err);
    buffer_free(&untraced);
    if (argument_is(flags, "cpuctxsw", "none"))
        record_call_add(call, "no-thread-states", NULL);
    for (const char *const *name = (const char *[]){"sample", "cpuctxsw", NULL}; *name; name++) {
        if (argument_is(flags, *name, "system-wide"))
            flag_unsupported(flags, *name, "system-wide", HARMLESS,
                             "only the program and its children are recorded", err);
    }
    return ok && (has_any || error_set(err, "--trace and --sample=none leave nothing to record"));
}

static bool add_capture_range(struct record_call *call, struct error *err)
{
    struct arguments *flags = call->flags;
    const char *end = argument_text(flags, "capture-range-end");
    struct slice name = slice_of(argument_text(flags, "nvtx-capture"));
    struct buffer range = {0};

    if (!argument_is(flags, "capture-range", "cudaProfilerApi|nvtx"))
        return true;
    if (argument_is(flags, "capture-range-end", "none") ||
        argument_is(flags, "stop-on-range-end", "false"))
        return flag_unsupported(flags, end ? "capture-range-end" : "stop-on-range-end",
                                end ? end : "false", CHANGES_MEANING,
                                "recording always pauses at the end of the range", err);
    if (end && strcmp(end, "repeat") != 0)
        flag_unsupported(
            flags, "capture-range-end", end, HARMLESS,
            "recording pauses at the range's end and resumes if it opens again, and the "
            "program runs on",
            err);
    if (argument_is(flags, "capture-range", "cudaProfilerApi")) {
        record_call_add(call, "capture-range", "cudaProfilerApi");
        return true;
    }
    name.size -= slice_ends_with(name, "@*") ? strlen("@*") : 0;
    buffer_printf(&range, "nvtx:%.*s", (int)name.size, name.bytes);
    record_call_add_and_free(call, "capture-range", &range);
    return name.size > 0 ||
           error_set(err, "--capture-range=nvtx needs the range's name: --nvtx-capture=NAME");
}

static bool add_duration(struct record_call *call, struct error *err)
{
    struct arguments *flags = call->flags;
    const char *duration = argument_text(flags, "duration"), *kill = argument_text(flags, "kill");
    bool is_timed = duration && strcmp(duration, "0") != 0;

    if (is_timed)
        record_call_add(call, "duration", duration);
    if (is_timed && !kill)
        say("warning: after --duration " RUNS_ON "; to end it, put `timeout` before it");
    /* --kill matters only if the recording can end before the program does. */
    return !kill || argument_is(flags, "kill", "none") ||
           !(is_timed || argument_is(flags, "capture-range", "cudaProfilerApi|nvtx")) ||
           flag_unsupported(flags, "kill", kill, CHANGES_MEANING,
                            RUNS_ON "; to end it, put `timeout` before it", err);
}

/*
 * Sets the --env-var variables in our own environment, because `record` itself reads some of them,
 * such as LD_PRELOAD and the library paths.
 */
static bool set_variables(struct arguments *flags, struct error *err)
{
    struct buffer name = {0}, value = {0};
    bool ok = true;

    for (struct slice rest = slice_of(argument_text(flags, "env-var")); ok && rest.size > 0;) {
        struct slice piece = slice_take_until(&rest, ',');
        size_t equals = slice_find(piece, "=");

        if (equals == SLICE_NOT_FOUND || equals == 0) {
            ok = error_set(err, "--env-var takes NAME=VALUE, not '%.*s'", SLICE_SHOWN(piece));
            break;
        }
        name.size = value.size = 0;
        buffer_add(&name, piece.bytes, equals);
        buffer_add(&value, piece.bytes + equals + 1, piece.size - equals - 1);
        ok = (proc_set_variable(buffer_text(&name), buffer_text(&value)) && !name.failed &&
              !value.failed) ||
             error_from_errno(err, "cannot set %s", buffer_text(&name));
    }
    buffer_free(&name);
    buffer_free(&value);
    return ok;
}

/*
 * Steps through the lists of --report, --format and --output together. A list that has run out
 * repeats its last item.
 */
struct request {
    struct slice names, formats, outputs; /* the rest of each list */
    struct slice name, format, output;
    const struct nsys_summary *summary;
    struct vendor_style style;
};

static struct request first_request(struct arguments *flags)
{
    const char *names = argument_text(flags, "report");
    bool is_stats = strcmp(flags->verb, "stats") == 0;

    return (struct request){
        slice_of(names ? names : NSYS_DEFAULT_SUMMARIES), slice_of(argument_text(flags, "format")),
        slice_of(is_stats ? argument_text(flags, "output") : NULL), .output = slice_of("-")};
}

static bool has_request(const struct request *request)
{
    return request->names.size > 0 || request->formats.size > 0 || request->outputs.size > 0;
}

static bool take_request(struct request *request, struct arguments *flags, struct error *err)
{
    if (request->names.size > 0)
        request->name = slice_take_until(&request->names, ',');
    if (request->formats.size > 0)
        request->format = slice_take_until(&request->formats, ',');
    if (request->outputs.size > 0)
        request->output = slice_take_until(&request->outputs, ',');
    if (slice_starts_with(request->output, "@"))
        return flag_unsupported(flags, "output", "@COMMAND", CHANGES_MEANING, "use a pipe", err);

    struct slice format = request->format;

    if (format.size == 0 || slice_is(format, "."))
        format = slice_of(slice_is(request->output, "-") ? "column" : "csv");
    return (request->summary = nsys_summary_find(request->name, err)) &&
           nsys_style(&request->style, format, argument_text(flags, "timeunit"), err);
}

/* Returns the file to write, or NULL for standard output. */
static const char *path_for(const struct request *request, const char *input, struct buffer *path)
{
    const struct vendor_style *style = &request->style;
    struct slice base = slice_is(request->output, ".") ? name_stem(input) : request->output;

    path->size = 0;
    buffer_printf(path, "%.*s_%.*s.%s", (int)base.size, base.bytes, SLICE_SHOWN(request->name),
                  style->format == &json_format         ? "json"
                  : style->format != &csv_format        ? "txt"
                  : style->punctuation.separator == ',' ? "csv"
                                                        : "tsv");
    return slice_is(request->output, "-") ? NULL : buffer_text(path);
}

static struct overwrite_flag overwrite_flag_of(struct arguments *flags)
{
    return (struct overwrite_flag){argument_is(flags, "force-overwrite", "true"), FORCE_FLAG};
}

static bool print_summaries(struct arguments *flags, const char *input, struct error *err)
{
    struct plan plan = {0};
    struct report *report = vendor_open_report(input, &plan, err);
    struct request request = first_request(flags);
    struct buffer scratch = {0};
    bool ok = report, has_printed = false;

    while (ok && has_request(&request) && (ok = take_request(&request, flags, err))) {
        const char *path = path_for(&request, input, &scratch);
        struct output_stream out = {0};

        if (!path && has_printed && request.style.format == &csv_format)
            putchar('\n');
        has_printed |= !path;
        ok = vendor_open_output(&out, path, stdout, overwrite_flag_of(flags), &plan, err) &&
             nsys_summary_print(request.summary, report, &request.style,
                                argument_text(flags, "report"), out.stream, err);
        if ((ok = output_stream_close(&out, ok, err)) && path)
            say("wrote %s", path);
    }
    close_report(report);
    plan_free(&plan);
    buffer_free(&scratch);
    return ok;
}

static const char *database_beside(const char *report_path, struct buffer *path)
{
    struct slice stem = name_stem(report_path);

    buffer_printf(path, "%.*s.sqlite", (int)stem.size, stem.bytes);
    return buffer_text(path);
}

static int write_database(struct arguments *flags, const char *report_path, const char *path)
{
    struct error err;
    struct export_job job = {exporter_find("sqlite", &err), report_path, path,
                             overwrite_flag_of(flags).is_given, FILTER_ALL};
    bool ok = export_job_run(&job, &err);

    if (ok)
        say("warning: %s has kymoprof's tables, such as `kernels`, and not those of Nsight "
            "Systems; `kymoprof help sql` lists them",
            path);
    return conclude(ok, &err);
}

static bool check_before_launch(struct record_hooks *hooks, const char *report_path,
                                struct error *err)
{
    struct buffer path = {0};
    bool ok = vendor_may_write(database_beside(report_path, &path),
                               overwrite_flag_of(((struct record_call *)hooks)->flags), err);

    buffer_free(&path);
    return ok;
}

static bool conclude_profile(struct record_call *call, const char *report_path, struct error *err)
{
    struct buffer path = {0};

    if (argument_is(call->flags, "export", "sqlite"))
        write_database(call->flags, report_path, database_beside(report_path, &path));
    buffer_free(&path);
    return !argument_is(call->flags, "stats", "true") ||
           print_summaries(call->flags, report_path, err);
}

static int run_profile(struct arguments *flags)
{
    const char *output = argument_text(flags, "output");
    bool prints = argument_is(flags, "stats", "true"),
         exports = argument_is(flags, "export", "sqlite");
    struct record_call call;
    struct error err;

    record_call_init(&call, flags);
    call.hooks = (struct record_hooks){.force_flag = FORCE_FLAG,
                                       .needs_standard_output = prints,
                                       .before_launch = exports ? check_before_launch : NULL};
    call.conclude = prints || exports ? conclude_profile : NULL;
    if (argument_is(flags, "force-overwrite", "true"))
        record_call_add(&call, "force", NULL);
    return record_call_run(&call,
                           (!output || record_call_name(&call, output, &err)) &&
                               add_collectors(&call, &err) && add_capture_range(&call, &err) &&
                               add_duration(&call, &err) && set_variables(flags, &err),
                           &err);
}

static bool has_one_input(const struct arguments *flags, struct error *err)
{
    if (!flags->operands[0])
        return error_set(err, "the file name is missing; write nsys %s [FLAGS] REPORT",
                         flags->verb);
    return !flags->operands[1] ||
           error_set(err, "nsys %s reads one report, and did not expect '%s'", flags->verb,
                     flags->operands[1]);
}

static const char *find_input(struct arguments *flags, struct buffer *scratch)
{
    return name_find_report(flags->operands[0], !argument_is(flags, "force-export", "true"),
                            scratch);
}

static int run_stats(struct arguments *flags)
{
    struct buffer scratch = {0};
    struct error err;

    for (struct request request = first_request(flags); has_request(&request);) {
        if (!take_request(&request, flags, &err))
            return usage_error(flags, &err);
    }
    if (!has_one_input(flags, &err))
        return usage_error(flags, &err);

    bool ok = print_summaries(flags, find_input(flags, &scratch), &err);

    buffer_free(&scratch);
    return conclude(ok, &err);
}

static int run_export(struct arguments *flags)
{
    struct buffer scratch = {0}, beside = {0};
    const char *path = argument_text(flags, "output"), *type = argument_text(flags, "type");
    struct error err;

    if (!has_one_input(flags, &err) ||
        (type && strcmp(type, "sqlite") != 0 &&
         !flag_unsupported(flags, "type", type, CHANGES_MEANING,
                           "choose sqlite, or a type of `kymoprof export`", &err)))
        return usage_error(flags, &err);

    const char *input = find_input(flags, &scratch);
    struct report *report = vendor_open_report(input, NULL, &err);

    path = path ? path : database_beside(input, &beside);

    bool ok = report && vendor_may_write(path, overwrite_flag_of(flags), &err);

    report_close(report);

    int code = ok ? write_database(flags, input, path) : conclude(ok, &err);

    buffer_free(&scratch);
    buffer_free(&beside);
    return code;
}

static int refuse_verb(struct arguments *flags)
{
    const char *verb = flags->operands[0];
    struct error err;

    error_set(&err, "nsys needs one of the commands profile, stats and export");
    if (verb)
        error_append(&err, ", not '%s'", verb);
    if (word_is_among(slice_of(verb), "launch start stop cancel shutdown sessions", ' '))
        error_append(&err, "; use `kymoprof record --paused` and `kymoprof control`");
    else if (word_is_among(slice_of(verb), "analyze recipe", ' '))
        error_append(&err, "; use `kymoprof stats -r findings`");
    else if (word_is_among(slice_of(verb), "status", ' '))
        error_append(&err, "; use `kymoprof doctor`");
    return usage_error(flags, &err);
}

static int run(struct arguments *flags)
{
    if (!flags->verb)
        return refuse_verb(flags);
    if (flags->runs_a_program)
        return run_profile(flags);
    return strcmp(flags->verb, "stats") == 0 ? run_stats(flags) : run_export(flags);
}

const struct command nsys_command = {
    .name = "nsys",
    .operands = "PROGRAM [ARGS] or REPORT",
    .summary = "Take the command line of Nsight Systems: profile, stats or export, then flags",
    .options =
        (const struct option[]){
            {'o', "output", "FILE",
             "profile: the report, with %h, %p and %q{VAR}; export: the database",
             PROFILE " export"},
            {'o', "output", "LIST",
             "stats: how each file's name begins, . for the report's, - for no file", "stats"},
            {'t', "trace", "LIST", "profile: cuda, nvtx and osrt by default; mpi, opencl, none",
             PROFILE},
            {'s', "sample", "process-tree|cpu|system-wide|none", "profile: CPU samples", PROFILE},
            {0, "python-sampling", "true|false", "profile: samples always have Python's frames",
             PROFILE},
            {0, "sampling-frequency", "HZ", "profile: their rate", PROFILE, "frequency"},
            {0, "cpuctxsw", "process-tree|true|system-wide|none", "profile: thread states",
             PROFILE},
            {'y', "delay", "SECONDS", "profile: start recording after this long", PROFILE, "delay"},
            {'d', "duration", "SECONDS", "profile: stop after this long", PROFILE},
            {0, "kill", "none", "profile: the program always runs on", PROFILE},
            {'c', "capture-range", "none|cudaProfilerApi|nvtx", "profile: record only inside it",
             PROFILE},
            {'p', "nvtx-capture", "NAME", "profile: that range, or NAME@DOMAIN", PROFILE},
            {0, "capture-range-end", "repeat", "profile: each opening is recorded", PROFILE},
            {0, "stop-on-range-end", "true|false", "profile: only true is honoured", PROFILE},
            {'e', "env-var", "LIST", "profile: NAME=VALUE for the program", PROFILE},
            {0, "stats", "true|false", "profile: print the default reports afterwards", PROFILE},
            {0, "export", "sqlite|none", "profile: also write our tables to a database", PROFILE},
            {'r', "report", "LIST", "stats: the reports to print", "stats"},
            {'f', "format", "LIST", "stats: column, table, csv, tsv or json", "stats"},
            {0, "timeunit", "UNIT", "stats: nsec, usec, msec or sec", "stats"},
            {'t', "type", "sqlite", "export: `kymoprof export` has other types", "export"},
            {0, "force-export", "true|false", "read the report, even if its .sqlite is newer"},
            {'f', "force-overwrite", "true|false", "replace files; in stats, -f is --format"},
            {0},
        },
    .examples = "  kymoprof nsys profile --trace=cuda,nvtx -o r ./app\n"
                "  kymoprof nsys stats -r cuda_gpu_kern_sum --format csv r.kymo\n"
                "  kymoprof nsys export --type sqlite r.kymo\n",
    .add_more_help = nsys_summaries_add_help,
    .runs_a_program = true,
    .dialect = &dialect,
    .run = run,
};
