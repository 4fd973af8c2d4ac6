/* The heat map as text. Each row is a group of ranks, and each character a run of iterations. */
#include <inttypes.h>

#include "analysis/ranks/heat_map.h"
#include "render/summary_text.h"

enum { BRIEF_ROWS = 12, TEXT_ROWS = 32, TEXT_COLUMNS = 48 };

static char shade_of(const struct heat_map *heat, const struct rank_step *step)
{
    if (!step || step->busy_ns == VALUE_NULL)
        return step ? '?' : '_';

    double times = (double)step->busy_ns / (double)MAX(heat->median_ns, 1);

    return ".:o#"[(times > 1.1) + (times > 1.5) + (times > 2)];
}

static void write_strips(const struct heat_map *heat)
{
    struct error heading;

    error_set(&heading, "iterations %" PRId64 "-%" PRIu64, heat->lowest_number,
              (uint64_t)heat->lowest_number + heat->number_span);
    summary_begin(heat->request,
                  (struct column[]){{"ranks", STYLE_NAME},
                                    {"worst_ns", STYLE_DURATION},
                                    {heat->rows > 0 ? heading.message : "iterations", STYLE_PLAIN}},
                  3, 0);
    for (size_t row = 0; row < heat->rows; row++) {
        struct number_list ranks = heat_map_ranks_of_row(heat, row);
        char strip[TEXT_COLUMNS + 1] = "";
        int64_t worst_ns = VALUE_NULL;

        for (size_t column = 0; column < heat->columns; column++) {
            const struct rank_step *step = heat->cells[row * heat->columns + column];

            strip[column] = shade_of(heat, step);
            worst_ns = MAX(worst_ns, step ? step->busy_ns : VALUE_NULL);
        }
        summary_row(heat->request, (struct cell[]){cell_text(buffer_text(&ranks.text)),
                                                   cell_integer(worst_ns), cell_text(strip)});
        report_free_text(heat->request->report, &ranks.text);
    }
    if (heat->rows > 0)
        summary_row(heat->request,
                    (struct cell[]){cell_text("median"), cell_integer(heat->median_ns),
                                    cell_text("over it by 10% is :  50% o  100% #  unfinished ?")});
}

void write_heat_map_text(const struct summary_request *request)
{
    struct heat_map heat;

    heat_map_load(&heat, request);
    heat_map_fill_grid(&heat, request->brief ? BRIEF_ROWS : TEXT_ROWS, TEXT_COLUMNS);
    write_strips(&heat);
    heat_map_free(&heat);
}
