/* Kernels by name and launch shape, with the means of their metrics. */
#ifndef KYMOPROF_ANALYSIS_DEVICE_SHAPES_H
#define KYMOPROF_ANALYSIS_DEVICE_SHAPES_H

#include "analysis/device/metric_facts.h"
#include "analysis/device/phases.h"
#include "base/arena.h"

/* The struct's bytes are a hash key, so all fields have one size, which avoids padding. */
struct shape_key {
    uint32_t name, device_name, activity;
    struct gpu_limits gpu;
    /* The launch's geometry. A value is -1 if unknown. */
    int32_t grid[3], block[3], registers, static_shared_bytes, dynamic_shared_bytes;
};

struct shape {
    struct shape_key key;
    const char *name;
    int64_t launches, timed_launches, measured_launches;
    int64_t total_ns;
    int64_t steady_ns, longest_ns,
        longest_start_ns; /* these skip launches in warm-up, or that end after the selection */
    int64_t outlier_ns;   /* the part of `steady_ns` that lies in a lone slow iteration */
    size_t longest_source;
    uint32_t longest_process;
    int64_t longest_device;
    struct measured_facts {
        double sums[METRIC_FACT_COUNT];
        int64_t counts[METRIC_FACT_COUNT];
    } * facts; /* NULL if no launch has a metric */
};

struct shapes {
    const struct phases *phases; /* if NULL, shapes get no steady, outlier or longest times */
    GROUPS(struct shape) all;    /* measured shapes first, then by total time */
    struct arena arena;
};

/* A shape's occupancy, from its geometry or else from imported metrics. NAN where unknown. */
struct shape_fit {
    double blocks, threads; /* blocks in the grid, and threads in a block */
    double blocks_per_sm, waves, theoretical_percent;
    double grid_percent;    /* the theoretical occupancy, reduced if the grid is too small */
    double used_percent;    /* min(grid_percent, achieved occupancy) * active lanes' share */
    const char *sm_limiter; /* what limits `blocks_per_sm` */
    const char *limiter;    /* `sm_limiter`, or "grid" if the grid fills less than one wave */
};

/* Zero `shapes` first, and optionally set `phases`. Call shapes_free afterwards. */
void shapes_load(struct shapes *shapes, struct report *report, const struct filter *filter);
void shapes_free(struct shapes *shapes);
/* Returns a non-zero 53-bit id, which stays the same across filters and openings of the report. */
int64_t shape_id(const struct shape *shape, const struct report *report);
/* Returns a metric's mean over the launches that have it, or NAN. */
double shape_fact(const struct shape *shape, enum metric_fact fact);
struct shape_fit shape_fit(const struct shape *shape);

/* A launch's place on its device's roofline. Rates are per second. NAN where unknown. */
struct roofline {
    const char *arithmetic; /* such as "fp32"; NULL if no operations were counted */
    double operations, bytes;
    double rate, peak_rate, byte_rate, peak_byte_rate;
    double intensity, roof_rate;
    bool is_under_slope; /* bandwidth limits the kernel, rather than arithmetic */
};

/* Uses the precision whose operations take longest at peak rate, or else warp instructions. */
struct roofline roofline_of(const struct shape *shape);

#endif
