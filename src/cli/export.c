#include <sys/stat.h>

#include "cli/reading.h"
#include "export/folded.h"
#include "os/file.h"
#include "os/output.h"

static const struct exporter {
    const char *name;
    bool (*write)(struct report *report, const struct filter *filter, FILE *out, struct error *err);
} exporters[] = {{"folded", export_folded}, {0}};

static const char *exporter_name_at(int index)
{
    return exporters[index].name;
}

static bool is_source_of(const struct report *report, const char *path)
{
    struct stat output, input;

    for (size_t i = 0; i < report_source_count(report) && stat(path, &output) == 0; i++) {
        if (stat(report_source(report, i)->path, &input) == 0 && input.st_dev == output.st_dev &&
            input.st_ino == output.st_ino)
            return true;
    }
    return false;
}

static bool export_to_file(const struct exporter *exporter, struct report *report,
                           const struct filter *filter, const char *path, bool overwrite,
                           struct error *err)
{
    struct output output;

    if (is_source_of(report, path))
        return error_set(err, "%s is the report being exported; choose another name with -o", path);
    if (!output_create(&output, path, overwrite, err))
        return false;

    FILE *out = fdopen(output.fd, "w");
    bool ok = out ? exporter->write(report, filter, out, err) : error_no_memory(err);

    if (!out)
        file_close(output.fd);
    else if ((ferror(out) | fclose(out)) != 0 && ok)
        ok = error_from_errno(err, "cannot write %s", path);
    ok = ok && output_commit(&output, err);
    output_free(&output);
    return ok;
}

static int run(struct arguments *arguments)
{
    const char *type = argument_text(arguments, "type"), *path = argument_text(arguments, "output");
    struct filter filter;
    struct error err;

    error_set(&err, "export needs a type: --type folded");

    int index = type ? choose_name(type, exporter_name_at, "export type", &err) : -1;

    if (index < 0 || !read_filter(arguments, &filter, &err))
        return command_misused(arguments->command, &err);

    struct report *report = open_report(arguments->operands[0], &err);
    bool ok = report && filter_check(&filter, report, &err);

    if (ok && (!path || strcmp(path, "-") == 0))
        ok = exporters[index].write(report, &filter, stdout, &err);
    else if (ok)
        ok = export_to_file(&exporters[index], report, &filter, path,
                            argument_text(arguments, "force"), &err);
    close_report(report);
    return conclude(ok, &err);
}

const struct command export_command = {
    .name = "export",
    .operands = "PATH",
    .summary = "Write a report in another tool's format",
    .options =
        (const struct option[]){
            {0, "type", "TYPE", "folded: a line for each stack, for flame graph tools"},
            {'o', "output", "PATH", "where to write; - (the default) is standard output"},
            {'f', "force", NULL, "replace the file if it exists"},
            FILTER_OPTIONS,
            {0},
        },
    .examples = "  kymoprof export --type folded -o run.folded run.kymo\n"
                "  kymoprof export --type folded run.kymo | flamegraph.pl > run.svg\n",
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
