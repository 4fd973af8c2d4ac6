#include "command/exporting.h"
#include "command/reading.h"

#define TYPES "perfetto, chrome, pprof, folded, sqlite or html"

static int run(struct arguments *arguments)
{
    const char *type = argument_text(arguments, "type");
    struct export_job job = {.input = arguments->operands[0],
                             .output = argument_text(arguments, "output"),
                             .overwrites = argument_text(arguments, "force")};
    struct error err;

    error_set(&err, "export needs a type: --type " TYPES);
    if (!type || !(job.exporter = exporter_find(type, &err)) ||
        !read_filter(arguments, &job.filter, &err))
        return usage_error(arguments, &err);
    arguments_heed_keep_secrets(arguments);
    return conclude(export_job_run(&job, &err), &err);
}

static void add_types(struct buffer *out)
{
    buffer_add_text(out, "\nTypes:\n");
    for (const struct exporter *exporter = exporters; exporter->name; exporter++)
        buffer_printf(out, "  %-10s %s\n", exporter->name, exporter->help);
}

const struct command export_command = {
    .name = "export",
    .operands = "PATH",
    .summary = "Write a report in another tool's format",
    .options =
        (const struct option[]){
            {0, "type", "TYPE", TYPES, .choice_at = exporter_name_at},
            {'o', "output", "PATH", "where to write; - (the default) is standard output"},
            {'f', "force", NULL, "replace the file if it exists"},
            FILTER_OPTIONS,
            KEEP_SECRETS_OPTION,
            {0},
        },
    .examples = "  kymoprof export --type perfetto -o run.pftrace run.kymo\n"
                "  kymoprof export --type folded run.kymo | flamegraph.pl > run.svg\n",
    .add_more_help = add_types,
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
