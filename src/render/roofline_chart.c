/* Adds a roofline chart, in lines of text, to each page of the summary `details`. */
#include <assert.h>
#include <math.h>

#include "analysis/summaries.h"
#include "base/text.h"
#include "render/summary_text.h"

enum { CHART_ROWS = 9, CHART_COLUMNS = 49, MAX_PAGE_COLUMNS = 64 };
enum { INTENSITY, RATE, PEAK_RATE, PEAK_BYTE_RATE, FIGURE_COUNT };

/* Passes rows on to the request's sink, with one more column. */
struct chart_adder {
    struct row_sink sink;
    const struct summary_request *request;
    size_t column_count, figure_columns[FIGURE_COUNT];
};

static int step_of(double value, double low, double high, int steps)
{
    return (int)lround(fmin(fmax((value - low) / (high - low), 0), 1) * (steps - 1));
}

/* Draws the chart. Both axes are logarithmic, and cover the roof's ridge and the kernel. */
static void draw(const double *figures, struct buffer *out)
{
    double ridge = log10(figures[PEAK_RATE] / figures[PEAK_BYTE_RATE]),
           top = log10(figures[PEAK_RATE]);
    double x = log10(figures[INTENSITY]), y = log10(figures[RATE]);
    double left = floor(fmin(x, ridge - 1) - 0.5), right = ceil(fmax(x, ridge) + 0.5);
    double bottom = fmin(top + left - ridge, y - 0.3);

    if (!isfinite(ridge + top + x + y))
        return;
    for (int row = CHART_ROWS - 1; row >= 0; row--) {
        char text[CHART_COLUMNS];
        int size = 0;

        for (int column = 0; column < CHART_COLUMNS; column++) {
            double at = left + (right - left) * column / (CHART_COLUMNS - 1);
            bool is_roof = step_of(top + fmin(at - ridge, 0), bottom, top, CHART_ROWS) == row;
            bool is_kernel = step_of(x, left, right, CHART_COLUMNS) == column &&
                             step_of(y, bottom, top, CHART_ROWS) == row;

            text[column] = is_kernel ? 'O' : !is_roof ? ' ' : at < ridge ? '.' : '-';
            size = text[column] == ' ' ? size : column + 1;
        }
        if (row == 0 || row == CHART_ROWS - 1)
            buffer_printf(out, "%9s/s |%.*s\n", text_magnitude(pow(10, row ? top : bottom)).text,
                          size, text);
        else
            buffer_printf(out, "%11s |%.*s\n", "", size, text);
    }
    buffer_printf(out, "%11s  %-10g%*s%10g\n", "", pow(10, left), CHART_COLUMNS - 20,
                  "operations per byte     ", pow(10, right));
}

static void begin(struct row_sink *sink, const struct column *columns, size_t count)
{
    static const char *const names[FIGURE_COUNT] = {"operations_per_byte", "operations_per_second",
                                                    "peak_operations_per_second",
                                                    "peak_dram_per_second_bytes"};
    struct chart_adder *adder = (struct chart_adder *)sink;
    struct column all[MAX_PAGE_COLUMNS];

    assert(count < MAX_PAGE_COLUMNS);
    for (size_t i = 0; i < count; i++) {
        all[i] = columns[i];
        for (int figure = 0; figure < FIGURE_COUNT; figure++) {
            if (strcmp(columns[i].name, names[figure]) == 0)
                adder->figure_columns[figure] = i;
        }
    }
    all[adder->column_count = count] = (struct column){"chart", STYLE_DRAWING};
    adder->request->sink->begin(adder->request->sink, all, count + 1);
}

static void add_row(struct row_sink *sink, const struct cell *cells)
{
    const struct chart_adder *adder = (struct chart_adder *)sink;
    struct cell all[MAX_PAGE_COLUMNS];
    double figures[FIGURE_COUNT];
    struct buffer chart = {0};

    for (int figure = 0; figure < FIGURE_COUNT; figure++) {
        struct cell cell = cells[adder->figure_columns[figure]];

        figures[figure] = cell.type == CELL_REAL      ? cell.real
                          : cell.type == CELL_INTEGER ? (double)cell.integer
                                                      : NAN;
    }
    draw(figures, &chart);
    memcpy(all, cells, adder->column_count * sizeof *cells);
    all[adder->column_count] = cell_if(chart.size > 0, cell_text(buffer_text(&chart)));
    adder->request->sink->row(adder->request->sink, all);
    report_free_text(adder->request->report, &chart);
}

void write_details_text(const struct summary_request *request)
{
    struct chart_adder adder = {{begin, add_row}, request};
    struct summary_request charted = *request;

    charted.sink = &adder.sink;
    details_summary.write(&charted);
}
