#include "analysis/ranks/heat_map.h"

#include "analysis/ranks/communication.h"

static int compare_steps(const void *left, const void *right)
{
    const struct rank_step *a = left, *b = right;

    return a->member != b->member ? COMPARE(a->member, b->member)
                                  : COMPARE(a->start_ns, b->start_ns);
}

static void keep_numbered_of_ranks(struct iterations *iterations, const struct members *members)
{
    size_t kept = 0;

    for (size_t i = 0; i < iterations->all.count; i++) {
        const struct iteration *next = &iterations->all.items[i];

        if (members->of_process[next->process] != NO_MEMBER && next->number >= 0)
            iterations->all.items[kept++] = *next;
    }
    iterations->all.count = kept;
}

static bool choose_steps(struct heat_map *heat, const struct members *members,
                         const struct iterations *iterations)
{
    const struct summary_request *request = heat->request;
    uint32_t *places = calloc(members->all.count, sizeof *places);
    bool ok = places != NULL;
    int64_t highest = 0;

    for (size_t member = 0; ok && member < members->all.count; member++) {
        places[member] = (uint32_t)heat->ranks.count;
        ok = !members->all.items[member].is_chosen ||
             ARRAY_PUSH(&heat->ranks, members->all.items[member]);
    }
    heat->lowest_number = INT64_MAX;
    for (size_t i = 0; ok && i < iterations->all.count; i++) {
        const struct iteration *next = &iterations->all.items[i];

        if (!iteration_is_selected(next, request->report, &request->filter))
            continue;
        ok = ARRAY_PUSH(&heat->steps,
                        (struct rank_step){places[members->of_process[next->process]], next->number,
                                           next->start_ns, next->duration_ns, next->busy_ns});
        heat->lowest_number = MIN(heat->lowest_number, next->number);
        highest = MAX(highest, next->number);
    }
    heat->number_span = (uint64_t)(highest - heat->lowest_number);
    free(places);
    return ok;
}

void heat_map_load(struct heat_map *heat, const struct summary_request *request)
{
    struct report *report = request->report;
    struct iterations iterations = {0};
    struct members members;

    *heat = (struct heat_map){request};
    if (members_load(&members, report, &request->filter) && members.all.count > 1 &&
        report_row_estimate(report, TABLE_ITERATIONS) > 0) {
        iterations_load_whole(&iterations, report);
        iterations_measure_busy(&iterations, report);
        keep_numbered_of_ranks(&iterations, &members);
        heat->median_ns =
            ITERATIONS_MEDIAN(report, iterations.all.items, iterations.all.count, busy_ns);
        heat->median_ns = heat->median_ns == VALUE_NULL ? 0 : heat->median_ns;
        report_allocated(report, choose_steps(heat, &members, &iterations));
    }
    free(iterations.all.items);
    members_free(&members);
    /* Sort only after freeing the iterations, as sorting needs as much memory again. */
    ARRAY_SORT(&heat->steps, compare_steps);
}

void heat_map_fill_grid(struct heat_map *heat, size_t most_rows, size_t most_columns)
{
    if (heat->steps.count == 0)
        return;
    heat->cells = calloc(most_rows * most_columns, sizeof(struct rank_step *));
    if (!report_allocated(heat->request->report, heat->cells))
        return;
    heat->members_per_row = (heat->ranks.count - 1) / most_rows + 1;
    heat->rows = (heat->ranks.count - 1) / heat->members_per_row + 1;
    heat->numbers_per_column = heat->number_span / most_columns + 1;
    heat->columns = heat->number_span / heat->numbers_per_column + 1;
    for (size_t i = 0; i < heat->steps.count; i++) {
        const struct rank_step *step = &heat->steps.items[i];
        const struct rank_step **cell =
            &heat->cells[step->member / heat->members_per_row * heat->columns +
                         (uint64_t)(step->number - heat->lowest_number) / heat->numbers_per_column];

        /* Compare as unsigned, so that VALUE_NULL, which marks an unfinished iteration, wins. */
        if (!*cell || (uint64_t)step->busy_ns > (uint64_t)(*cell)->busy_ns)
            *cell = step;
    }
}

struct number_list heat_map_ranks_of_row(const struct heat_map *heat, size_t row)
{
    struct number_list list = {0};

    for (size_t i = row * heat->members_per_row;
         i < MIN((row + 1) * heat->members_per_row, heat->ranks.count); i++)
        number_list_add(&list, heat->ranks.items[i].rank);
    number_list_finish(&list);
    return list;
}

void heat_map_free(struct heat_map *heat)
{
    free(heat->ranks.items);
    free(heat->steps.items);
    free(heat->cells);
}

const struct column heat_map_columns[HEAT_MAP_COLUMN_COUNT] = {
    {"rank", STYLE_PLAIN},       {"iteration", STYLE_PLAIN},
    {"start_ns", STYLE_INSTANT}, {"duration_ns", STYLE_DURATION},
    {"busy_ns", STYLE_DURATION}, {"of_median_percent", STYLE_PERCENT},
};

void heat_map_write_row(const struct heat_map *heat, const struct rank_step *step,
                        struct cell *cells)
{
    const struct member *member = &heat->ranks.items[step->member];

    cells[0] = cell_integer(member->rank);
    cells[1] = cell_integer(step->number);
    cells[2] = cell_integer(step->start_ns);
    cells[3] = cell_integer(step->duration_ns);
    cells[4] = cell_integer(step->busy_ns);
    cells[5] =
        cell_if(step->busy_ns != VALUE_NULL, cell_percent(step->busy_ns, MAX(heat->median_ns, 1)));
    sink_identify(heat->request->sink, (struct identity){.source = identity_source(member->source),
                                                         .process = member->process});
    summary_row(heat->request, cells);
}

static void summarize_heat_map(const struct summary_request *request)
{
    struct cell cells[HEAT_MAP_COLUMN_COUNT];
    struct heat_map heat;

    heat_map_load(&heat, request);
    summary_begin(request, heat_map_columns, HEAT_MAP_COLUMN_COUNT, 0);
    for (size_t i = 0; i < heat.steps.count; i++)
        heat_map_write_row(&heat, &heat.steps.items[i], cells);
    heat_map_free(&heat);
}

const struct summary heat_map_summary = {
    .name = "heat-map",
    .help = "time outside communication, by rank and iteration",
    .title = "Busy time by rank and iteration",
    .write = summarize_heat_map,
    .needs = {&need_iterations},
    .rows = "numbered iterations of ranks",
    .compares_ranks = true,
    .is_default = true,
};
