/* CUPTI, loaded at run time. Whatever goes wrong here becomes a note in coverage. */
#ifndef KYMOPROF_COLLECTORS_CUDA_INSIDE_LIBRARY_H
#define KYMOPROF_COLLECTORS_CUDA_INSIDE_LIBRARY_H

#include <cupti.h>

#include "agent/device.h"
#include "collectors/cuda/cupti_releases.h"

/* Every note must name an API. Notes about CUDA as a whole name the runtime API. */
#define API_CUDA API_CUDA_RUNTIME

enum { MAX_CALLS = 2048 }; /* callback ids in one API; CUDA 13.2's driver has under 900 */

/* clang-format off */
#define CUPTI_FUNCTIONS(X) \
    X(GetVersion) X(GetResultString) X(GetCallbackName) X(GetTimestamp) X(Finalize) \
    X(Subscribe) X(Unsubscribe) X(EnableCallback) X(EnableDomain) X(EnableAllDomains) \
    X(GetCallbackState) X(GetThreadIdType) X(SetThreadIdType) \
    X(ActivityGetAttribute) X(ActivitySetAttribute) X(ActivityRegisterTimestampCallback) \
    X(ActivityRegisterCallbacks) X(ActivityEnable) X(ActivityEnableAndDump) X(ActivityDisable) \
    X(ActivityEnableContext) X(ActivityDisableContext) X(ActivityFlushAll) \
    X(ActivityFlushPeriod) X(ActivityGetNextRecord) X(ActivityGetNumDroppedRecords)
/* clang-format on */

/* Pointers to CUPTI's real functions. Calls through them bypass our redirection. */
struct cupti {
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define CUPTI_POINTER(name) __typeof__(cupti##name) *name;
    CUPTI_FUNCTIONS(CUPTI_POINTER)
    /* The functions below are NULL in older releases. `enable_call` is indexed by API. */
    CUptiResult (*enable_call[2])(CUpti_CallbackId call, uint8_t enables);
    CUptiResult (*enable_all_syncs)(uint8_t enables);
    CUptiResult (*subscribe_v2)(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                                void *data, void *parameters);
    CUptiResult (*register_buffers_v2)(CUpti_SubscriberHandle subscriber, void (*lend)(void),
                                       void (*take_back)(void));
    CUptiResult (*set_attribute_v2)(CUpti_SubscriberHandle subscriber,
                                    CUpti_ActivityAttribute which, size_t *size, void *value);
    uint32_t version;
    bool has_safe_thread_buffers; /* from 12.6 Update 2 */
    const char *path;
    void *library;
};

extern HIDDEN struct cupti cupti;

/*
 * By NVIDIA's release notes, CUPTI 13.0.0 can crash in a flush, and hang when kernel tracing is
 * turned off.
 */
static inline bool cupti_is_fragile(void)
{
    return cupti.version == CUPTI_13_0;
}

/* In 12.8, recording synchronisations makes the GPU time every event, which serialises streams. */
static inline bool cupti_has_cheap_syncs(void)
{
    return cupti.version != CUPTI_12_8;
}

bool cupti_load(void);
/* False if this CUPTI lacks the function. */
bool cupti_bind(const char *name, void *function_pointer);
/* Returns true for success. Otherwise records `loss` in coverage, with the cause and the cure. */
bool cupti_check(CUptiResult result, enum note_severity severity, const char *loss);

#endif
