#include "analysis/device/metric_facts.h"

#include <string.h>

#include "base/array.h"
#include "base/text.h"

#define OF_PEAK ".avg.pct_of_peak_sustained_elapsed"
#define PEAK_RATE ".sum.peak_sustained_elapsed.per_second"

/* Each metric's name in CUPTI, and its label on the details page of Nsight Compute's CSV. */
static const struct {
    const char *name, *label;
    enum metric_fact fact;
} known[] = {
    {"gpu__time_duration.sum", "Duration", FACT_DURATION},
    {"sm__cycles_elapsed.avg.per_second", "SM Frequency", FACT_CLOCK},
    {"sm__throughput" OF_PEAK, "Compute (SM) Throughput", FACT_COMPUTE_PERCENT},
    {"gpu__compute_memory_throughput" OF_PEAK, "Memory Throughput", FACT_MEMORY_PERCENT},
    {"dram__throughput" OF_PEAK, "DRAM Throughput", FACT_DRAM_PERCENT},
    {"gpu__dram_throughput" OF_PEAK, NULL, FACT_DRAM_PERCENT},
    {"sm__inst_executed" OF_PEAK, NULL, FACT_ISSUE_PERCENT},
    {"sm__pipe_tensor_cycles_active" OF_PEAK, NULL, FACT_TENSOR_PERCENT},
    {"dram__bytes_read.sum", NULL, FACT_DRAM_READ},
    {"dram__bytes_op_read.sum", NULL, FACT_DRAM_READ},
    {"dram__bytes_write.sum", NULL, FACT_DRAM_WRITTEN},
    {"dram__bytes_op_write.sum", NULL, FACT_DRAM_WRITTEN},
    {"dram__bytes.sum", NULL, FACT_DRAM_BYTES},
    {"dram__bytes.sum.per_second", NULL, FACT_DRAM_RATE},
    {"dram__bytes" PEAK_RATE, NULL, FACT_DRAM_PEAK},
    {"lts__t_bytes.sum", NULL, FACT_L2_BYTES},
    {"l1tex__t_bytes.sum", NULL, FACT_L1_BYTES},
    {"lts__t_sector_hit_rate.pct", "L2 Hit Rate", FACT_L2_HIT_PERCENT},
    {"l1tex__t_sector_hit_rate.pct", "L1/TEX Hit Rate", FACT_L1_HIT_PERCENT},
    {"sm__warps_active.avg.pct_of_peak_sustained_active", "Achieved Occupancy",
     FACT_ACHIEVED_PERCENT},
    {"sm__maximum_warps_per_active_cycle_pct", "Theoretical Occupancy", FACT_THEORETICAL_PERCENT},
    {"launch__waves_per_multiprocessor", "Waves Per SM", FACT_WAVES},
    {"sm__inst_executed.sum", "Executed Instructions", FACT_INSTRUCTIONS},
    {"smsp__inst_executed.sum", NULL, FACT_INSTRUCTIONS},
    {"launch__occupancy_limit_warps", "Block Limit Warps", FACT_ALLOWED_BLOCKS + LIMITER_WARPS},
    {"launch__occupancy_limit_registers", "Block Limit Registers",
     FACT_ALLOWED_BLOCKS + LIMITER_REGISTERS},
    {"launch__occupancy_limit_shared_mem", "Block Limit Shared Mem",
     FACT_ALLOWED_BLOCKS + LIMITER_SHARED},
    {"launch__occupancy_limit_blocks", "Block Limit SM", FACT_ALLOWED_BLOCKS + LIMITER_BLOCKS},
};

static const struct {
    const char *source, *name;
} tensor_kinds[TENSOR_KIND_COUNT] = {
    {"fp16", "fp16 tensor"}, {"bf16", "bf16 tensor"}, {"tf32", "tf32 tensor"},
    {"fp8", "fp8 tensor"},   {"int8", "int8 tensor"}, {"fp64", "fp64 tensor"},
};

const char *tensor_kind_name(int kind)
{
    return tensor_kinds[kind].name;
}

/* The text after `part` in the name, or NULL. */
static const char *after(const char *name, const char *part)
{
    const char *found = strstr(name, part);

    return found ? found + strlen(part) : NULL;
}

static enum metric_fact fact_of_arithmetic(const char *name)
{
    static const char *const operations[] = {"add_pred_on.sum", "mul_pred_on.sum",
                                             "fma_pred_on.sum", ("fma_pred_on" PEAK_RATE)};
    const char *scalar = after(name, "__sass_thread_inst_executed_op_"),
               *tensor = after(name, "sm__ops_path_tensor_src_");

    for (unsigned i = 0; scalar && (*scalar == 'f' || *scalar == 'd') && i < COUNT_OF(operations);
         i++) {
        if (strcmp(scalar + 1, operations[i]) == 0)
            return (*scalar == 'f' ? FACT_FP32 : FACT_FP64) + i;
    }
    for (unsigned i = 0; tensor && !strstr(tensor, "sparsity") && i < TENSOR_KIND_COUNT; i++) {
        if (strstr(tensor, tensor_kinds[i].source) &&
            strstr(tensor, tensor_kinds[i].source) < tensor + strcspn(tensor, "d."))
            return text_ends_with(tensor, ".sum") ? FACT_TENSOR + i : METRIC_FACT_COUNT;
    }
    return METRIC_FACT_COUNT;
}

static double scale_of_part(const char *unit)
{
    static const struct {
        const char *prefix;
        double scale;
    } units[] = {
        {"K", 1e3}, {"M", 1e6}, {"G", 1e9}, {"T", 1e12}, {"us", 1e3}, {"ms", 1e6}, {"second", 1e9},
    };

    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (text_starts_with(unit, units[i].prefix))
            return units[i].scale;
    }
    return strcmp(unit, "s") == 0 ? 1e9 : 1;
}

/* Returns the factor from another tool's unit, such as Gbyte/s or cycle/nsecond, to ours. */
static double scale_of(const char *unit)
{
    const char *per = after(unit, "/");
    bool is_rate = per && (text_starts_with(per, "ns") || scale_of_part(per) > 1);

    return scale_of_part(unit) * (is_rate ? 1e9 / scale_of_part(per) : 1);
}

struct metric_meaning metric_meaning_of(const char *name, const char *unit)
{
    struct metric_meaning meaning = {name ? fact_of_arithmetic(name) : METRIC_FACT_COUNT,
                                     unit ? scale_of(unit) : 1};

    for (size_t i = 0; name && i < COUNT_OF(known); i++) {
        if (strcmp(name, known[i].name) == 0 ||
            (known[i].label && strcmp(name, known[i].label) == 0))
            meaning.fact = known[i].fact;
    }
    /* The label "Memory Throughput" is used both for a percentage and for a rate. */
    if (meaning.fact == FACT_MEMORY_PERCENT && unit && strstr(unit, "byte"))
        meaning.fact = FACT_DRAM_RATE;
    return meaning;
}
