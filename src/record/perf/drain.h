/*
 * Empties the perf rings into memory, and hands their records to one consumer in time order.
 *
 * A ring holds only milliseconds of stack copies, so the threads here do nothing else; the consumer
 * may then take its time over loading symbols.
 */
#ifndef KYMOPROF_RECORD_PERF_DRAIN_H
#define KYMOPROF_RECORD_PERF_DRAIN_H

#include "record/perf/events.h"
#include "record/perf/records.h"

struct drain;

/* Starts the threads. NULL, with errno, on failure. */
struct drain *drain_start(const struct perf_events *events);
/* Empties the rings a last time and ends the threads. */
void drain_stop(struct drain *drain);
void drain_free(struct drain *drain);

/* Waits, and returns a time before which all records have arrived; INT64_MAX after drain_stop. */
int64_t drain_wait(struct drain *drain);
/* Pops the next record up to `until_ns`, or returns NULL. It is valid until the next call. */
const struct perf_record *drain_next(struct drain *drain, int64_t until_ns);
/* Adds one more ring for each existing ring. The new rings must stay open until drain_stop. */
void drain_add_rings(struct drain *drain, const struct perf_ring *rings);
/* Until `until_ns`, the rings are emptied about every millisecond. */
void drain_hurry(struct drain *drain, int64_t until_ns);
/* Counts the records that were thrown away because the consumer was too far behind. */
int64_t drain_discarded(struct drain *drain);

#endif
