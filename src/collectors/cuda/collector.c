#include <stdio.h>

#include "collectors/common/device/describe.h"
#include "collectors/cuda/installed.h"

extern const struct tool_variable cuda_variable;

static const struct device_api_facts facts = {
    .first_api = API_CUDA_RUNTIME,
    .api_names = {"cuda_runtime", "cuda_driver"},
    .uuid_prefix = "GPU-",
    .sends_finished_calls = true,
    .has_32_bit_correlations = true,
};

/* Tells the agents which launches get hardware counters. */
static bool order_counters(struct collector_run *run)
{
    const struct recording *recording = run->recording;
    const struct record_options *options = recording->options;
    const struct metric_options *metrics = &options->metrics;
    struct counter_orders *orders = &recording->area->header->counters;

    if (!metrics->list)
        return true;
    snprintf(orders->metrics, sizeof orders->metrics, "%s", metrics->list);
    snprintf(orders->kernel_pattern, sizeof orders->kernel_pattern, "%s",
             metrics->kernel_pattern ? metrics->kernel_pattern : "");
    orders->launch_skip = metrics->launch_skip;
    orders->launch_count = metrics->launch_count;
    orders->earliest_ns = recording->window.earliest_ns;
    orders->latest_ns = recording->window.latest_ns;
    orders->window_kind = options->capture_range       ? WINDOW_OF_NVTX
                          : options->captures_by_calls ? WINDOW_OF_CUDA
                                                       : WINDOW_OF_TIME;
    return true;
}

static bool is_library(const char *name)
{
    return text_starts_with(name, "libcuda.so");
}

static bool is_helper(const char *name)
{
    return text_starts_with(name, "libcupti") || text_starts_with(name, "libnvperf");
}

static bool open_cuda(struct collector_run *run, struct coverage *refusal)
{
    struct device_collector *state = run->state;

    (void)refusal;
    state->api = &facts;
    state->absence = cuda_absence();
    return true;
}

static void describe_lack_of_metrics(const struct metric_options *metrics,
                                     const _Atomic int64_t *counts, struct coverage *coverage)
{
    if (!metrics->list || counts[COUNT_MEASURED] > 0)
        return;
    coverage->has_broken_off = true;
    if (coverage->status != COVERAGE_UNAVAILABLE && counts[COUNT_UNMEASURED] == 0 &&
        counts[COUNT_COUNTER_FAILURES] == 0)
        coverage_note(
            coverage, COVERAGE_PARTIAL, "No launch was chosen for --kernel-metrics%s.",
            metrics->kernel_pattern || metrics->launch_skip > 0
                ? "; check -k, which sees no template arguments or parameters, and --launch-skip against `stats -r kernels`"
                : "");
}

static void describe(const struct collector_run *run, struct coverage *coverage)
{
    const struct record_options *options = run->recording->options;

    device_describe(run, coverage);
    describe_lack_of_metrics(&options->metrics, collector_counts(run, NULL), coverage);
    coverage->is_idle &= !options->captures_by_calls;
}

static bool describe_unopened_window(const struct record_options *options,
                                     struct coverage *coverage)
{
    if (options->captures_by_calls)
        coverage_note_loss(
            coverage, COVERAGE_PARTIAL, (struct loss){"nothing_captured", LOSS_RECORDING},
            "Nothing was captured, as no call of cudaProfilerStart was seen; add one, or "
            "leave out --capture-range.");
    return options->captures_by_calls;
}

static void examine(struct examination *exam)
{
    const char *absence = cuda_absence();

    if (examination_has_agent(exam))
        coverage_note(&exam->result, absence ? COVERAGE_UNAVAILABLE : COVERAGE_COLLECTED, "%s",
                      absence ? absence : "The agent is in place for the driver to load.");
    examination_conclude(exam, "cuda");
#ifndef _WIN32
    cuda_describe_driver(&exam->result);
    examination_conclude(exam, "nvidia driver");
    cuda_describe_cupti(&exam->result);
    examination_conclude(exam, "cupti");
#endif
}

const struct collector cuda_collector = {
    .name = "cuda",
    .entry = {.library = AGENT_FILE_NAME,
              .variable = &cuda_variable,
              .is_helper = is_helper,
              .title = "CUDA",
              .missing_headers =
                  KYMOPROF_HAS_CUPTI
                      ? NULL
                      : "CUPTI's headers; install a CUDA toolkit or conda-forge's cuda-cupti-dev"},
    .evidence = {.is_library = is_library},
    .reader = &device_reader,
    .losses = device_losses,
    .state_bytes = sizeof(struct device_collector),
    .open = open_cuda,
    .start = order_counters,
    .describe = describe,
    .describe_process = device_describe_process,
    .describe_unopened_window = describe_unopened_window,
    .count_events = device_count_kernels,
    .examine = examine,
};
