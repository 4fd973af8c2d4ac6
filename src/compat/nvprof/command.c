/* The command line of nvprof. */
#include "compat/common/log_file.h"
#include "compat/nvprof/tables.h"

/* clang-format off */
static const struct unsupported_flag unsupported[] = {
    {"profile-child-processes quiet", TAKES_NOTHING, MET_ANYWAY},
    {"track-memory-allocations device-buffer-size device-cdp-buffer-size"
     " profiling-semaphore-pool-size continuous-sampling-interval", TAKES_VALUE, MET_ANYWAY},
    {"unified-memory-profiling openacc-profiling openmp-profiling cpu-thread-tracing", TAKES_VALUE,
     HARMLESS, "kymoprof does not record that", "off"},
    {"profile-api-trace", TAKES_VALUE, HARMLESS, "all calls are recorded", "all"},
    {"concurrent-kernels", TAKES_VALUE, HARMLESS, "kernels run as the program has them", "on"},
    {"demangling", TAKES_VALUE, HARMLESS, "names are always demangled", "on"},
    {"replay-mode", TAKES_VALUE, HARMLESS, "kernels are replayed where needed", "kernel"},
    {"process-name context-name stream-name", TAKES_VALUE, HARMLESS,
     "processes are known by their ranks, and streams by their numbers"},
    {"trace", TAKES_VALUE, HARMLESS, "both calls and kernels are recorded", "gpu,api|api,gpu"},
    {"dependency-analysis print-dependency-analysis-trace print-nvlink-topology print-pci-topology"
     " print-openacc-summary print-openmp-summary", TAKES_NOTHING, HARMLESS,
     "there is no such table; see `kymoprof stats -r findings`"},
    {"aggregate-mode", TAKES_VALUE, CHANGES_MEANING, "metrics are for the whole GPU", "on"},
    {"e events source-level-analysis", TAKES_VALUE, CHANGES_MEANING,
     "CUPTI has only metrics now; use --metrics"},
    {"devices", TAKES_VALUE, CHANGES_MEANING, "all devices are recorded", "all"},
    {"print-summary-per-gpu", TAKES_NOTHING, CHANGES_MEANING, "use `kymoprof stats -r devices`"},
    {"profile-all-processes", TAKES_NOTHING, CHANGES_MEANING, "put nvprof before each program"},
    {"query-metrics query-events", TAKES_NOTHING, CHANGES_MEANING,
     "`kymoprof help nvprof` lists the metrics"},
    {0},
};
/* clang-format on */

static const struct dialect dialect = {
    .unsupported = unsupported,
    .aliases = (const char *const[][2]){{"output-profile", "export-profile"}, {0}},
    .reading_flags = "i import-profile",
    .harmless_in_other_modes = "analysis-metrics cpu-profiling annotate-mpi profile-from-start=on",
    .taken_once = "import-profile kernels",
};

static bool asks_for_a_table(struct arguments *flags)
{
    return argument_text(flags, "print-summary") || argument_text(flags, "print-gpu-summary") ||
           argument_text(flags, "print-api-summary") || argument_text(flags, "print-gpu-trace") ||
           argument_text(flags, "print-api-trace");
}

static bool print(struct arguments *flags, struct report *report, FILE *out, struct error *err)
{
    const char *metrics = argument_text(flags, "metrics");
    bool has_summary =
        argument_text(flags, "print-summary") || !(metrics || asks_for_a_table(flags));
    struct buffer counters = {0}, terms = {0};
    bool ok = nvprof_metrics_translate(metrics, &counters, &terms, err);
    struct nvprof_choice choice = {
        .gpu_summary = has_summary || argument_text(flags, "print-gpu-summary"),
        .api_summary = has_summary || argument_text(flags, "print-api-summary"),
        .gpu_trace = argument_text(flags, "print-gpu-trace"),
        .api_trace = argument_text(flags, "print-api-trace"),
        .has_system = argument_is(flags, "system-profiling", "on"),
        .metric_terms = metrics ? buffer_text(&terms) : NULL,
        .as_csv = argument_text(flags, "csv"),
        .time_unit = argument_is(flags, "normalized-time-unit", "col|auto")
                         ? NULL
                         : argument_text(flags, "normalized-time-unit"),
    };

    ok = ok && nvprof_tables_print(report, &choice, out, err);
    buffer_free(&counters);
    buffer_free(&terms);
    return ok;
}

static bool add_metrics(struct record_call *call, struct error *err)
{
    struct arguments *flags = call->flags;
    const char *kernels = argument_text(flags, "kernels");
    struct buffer counters = {0}, terms = {0};
    bool ok = nvprof_metrics_translate(argument_text(flags, "metrics"), &counters, &terms, err);
    bool has_metrics = counters.size > 0 || argument_text(flags, "analysis-metrics");

    if (flags->runs_a_program && argument_text(flags, "analysis-metrics"))
        record_call_add(call, "kernel-metrics", "full");
    if (flags->runs_a_program && counters.size > 0)
        record_call_add(call, "kernel-metrics", buffer_text(&counters));
    buffer_free(&counters);
    buffer_free(&terms);
    if (!ok || !kernels)
        return ok;
    if (!has_metrics)
        return flag_unsupported(flags, "kernels", kernels, HARMLESS, "it is for --metrics", err);
    if (strchr(kernels, ':'))
        return flag_unsupported(flags, "kernels", kernels, CHANGES_MEANING,
                                "give only a name or a pattern; ncu's -s and -c choose launches",
                                err);
    record_call_add(call, "kernel", kernels);
    return true;
}

static int run_tool(struct arguments *flags)
{
    struct log_file_run run = {.stream = stderr, .print = print};
    struct record_call *call = &run.call;
    const char *input = argument_text(flags, "import-profile");
    struct error err;

    record_call_init(call, flags);

    bool ok =
        arguments_enter_mode(flags, input ? "import" : PROFILE, &err) && add_metrics(call, &err);

    if (input)
        return log_file_import(&run, input, ok, &err);
    record_call_add(call, "trace", "cuda,nvtx");
    if (argument_is(flags, "system-profiling", "on"))
        record_call_add(call, "trace", "power");
    if (argument_is(flags, "cpu-profiling", "on"))
        record_call_add(call, "trace", "cpu");
    if (argument_text(flags, "annotate-mpi") && !argument_is(flags, "annotate-mpi", "off"))
        record_call_add(call, "trace", "mpi");
    if (argument_is(flags, "profile-from-start", "off"))
        record_call_add(call, "capture-range", "cudaProfilerApi");
    if (argument_text(flags, "timeout"))
        say("warning: after --timeout the program runs on; to end it, put `timeout` before it");

    const char *output = argument_text(flags, "export-profile");

    if (!output &&
        (argument_text(flags, "analysis-metrics") || argument_is(flags, "cpu-profiling", "on")))
        say("warning: only `kymoprof stats` shows what --analysis-metrics and --cpu-profiling "
            "record; keep it with -o");
    return log_file_record(&run, output, asks_for_a_table(flags), ok, &err);
}

const struct command nvprof_command = {
    .name = "nvprof",
    .operands = "[PROGRAM [ARGS]]",
    .summary = "Take the command line of nvprof",
    .options =
        (const struct option[]){
            {'o', "export-profile", "FILE",
             "keep the report, and print nothing; with %h, %p, %q{VAR}", PROFILE},
            {'f', "force-overwrite", NULL, "replace files", NULL, "force"},
            {'i', "import-profile", "FILE", "print a report or nvprof's own file, and run nothing"},
            {'s', "print-summary", NULL, "time by kernel, copy and call; the default"},
            {0, "print-gpu-summary", NULL, "only the kernels and copies of that"},
            {0, "print-api-summary", NULL, "only its calls"},
            {0, "print-gpu-trace", NULL, "each kernel and copy"},
            {0, "print-api-trace", NULL, "each call"},
            {0, "system-profiling", "on|off", "also power, clocks, temperature and fan"},
            {'m', "metrics", "LIST", "those below, all of them, or CUPTI's names"},
            {0, "analysis-metrics", NULL, "kymoprof's set `full`", PROFILE},
            {0, "kernels", "REGEX", "read metrics only for these", PROFILE},
            {0, "profile-from-start", "on|off", "off waits for cudaProfilerStart", PROFILE},
            {'t', "timeout", "SECONDS", "stop recording after this long", PROFILE, "duration"},
            {0, "cpu-profiling", "on|off", "also CPU samples", PROFILE},
            {0, "annotate-mpi", "off|openmpi|mpich", "also MPI's calls", PROFILE},
            {0, "csv", NULL, "print CSV"},
            {'u', "normalized-time-unit", "s|ms|us|ns|col|auto", "for CSV, us by default"},
            {0, "log-file", "FILE", "print there, and not to standard error"},
            {0},
        },
    .examples = "  kymoprof nvprof ./app\n"
                "  kymoprof nvprof --print-gpu-trace --system-profiling on ./app\n"
                "  kymoprof nvprof -i r.nvvp --csv --log-file r.csv\n",
    .add_more_help = nvprof_metrics_add_help,
    .runs_a_program = true,
    .dialect = &dialect,
    .run = run_tool,
};
