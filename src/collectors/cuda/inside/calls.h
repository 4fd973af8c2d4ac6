/*
 * CUDA's API calls. CUPTI's activity records give the times of the calls listed in roles.c, but a
 * record arrives only after its call has returned. Calls that can block therefore also get a
 * callback, so that a hung job shows its last call.
 */
#ifndef KYMOPROF_COLLECTORS_CUDA_INSIDE_CALLS_H
#define KYMOPROF_COLLECTORS_CUDA_INSIDE_CALLS_H

#include "collectors/cuda/inside/library.h"
#include "collectors/cuda/inside/roles.h"

#define CALLS_GO_UNSEEN "Calls that never return, and cudaProfilerStart, go unseen"

/* Returns the role of the call that is being entered, or ROLE_UNLISTED. */
enum role calls_on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *details);
/* Learns the names of calls. Call it before any record or callback can arrive. */
void calls_learn_names(void);
/* Turns off the records of calls that roles.c doesn't list. Enable the activity kinds first. */
void calls_mute_unlisted(void);
void calls_want_callbacks(bool are_wanted);
/* Tells the recorder that we have no subscription, so a call that hangs will not show. */
void calls_note_unwatched(void);
void calls_emit(enum device_api api, const CUpti_ActivityAPI *record);
/* Whether this recent call was a poll, like cudaEventQuery, which CUPTI records as a wait. */
bool calls_was_poll(uint32_t cupti_correlation);
/* The start time of the latest synchronising call that has returned, or 0. */
int64_t calls_last_sync_ns(void);
/* Whether the program has made a CUDA graph, or may have made one without our seeing it. */
bool calls_may_use_graphs(void);
/* The name that the programmer wrote, with no version or suffix. */
struct device_name calls_name(enum device_api api, uint32_t id);
/* Whether cudaProfilerStart or cudaProfilerStop was called since this function last ran. */
bool calls_take_capture_change(void);

#endif
