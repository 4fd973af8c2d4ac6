#include "command/reading.h"

static int run(struct arguments *arguments)
{
    struct buffer scratch = {0};
    struct printer printer;
    struct error err;

    if (!read_format(arguments, &printer, &err))
        return usage_error(arguments, &err);

    bool ok = query_tree(&printer.sink, complete_report_path(arguments->operands[0], &scratch),
                         NULL, &err);

    buffer_free(&scratch);
    return conclude(printer_finish(&printer, ok, &err), &err);
}

const struct command query_command = {
    .name = "query",
    .operands = "PATH",
    .summary = "List the profiles in a file or a folder tree",
    .options = (const struct option[]){FORMAT_OPTION, {0}},
    .examples = "  kymoprof query run.kymo\n"
                "  kymoprof query --format csv results/\n"
                "  kymoprof query PROF_000001_20260624165819_ABCD\n",
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
