/* The finding `low-occupancy`: kernels that leave most GPU threads unused and saturate no unit. */
#include <math.h>

#include "analysis/device/shapes.h"
#include "analysis/findings/diagnosis.h"

enum {
    LOW_PERCENT = 25,
    AMPLE_PERCENT = 50, /* higher occupancy seldom hides more latency */
    BUSY_PERCENT = 60,
    SHORTEST_NS = 10000, /* a shorter kernel is bound by latency, whatever its shape */
};

static const struct finding_kind kind = {
    "low-occupancy",
    "Kernels leave most of the GPU unused",
    DEVICE_SPAN,
    "Give the grid more blocks, use blocks of 128 to 512 threads, or cut what limits them. A recording with kernel counters tells whether the GPU is busy all the same.",
    "details",
};

/* Converts to an integer from 0 to 1e18, as a file's metrics and sums can have any value. */
static int64_t amount_of(double value)
{
    return (int64_t)fmin(fmax(value, 0), 1e18);
}

/* Recognises tuned library kernels, which use many registers on purpose and need few warps. */
static bool is_tuned(const char *name)
{
    static const char *const words[] = {"gemm",  "Gemm", "cutlass",    "cudnn",    "xmma",  "nvjet",
                                        "flash", "fmha", "attention",  "winograd", "wgrad", "dgrad",
                                        "conv",  "fft",  "triton_tem", "matmul"};

    for (size_t i = 0; name && i < COUNT_OF(words); i++) {
        if (strstr(name, words[i]))
            return true;
    }
    return false;
}

static bool is_measured_busy(const struct shape *shape)
{
    static const enum metric_fact facts[] = {FACT_COMPUTE_PERCENT, FACT_MEMORY_PERCENT,
                                             FACT_ISSUE_PERCENT, FACT_TENSOR_PERCENT};
    struct roofline line = roofline_of(shape);
    bool is_busy = 100 * line.byte_rate / line.peak_byte_rate >= BUSY_PERCENT;

    for (size_t i = 0; i < COUNT_OF(facts); i++)
        is_busy |= shape_fact(shape, facts[i]) >= BUSY_PERCENT;
    return is_busy;
}

static double saving_of(const struct shape *shape)
{
    struct shape_fit fit = shape_fit(shape);
    double fill = fit.used_percent, used_sms = fit.blocks / shape->key.gpu.sm_count;

    if (shape->key.activity != ACTIVITY_COMPUTE ||
        shape->total_ns / MAX(shape->timed_launches, 1) < SHORTEST_NS || !(fill < LOW_PERCENT) ||
        is_measured_busy(shape) || shape->outlier_ns > shape->steady_ns / 2)
        return 0;
    if (is_tuned(shape->name) && !shape->facts)
        return used_sms < 0.5 ? (double)shape->steady_ns * (1 - used_sms) : 0;
    return (double)shape->steady_ns * (1 - fill / AMPLE_PERCENT);
}

static void add_evidence(struct buffer *evidence, struct report *report, const struct shape *shape,
                         size_t others)
{
    struct shape_fit fit = shape_fit(shape);

    buffer_printf(evidence, "%s ran for %s, in %s, on %.*f%% of the GPU's threads",
                  name_phrase(report, shape->key.name).text, text_duration(shape->total_ns).text,
                  text_quantity(shape->launches, "launch", "launches").text,
                  fit.used_percent < 1 ? 2 : 1, fit.used_percent);
    if (fit.blocks < shape->key.gpu.sm_count)
        buffer_printf(evidence, ": its grid has %s for %d multiprocessors",
                      text_quantity((int64_t)fit.blocks, "block", "blocks").text,
                      (int)shape->key.gpu.sm_count);
    else if (fit.waves < 1 && fit.grid_percent < LOW_PERCENT && isfinite(fit.blocks * fit.threads))
        buffer_printf(evidence, ": its grid has only %s",
                      text_quantity(amount_of(fit.blocks * fit.threads), "thread", "threads").text);
    else if (fit.threads < 2 * WARP_THREADS)
        buffer_printf(evidence, ": a block has only %s",
                      text_quantity((int64_t)fit.threads, "thread", "threads").text);
    else if (fit.theoretical_percent >= LOW_PERCENT)
        buffer_printf(evidence, ", where its shape allows %.0f%%", fit.theoretical_percent);
    buffer_add_text(evidence, ".");
    if (fit.theoretical_percent < LOW_PERCENT && fit.sm_limiter)
        buffer_printf(evidence, " By its %s, a multiprocessor holds only %s.", fit.sm_limiter,
                      text_quantity(amount_of(fit.blocks_per_sm), "block", "blocks").text);
    if (others > 0)
        buffer_add_text(evidence, " The saving includes other kernels or shapes.");
}

/*
 * Returns the fraction of saved kernel time that would show as wall time. It is below 1 because
 * devices work in parallel, and overlapping kernels use each other's idle multiprocessors.
 */
static double share_of_wall_time(const struct diagnosis *diagnosis, int64_t *span_ns)
{
    double compute_ns = 0, kernel_ns = 0, devices = 0;

    for (size_t place = 0; place < diagnosis->attribution.usages.devices.all.count; place++) {
        const struct usage *usage = &diagnosis->attribution.usages.all[place];

        if (!diagnosis_judges_device(diagnosis, place))
            continue;
        compute_ns += (double)usage_cause_ns(usage, CAUSE_COMPUTE);
        kernel_ns += (double)usage->kernel_ns;
        devices++;
        *span_ns = MAX(*span_ns, usage_span_ns(usage));
    }
    return kernel_ns > 0 ? pow(compute_ns / kernel_ns, 2) / devices : 1;
}

void find_low_occupancy(struct diagnosis *diagnosis)
{
    struct shapes shapes = {&diagnosis->attribution.usages.phases};
    const struct shape *worst = NULL;
    double total_ns = 0, kernel_ns = 0;
    int64_t span_ns = 0;
    size_t count = 0;

    if (diagnosis->attribution.usages.devices.all.count > 0)
        shapes_load(&shapes, diagnosis->report, &diagnosis->request->filter);
    for (size_t i = 0; i < shapes.all.count; i++) {
        const struct shape *shape = &shapes.all.items[i];
        double saving_ns = saving_of(shape);

        kernel_ns += (double)shape->total_ns;
        total_ns += saving_ns;
        count += saving_ns > 0;
        worst = saving_ns > 0 && (!worst || saving_ns > saving_of(worst)) ? shape : worst;
    }

    double share = share_of_wall_time(diagnosis, &span_ns);
    int64_t saving_ns = amount_of(total_ns * share);

    /* Compare with kernel time if wall time is unknown, or is distorted by hardware counters. */
    if (span_ns == 0 || diagnosis_has_counters(diagnosis))
        span_ns = amount_of(kernel_ns * share);

    struct buffer *evidence =
        worst ? diagnosis_add(diagnosis,
                              (struct finding){&kind, saving_ns, span_ns, worst->longest_start_ns,
                                               worst->longest_ns, worst->longest_source,
                                               worst->longest_process, worst->longest_device,
                                               .shape = shape_id(worst, diagnosis->report)})
              : NULL;

    if (evidence)
        add_evidence(evidence, diagnosis->report, worst, count - 1);
    shapes_free(&shapes);
}
