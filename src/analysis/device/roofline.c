#include "analysis/device/shapes.h"

#include <math.h>

static double either(double value, double otherwise)
{
    return isnan(value) ? otherwise : value;
}

static void offer(struct roofline *best, const char *arithmetic, double operations,
                  double peak_rate)
{
    bool are_peaks_known = peak_rate > 0 && best->peak_rate > 0;

    if (operations > 0 &&
        (!best->arithmetic ||
         (are_peaks_known ? operations / peak_rate > best->operations / best->peak_rate
                          : operations > best->operations))) {
        best->arithmetic = arithmetic;
        best->operations = operations;
        best->peak_rate = peak_rate;
    }
}

/* A multiply-add is two operations. */
static void offer_scalar(struct roofline *best, const struct shape *shape, const char *arithmetic,
                         enum metric_fact first)
{
    offer(best, arithmetic,
          either(shape_fact(shape, first), 0) + either(shape_fact(shape, first + 1), 0) +
              2 * either(shape_fact(shape, first + 2), 0),
          2 * shape_fact(shape, first + 3));
}

static double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : NAN;
}

/*
 * CUPTI's peak for tensor cores assumes sparse matrices. So we derive the peak instead, by scaling
 * the measured rate up to 100% tensor core utilisation.
 */
static void offer_tensor(struct roofline *best, const struct shape *shape, double seconds)
{
    unsigned most = 0;

    for (unsigned kind = 1; kind < TENSOR_KIND_COUNT; kind++) {
        if (shape_fact(shape, FACT_TENSOR + kind) >
            either(shape_fact(shape, FACT_TENSOR + most), 0))
            most = kind;
    }

    double operations = shape_fact(shape, FACT_TENSOR + most);

    offer(best, tensor_kind_name((int)most), operations,
          100 * ratio(ratio(operations, seconds), shape_fact(shape, FACT_TENSOR_PERCENT)));
}

struct roofline roofline_of(const struct shape *shape)
{
    double duration_ns = either(shape_fact(shape, FACT_DURATION),
                                ratio((double)shape->total_ns, (double)shape->timed_launches));
    double seconds = duration_ns / 1e9, instructions = shape_fact(shape, FACT_INSTRUCTIONS);
    struct roofline line = {.operations = NAN, .peak_rate = NAN};

    offer_scalar(&line, shape, "fp32", FACT_FP32);
    offer_scalar(&line, shape, "fp64", FACT_FP64);
    offer_tensor(&line, shape, seconds);
    if (!line.arithmetic)
        offer(&line, "warp instructions", instructions,
              100 * ratio(ratio(instructions, seconds),
                          fmax(shape_fact(shape, FACT_ISSUE_PERCENT),
                               shape_fact(shape, FACT_TENSOR_PERCENT))));
    line.bytes = either(
        shape_fact(shape, FACT_DRAM_READ) + shape_fact(shape, FACT_DRAM_WRITTEN),
        either(shape_fact(shape, FACT_DRAM_BYTES), shape_fact(shape, FACT_DRAM_RATE) * seconds));
    line.rate = ratio(line.operations, seconds);
    line.byte_rate = ratio(line.bytes, seconds);
    line.peak_byte_rate = either(shape_fact(shape, FACT_DRAM_PEAK),
                                 100 * ratio(line.byte_rate, shape_fact(shape, FACT_DRAM_PERCENT)));
    line.intensity = ratio(line.operations, line.bytes);
    line.is_under_slope = line.intensity * line.peak_byte_rate < line.peak_rate;
    line.roof_rate = !(line.peak_byte_rate > 0 && line.peak_rate > 0) || isnan(line.bytes) ? NAN
                     : line.is_under_slope ? line.intensity * line.peak_byte_rate
                                           : line.peak_rate;
    return line;
}
