/* Defines each of nvprof's metrics as a weighted sum of CUPTI's counters. */
#include "compat/nvprof/tables.h"

#include "base/slice.h"
#include "command/command.h"
#include "compat/common/vendor_table.h"

#define EXECUTED(operation) "sm__sass_thread_inst_executed_op_" operation "_pred_on.sum"
#define GLOBAL(part, operation) "l1tex__t_" part "_pipe_lsu_mem_global_op_" operation ".sum"

enum { MAX_TERMS = 3 };

/* clang-format off */
static const struct metric {
    const char *name, *description;
    struct {
        const char *counter;
        double weight;
    } terms[MAX_TERMS];
} metrics[] = {
    {"achieved_occupancy", "Achieved occupancy (0 to 1)",
     {{"sm__warps_active.avg.pct_of_peak_sustained_active", 0.01}}},
    {"sm_efficiency", "Multiprocessor activity (%)",
     {{"smsp__cycles_active.avg.pct_of_peak_sustained_elapsed", 1}}},
    {"ipc", "Instructions per cycle", {{"sm__inst_executed.avg.per_cycle_active", 1}}},
    {"inst_executed", "Warp instructions", {{"sm__inst_executed.sum", 1}}},
    {"dram_read_bytes", "Bytes read from DRAM", {{"dram__bytes_read.sum", 1}}},
    {"dram_write_bytes", "Bytes written to DRAM", {{"dram__bytes_write.sum", 1}}},
    {"dram_read_transactions", "Sectors read from DRAM", {{"dram__bytes_read.sum", 1.0 / 32}}},
    {"dram_write_transactions", "Sectors written to DRAM", {{"dram__bytes_write.sum", 1.0 / 32}}},
    {"dram_read_throughput", "DRAM reads (B/s)", {{"dram__bytes_read.sum.per_second", 1}}},
    {"dram_write_throughput", "DRAM writes (B/s)", {{"dram__bytes_write.sum.per_second", 1}}},
    {"gld_transactions", "Sectors of global loads", {{GLOBAL("sectors", "ld"), 1}}},
    {"gst_transactions", "Sectors of global stores", {{GLOBAL("sectors", "st"), 1}}},
    {"gld_throughput", "Global loads (B/s)", {{GLOBAL("bytes", "ld") ".per_second", 1}}},
    {"gst_throughput", "Global stores (B/s)", {{GLOBAL("bytes", "st") ".per_second", 1}}},
    {"gld_efficiency", "Global load efficiency (%)",
     {{"smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.pct", 1}}},
    {"gst_efficiency", "Global store efficiency (%)",
     {{"smsp__sass_average_data_bytes_per_sector_mem_global_op_st.pct", 1}}},
    {"tex_cache_hit_rate", "L1 hit rate (%)", {{"l1tex__t_sector_hit_rate.pct", 1}}},
    {"flop_count_sp", "Operations in single precision",
     {{EXECUTED("fadd"), 1}, {EXECUTED("fmul"), 1}, {EXECUTED("ffma"), 2}}},
    {"flop_count_dp", "Operations in double precision",
     {{EXECUTED("dadd"), 1}, {EXECUTED("dmul"), 1}, {EXECUTED("dfma"), 2}}},
};
/* clang-format on */

static const char *metric_name_at(int index)
{
    return (size_t)index < COUNT_OF(metrics) ? metrics[index].name : NULL;
}

static void add_metric(const struct metric *metric, struct buffer *counters, struct buffer *terms)
{
    int count = 0;

    while (count < MAX_TERMS && metric->terms[count].counter)
        count++;
    for (int i = 0; i < count; i++) {
        const char *texts[] = {metric->name, metric->description, metric->terms[i].counter};

        buffer_printf(counters, "%s%s", counters->size ? "," : "", metric->terms[i].counter);
        buffer_add_text(terms, terms->size ? ", (" : "(");
        for (size_t k = 0; k < COUNT_OF(texts); k++) {
            query_add_literal(terms, texts[k], strlen(texts[k]));
            buffer_add_text(terms, ", ");
        }
        buffer_printf(terms, "%g, %d)", metric->terms[i].weight, count);
    }
}

bool nvprof_metrics_translate(const char *list, struct buffer *counters, struct buffer *terms,
                              struct error *err)
{
    for (struct slice rest = slice_of(list); rest.size > 0;) {
        struct slice piece = slice_take_until(&rest, ',');
        char name[256];
        int index;

        snprintf(name, sizeof name, "%.*s", (int)piece.size, piece.bytes);
        if (strcmp(name, "all") == 0) {
            for (size_t i = 0; i < COUNT_OF(metrics); i++)
                add_metric(&metrics[i], counters, terms);
        } else if (strstr(name, "__")) {
            add_metric(&(struct metric){name, name, {{name, 1}}}, counters, terms);
        } else if ((index = choose_name(name, metric_name_at, "metric", err)) >= 0) {
            add_metric(&metrics[index], counters, terms);
        } else {
            return error_append(err, " (--metrics also takes CUPTI's names)");
        }
    }
    return (!counters->failed && !terms->failed) || error_no_memory(err);
}

void nvprof_metrics_add_help(struct buffer *out)
{
    buffer_add_text(out, "\nMetrics:\n");
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        buffer_printf(out, "  %-24s %s\n", metrics[i].name, metrics[i].description);
}
