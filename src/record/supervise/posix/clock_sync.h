/*
 * Keeps comparing a rank's clock with the job's reference clock, on a thread of its own, and writes
 * the readings.
 *
 * With --launcher, the gatherer has the reference clock. When a launcher starts kymoprof for each
 * rank, the first rank has the reference clock, and publishes its address in a private file beside
 * the reports.
 */
#ifndef KYMOPROF_RECORD_SUPERVISE_POSIX_CLOCK_SYNC_H
#define KYMOPROF_RECORD_SUPERVISE_POSIX_CLOCK_SYNC_H

#include "record/recording.h"

struct clock_sync;
struct rendezvous;

/* Give at most one of `gatherer` and `report_path`. Returns NULL if there is no reference clock. */
struct clock_sync *clock_sync_start(const struct recording *recording,
                                    const struct rendezvous *gatherer, const char *report_path);
/* Takes a last reading, and frees `sync`. */
void clock_sync_stop(struct clock_sync *sync);

#endif
