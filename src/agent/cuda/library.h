/* CUPTI, loaded at run time. Whatever goes wrong here becomes a note in coverage. */
#ifndef KYMOPROF_AGENT_CUDA_LIBRARY_H
#define KYMOPROF_AGENT_CUDA_LIBRARY_H

#include <cupti.h>

#include "agent/device.h"

/* Facts about the whole process count for CUDA as a whole, whichever API they name. */
#define API_CUDA API_CUDA_RUNTIME

/* clang-format off */
#define CUPTI_FUNCTIONS(X) \
    X(GetVersion) X(GetResultString) X(GetCallbackName) X(Subscribe) X(Unsubscribe) \
    X(EnableCallback) X(SetThreadIdType) X(ActivityRegisterTimestampCallback) \
    X(ActivityRegisterCallbacks) X(ActivityEnable) X(ActivityDisable) X(ActivityFlushAll) \
    X(ActivityFlushPeriod) X(ActivityGetNextRecord) X(ActivityGetNumDroppedRecords)
/* clang-format on */

struct cupti {
#define CUPTI_POINTER(name)                                                                        \
    __typeof__(cupti##name) *name; /* NOLINT(bugprone-macro-parentheses)                           \
                                    */
    CUPTI_FUNCTIONS(CUPTI_POINTER)
    /* By `enum device_api`. NULL before CUPTI 12.5. */
    CUptiResult (*enable_call[2])(CUpti_CallbackId call, uint8_t enables);
    uint32_t version;
    const char *path;
    void *library;
};

extern HIDDEN struct cupti cupti;

/* Its release notes: 13.0.0 can crash in a flush, and hang when tracing is turned off. */
static inline bool cupti_is_fragile(void)
{
    return cupti.version == 130000;
}

bool cupti_load(void);
/* False if this CUPTI lacks the function. */
bool cupti_bind(const char *name, void *function_pointer);
/* True for success. Otherwise notes that `loss` follows, with the cause and the cure. */
bool cupti_check(CUptiResult result, enum note_severity severity, const char *loss);

#endif
