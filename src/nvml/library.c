#include "nvml/library.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

#include "nvml/system.h"

enum {
    /* On newer GPUs, nvmlDeviceGetPowerUsage averages over a second. This field doesn't. */
    FIELD_INSTANT_POWER = 186,
    VERSION_SHIFT = 24,
};

struct nvml nvml;

const char *nvml_load(void)
{
    /* If two names set the same pointer, the newer name is listed later and overrides the older. */
    static const struct {
        const char *name;
        void *pointer;
    } functions[] = {
        {"nvmlInit_v2", &nvml.init},
        {"nvmlErrorString", &nvml.error_string},
        {"nvmlDeviceGetCount_v2", &nvml.count},
        {"nvmlDeviceGetHandleByIndex_v2", &nvml.handle},
        {"nvmlDeviceGetUUID", &nvml.uuid},
        {"nvmlDeviceGetName", &nvml.name},
        {"nvmlDeviceGetPciInfo_v3", &nvml.pci},
        {"nvmlDeviceGetMaxMigDeviceCount", &nvml.instance_slots},
        {"nvmlDeviceGetMigDeviceHandleByIndex", &nvml.instance},
        {"nvmlDeviceGetFieldValues", &nvml.fields},
        {"nvmlDeviceGetPowerUsage", &nvml.power},
        {"nvmlDeviceGetEnforcedPowerLimit", &nvml.power_limit},
        {"nvmlDeviceGetTotalEnergyConsumption", &nvml.energy},
        {"nvmlDeviceGetClockInfo", &nvml.clock},
        {"nvmlDeviceGetTemperature", &nvml.old_temperature},
        {"nvmlDeviceGetTemperatureV", &nvml.temperature},
        {"nvmlDeviceGetCurrentClocksThrottleReasons", &nvml.throttle_reasons},
        {"nvmlDeviceGetCurrentClocksEventReasons", &nvml.throttle_reasons},
        {"nvmlDeviceGetUtilizationRates", &nvml.utilization},
        {"nvmlDeviceGetMemoryInfo", &nvml.old_memory},
        {"nvmlDeviceGetMemoryInfo_v2", &nvml.memory},
        {"nvmlDeviceGetFanSpeed", &nvml.fan},
    };
    const char *reason = system_load_nvml();

    if (reason)
        return reason;
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        void *address = system_find_function(functions[i].name);

        if (address)
            memcpy(functions[i].pointer, &address, sizeof address);
    }
    return NULL;
}

static const char *cure_of(nvmlReturn_t result)
{
    switch (result) {
    case NVML_ERROR_DRIVER_NOT_LOADED:
        return "load the NVIDIA driver, or record on a node that has a GPU";
    case NVML_ERROR_LIB_RM_VERSION_MISMATCH:
        return "the driver was updated while it was loaded, so reboot";
    case NVML_ERROR_NO_PERMISSION:
        return "get permission for /dev/nvidia*, or ask the scheduler for the GPU";
    case NVML_ERROR_NOT_SUPPORTED:
        return "this GPU has no such sensor, or hides it from a virtual machine or a MIG instance";
    case NVML_ERROR_GPU_IS_LOST:
        return "look for an Xid error in `dmesg`";
    default:
        return "check that `nvidia-smi` works";
    }
}

void nvml_explain(char *text, size_t size, const char *failure, nvmlReturn_t result)
{
    const char *words = nvml.error_string ? nvml.error_string(result) : NULL;

    snprintf(text, size, "%s (%.80s, %d); %s.", failure, words ? words : "NVML error", (int)result,
             cure_of(result));
}

static nvmlReturn_t read_power(nvmlDevice_t device, struct reading *reading)
{
    nvmlFieldValue_t field = {.fieldId = FIELD_INSTANT_POWER, .nvmlReturn = NVML_ERROR_UNKNOWN};
    nvmlReturn_t result = NVML_CALL(fields, device, 1, &field);
    unsigned milliwatts = field.value.uiVal;
    unsigned long long millijoules;

    if (result != NVML_SUCCESS || field.nvmlReturn != NVML_SUCCESS)
        result = NVML_CALL(power, device, &milliwatts);
    if (result == NVML_SUCCESS)
        reading_set(reading, QUANTITY_POWER, milliwatts / 1e3);
    if (NVML_CALL(energy, device, &millijoules) != NVML_SUCCESS)
        return result;
    reading_set(reading, QUANTITY_ENERGY, (double)millijoules / 1e3);
    return NVML_SUCCESS;
}

static void read_temperature(nvmlDevice_t device, struct reading *reading)
{
    struct temperature_query query = {sizeof query | 1 << VERSION_SHIFT, NVML_TEMPERATURE_GPU};
    unsigned degrees;

    if (NVML_CALL(temperature, device, &query) == NVML_SUCCESS)
        reading_set(reading, QUANTITY_TEMPERATURE, query.degrees);
    else if (NVML_CALL(old_temperature, device, NVML_TEMPERATURE_GPU, &degrees) == NVML_SUCCESS)
        reading_set(reading, QUANTITY_TEMPERATURE, degrees);
}

static void read_load(nvmlDevice_t device, struct reading *reading)
{
    nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
    nvmlMemory_t old_memory;
    nvmlUtilization_t rates;

    if (NVML_CALL(utilization, device, &rates) == NVML_SUCCESS) {
        reading_set(reading, QUANTITY_UTILIZATION, rates.gpu);
        reading_set(reading, QUANTITY_MEMORY_UTILIZATION, rates.memory);
    }
    if (NVML_CALL(memory, device, &memory) == NVML_SUCCESS)
        reading_set(reading, QUANTITY_MEMORY_USED, (double)memory.used);
    else if (NVML_CALL(old_memory, device, &old_memory) == NVML_SUCCESS)
        reading_set(reading, QUANTITY_MEMORY_USED, (double)old_memory.used);
}

nvmlReturn_t nvml_read(nvmlDevice_t device, struct reading *reading)
{
    nvmlReturn_t result = read_power(device, reading);
    unsigned long long reasons;
    struct timespec now;
    unsigned value;

    clock_gettime(CLOCK_MONOTONIC, &now);
    reading->time_ns = (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
    if (NVML_CALL(power_limit, device, &value) == NVML_SUCCESS)
        reading_set(reading, QUANTITY_POWER_LIMIT, value / 1e3);
    if (NVML_CALL(clock, device, NVML_CLOCK_SM, &value) == NVML_SUCCESS)
        reading_set(reading, QUANTITY_SM_CLOCK, value);
    if (NVML_CALL(clock, device, NVML_CLOCK_MEM, &value) == NVML_SUCCESS)
        reading_set(reading, QUANTITY_MEMORY_CLOCK, value);
    if (NVML_CALL(throttle_reasons, device, &reasons) == NVML_SUCCESS)
        reading_set(reading, QUANTITY_THROTTLE_REASONS, (double)reasons);
    if (NVML_CALL(fan, device, &value) == NVML_SUCCESS)
        reading_set(reading, QUANTITY_FAN, value);
    read_temperature(device, reading);
    read_load(device, reading);
    return result;
}
