/* How the stand-in driver tells the stand-in CUPTI what happens. */
#ifndef KYMOPROF_TESTS_STANDIN_TRACING_H
#define KYMOPROF_TESTS_STANDIN_TRACING_H

#include <cupti.h>
#include <stdbool.h>

#include "standin.h"

/* The newest struct, as CUPTI writes it; the agent reads an older one. */
#if CUPTI_API_VERSION >= 130200
typedef CUpti_ActivityKernel11 newest_kernel;
#elif CUPTI_API_VERSION >= 130000
typedef CUpti_ActivityKernel10 newest_kernel;
#else
typedef CUpti_ActivityKernel9 newest_kernel;
#endif

union activity {
    CUpti_Activity any;
    newest_kernel kernel;
    CUpti_ActivityMemcpy5 copy;
    CUpti_ActivityMemcpyPtoP4 peer_copy;
    CUpti_ActivityMemset4 set;
    CUpti_ActivityMemory3 memory;
    CUpti_ActivitySynchronization sync;
    CUpti_ActivityDevice4 device;
    CUpti_ActivityContext context;
    CUpti_ActivityAPI call;
    uint8_t room[256];
};

struct traced_call {
    CUpti_CallbackDomain domain;
    uint32_t id, correlation;
    uint64_t correlation_data;
    struct pending_record *record;
    CUcontext context;
    const char *symbol;
    CUstream stream; /* of a launch */
};

/* Times are on the monotonic clock. A record is incomplete until its end. */
struct tracer {
    void (*add)(const union activity *record, int64_t start_ns, int64_t end_ns);
    void (*enter)(struct traced_call *call, int is_nested);
    void (*leave)(struct traced_call *call);
    /* Tells the range profiler that a kernel runs. */
    void (*run_kernel)(CUcontext context, const newest_kernel *kernel, int64_t duration_ns);
    void (*destroy_context)(CUcontext context);
};

/* Defined in the driver, and set when a client subscribes. */
extern const struct tracer *standin_tracer;

/* Gives the tracer a record of each device and context. */
void standin_describe_devices(void);

/* If set, a query that finds unfinished work leaves no synchronisation record. */
extern _Atomic bool standin_skips_empty_polls;

/* When the last collective of each device ends. */
extern _Atomic int64_t standin_collective_ends_ns[2];

/* How many streams are being captured into graphs. */
extern _Atomic int standin_captures;

/* The callback id of cudaGraphConditionalHandleCreate, which the headers of CUDA 12.1 lack. */
enum { STANDIN_CONDITION_CALL = 454 };

/*
 * These two functions are in the stand-in CUPTI. The first lets a program wait for a tool to start.
 */
bool standin_traces(CUpti_ActivityKind kind);
void standin_set_clock(int64_t by_ns);

/*
 * The thread id that CUPTI reports by default. On Windows, each stand-in has its own pthread
 * library.
 */
#ifdef _WIN32
#define STANDIN_THREAD() ((uint32_t)GetCurrentThreadId() + 1)
#else
#define STANDIN_THREAD() ((uint32_t)pthread_self())
#endif

/* A context is its device's number, plus one. */
#define STANDIN_CONTEXT(device) ((CUcontext)(uintptr_t)((device) + 1))
#define STANDIN_DEVICE(context) ((uint32_t)(uintptr_t)(context)-1)

/* Declared here, because the header for these functions is in a separate package. */
cudaError_t cudaProfilerStart(void);
cudaError_t cudaProfilerStop(void);

/*
 * Registers a kernel for the stand-in to launch. The kernel's first argument is its duration in
 * nanoseconds, as a uint64_t.
 */
void standin_name_kernel(const void *function, const char *name);

#endif
