#include <limits.h>
#include <unistd.h>

#include "base/text.h"
#include "command/progress_bar.h"
#include "command/reading.h"
#include "import/core/format.h"
#include "import/job.h"
#include "os/output.h"
#include "report/format/format.h"

static void add_count(struct buffer *out, uint64_t rows, const char *one)
{
    if (rows > 0)
        buffer_printf(out, ", %s %s%s", text_count((int64_t)rows).text, one, rows == 1 ? "" : "s");
}

/* Counts the new report's rows by opening it, which also prints its warnings. */
static bool count_by_opening(const char *path, struct merge_counts *counts, struct error *err)
{
    struct path_list files = {0};
    struct report *report =
        path_list_add(&files, path, err) ? report_open(path, &files, -1, 0, err) : NULL;

    if (!report)
        return false;
    counts->source_count = report_source_count(report);
    for (enum table table = TABLE_SAMPLES; table < TABLE_COUNT; table++)
        counts->rows[table] = report_row_estimate(report, table);
    close_report(report);
    return true;
}

static bool print_contents(const char *path, struct merge_counts *counts, struct error *err)
{
    struct buffer contents = {0};

    if (!merge_counts_is_one_whole_job(counts) && !count_by_opening(path, counts, err))
        return false;
    buffer_add_text(&contents,
                    text_quantity((int64_t)counts->source_count, "source", "sources").text);
    add_count(&contents, counts->rows[TABLE_KERNELS], "kernel");
    add_count(&contents, counts->rows[TABLE_TRANSFERS], "transfer");
    add_count(&contents, counts->rows[TABLE_CALLS], "call");
    add_count(&contents, counts->rows[TABLE_RANGES], "range");
    add_count(&contents, counts->rows[TABLE_SAMPLES], "sample row");
    add_count(&contents, counts->rows[TABLE_KERNEL_METRICS], "metric");
    add_count(&contents, counts->rows[TABLE_ITERATIONS], "iteration");

    bool ok = !contents.failed || error_no_memory(err);

    if (ok)
        say("wrote %s (%s): %s", path, text_bytes((double)file_size_bytes(path)).text,
            buffer_text(&contents));
    buffer_free(&contents);
    return ok;
}

static bool import_to_file(const struct plan *plan, const char *path, bool overwrite,
                           const struct import_listener *listener, struct merge_counts *counts,
                           struct error *err)
{
    struct output output;

    if (plan_includes(plan, path))
        return error_set(err, "%s is one of the files to import; choose another name with -o",
                         path);
    if (!output_create(&output, path, overwrite, err))
        return false;

    output_remove_if_interrupted(output.draft_path);

    bool ok =
        job_write(plan->items.items, plan->items.count, output.fd, path, listener, counts, err);

    if (close(output.fd) != 0 && ok)
        ok = error_from_errno(err, "cannot write %s", path);
    ok = ok && output_commit(&output, err);
    output_free(&output);
    return ok && (output_is_stream(path) || print_contents(path, counts, err));
}

static int run(struct arguments *arguments)
{
    const char *name = argument_text(arguments, "output");
    struct import_listener listener = listen_to_import();
    struct buffer path = {0};
    struct plan plan = {0};
    struct merge_counts counts = {0};
    struct error err;

    if (!name || !*text_base_name(name)) {
        error_set(&err, "%s needs the name of the report to write: -o NAME",
                  arguments->command->name);
        return usage_error(arguments, &err);
    }
    arguments_heed_keep_secrets(arguments);
    buffer_add_text(&path, name);
    if (!strchr(text_base_name(name), '.') && !output_is_stream(name))
        buffer_add_text(&path, REPORT_SUFFIX);

    bool ok = !path.failed || error_no_memory(&err);

    for (char **operand = arguments->operands; ok && *operand; operand++) {
        struct buffer scratch = {0};

        ok = plan_add(&plan, complete_report_path(*operand, &scratch), &listener, &err);
        buffer_free(&scratch);
    }
    if (ok && strcmp(name, "-") == 0)
        ok = refuse_terminal("a report", &err) &&
             job_write(plan.items.items, plan.items.count, STDOUT_FILENO, "standard output",
                       &listener, &counts, &err);
    else if (ok)
        ok = import_to_file(&plan, buffer_text(&path), argument_text(arguments, "force"), &listener,
                            &counts, &err);
    progress_bar_hide();
    plan_free(&plan);
    merge_counts_free(&counts);
    buffer_free(&path);
    return conclude(ok, &err);
}

static void add_formats(struct buffer *out)
{
    buffer_add_text(out,
                    "\nFormats, told by their contents, plain or compressed with gzip or zstd:\n");
    for (const struct import_format *const *format = import_formats; *format; format++) {
        if ((*format)->tool)
            buffer_printf(out, "  %-19s %s\n", (*format)->tool, (*format)->help);
    }
    buffer_add_text(
        out, "A folder with a file for each rank is one job, and - is standard input. The other\n"
             "commands take the same paths; importing spares them the work each time.\n");
}

static const struct option options[] = {
    {'o', "output", "PATH", "the report to write; - is standard output"},
    {'f', "force", NULL, "replace it if it exists"},
    KEEP_SECRETS_OPTION,
    {0},
};

const struct command import_command = {
    .name = "import",
    .operands = "PATH...",
    .summary = "Turn other tools' files into one report",
    .options = options,
    .examples = "  kymoprof import -o run trace.json.gz\n"
                "  kymoprof import -o job traces/\n"
                "  perf script -F +pid | kymoprof import -o run -\n",
    .add_more_help = add_formats,
    .min_operands = 1,
    .max_operands = INT_MAX,
    .run = run,
};

const struct command merge_command = {
    .name = "merge",
    .operands = "PATH...",
    .summary = "Join reports into one; the same as import",
    .options = options,
    .examples = "  kymoprof merge -o job rank-0.kymo rank-1.kymo\n",
    .add_more_help = add_formats,
    .min_operands = 1,
    .max_operands = INT_MAX,
    .run = run,
};
