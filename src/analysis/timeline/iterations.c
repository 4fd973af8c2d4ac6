/* The summary with a row for each iteration. */
#include "analysis/common/iterations.h"
#include "analysis/common/summary.h"

enum { BRIEF_ITERATIONS = 5 };

static int compare_durations(const void *left, const void *right)
{
    const struct iteration *a = left, *b = right;

    return a->duration_ns != b->duration_ns ? COMPARE(b->duration_ns, a->duration_ns)
                                            : iterations_compare_starts(a, b);
}

static void summarize_iterations(const struct summary_request *request)
{
    enum { RANK = 5, DEVICE, USUAL };
    static const struct column columns[] = {
        {"iteration", STYLE_PLAIN},
        {"pid", STYLE_PLAIN},
        {"start_ns", STYLE_DURATION},
        {"duration_ns", STYLE_DURATION},
        {"of_median_percent", STYLE_PERCENT},
        {"rank", STYLE_PLAIN},
        {"device", STYLE_PLAIN},
        {"usual_ns", STYLE_DURATION},
    };
    struct iterations iterations;
    bool is_placed = false;
    size_t kept = 0;

    iterations_load_whole(&iterations, request->report);
    for (size_t i = 0; i < iterations.all.count; i++) {
        const struct iteration *iteration = &iterations.all.items[i];

        is_placed |= iteration->device != VALUE_NULL || iteration->source > 0;
        if (iteration_is_selected(iteration, request->report, &request->filter))
            iterations.all.items[kept++] = *iteration;
    }
    iterations.all.count = kept;
    ARRAY_SORT(&iterations.all, request->brief ? compare_durations : iterations_compare_starts);

    uint32_t needless = !request->brief ? 0
                        : is_placed     ? COLUMN_BIT(USUAL)
                                        : COLUMN_BIT(RANK) | COLUMN_BIT(DEVICE) | COLUMN_BIT(USUAL);

    summary_begin_owned(request, columns, COUNT_OF(columns), needless);
    for (size_t i = 0; i < iterations.all.count; i++) {
        const struct iteration *iteration = &iterations.all.items[i];
        bool is_finished = iteration->duration_ns != VALUE_NULL;
        struct cell cells[] = {
            cell_integer(iteration->number),
            cell_integer(report_process(request->report, iteration->process)->pid),
            cell_integer(iteration->start_ns),
            cell_integer(iteration->duration_ns),
            cell_if(is_finished, cell_percent(iteration->duration_ns, iterations.median_ns)),
            cell_integer(iteration->rank),
            cell_integer(iteration->device),
            cell_integer(iteration->usual_ns),
        };

        if (request->brief && i >= BRIEF_ITERATIONS && is_finished)
            continue;
        sink_identify(request->sink, (struct identity){.table = "iterations",
                                                       .source = identity_source(iteration->source),
                                                       .process = iteration->process,
                                                       .device = cell_integer(iteration->device),
                                                       .model = cell_integer(iteration->model)});
        summary_row_owned(request, cells, iteration->source, iteration->process);
    }
    free(iterations.all.items);
}

const struct summary iterations_summary = {
    .name = "iterations",
    .help = "each iteration's time",
    .title = "Iterations",
    .brief_title = "Slowest iterations",
    .write = summarize_iterations,
    .needs = {&need_iterations},
    .is_default = true,
};
