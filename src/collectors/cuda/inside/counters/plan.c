#include "collectors/cuda/inside/counters/plan.h"

#include <stdio.h>
#include <stdlib.h>

#define OF_PEAK ".avg.pct_of_peak_sustained_elapsed"
#define PEAK_RATE ".sum.peak_sustained_elapsed.per_second"
#define SCALAR(operation) "sm__sass_thread_inst_executed_op_" operation "_pred_on"
#define TENSOR(source) "sm__ops_path_tensor_src_" source ".sum"

/*
 * Chips name some counters differently, so `|` separates alternatives, and we take the first that
 * the chip has. If `basic` needs more than one pass, later lines are dropped. The names are also
 * used in analysis/device/metric_facts.c.
 */
static const char *const basic_set[] = {
    "gpu__time_duration.sum",
    "dram__bytes_read.sum|dram__bytes_op_read.sum",
    "dram__bytes_write.sum|dram__bytes_op_write.sum",
    "dram__bytes" PEAK_RATE,
    "sm__warps_active.avg.pct_of_peak_sustained_active",
    "sm__inst_executed.sum",
    "sm__inst_executed" OF_PEAK,
    "sm__pipe_tensor_cycles_active" OF_PEAK,
    "sm__cycles_elapsed.avg.per_second",
    "lts__t_bytes.sum",
    "l1tex__t_bytes.sum",
    "l1tex__t_sector_hit_rate.pct",
    NULL,
};

static const char *const rest_of_full_set[] = {
    "sm__throughput" OF_PEAK,
    "gpu__compute_memory_throughput" OF_PEAK,
    "lts__t_sector_hit_rate.pct",
    SCALAR("fadd") ".sum",
    SCALAR("fmul") ".sum",
    SCALAR("ffma") ".sum",
    SCALAR("ffma") PEAK_RATE,
    SCALAR("dadd") ".sum",
    SCALAR("dmul") ".sum",
    SCALAR("dfma") ".sum",
    SCALAR("dfma") PEAK_RATE,
    TENSOR("fp16") "|" TENSOR("fp16_dst_fp32") "|" TENSOR("fp16_bf16_tf32_dst_fp32"),
    TENSOR("bf16_dst_fp32"),
    TENSOR("tf32_dst_fp32"),
    TENSOR("fp64"),
    TENSOR("fp8") "|" TENSOR("fp8_dst_fp32") "|" TENSOR("fp4_fp6_fp8_dst_fp32"),
    TENSOR("int8"),
    NULL,
};

static void drop_schedule(struct plan *plan)
{
    PARAMETERS(Profiler_Host_Deinitialize, end, pHostObject, .pHostObject = plan->host);

    if (plan->host)
        profiler.ProfilerHostDeinitialize(&end);
    free(plan->configuration);
    plan->host = NULL;
    plan->configuration = NULL;
}

/* Metrics can't be taken out of a host object, so each attempt gets a new one. */
static CUptiResult renew_host(struct plan *plan)
{
    PARAMETERS(Profiler_Host_Initialize, start, pHostObject,
               .profilerType = CUPTI_PROFILER_TYPE_RANGE_PROFILER, .pChipName = plan->chip,
               .pCounterAvailabilityImage = plan->availability);

    drop_schedule(plan);

    CUptiResult result = profiler.ProfilerHostInitialize(&start);

    plan->host = result == CUPTI_SUCCESS ? start.pHostObject : NULL;
    return result;
}

static CUptiResult schedule(struct plan *plan, size_t count)
{
    CUptiResult result = renew_host(plan);
    PARAMETERS(Profiler_Host_ConfigAddMetrics, add, numMetrics, .pHostObject = plan->host,
               .ppMetricNames = plan->names, .numMetrics = count);
    PARAMETERS(Profiler_Host_GetConfigImageSize, size, configImageSize, .pHostObject = plan->host);

    if (result || (result = profiler.ProfilerHostConfigAddMetrics(&add)) ||
        (result = profiler.ProfilerHostGetConfigImageSize(&size)))
        return result;
    plan->configuration_size = size.configImageSize;
    if (!(plan->configuration = calloc(1, plan->configuration_size)))
        return CUPTI_ERROR_OUT_OF_MEMORY;

    PARAMETERS(Profiler_Host_GetConfigImage, get, pConfigImage, .pHostObject = plan->host,
               .configImageSize = plan->configuration_size, .pConfigImage = plan->configuration);
    PARAMETERS(Profiler_Host_GetNumOfPasses, passes, numOfPasses,
               .configImageSize = plan->configuration_size, .pConfigImage = plan->configuration);

    if (!(result = profiler.ProfilerHostGetConfigImage(&get)))
        result = profiler.ProfilerHostGetNumOfPasses(&passes);
    plan->passes = passes.numOfPasses;
    return result;
}

/* False if the chip has no such metric. */
static bool add_metric(struct plan *plan, const char *name, size_t size, bool is_asked_by_name)
{
    struct planned_metric *metric = &plan->metrics[plan->count];

    if (plan->count == MAX_METRICS || size >= sizeof metric->name)
        return false;
    memcpy(metric->name, name, size);
    metric->name[size] = '\0';
    for (size_t i = 0; i < plan->count; i++) {
        if (strcmp(plan->names[i], metric->name) == 0)
            return true;
    }

    PARAMETERS(Profiler_Host_GetMetricProperties, facts, metricType, .pHostObject = plan->host,
               .pMetricName = metric->name);

    if (profiler.ProfilerHostGetMetricProperties(&facts) != CUPTI_SUCCESS)
        return false;
    snprintf(metric->label, sizeof metric->label, "%.60s %.*s %.100s",
             facts.pHwUnit ? facts.pHwUnit : "", (int)size, name,
             facts.pDimUnit ? facts.pDimUnit : "");
    metric->is_asked_by_name = is_asked_by_name;
    plan->names[plan->count++] = metric->name;
    return true;
}

static void add_set(struct plan *plan, const char *const *lines)
{
    for (; *lines; lines++) {
        const char *name = *lines;

        while (!add_metric(plan, name, strcspn(name, "|"), false) && name[strcspn(name, "|")])
            name += strcspn(name, "|") + 1;
    }
}

static bool is_word(const char *text, size_t size, const char *word)
{
    return size == strlen(word) && memcmp(text, word, size) == 0;
}

static void add_list(struct plan *plan, const char *list)
{
    for (size_t size; *list; list += size + (list[size] == ',')) {
        size = strcspn(list, ",");

        bool is_full = is_word(list, size, "full");

        if (is_full || is_word(list, size, "basic"))
            add_set(plan, basic_set);
        else if (!add_metric(plan, list, size, true))
            device_note(
                API_CUDA, NOTE_PARTIAL,
                "%s has no metric %.*s; give basic, full, or names such as dram__bytes.sum.",
                plan->chip, size < MAX_LABEL_BYTES ? (int)size : MAX_LABEL_BYTES, list);
        if (is_full)
            add_set(plan, rest_of_full_set);
    }
}

static void note_unscheduled(const struct plan *plan, const struct planned_metric *metric)
{
    if (metric->is_asked_by_name)
        device_note(
            API_CUDA, NOTE_PARTIAL,
            "The metric %s can't be read on %s; a name needs its suffix, such as .sum, .avg or .pct.",
            metric->name, plan->chip);
    else
        device_note(API_CUDA, NOTE_WORKS, "On %s, %s does not fit in the set.", plan->chip,
                    metric->name);
}

/* Goes through the metrics in order, and drops each one that doesn't fit in `most_passes`. */
static void thin_out(struct plan *plan, size_t most_passes)
{
    size_t kept = 0;

    for (size_t i = 0; i < plan->count; i++) {
        memmove(&plan->metrics[kept], &plan->metrics[i], sizeof *plan->metrics);
        if (schedule(plan, kept + 1) == CUPTI_SUCCESS && plan->passes <= most_passes)
            kept++;
        else
            note_unscheduled(plan, &plan->metrics[kept]);
    }
    plan->count = kept;
}

static bool fill(struct plan *plan, const char *list)
{
    size_t most_passes = strcmp(list, "basic") == 0 ? 1 : SIZE_MAX;

    if (!profiler_check(renew_host(plan)))
        return false;
    add_list(plan, list);
    if (plan->count > 0 && schedule(plan, plan->count) == CUPTI_SUCCESS &&
        plan->passes <= most_passes)
        return true;
    thin_out(plan, most_passes);
    return plan->count > 0 && profiler_check(schedule(plan, plan->count));
}

struct plan *plan_create(const char *list, const char *chip, const uint8_t *availability)
{
    struct plan *plan = profiler_allocate(sizeof *plan);

    if (!plan)
        return NULL;
    plan->chip = chip;
    plan->availability = availability;
    if (!fill(plan, list)) {
        plan_free(plan);
        return NULL;
    }
    device_note(API_CUDA, NOTE_WORKS, "On %s, %zu metric%s %zu pass%s.", chip, plan->count,
                plan->count == 1 ? " takes" : "s take", plan->passes,
                plan->passes == 1 ? "" : "es, so kernels are replayed");
    return plan;
}

void plan_free(struct plan *plan)
{
    if (plan)
        drop_schedule(plan);
    free(plan);
}

bool plan_emit(struct plan *plan, const uint8_t *image, size_t image_size, uint32_t correlation)
{
    double values[MAX_METRICS];
    PARAMETERS(Profiler_Host_EvaluateToGpuValues, evaluate, pMetricValues,
               .pHostObject = plan->host, .pCounterDataImage = image,
               .counterDataImageSize = image_size, .ppMetricNames = plan->names,
               .numMetrics = plan->count, .pMetricValues = values);

    if (!profiler_check(profiler.ProfilerHostEvaluateToGpuValues(&evaluate)))
        return false;
    for (size_t i = 0; i < plan->count; i++)
        device_emit(RECORD_METRIC, API_CUDA, &(struct wire_metric){correlation, values[i]},
                    device_name_of(plan->metrics[i].label));
    return true;
}
