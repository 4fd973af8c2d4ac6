/*
 * Chooses between the two samplers. Perf events sample from the kernel, and need nothing in the
 * target. The preloaded agent samples from a signal handler: in an interpreter whose frames it can
 * read, with --in-process, and wherever perf events are refused. handover.h passes single threads
 * from one sampler to the other.
 */
#ifndef KYMOPROF_RECORD_SAMPLING_CHOICE_H
#define KYMOPROF_RECORD_SAMPLING_CHOICE_H

#include "record/perf/events.h"
#include "record/recording.h"

/* Returns a bit for each traced collector that needs its agent loaded into the target. */
unsigned sampler_choose_agents(const struct record_options *options);
/* Fills in the settings of `events`: the period, context switches and separate timers. */
void sampler_choose_events(const struct recording *recording, struct perf_events *events);
/* Tells the agent which processes to sample. Call it once we know whether perf events work. */
void sampler_instruct_agent(struct recording *recording, int64_t period_ns);

#endif
