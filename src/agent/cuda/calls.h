/*
 * CUDA's calls. CUPTI's activity records time them all, but arrive only after a call has returned.
 * So those that can block also get a callback, which is how a hung job shows its last call.
 */
#ifndef KYMOPROF_AGENT_CUDA_CALLS_H
#define KYMOPROF_AGENT_CUDA_CALLS_H

#include "agent/cuda/library.h"

enum { MAX_CALLS = 2048 }; /* of one API; CUDA 13.2's driver has under 900 */

void calls_on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *details);
/* Learns the names of calls. It comes before any record or callback. */
void calls_learn_names(void);
/* After the activity kinds are enabled: mutes the trivial, and asks for callbacks. */
void calls_choose(CUpti_SubscriberHandle subscriber);
void calls_forget_callbacks(CUpti_SubscriberHandle subscriber);
void calls_emit(enum device_api api, const CUpti_ActivityAPI *record);
/* Whether a call emitted lately only asked if work was done, which CUPTI records as a wait. */
bool calls_was_poll(uint32_t correlation);
/* When the latest synchronisation that has returned began, or 0. Each leaves an activity record. */
int64_t calls_last_sync_ns(void);
/* The name that the programmer wrote, with no version or suffix. */
struct device_name calls_name(enum device_api api, uint32_t id);
/* Whether the program has called cudaProfilerStart or cudaProfilerStop since this was last asked.
 */
bool calls_take_capture_change(void);

#endif
