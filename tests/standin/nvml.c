/*
 * libnvidia-ml.so.1, with two GPUs that draw a steady 100 and 200 W. Their energy steps every 100
 * ms. Built with STANDIN_OLD, it has only the functions of an older driver.
 *
 * STANDIN_MIG            the first GPU has three instances, of which CUDA shows two, and is
 * throttled STANDIN_NVML_STEPPED   the energy steps at every read instead, so that sums are exact
 * STANDIN_NVML_AWAITS    it starts only once there is a file of that name
 * STANDIN_NVML_BREAKS    until there is a file of that name, the plain power neither fails nor logs
 */
#include <nvml.h>
#include <stdbool.h>

#include "standin.h"

#define ENTER()                                                                                    \
    nvmlReturn_t refusal = (nvmlReturn_t)standin_enter(__func__);                                  \
    if (refusal)                                                                                   \
    return refusal

static struct nvmlDevice_st {
    unsigned index;
    bool is_instance;
    int64_t energy_reads;
} gpus[] = {{0}, {1}};

static unsigned milliwatts_of(nvmlDevice_t gpu)
{
    return 100000 * (gpu->index + 1);
}

static bool is_awaiting(const char *variable)
{
    const char *path = getenv(variable);

    return path && access(path, F_OK) != 0;
}

nvmlReturn_t nvmlInit_v2(void)
{
    ENTER();
    while (is_awaiting("STANDIN_NVML_AWAITS"))
        standin_sleep_until(standin_now_ns() + 5 * MS);
    return NVML_SUCCESS;
}

const char *nvmlErrorString(nvmlReturn_t result)
{
    return result ? "Error of the stand-in" : "Success";
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count)
{
    ENTER();
    *count = 2;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *gpu)
{
    *gpu = &gpus[index];
    return (nvmlReturn_t)standin_enter(index ? "second_gpu" : "first_gpu");
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t gpu, char *text, unsigned size)
{
    unsigned two = ((gpu->is_instance ? MIG_UUID_BYTE : UUID_BYTE) + gpu->index) * 0x101;

    snprintf(text, size, "%s-%x%x-%x-%x-%x-%x%x%x", gpu->is_instance ? "MIG" : "GPU", two, two, two,
             two, two, two, two, two);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t gpu, char *text, unsigned size)
{
    snprintf(text, size, "Stand-in GPU %u", gpu->index);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t gpu, nvmlPciInfo_t *pci)
{
    *pci = (nvmlPciInfo_t){.bus = 0x40 + gpu->index};
    return NVML_SUCCESS;
}

/* The average over a second, which a reader should not prefer. */
nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t gpu, unsigned *milliwatts)
{
    if (!is_awaiting("STANDIN_NVML_BREAKS")) {
        ENTER();
    }
#ifdef STANDIN_OLD
    *milliwatts = milliwatts_of(gpu);
#else
    *milliwatts = milliwatts_of(gpu) / 2;
#endif
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t gpu, unsigned *milliwatts)
{
    *milliwatts = 700000 + gpu->index;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t gpu, nvmlClockType_t type, unsigned *megahertz)
{
    ENTER();
    *megahertz = (type == NVML_CLOCK_SM ? 1980 : type == NVML_CLOCK_MEM ? 2619 : 0) + gpu->index;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t gpu, nvmlUtilization_t *rates)
{
    if (getenv("STANDIN_MIG") && gpu->index == 0)
        return NVML_ERROR_NOT_SUPPORTED;
    *rates = (nvmlUtilization_t){90 + gpu->index, 40};
    return NVML_SUCCESS;
}

#ifdef STANDIN_OLD
nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t gpu, nvmlTemperatureSensors_t sensor,
                                      unsigned *degrees)
{
    *degrees = 60 + gpu->index + sensor;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t gpu,
                                                       unsigned long long *reasons)
{
    *reasons = gpu->index || getenv("STANDIN_MIG") ? 4 : 0;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t gpu, nvmlMemory_t *memory)
{
    *memory = (nvmlMemory_t){.used = (gpu->index + 1ull) << 33};
    return NVML_SUCCESS;
}
#else
nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t gpu, unsigned *count)
{
    *count = getenv("STANDIN_MIG") && gpu->index == 0 ? 7 : 0;
    return NVML_SUCCESS;
}

/* The instances are in slots 1, 3 and 5, since any slot may be empty. */
nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t gpu, unsigned slot,
                                                 nvmlDevice_t *instance)
{
    static struct nvmlDevice_st instances[] = {{2, true}, {1, true}, {0, true}};

    if (gpu->index != 0 || slot >= 7)
        return NVML_ERROR_INVALID_ARGUMENT;
    if (slot % 2 == 0)
        return NVML_ERROR_NOT_FOUND;
    *instance = &instances[slot / 2];
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t gpu, int count, nvmlFieldValue_t *fields)
{
    for (int i = 0; i < count; i++) {
        fields[i].nvmlReturn = fields[i].fieldId == 186
                                   ? (nvmlReturn_t)standin_enter("instant_power")
                                   : NVML_ERROR_NOT_SUPPORTED;
        fields[i].valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
        fields[i].value.uiVal = milliwatts_of(gpu);
    }
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t gpu, unsigned long long *millijoules)
{
    ENTER();

    int64_t steps =
        getenv("STANDIN_NVML_STEPPED") ? ++gpu->energy_reads : standin_now_ns() / (100 * MS);

    *millijoules = (unsigned long long)steps * milliwatts_of(gpu) / 10;
    return NVML_SUCCESS;
}

#ifdef nvmlTemperature_v1
nvmlReturn_t nvmlDeviceGetTemperatureV(nvmlDevice_t gpu, nvmlTemperature_t *query)
{
    query->temperature = 60 + (int)gpu->index + (int)query->sensorType;
    return query->version == nvmlTemperature_v1 ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}
#else
nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t gpu, nvmlTemperatureSensors_t sensor,
                                      unsigned *degrees)
{
    *degrees = 60 + gpu->index + sensor;
    return NVML_SUCCESS;
}
#endif

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t gpu, unsigned long long *reasons)
{
    *reasons = gpu->index || getenv("STANDIN_MIG") ? 4 : 0;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t gpu, nvmlMemory_v2_t *memory)
{
    memory->used = (gpu->index + 1ull) << 33;
    return memory->version == nvmlMemory_v2 ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}
#endif
