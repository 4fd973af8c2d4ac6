#include "analysis/cpu/profile.h"
#include "analysis/ranks/collectives.h"
#include "analysis/summaries.h"
#include "command/reading.h"
#include "render/summary_text.h"

enum {
    BRIEF_ROWS = 15,
    TABLE_ROWS = 40,
    PAGES = 10,
};

struct choice {
    ARRAY(const struct summary *) summaries;
    bool is_default, has_limit;
    bool is_single_csv; /* CSV without -r, which gets a single table */
};

static const char *summary_name_at(int index)
{
    return summaries[index] ? summaries[index]->name : NULL;
}

static bool add_summary(struct choice *choice, const struct summary *summary, struct error *err)
{
    for (size_t i = 0; i < choice->summaries.count; i++) {
        if (choice->summaries.items[i] == summary)
            return true;
    }
    return ARRAY_PUSH(&choice->summaries, summary) || error_no_memory(err);
}

static bool choose_summaries(struct arguments *arguments, const struct table_format *format,
                             struct choice *choice, struct error *err)
{
    const char *list = argument_text(arguments, "report");
    int index;

    if (!list && argument_text(arguments, "function"))
        list = "callers";
    if (!list && argument_text(arguments, "kernel"))
        list = "details";
    /* CSV without -r prints only `hotspots`, as a CSV reader expects one table. */
    choice->is_single_csv = !list && format == &csv_format;
    if (choice->is_single_csv)
        list = "hotspots";
    choice->is_default = !list;
    for (size_t i = 0; !list && summaries[i]; i++) {
        if (summaries[i]->is_default && !add_summary(choice, summaries[i], err))
            return false;
    }
    while (list) {
        if ((index = choose_next_name(&list, summary_name_at, "report", err)) < 0 ||
            !add_summary(choice, summaries[index], err))
            return false;
    }
    return true;
}

static bool print_summaries(struct summary_request *request, const struct choice *choice,
                            struct printer *printer, struct error *err)
{
    bool ok = filter_check(&request->filter, request->report, err);
    struct error why_empty;

    request->why_empty = &why_empty;
    for (size_t i = 0; ok && i < choice->summaries.count; i++) {
        const struct summary *summary = choice->summaries.items[i];
        bool is_among_several = choice->summaries.count > 1;

        printer->key = is_among_several ? summary->name : NULL;
        printer->title = !is_among_several                        ? NULL
                         : request->brief && summary->brief_title ? summary->brief_title
                                                                  : summary->title;
        printer->is_one_row = summary->is_one_row;
        printer->is_paged = summary->is_paged;
        if (!choice->has_limit && printer->format->is_for_people)
            request->limit = printer->limit = summary->is_paged    ? PAGES
                                              : choice->is_default ? BRIEF_ROWS
                                                                   : TABLE_ROWS;
        ok = summary_write_text(summary, request, err);
        if (ok)
            printer_end_table(printer);
        /* The reason goes to standard error, because programs parse standard output. */
        if (ok && why_empty.message[0] && !printer->hides_if_empty) {
            fflush(stdout);
            say("`%s` is empty: %s", summary->name, why_empty.message);
        }
    }
    request->why_empty = NULL;
    return ok;
}

static int run(struct arguments *arguments)
{
    struct printer printer;
    struct profile profile = {0};
    struct collectives collectives = {0};
    struct summary_request request = {.sink = &printer.sink,
                                      .profile = &profile,
                                      .collectives = &collectives,
                                      .function = argument_text(arguments, "function"),
                                      .kernel = argument_text(arguments, "kernel")};
    struct choice choice = {0};
    struct error err;
    int64_t limit = -1;

    if (!read_format(arguments, &printer, &err) || !read_filter(arguments, &request.filter, &err) ||
        !argument_integer(arguments, "limit", 0, INT32_MAX, &limit, &err) ||
        !choose_summaries(arguments, printer.format, &choice, &err)) {
        free(choice.summaries.items);
        return usage_error(arguments, &err);
    }
    choice.has_limit = limit >= 0;
    request.limit = printer.limit = limit > 0 ? (size_t)limit : SIZE_MAX;
    request.brief = printer.hides_if_empty = choice.is_default && printer.format->is_for_people;
    request.for_people = printer.format->is_for_people;
    request.report = open_report(arguments->operands[0], NULL, &err);
    if (request.report && choice.is_single_csv &&
        report_row_estimate(request.report, TABLE_SAMPLES) == 0 &&
        report_row_estimate(request.report, TABLE_KERNELS) > 0)
        choice.summaries.items[0] = &kernels_summary;

    bool ok = request.report && print_summaries(&request, &choice, &printer, &err);

    ok = printer_finish(&printer, ok, &err);
    close_report(request.report);
    profile_free(&profile);
    collectives_free(&collectives);
    free(choice.summaries.items);
    return conclude(ok, &err);
}

static void add_summary_names(struct buffer *out)
{
    buffer_add_text(out, "\nReports (* by default):\n");
    for (size_t i = 0; summaries[i]; i++)
        buffer_printf(out, "  %c %-17s %s\n", summaries[i]->is_default ? '*' : ' ',
                      summaries[i]->name, summaries[i]->help);
}

const struct command stats_command = {
    .name = "stats",
    .operands = "PATH",
    .summary = "Print summary tables of a report",
    .options =
        (const struct option[]){
            {'r', "report", "LIST", "the reports to print, separated by commas",
             .choice_at = summary_name_at},
            {'n', "limit", "ROWS", "rows in each; 0 for all, as in csv and json"},
            {0, "function", "NAME", "whose callers to show; by default the five hottest"},
            {'k', "kernel", "TEXT", "whose details to show: the kernels with this in their name"},
            FILTER_OPTIONS,
            FORMAT_OPTION,
            {0},
        },
    .examples = "  kymoprof stats run.kymo\n"
                "  kymoprof stats -r top-down,lines --from 2 --to 3.5 run.kymo\n"
                "  kymoprof stats -r callers --function malloc run.kymo\n"
                "  kymoprof stats -r details -k gemm run.kymo\n"
                "  kymoprof stats -r top-down --kind device-idle run.kymo\n"
                "  kymoprof stats -r hotspots --format csv run.kymo > hotspots.csv\n",
    .add_more_help = add_summary_names,
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
