/* A page for each kernel and launch shape. */
#include <math.h>
#include <stdio.h>

#include "analysis/device/shapes.h"

static const struct column columns[] = {
    {"kernel", STYLE_FUNCTION},
    {"device_name", STYLE_NAME},
    {"launches", STYLE_COUNT},
    {"measured_launches", STYLE_COUNT},
    {"total_ns", STYLE_DURATION},
    {"mean_ns", STYLE_DURATION},
    {"measured_mean_ns", STYLE_DURATION},
    {"compute_percent", STYLE_PERCENT, "Throughput, of its peak"},
    {"memory_percent", STYLE_PERCENT},
    {"dram_percent", STYLE_PERCENT},
    {"instruction_issue_percent", STYLE_PERCENT},
    {"tensor_cores_percent", STYLE_PERCENT},
    {"clock_mhz", STYLE_MEASURE},
    {"dram_read_bytes", STYLE_BYTES, "Memory traffic of a launch"},
    {"dram_written_bytes", STYLE_BYTES},
    {"dram_per_second_bytes", STYLE_BYTES},
    {"l2_bytes", STYLE_BYTES},
    {"l2_hit_rate_percent", STYLE_PERCENT},
    {"l1_bytes", STYLE_BYTES},
    {"l1_hit_rate_percent", STYLE_PERCENT},
    {"grid", STYLE_PLAIN, "Launch"},
    {"block", STYLE_PLAIN},
    {"blocks", STYLE_COUNT},
    {"threads_per_block", STYLE_COUNT},
    {"threads", STYLE_COUNT},
    {"registers_per_thread", STYLE_COUNT},
    {"static_shared_bytes", STYLE_BYTES},
    {"dynamic_shared_bytes", STYLE_BYTES},
    {"multiprocessors", STYLE_COUNT},
    {"waves", STYLE_MEASURE},
    {"theoretical_percent", STYLE_PERCENT, "Occupancy"},
    {"with_this_grid_percent", STYLE_PERCENT},
    {"achieved_percent", STYLE_PERCENT},
    {"threads_used_percent", STYLE_PERCENT},
    {"blocks_per_sm", STYLE_COUNT},
    {"blocks_per_sm_limiter", STYLE_PLAIN},
    {"limiter", STYLE_PLAIN},
    {"arithmetic", STYLE_PLAIN, "Roofline"},
    {"operations", STYLE_COUNT},
    {"operations_per_byte", STYLE_MEASURE},
    {"operations_per_second", STYLE_MEASURE},
    {"peak_operations_per_second", STYLE_MEASURE},
    {"peak_dram_per_second_bytes", STYLE_BYTES},
    {"roof", STYLE_PLAIN},
    {"of_roof_percent", STYLE_PERCENT},
};

static struct cell cell_known(double value)
{
    return cell_if(isfinite(value), cell_real(value));
}

static struct cell cell_rounded(double value)
{
    return cell_integer(fabs(value) < 9e18 ? llround(value) : VALUE_NULL);
}

static struct cell cell_size(int32_t size)
{
    return cell_if(size >= 0, cell_integer(size));
}

enum { TRIPLE_BYTES = 3 * sizeof "2147483647 x " };

static struct cell cell_triple(const int32_t sizes[3], char room[TRIPLE_BYTES])
{
    if (sizes[1] < 0 || sizes[2] < 0)
        snprintf(room, TRIPLE_BYTES, "%d", (int)sizes[0]);
    else
        snprintf(room, TRIPLE_BYTES, "%d x %d x %d", (int)sizes[0], (int)sizes[1], (int)sizes[2]);
    return cell_if(sizes[0] >= 0, cell_text(room));
}

static void write_page(const struct summary_request *request, const struct shape *shape)
{
    const struct shape_key *key = &shape->key;
    struct shape_fit fit = shape_fit(shape);
    struct roofline line = roofline_of(shape);
    double dram_percent = shape_fact(shape, FACT_DRAM_PERCENT);
    char grid[TRIPLE_BYTES], block[TRIPLE_BYTES];
    struct cell cells[] = {
        cell_text(shape->name),
        summary_name(request, key->device_name),
        cell_integer(shape->launches),
        cell_positive(shape->measured_launches),
        cell_if(shape->timed_launches > 0, cell_integer(shape->total_ns)),
        cell_integer(shape->timed_launches > 0 ? shape->total_ns / shape->timed_launches
                                               : VALUE_NULL),
        cell_rounded(shape_fact(shape, FACT_DURATION)),
        cell_known(shape_fact(shape, FACT_COMPUTE_PERCENT)),
        cell_known(shape_fact(shape, FACT_MEMORY_PERCENT)),
        cell_known(isnan(dram_percent) ? 100 * line.byte_rate / line.peak_byte_rate : dram_percent),
        cell_known(shape_fact(shape, FACT_ISSUE_PERCENT)),
        cell_known(shape_fact(shape, FACT_TENSOR_PERCENT)),
        cell_known(shape_fact(shape, FACT_CLOCK) / 1e6),
        cell_rounded(shape_fact(shape, FACT_DRAM_READ)),
        cell_rounded(shape_fact(shape, FACT_DRAM_WRITTEN)),
        cell_rounded(line.byte_rate),
        cell_rounded(shape_fact(shape, FACT_L2_BYTES)),
        cell_known(shape_fact(shape, FACT_L2_HIT_PERCENT)),
        cell_rounded(shape_fact(shape, FACT_L1_BYTES)),
        cell_known(shape_fact(shape, FACT_L1_HIT_PERCENT)),
        cell_triple(key->grid, grid),
        cell_triple(key->block, block),
        cell_rounded(fit.blocks),
        cell_rounded(fit.threads),
        cell_rounded(fit.blocks * fit.threads),
        cell_size(key->registers),
        cell_size(key->static_shared_bytes),
        cell_size(key->dynamic_shared_bytes),
        cell_positive(key->gpu.sm_count),
        cell_known(fit.waves),
        cell_known(fit.theoretical_percent),
        cell_known(fit.grid_percent),
        cell_known(shape_fact(shape, FACT_ACHIEVED_PERCENT)),
        cell_known(fit.used_percent),
        cell_rounded(fit.blocks_per_sm),
        cell_text(fit.sm_limiter),
        cell_text(fit.limiter),
        cell_text(line.arithmetic),
        cell_rounded(line.operations),
        cell_known(line.intensity),
        cell_known(line.rate),
        cell_known(line.peak_rate),
        cell_rounded(line.peak_byte_rate),
        cell_if(!isnan(line.roof_rate), cell_text(line.is_under_slope ? "memory" : "compute")),
        cell_known(100 * line.rate / line.roof_rate),
    };

    _Static_assert(COUNT_OF(cells) == COUNT_OF(columns), "a cell for each");
    sink_identify(request->sink,
                  (struct identity){.shape = cell_integer(shape_id(shape, request->report))});
    summary_row(request, cells);
}

/* Says why figures are missing, so that a blank is not read as no traffic or no occupancy. */
static void explain_missing_figures(const struct summary_request *request,
                                    const struct shapes *shapes, size_t shown)
{
    bool has_metrics = false, has_traffic = false, has_occupancy = false;

    for (size_t i = 0; i < shapes->all.count; i++) {
        has_metrics |= shapes->all.items[i].measured_launches > 0;
        has_traffic |= !isnan(roofline_of(&shapes->all.items[i]).bytes);
        has_occupancy |= !isnan(shape_fit(&shapes->all.items[i]).theoretical_percent);
    }
    if (shapes->all.count > 0 && shown == 0) {
        struct error reason;

        error_set(&reason, "no kernel's name holds '%s'; `-r kernels` lists them", request->kernel);
        summary_explain(request, reason.message);
    }
    if (shown > 0 && !has_metrics)
        report_warn(
            request->report,
            "throughput, traffic and the roofline need counters; record a CUDA program with --kernel-metrics basic or full");
    if (shown > 0 && has_metrics && !has_traffic)
        report_warn(
            request->report,
            "a page has a place only for some of CUPTI's metrics; `-r metrics` lists all that were measured");
    if (shown > 0 && !has_occupancy)
        report_warn(
            request->report,
            "occupancy needs the limits of an NVIDIA GPU and each launch's registers, which this report lacks");
}

static void summarize_details(const struct summary_request *request)
{
    struct shapes shapes = {0};
    size_t shown = 0;

    shapes_load(&shapes, request->report, &request->filter);
    summary_begin(request, columns, COUNT_OF(columns), 0);
    for (size_t i = 0; i < shapes.all.count; i++) {
        const struct shape *shape = &shapes.all.items[i];

        if (!request->kernel || (shape->name && strstr(shape->name, request->kernel))) {
            write_page(request, shape);
            shown++;
        }
    }
    if (!request->is_unasked)
        explain_missing_figures(request, &shapes, shown);
    shapes_free(&shapes);
}

const struct summary details_summary = {
    .name = "details",
    .help = "a page for each kernel: throughput, occupancy, roofline",
    .title = "Kernel details",
    .write = summarize_details,
    .needs = {&need_kernels},
    .is_paged = true,
};
