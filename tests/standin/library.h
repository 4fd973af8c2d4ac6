/* What the files of the stand-in CUPTI share. */
#ifndef KYMOPROF_TESTS_STANDIN_LIBRARY_H
#define KYMOPROF_TESTS_STANDIN_LIBRARY_H

#include <stdbool.h>

#include "tracing.h"

#define FORBID(condition)                                                                          \
    ((condition) ? (fputs("CUPTI forbids " #condition "\n", stderr), abort()) : (void)0)
#define ENTER()                                                                                    \
    CUptiResult refusal = (CUptiResult)standin_enter(__func__);                                    \
    FORBID(standin_subscriber &&standin_subscriber != getpid());                                   \
    if (refusal)                                                                                   \
    return refusal

#ifdef STANDIN_12
enum { HAS_RANGE_PROFILER = false };
#else
enum { HAS_RANGE_PROFILER = true };
#endif

enum { MAX_KINDS = 64, MAX_CALLS = 1024, STATE_DOMAIN = 6 };

/* The process that attached the stand-in to the driver. */
extern int standin_subscriber;
/* STANDIN_REAL_CUPTI, or NULL. */
extern void *standin_real_cupti;

/* cupti.c */
extern uint32_t standin_version;
/* Makes the driver report its activity to the stand-in CUPTI. */
void standin_attach(void);

/* activity.c */
extern _Atomic bool standin_kinds[MAX_KINDS];
void standin_add(const union activity *record, int64_t start_ns, int64_t end_ns);
void standin_record_call(struct traced_call *call);
/*
 * Disables all activity kinds, as cuptiFinalize does. Before 12.6 Update 1, disabling a callback
 * domain does so too.
 */
void standin_disable_kinds(void);
void standin_reset_activity(void);
/* Converts the driver's correlation id to the id that CUPTI reports. */
uint32_t standin_correlation(uint32_t id);
void standin_restart_correlations(void);

/* buffers.c */
extern _Atomic bool standin_has_thread_buffers;
void standin_learn_size(CUpti_ActivityKind kind);
/* Returns NULL if the record was dropped. Work with `is_untimed` gets no times. */
struct pending_record *standin_append(const union activity *record, int64_t start_ns,
                                      int64_t end_ns, bool is_untimed);
void standin_finish(struct pending_record *record);
void standin_forget_buffer_callbacks(void);

/* callbacks.c */
void standin_call_back(struct traced_call *call, CUpti_ApiCallbackSite site);
/* Runs a callback that does not belong to an API call. */
void standin_notify(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *details);
void standin_forget_subscriber(void);

/* clock.c */
bool standin_has_clients_clock(void);
void standin_forget_clients_clock(void);
/* Call it before converting the times of a buffer. */
void standin_read_clock(void);
uint64_t standin_convert(int64_t time_ns);

/* Defined only if the range profiler is built in. */
__attribute__((weak)) void standin_run_kernel(CUcontext context, const newest_kernel *kernel,
                                              int64_t duration_ns);
__attribute__((weak)) bool standin_is_profiling(CUcontext context);

#endif
