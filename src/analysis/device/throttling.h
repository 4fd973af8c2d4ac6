/* How long each device was slowed for heat or power, between its first work and its last. */
#ifndef KYMOPROF_ANALYSIS_DEVICE_THROTTLING_H
#define KYMOPROF_ANALYSIS_DEVICE_THROTTLING_H

#include "analysis/device/usage.h"

struct throttling {
    bool has_readings;
    int64_t throttled_ns, longest_ns, longest_start_ns;
    double top_mhz;    /* the highest clock in the whole report */
    double lowest_mhz; /* the lowest clock while throttled; 0 if it never dropped */
    double lost_ns;    /* throttled time after warm-up * the fraction of clock speed lost */
    unsigned seen_bits;

    /* The rest is private to throttling.c. */
    double mhz;
    unsigned bits;
    int64_t now_ns, since_ns;
    bool is_paused;
};

/* Returns each device's throttling, by place. The caller frees the array. NULL on a failure. */
struct throttling *throttlings_load(const struct usages *usages, struct report *report);
/* Appends the reasons for the throttling, such as "its power cap and heat". */
void throttling_add_reasons(struct buffer *text, const struct throttling *throttling);

#endif
