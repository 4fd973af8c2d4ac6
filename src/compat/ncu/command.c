/* The command line of Nsight Compute. */
#include "base/text.h"
#include "compat/common/log_file.h"
#include "compat/ncu/pages.h"

#define REGEX_PREFIX "regex:"
#define NO_SOURCE "no source is kept with a kernel"
#define CHOOSE_LAUNCHES "choose launches with -k, -s, -c and --nvtx-include"

/* clang-format off */
static const struct unsupported_flag unsupported[] = {
    {"nvtx print-fp quiet", TAKES_NOTHING, MET_ANYWAY},
    {"print-details check-exit-code", TAKES_VALUE, MET_ANYWAY},
    {"target-processes", TAKES_VALUE, HARMLESS, "child processes are always measured too", "all"},
    {"clock-control cache-control pipeline-boost-state", TAKES_VALUE, HARMLESS,
     "clocks and caches are left as they are", "none"},
    {"import-source", TAKES_VALUE, HARMLESS, NO_SOURCE, "no"},
    {"source-folders resolve-source-file call-stack-type", TAKES_VALUE, HARMLESS, NO_SOURCE},
    {"call-stack", TAKES_NOTHING, HARMLESS, "no stack is kept with a launch"},
    {"sampling-interval sampling-max-passes sampling-buffer-size pm-sampling-interval"
     " warp-sampling-interval", TAKES_VALUE, HARMLESS, "warps are not sampled", "auto"},
    {"apply-rules rule", TAKES_VALUE, HARMLESS, "see `kymoprof stats -r findings`", "no"},
    {"print-units units", TAKES_VALUE, HARMLESS, "CSV has the units as recorded", "base"},
    {"print-kernel-base", TAKES_VALUE, HARMLESS, "names are always demangled", "demangled"},
    {"print-metric-name", TAKES_VALUE, HARMLESS, "metrics have CUPTI's names", "name"},
    {"config-file section-folder app-replay-buffer app-replay-match app-replay-mode", TAKES_VALUE,
     HARMLESS, "kymoprof has no such setting", "off"},
    {"graph-profiling", TAKES_VALUE, HARMLESS, "graphs get no counters"},
    {"mode", TAKES_VALUE, CHANGES_MEANING, "counters need a program to start", "launch-and-attach"},
    {"kill", TAKES_VALUE, CHANGES_MEANING, "the program runs on; to end it, put `timeout` before it",
     "no"},
    {"launch-skip-before-match", TAKES_VALUE, CHANGES_MEANING, CHOOSE_LAUNCHES, "0"},
    {"kernel-id nvtx-exclude range-filter target-processes-filter", TAKES_VALUE, CHANGES_MEANING,
     CHOOSE_LAUNCHES},
    {"devices", TAKES_VALUE, CHANGES_MEANING,
     "all devices are measured; hide the others with CUDA_VISIBLE_DEVICES"},
    {"query-metrics list-metrics list-sections list-sets", TAKES_NOTHING, CHANGES_MEANING,
     "the sets are basic and full, and --metrics takes any name that CUPTI has"},
    {"open-in-ui", TAKES_NOTHING, HARMLESS, "use `kymoprof view`"},
    {0},
};
/* clang-format on */

static const struct dialect dialect = {
    .unsupported = unsupported,
    .aliases = (const char *const[][2]){{"force", "force-overwrite"},
                                        {"output", "export"},
                                        {"kernel-regex-base", "kernel-name-base"},
                                        {"summary", "print-summary"},
                                        {0}},
    .reading_flags = "i import",
    .harmless_in_other_modes = "set section replay-mode profile-from-start=on",
    .taken_once = "import kernel-name kernel-regex",
};

static bool check_metrics(struct arguments *flags, struct error *err)
{
    const char *list = argument_text(flags, "metrics");

    for (struct slice rest = slice_of(list); flags->runs_a_program && rest.size > 0;) {
        struct slice name = slice_take_until(&rest, ',');

        if (!slice_contains(name, "__"))
            return error_set(err, "--metrics takes names such as dram__bytes.sum, not '%.*s'",
                             SLICE_SHOWN(name));
    }
    return !list || !strchr(list, ':') ||
           flag_unsupported(flags, "metrics", list, CHANGES_MEANING,
                            "regex:, group: and breakdown: are not expanded; name each metric",
                            err);
}

static bool check_page(struct arguments *flags, struct error *err)
{
    if (argument_is(flags, "page", "source|session"))
        return flag_unsupported(flags, "page", argument_text(flags, "page"), CHANGES_MEANING,
                                "the pages are details and raw", err);
    return !argument_is(flags, "print-summary", "per-kernel|per-gpu|per-nvtx") ||
           (argument_is(flags, "print-summary", "per-kernel") && !argument_text(flags, "csv") &&
            !argument_text(flags, "metrics") && !argument_is(flags, "page", "raw")) ||
           flag_unsupported(flags, "print-summary", argument_text(flags, "print-summary"),
                            argument_text(flags, "csv") ? CHANGES_MEANING : HARMLESS,
                            "`kymoprof stats -r metrics` has the means of each kernel", err);
}

static bool check_choice(struct arguments *flags, struct error *err)
{
    const char *mode = argument_text(flags, "filter-mode");
    bool counts = argument_text(flags, "launch-skip") || argument_text(flags, "launch-count");

    if (argument_text(flags, "kernel-name") && argument_text(flags, "kernel-regex"))
        return error_set(err, "give either --kernel-name or --kernel-regex");
    return !mode || (!flags->runs_a_program && argument_is(flags, "filter-mode", "global")) ||
           flag_unsupported(flags, "filter-mode", mode, counts ? CHANGES_MEANING : HARMLESS,
                            flags->runs_a_program ? "-s and -c count in each process"
                                                  : "-s and -c count through the whole report",
                            err);
}

/* Returns the kernel's name or pattern, or NULL if the flags give none. */
static const char *kernel_named(struct arguments *flags, bool *is_regex)
{
    const char *name = argument_text(flags, "kernel-name");

    *is_regex = !name || text_starts_with(name, REGEX_PREFIX);
    return !name       ? argument_text(flags, "kernel-regex")
           : *is_regex ? name + strlen(REGEX_PREFIX)
                       : name;
}

static bool has_only_named_metrics(struct arguments *flags)
{
    return argument_text(flags, "metrics") && !argument_text(flags, "set") &&
           !argument_text(flags, "section");
}

static bool chooses_launches(struct arguments *flags)
{
    return argument_text(flags, "kernel-name") || argument_text(flags, "kernel-regex") ||
           argument_text(flags, "launch-skip") || argument_text(flags, "launch-count");
}

/* Passes --metrics to `record`, except launch__* names. Returns whether it passed any. */
static bool add_counters(struct record_call *call)
{
    struct arguments *flags = call->flags;
    struct buffer name = {0};
    struct error ignored;
    bool has_any = false;

    for (struct slice rest = slice_of(argument_text(flags, "metrics")); rest.size > 0;) {
        struct slice metric = slice_take_until(&rest, ',');

        name.size = 0;
        buffer_add(&name, metric.bytes, metric.size);
        if (!slice_starts_with(metric, "launch__")) {
            record_call_add(call, "kernel-metrics", buffer_text(&name));
            has_any = true;
        } else if (!ncu_is_launch_metric(metric)) {
            flag_unsupported(
                flags, "metrics", buffer_text(&name), HARMLESS,
                "a launch has its sizes, registers and shared memory; the details page has "
                "its waves and occupancy",
                &ignored);
        }
    }
    call->is_out_of_memory |= name.failed;
    buffer_free(&name);
    return has_any;
}

static void add_metrics(struct record_call *call)
{
    struct arguments *flags = call->flags;
    const char *sections = argument_text(flags, "section");
    bool is_full = argument_is(flags, "set", "full|detailed|roofline");
    struct error ignored;

    for (struct slice rest = slice_of(sections); rest.size > 0;)
        is_full |= !word_is_among(slice_take_until(&rest, ','), "LaunchStats Occupancy", ' ');
    if (sections && is_full)
        flag_unsupported(
            flags, "section", sections, HARMLESS,
            "kymoprof's set `full` is read, which has throughput, traffic, occupancy and the "
            "roofline",
            &ignored);
    if (!has_only_named_metrics(flags))
        record_call_add(call, "kernel-metrics", is_full ? "full" : "basic");
    /* `record` filters launches only when it reads counters, so request the cheapest counter. */
    if (!add_counters(call) && has_only_named_metrics(flags) && chooses_launches(flags))
        record_call_add(call, "kernel-metrics", "gpu__time_duration.sum");
    if (argument_is(flags, "replay-mode", "application"))
        flag_unsupported(flags, "replay-mode", "application", HARMLESS,
                         "the program runs once, and kernels are replayed", &ignored);
}

static bool add_kernel(struct record_call *call, struct error *err)
{
    struct arguments *flags = call->flags;
    bool is_regex;
    const char *name = kernel_named(flags, &is_regex);

    if (!name)
        return true;
    if (argument_is(flags, "kernel-name-base", "demangled") && strpbrk(name, "<>, "))
        return flag_unsupported(flags, "kernel-name-base", "demangled", CHANGES_MEANING,
                                "only the mangled name has template arguments and parameters", err);
    if (is_regex)
        record_call_add(call, "kernel", name);
    else
        record_call_choose_kernel(call, name);
    return true;
}

/* Translates the flags for a capture window. ncu's "DOMAIN@NAME/" becomes "nvtx:NAME@DOMAIN". */
static bool add_window(struct record_call *call, struct error *err)
{
    struct arguments *flags = call->flags;
    const char *included = argument_text(flags, "nvtx-include");
    bool waits_for_start = argument_is(flags, "profile-from-start", "off");
    struct slice name = slice_of(included), domain = {0};
    struct buffer range = {0};

    if (waits_for_start)
        record_call_add(call, "capture-range", "cudaProfilerApi");
    if (!included)
        return true;
    name.size -= slice_ends_with(name, "/") || slice_ends_with(name, "]");
    if (waits_for_start || strcspn(included, "/,[]*+\\") < name.size ||
        text_starts_with(included, REGEX_PREFIX))
        return flag_unsupported(
            flags, "nvtx-include", included, CHANGES_MEANING,
            "give one range, as NAME/ or DOMAIN@NAME/, and no --profile-from-start off", err);
    if (slice_contains(name, "@"))
        domain = slice_take_until(&name, '@');
    buffer_printf(&range, "nvtx:%.*s%s%.*s", (int)name.size, name.bytes, domain.size ? "@" : "",
                  (int)domain.size, domain.size ? domain.bytes : "");
    record_call_add_and_free(call, "capture-range", &range);
    return true;
}

/* Fills in `choice`. It filters launches only with -i: in a new recording, `record` does that. */
static bool choose(struct arguments *flags, struct ncu_choice *choice, struct error *err)
{
    bool is_raw = argument_is(flags, "page", "raw");

    *choice = (struct ncu_choice){
        .metrics = has_only_named_metrics(flags) ? argument_text(flags, "metrics") : NULL,
        .launch_metrics = argument_text(flags, "metrics"),
        .needs_counters = flags->runs_a_program && chooses_launches(flags),
        .launch_count = -1,
    };
    if (!flags->runs_a_program) {
        const char *name = argument_text(flags, "kernel-name");
        bool is_regex;

        choice->kernel = kernel_named(flags, &is_regex);
        if (choice->kernel && is_regex && strpbrk(choice->kernel, "\\^$.|?*+()[{"))
            return flag_unsupported(flags, name ? "kernel-name" : "kernel-regex",
                                    name ? name : choice->kernel, CHANGES_MEANING,
                                    "with -i, give plain text that the names hold", err);
        if (!argument_count(flags, "launch-skip", &choice->launch_skip, err) ||
            !argument_count(flags, "launch-count", &choice->launch_count, err))
            return false;
    }
    if (argument_text(flags, "csv"))
        choice->page = is_raw ? NCU_RAW_CSV : NCU_DETAILS_CSV;
    else if (is_raw || argument_text(flags, "metrics") || choice->launch_skip > 0 ||
             choice->launch_count >= 0)
        choice->page = NCU_COLUMNS;
    return choice->page != NCU_SHAPES || !argument_is(flags, "log-file", "stderr|%2") ||
           flag_unsupported(flags, "log-file", "stderr", CHANGES_MEANING,
                            "the details page goes to stdout or to a file", err);
}

static bool print(struct arguments *flags, struct report *report, FILE *out, struct error *err)
{
    struct ncu_choice choice;

    return choose(flags, &choice, err) && ncu_page_print(report, &choice, out, err);
}

static int run_tool(struct arguments *flags)
{
    struct log_file_run run = {.stream = stdout, .print = print};
    const char *input = argument_text(flags, "import");
    struct ncu_choice choice;
    struct error err;

    record_call_init(&run.call, flags);
    flags->runs_a_program = !input;

    bool ok = (!input || !argument_text(flags, "export") ||
               error_set(&err, "-i and -o don't go together; `kymoprof import` converts a file")) &&
              arguments_enter_mode(flags, input ? "import" : PROFILE, &err) &&
              check_metrics(flags, &err) && check_page(flags, &err) && check_choice(flags, &err) &&
              choose(flags, &choice, &err);

    if (input)
        return log_file_import(&run, input, ok, &err);
    if (argument_is(flags, "replay-mode", "range|app-range"))
        ok = ok && flag_unsupported(flags, "replay-mode", argument_text(flags, "replay-mode"),
                                    CHANGES_MEANING, "counters are read for single kernels", &err);
    record_call_add(&run.call, "trace", "cuda,nvtx");
    add_metrics(&run.call);
    ok = ok && add_kernel(&run.call, &err) && add_window(&run.call, &err);
    return log_file_record(&run, argument_text(flags, "export"),
                           argument_text(flags, "page") || argument_text(flags, "csv"), ok, &err);
}

const struct command ncu_command = {
    .name = "ncu",
    .operands = "[PROGRAM [ARGS]]",
    .summary = "Take the command line of Nsight Compute",
    .options =
        (const struct option[]){
            {'o', "export", "FILE", "keep the report, and print nothing; with %h, %p, %i, %q{VAR}",
             PROFILE},
            {'f', "force-overwrite", NULL, "replace files", NULL, "force"},
            {'i', "import", "FILE", "print a report, and run nothing"},
            {0, "set", "basic|default|full|detailed|roofline", "the last three are all `full`",
             PROFILE},
            {0, "section", "LIST", "the set that comes nearest", PROFILE},
            {0, "metrics", "LIST", "CUPTI's names, and launch__grid_size and the like"},
            {'k', "kernel-name", "NAME", "only this kernel, or regex:PATTERN"},
            {0, "kernel-regex", "PATTERN", "the same as -k regex:PATTERN"},
            {0, "filter-mode", "global|per-gpu|per-launch-config", "only global, and only with -i"},
            {0, "kernel-name-base", "function|demangled|mangled", "all three are tried"},
            {'s', "launch-skip", "N", "leave out the first N launches", NULL, "launch-skip"},
            {'c', "launch-count", "N", "and then take only N", NULL, "launch-count"},
            {0, "profile-from-start", "on|off", "off waits for cudaProfilerStart", PROFILE},
            {0, "nvtx-include", "LIST", "only inside one range: NAME/ or DOMAIN@NAME/", PROFILE},
            {0, "replay-mode", "kernel|application|range|app-range", "only kernel is honoured",
             PROFILE},
            {0, "page", "details|raw|source|session", "only the first two are honoured"},
            {0, "print-summary", "none|per-kernel|per-gpu|per-nvtx",
             "the details page is always per kernel, and CSV never"},
            {0, "csv", NULL, "print CSV"},
            {0, "log-file", "FILE", "print there"},
            {0},
        },
    .examples = "  kymoprof ncu -o r python train.py\n"
                "  kymoprof ncu -i r.kymo --page details\n"
                "  kymoprof ncu --csv --metrics dram__bytes.sum -k regex:gemm -c 3 ./app\n",
    .runs_a_program = true,
    .dialect = &dialect,
    .run = run_tool,
};
