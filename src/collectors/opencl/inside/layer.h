/* The declarations that the files of the OpenCL layer share. */
#ifndef KYMOPROF_COLLECTORS_OPENCL_INSIDE_LAYER_H
#define KYMOPROF_COLLECTORS_OPENCL_INSIDE_LAYER_H

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>

#include "agent/device.h"

/* The functions of the next layer or the driver. Calls through this table are not recorded. */
extern HIDDEN cl_icd_dispatch driver;

#define LITERAL_NAME(text) ((struct device_name){text, sizeof(text) - 1})
/* Puts `traced_NAME` in the layer's table, unless the loader has no such function. */
#define HOOK(table, name) ((table)->name = (table)->name ? traced_##name : NULL)

/* A record of the call of `name` starts here, and lasts until call_end. */
#define CALL_BEGIN(name) call_begin(LITERAL_NAME(#name), 0)

static inline void call_begin(struct device_name name, uint64_t correlation)
{
    device_emit(RECORD_CALL_BEGIN, API_OPENCL, &(struct wire_call_begin){correlation}, name);
}

static inline void call_end(void)
{
    device_emit(RECORD_CALL_END, API_OPENCL, NULL, NO_NAME);
}

static inline cl_int call_end_with(cl_int result)
{
    call_end();
    return result;
}

/* Calls a function of the driver that returns a cl_int, and records the call. */
#define TIMED(name, ...) (CALL_BEGIN(name), call_end_with(driver.name(__VA_ARGS__)))

/* Queries a property that is a single value. If the driver refuses, `value` is left unchanged. */
#define ASK(function, object, property, value)                                                     \
    (driver.function(object, property, sizeof *(value), value, NULL) == CL_SUCCESS)

/* Returns a device's number, or WIRE_UNKNOWN past the limit. A sub-device has its parent's. */
int32_t devices_number(cl_device_id device);
/* Returns the number of the context's first device, for which the context's memory is counted. */
int32_t devices_first_of(cl_context context);
/* Describes the device to the recorder, once. Call it before any record with this number. */
void devices_announce(int32_t number);
void devices_announce_again(void);

/* Each of these puts one file's hooks into the layer's dispatch table. */
void opencl_hook_plain_calls(cl_icd_dispatch *table);
void opencl_hook_queues(cl_icd_dispatch *table);
void opencl_hook_commands(cl_icd_dispatch *table);
void opencl_hook_memory(cl_icd_dispatch *table);

#endif
