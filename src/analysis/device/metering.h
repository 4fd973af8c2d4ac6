/*
 * Computes the energy that devices used during given spans of time.
 *
 * A device's power is taken as constant between two readings. It comes from the rise of the counter
 * `energy`, or without that counter, from the mean of the two readings of `power`. One sweep
 * through time keeps each device's running total. A span's energy is the total at its end minus the
 * total at its start.
 */
#ifndef KYMOPROF_ANALYSIS_DEVICE_METERING_H
#define KYMOPROF_ANALYSIS_DEVICE_METERING_H

#include "analysis/device/work.h"

/* The total energy of a set of spans. */
struct energy {
    double joules;
    int64_t metered_ns; /* the part of the spans that the sensor's readings cover */
    int64_t shared_ns;  /* the part in which several kernels shared the energy */
};

struct device_meter {
    int64_t period_ns; /* the mean time between readings; 0 with fewer than two */
    double peak_watts; /* within the filter's span; negative if unknown */

    /* The rest is private to metering.c. */
    int64_t energy_readings, intervals, interval_ns;
    int64_t last_ns, until_ns, running;
    double last_value, watts;
    bool has_reading;
    struct energy whole, per_kernel;
};

/* Callers may read `devices`, `meters` and `accounts`. */
struct metering {
    struct report *report;
    struct device_list devices;
    struct device_meter *meters; /* by place */
    ARRAY(struct energy) accounts;
    struct sorter *steps;
};

#define NO_ACCOUNT SIZE_MAX

/* Zero `metering` first. Call metering_settle and metering_free afterwards. */
void metering_begin(struct metering *metering, const struct summary_request *request);
/*
 * Charges a span to an account. Accounts count from 0. Kernels that run at once share the energy
 * equally, and a kernel with NO_ACCOUNT only reduces the others' shares.
 */
void metering_add(struct metering *metering, size_t place, int64_t start_ns, int64_t end_ns,
                  size_t account, bool is_kernel);
/* Fills the accounts. If it returns false, some accounts may be missing. */
bool metering_settle(struct metering *metering);
/* Calls metering_begin and metering_settle, with one account per device over the request's span. */
bool metering_load_devices(struct metering *metering, const struct summary_request *request);
void metering_free(struct metering *metering);

#endif
