/* NVML, loaded at run time. A function that this driver lacks is NULL. */
#ifndef KYMOPROF_NVML_LIBRARY_H
#define KYMOPROF_NVML_LIBRARY_H

#include <nvml.h>
#include <stddef.h>

#include "wire/sensor.h"

/* nvmlTemperature_v1_t, which older headers lack. */
struct temperature_query {
    unsigned version;
    nvmlTemperatureSensors_t sensor;
    int degrees;
};

struct nvml {
    nvmlReturn_t (*init)(void);
    const char *(*error_string)(nvmlReturn_t result);
    nvmlReturn_t (*count)(unsigned *count);
    nvmlReturn_t (*handle)(unsigned index, nvmlDevice_t *device);
    nvmlReturn_t (*uuid)(nvmlDevice_t device, char *text, unsigned size);
    nvmlReturn_t (*name)(nvmlDevice_t device, char *text, unsigned size);
    nvmlReturn_t (*pci)(nvmlDevice_t device, nvmlPciInfo_t *pci);
    nvmlReturn_t (*instance_slots)(nvmlDevice_t device, unsigned *count);
    nvmlReturn_t (*instance)(nvmlDevice_t device, unsigned slot, nvmlDevice_t *instance);
    nvmlReturn_t (*fields)(nvmlDevice_t device, int count, nvmlFieldValue_t *values);
    nvmlReturn_t (*power)(nvmlDevice_t device, unsigned *milliwatts);
    nvmlReturn_t (*power_limit)(nvmlDevice_t device, unsigned *milliwatts);
    nvmlReturn_t (*energy)(nvmlDevice_t device, unsigned long long *millijoules);
    nvmlReturn_t (*clock)(nvmlDevice_t device, nvmlClockType_t type, unsigned *megahertz);
    nvmlReturn_t (*temperature)(nvmlDevice_t device, struct temperature_query *query);
    nvmlReturn_t (*old_temperature)(nvmlDevice_t device, nvmlTemperatureSensors_t sensor,
                                    unsigned *degrees);
    nvmlReturn_t (*throttle_reasons)(nvmlDevice_t device, unsigned long long *reasons);
    nvmlReturn_t (*utilization)(nvmlDevice_t device, nvmlUtilization_t *rates);
    nvmlReturn_t (*memory)(nvmlDevice_t device, nvmlMemory_v2_t *memory);
    nvmlReturn_t (*old_memory)(nvmlDevice_t device, nvmlMemory_t *memory);
    nvmlReturn_t (*fan)(nvmlDevice_t device, unsigned *percent);
};

extern struct nvml nvml;

#define NVML_CALL(function, ...)                                                                   \
    (nvml.function ? nvml.function(__VA_ARGS__) : NVML_ERROR_FUNCTION_NOT_FOUND)

/* Loads NVML. Returns NULL, or the dynamic loader's error message. */
const char *nvml_load(void);
/* Formats an error message from `failure`, NVML's text for `result`, and how to fix it. */
void nvml_explain(char *text, size_t size, const char *failure, nvmlReturn_t result);
/* Reads every quantity that the GPU has. Returns NVML's result for the power reading. */
nvmlReturn_t nvml_read(nvmlDevice_t device, struct reading *reading);

#endif
