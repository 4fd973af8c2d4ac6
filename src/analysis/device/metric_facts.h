/* The hardware metrics that the analysis understands, under their recorded and imported names. */
#ifndef KYMOPROF_ANALYSIS_DEVICE_METRIC_FACTS_H
#define KYMOPROF_ANALYSIS_DEVICE_METRIC_FACTS_H

#include "analysis/device/occupancy.h"

enum { TENSOR_KIND_COUNT = 6 };

/* Values are in bytes, nanoseconds, percent or counts. Rates are per second. */
enum metric_fact {
    FACT_DURATION,
    FACT_CLOCK,
    FACT_COMPUTE_PERCENT,
    FACT_MEMORY_PERCENT,
    FACT_DRAM_PERCENT,
    FACT_ISSUE_PERCENT,
    FACT_TENSOR_PERCENT,
    FACT_DRAM_READ,
    FACT_DRAM_WRITTEN,
    FACT_DRAM_BYTES,
    FACT_DRAM_RATE,
    FACT_DRAM_PEAK,
    FACT_L2_BYTES,
    FACT_L1_BYTES,
    FACT_L2_HIT_PERCENT,
    FACT_L1_HIT_PERCENT,
    FACT_ACHIEVED_PERCENT,
    FACT_THEORETICAL_PERCENT,
    FACT_WAVES,
    FACT_INSTRUCTIONS,
    /* Four facts per precision: adds, multiplies, multiply-adds, and peak multiply-add rate. */
    FACT_FP32,
    FACT_FP64 = FACT_FP32 + 4,
    FACT_TENSOR = FACT_FP64 + 4,
    FACT_ALLOWED_BLOCKS = FACT_TENSOR + TENSOR_KIND_COUNT, /* by `enum limiter` */
    METRIC_FACT_COUNT = FACT_ALLOWED_BLOCKS + LIMITER_COUNT,
};

struct metric_meaning {
    enum metric_fact fact; /* METRIC_FACT_COUNT for none */
    double scale;
};

/* Finds which fact a metric measures, and its unit's scale. `name` and `unit` may be NULL. */
struct metric_meaning metric_meaning_of(const char *name, const char *unit);
/* Returns a name such as "fp16 tensor". */
const char *tensor_kind_name(int kind);

#endif
