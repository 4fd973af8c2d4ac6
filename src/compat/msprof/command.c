/* The command line of Ascend's msprof. */
#include "base/text.h"
#include "base/words.h"
#include "compat/common/record_call.h"
#include "compat/common/vendor_table.h"
#include "compat/msprof/export.h"

#define READING "read"
#define GIVE_A_PROGRAM "give a program to run, or use `kymoprof record -p`"

/* clang-format off */
static const struct unsupported_flag unsupported[] = {
    {"python-path", TAKES_VALUE, MET_ANYWAY},
    {"ascendcl runtime-api task-time task-memory ai-core aicpu hccl l2 msproftx model-execution ge-api"
     " sys-hardware-mem sys-cpu-profiling sys-profiling sys-pid-profiling sys-io-profiling"
     " sys-interconnection-profiling dvpp-profiling instr-profiling", TAKES_VALUE, HARMLESS,
     "only Huawei's msprof records an NPU", "off"},
    {"aic-mode aic-metrics aic-freq sys-hardware-mem-freq llc-profiling", TAKES_VALUE, HARMLESS,
     "only Huawei's msprof records an NPU"},
    {"host-sys", TAKES_VALUE, HARMLESS, "the program's CPU time, memory and I/O are always recorded",
     "cpu|mem|cpu,mem"},
    {"clear", TAKES_VALUE, HARMLESS, "nothing is deleted from a capture", "off"},
    {"reports", TAKES_VALUE, HARMLESS, "the whole timeline is exported"},
    {"analyze rule", TAKES_VALUE, CHANGES_MEANING, "use `kymoprof stats -r findings`", "off"},
    {"dynamic", TAKES_VALUE, CHANGES_MEANING, GIVE_A_PROGRAM, "off"},
    {"pid host-sys-pid sys-devices sys-period", TAKES_VALUE, CHANGES_MEANING, GIVE_A_PROGRAM},
    {"environment", TAKES_VALUE, CHANGES_MEANING, "put `env NAME=VALUE` before the program"},
    {0},
};
/* clang-format on */

static const struct dialect dialect = {
    .unsupported = unsupported,
    .reading_flags = "query export parse",
    .harmless_in_other_modes = "storage-limit",
    .taken_once = "output application model-id iteration-id",
};

static bool print_query(const char *path, FILE *out, struct error *err)
{
    static const struct vendor_style style = {&text_format, {LAYOUT_TABBED}};
    static const struct field fields[] = {
        {"Job Info", "Job Info"},
        {"Device ID", "Device ID"},
        {"Dir Name", "Dir Name"},
        {"Collection Time", "Collection Time"},
        {"Model ID", "Model ID"},
        {"Iteration Number", "Iteration Number"},
        {"Top Time Iteration", "Top Time Iteration"},
        {"Rank ID", "Rank ID"},
        {0},
    };
    struct buffer printable = {0}, title = {0};
    struct vendor_table table;

    text_add_printable(&printable, path);
    buffer_printf(&title, "[INFO] Start query data in %s.\n", buffer_text(&printable));
    vendor_table_begin(&table, out, &style, fields);
    table.title = buffer_text(&title);

    bool ok = ((!printable.failed && !title.failed) || error_no_memory(err)) &&
              query_tree(&table.sink, path, MSPROF_EXPORT_PREFIX, err);

    ok = vendor_table_end(&table, ok, err);
    if (ok)
        fprintf(out, "[INFO] Query all data in %s done.\n", buffer_text(&printable));
    buffer_free(&printable);
    buffer_free(&title);
    return ok;
}

static bool choose(struct arguments *flags, struct msprof_choice *choice, struct error *err)
{
    *choice = (struct msprof_choice){VALUE_NULL, VALUE_NULL, argument_is(flags, "type", "db"),
                                     argument_is(flags, "summary-format", "json")};
    if (!argument_count(flags, "model-id", &choice->model, err) ||
        !argument_count(flags, "iteration-id", &choice->iteration, err))
        return false;
    if ((choice->model == VALUE_NULL) != (choice->iteration == VALUE_NULL))
        return error_set(err, "--model-id and --iteration-id go together; --query=on lists both");
    return choice->model == VALUE_NULL || argument_is(flags, "export", "on") ||
           flag_unsupported(flags, "model-id", NULL, HARMLESS, "it is for --export=on", err);
}

/* The table goes to standard error, to stay out of the program's output. */
static bool export_and_query(struct record_call *call, const char *path, struct error *err)
{
    struct msprof_choice choice;

    return choose(call->flags, &choice, err) && msprof_export(path, &choice, err) &&
           print_query(path, stderr, err);
}

static int run_program(struct arguments *flags)
{
    const char *line = argument_text(flags, "application"),
               *folder = argument_text(flags, "output");
    struct record_call call;
    struct words program = {0};
    struct buffer place = {0};
    struct error err;
    bool ok = !line || (!flags->operands[0] && words_add_split(&program, line)) ||
              error_set(&err, "give the program either in --application, with every quote closed, "
                              "or after the flags");

    record_call_init(&call, flags);
    call.conclude = export_and_query;
    if (ok && flags->operands[0] && strcmp(flags->operands[0], "op") == 0)
        ok = error_set(&err, "`msprof op` can't be honoured: only Huawei's msprof records an NPU");
    if (program.all.count > 0)
        flags->operands = program.all.items;
    if (ok && flags->operands[0])
        say("warning: an Ascend NPU is not recorded, only the host and any CUDA or OpenCL device");
    ok = ok && name_expand(folder ? folder : ".", 1, &place, NULL, &err) &&
         record_call_place(&call, buffer_text(&place), "PROF_%n", &err);

    int code = record_call_run(&call, ok && (!program.failed || error_no_memory(&err)), &err);

    words_free(&program);
    buffer_free(&place);
    return code;
}

static int run(struct arguments *flags)
{
    bool exports = argument_is(flags, "export", "on");
    bool reads = exports || argument_is(flags, "query", "on") || argument_is(flags, "parse", "on");
    const char *output = argument_text(flags, "output");
    struct buffer scratch = {0};
    struct msprof_choice choice;
    struct error err;

    if (!arguments_enter_mode(flags, reads ? READING : PROFILE, &err) ||
        !choose(flags, &choice, &err))
        return usage_error(flags, &err);
    if (!reads)
        return run_program(flags);
    if (!output) {
        error_set(&err, "the folder is missing; add --output=DIR, a PROF folder or its parent");
        return usage_error(flags, &err);
    }

    const char *path = name_find_report(output, true, &scratch);
    bool ok = (!exports || msprof_export(path, &choice, &err)) && print_query(path, stdout, &err);

    buffer_free(&scratch);
    return conclude(ok, &err);
}

const struct command msprof_command = {
    .name = "msprof",
    .operands = "[PROGRAM [ARGS]]",
    .summary = "Take the command line of Ascend's msprof",
    .options =
        (const struct option[]){
            {0, "output", "DIR", "the capture or report to read, its parent, or where to record"},
            {0, "query", "on|off", "list its devices, models and iterations"},
            {0, "parse", "on|off", "the same, as nothing has to be parsed first"},
            {0, "export", "on|off", "write its timeline and its tasks"},
            {0, "model-id", "N", "export only one iteration, of this model", READING},
            {0, "iteration-id", "N", "that iteration", READING},
            {0, "type", "text|db", "db is a database of kymoprof's tables"},
            {0, "summary-format", "csv|json", "of the tasks"},
            {0, "application", "COMMAND", "the program to run, with its arguments", PROFILE},
            {0, "delay", "SECONDS", "start recording after this long", PROFILE, "delay"},
            {0, "duration", "SECONDS", "stop recording after this long", PROFILE, "duration"},
            {0, "storage-limit", "SIZE", "stop recording at this size, such as 500MB", PROFILE,
             "max-size"},
            {0},
        },
    .examples = "  kymoprof msprof --query=on --output=results\n"
                "  kymoprof msprof --export=on --output=results --model-id=2 --iteration-id=1\n",
    .runs_a_program = true,
    .dialect = &dialect,
    .run = run,
};
