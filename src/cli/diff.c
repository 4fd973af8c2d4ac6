#include "analysis/diff/diff.h"

#include "base/decimal.h"
#include "command/reading.h"
#include "render/diff_text.h"

enum { TABLE_ROWS = 40, MAX_RUNS = 100, PRINTED_DEFECTS = 8 };

static bool read_gate(struct arguments *arguments, double *percent, struct error *err)
{
    const char *text = argument_text(arguments, "fail-above");
    struct slice number = slice_of(text);

    number.size -= slice_ends_with(number, "%");
    if (text && argument_text(arguments, "tree"))
        return error_set(err, "--fail-above judges the table, so it can't go with --tree");
    return !text || (decimal_real(number, percent) && *percent >= 0 && *percent < 1e15) ||
           error_set(err, "--fail-above takes a percentage such as 10 or 2.5, not '%s'", text);
}

static bool read_request(struct arguments *arguments, struct printer *printer,
                         struct diff_request *request, struct error *err)
{
    int64_t limit = printer->format->is_for_people ? TABLE_ROWS : 0;

    *request = (struct diff_request){
        .sink = &printer->sink,
        .topics = ALL_TOPICS,
        .fail_percent = -1,
        .is_per_iteration = argument_text(arguments, "per-iteration"),
        .layout = printer->format->is_for_people ? &diff_text_layout : NULL,
        .hides_unchanged = printer->format->is_for_people && !argument_text(arguments, "all"),
    };
    if (!read_span_and_kind(arguments, &request->filter, err) ||
        !read_gate(arguments, &request->fail_percent, err) ||
        !argument_bits(arguments, "report", topic_name, "topic", &request->topics, err) ||
        !argument_integer(arguments, "limit", 0, INT32_MAX, &limit, err))
        return false;
    request->limit = printer->limit = limit > 0 ? (size_t)limit : SIZE_MAX;
    return strcmp(arguments->operands[BEFORE], "-") != 0 ||
           strcmp(arguments->operands[AFTER], "-") != 0 ||
           error_set(err, "only one of the two can be standard input");
}

static bool open_side(struct arguments *arguments, struct diff_request *request, enum side side,
                      struct error *err)
{
    const char *path = arguments->operands[side];
    struct path_list runs = {0};
    bool ok = argument_text(arguments, "runs") && file_is_folder(path)
                  ? path_list_add_folder(&runs, path, "", err)
                  : path_list_add(&runs, path, err);

    ok =
        ok &&
        ((runs.paths.count > 0 && runs.paths.count <= MAX_RUNS) ||
         error_set(
             err,
             "%s holds %zu runs; --runs takes 1 to %d, each a report, a job's folder or another tool's file",
             path, runs.paths.count, MAX_RUNS));
    ok = ok && (ARRAY_RESERVE(&request->reports[side], runs.paths.count) || error_no_memory(err));
    for (size_t i = 0; ok && i < runs.paths.count; i++)
        ok = (request->reports[side].items[request->reports[side].count++] =
                  open_report(runs.paths.items[i], NULL, err)) != NULL;
    path_list_free(&runs);
    return ok;
}

/* Prints at most `limit` of the lines, and returns how many there are in all. */
static size_t say_lines(const char *prefix, const char *lines, size_t limit)
{
    size_t count = 0;

    for (; *lines; lines += strcspn(lines, "\n") + 1) {
        if (count++ < limit)
            say("%s %.*s", prefix, (int)strcspn(lines, "\n"), lines);
    }
    return count;
}

/* With --fail-above, a topic that could not be compared is an error and never a pass. */
static bool check_topics(struct arguments *arguments, const struct diff_request *request,
                         const struct diff_outcome *outcome, struct error *err)
{
    unsigned needed = argument_text(arguments, "report") ? request->topics : outcome->lost;
    unsigned missing = needed & ~outcome->compared;

    return request->fail_percent < 0 || (!missing && outcome->compared) ||
           error_set(
               err,
               "--fail-above can't judge %s, which %s and %s do not both have%s; `stats -r coverage` tells what each collected, and -r names the topics to judge",
               missing ? topic_name(__builtin_ctz(missing)) : "any topic",
               arguments->operands[BEFORE], arguments->operands[AFTER],
               argument_text(arguments, "from") || argument_text(arguments, "to") ? " in that span"
                                                                                  : "");
}

static int decide(struct arguments *arguments, const struct diff_request *request,
                  struct diff_outcome *outcome)
{
    size_t count = say_lines("--fail-above can't judge these runs, as",
                             buffer_text(&outcome->defects), PRINTED_DEFECTS);
    char prefix[64];
    struct error err;

    if (count > PRINTED_DEFECTS)
        say("and for %zu more reasons", count - PRINTED_DEFECTS);
    if (outcome->defects.size > 0)
        return EXIT_ERROR;
    snprintf(prefix, sizeof prefix, "past --fail-above %g:", request->fail_percent);
    count = say_lines(prefix, buffer_text(&outcome->failures), SIZE_MAX);
    if (outcome->failed > count)
        say("and %zu more", outcome->failed - count);
    return outcome->failed > 0 ? EXIT_REGRESSION
                               : conclude(check_topics(arguments, request, outcome, &err), &err);
}

static int run(struct arguments *arguments)
{
    struct diff_outcome outcome = {0};
    struct diff_request request;
    struct printer printer;
    struct error err;

    if (!read_format(arguments, &printer, &err) ||
        !read_request(arguments, &printer, &request, &err))
        return usage_error(arguments, &err);

    bool ok = open_side(arguments, &request, BEFORE, &err) &&
              open_side(arguments, &request, AFTER, &err) &&
              (argument_text(arguments, "tree") ? diff_tree(&request, &err)
                                                : diff_quantities(&request, &outcome, &err));

    ok = printer_finish(&printer, ok, &err);
    fflush(stdout);
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        for (size_t i = 0; i < request.reports[side].count; i++)
            close_report(request.reports[side].items[i]);
        free(request.reports[side].items);
    }

    int code = ok ? decide(arguments, &request, &outcome) : conclude(false, &err);

    buffer_free(&outcome.failures);
    buffer_free(&outcome.defects);
    return code;
}

const struct command diff_command = {
    .name = "diff",
    .operands = "BEFORE AFTER",
    .summary = "Compare two reports, and tell changes from noise",
    .options =
        (const struct option[]){
            {0, "fail-above", "PERCENT",
             "exit with 3 if anything got worse by more than this,\nand with 1 if a run failed or is not whole"},
            {'r', "report", "LIST",
             "the topics to compare: totals, functions, inclusive,\nkernels, ranges, iterations, memory and energy",
             .choice_at = topic_name},
            {0, "runs", NULL, "both are folders of repeated runs, whose spread is the noise"},
            {0, "per-iteration", NULL,
             "compare the mean of the iterations, and nothing around them"},
            {0, "all", NULL, "also list what stayed the same, as csv and json do"},
            {0, "tree", NULL, "print both call trees as one"},
            {'n', "limit", "ROWS", "rows to print; 0 for all, as in csv and json"},
            SPAN_OPTIONS,
            RANK_OPTION,
            KIND_OPTION,
            FORMAT_OPTION,
            {0},
        },
    .examples = "  kymoprof diff before.kymo after.kymo\n"
                "  kymoprof diff --fail-above 10 -r kernels,memory main.kymo branch.kymo\n"
                "  kymoprof diff --fail-above 5 --runs main/ branch/\n"
                "  kymoprof diff --per-iteration old.json.gz new.kymo\n",
    .min_operands = 2,
    .max_operands = 2,
    .run = run,
};
