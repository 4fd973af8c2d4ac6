/*
 * Reads NVML for the recorder, as wire/sensor.h describes. This is a separate process, so that a
 * driver hang or crash harms nothing else. It never changes a setting.
 */
#include <stdio.h>

#include "nvml/library.h"
#include "nvml/system.h"

static struct gpu {
    nvmlDevice_t handle;
    bool is_open, has_complained;
} gpus[MAX_NVML_DEVICES];

static bool check(nvmlReturn_t result, unsigned index, const char *failure)
{
    struct sensor_message problem = {.kind = SENSOR_PROBLEM, .device = index};

    if (result == NVML_SUCCESS)
        return true;
    nvml_explain(problem.text, sizeof problem.text, failure, result);
    system_tell(&problem);
    return false;
}

static void check_gpu(unsigned index, nvmlReturn_t result)
{
    char failure[64];

    if (result == NVML_SUCCESS || gpus[index].has_complained)
        return;
    snprintf(failure, sizeof failure, "NVML gives no power for GPU %u", index);
    gpus[index].has_complained = !check(result, index, failure);
}

/* Lists a GPU's MIG instances, if any. A slot may be empty, or hidden from this container. */
static void tell_instances(unsigned index)
{
    unsigned slots;

    if (NVML_CALL(instance_slots, gpus[index].handle, &slots) != NVML_SUCCESS)
        return;
    for (unsigned slot = 0; slot < slots; slot++) {
        struct sensor_message message = {.kind = SENSOR_INSTANCE, .device = index};
        nvmlDevice_t instance;

        if (NVML_CALL(instance, gpus[index].handle, slot, &instance) == NVML_SUCCESS &&
            NVML_CALL(uuid, instance, message.uuid, sizeof message.uuid) == NVML_SUCCESS)
            system_tell(&message);
    }
}

static void open_gpu(unsigned index)
{
    struct sensor_message message = {.kind = SENSOR_DEVICE, .device = index};
    struct gpu *gpu = &gpus[index];
    nvmlReturn_t result = NVML_CALL(handle, index, &gpu->handle);
    nvmlPciInfo_t pci;

    check_gpu(index, result);
    gpu->is_open = result == NVML_SUCCESS;
    if (!gpu->is_open)
        return;
    (void)NVML_CALL(uuid, gpu->handle, message.uuid, sizeof message.uuid);
    (void)NVML_CALL(name, gpu->handle, message.text, NVML_DEVICE_NAME_V2_BUFFER_SIZE);
    if (NVML_CALL(pci, gpu->handle, &pci) == NVML_SUCCESS)
        snprintf(message.pci_address, sizeof message.pci_address, "%04x:%02x:%02x.0",
                 pci.domain & 0xffff, pci.bus & 0xff, pci.device & 0xff);
    system_tell(&message);
    tell_instances(index);
}

static unsigned open_gpus(void)
{
    struct sensor_message problem = {.kind = SENSOR_PROBLEM};
    const char *reason = nvml_load();
    unsigned count = 0;

    if (reason) {
        snprintf(problem.text, sizeof problem.text,
                 "Cannot load %.240s; install the NVIDIA driver again.", reason);
        system_tell(&problem);
        return 0;
    }
    if (!check(nvml.init ? nvml.init() : NVML_ERROR_FUNCTION_NOT_FOUND, 0, "NVML can't start") ||
        !check(NVML_CALL(count, &count), 0, "NVML can't list the GPUs"))
        return 0;
    count = count < MAX_NVML_DEVICES ? count : MAX_NVML_DEVICES;
    for (unsigned index = 0; index < count; index++)
        open_gpu(index);
    return count;
}

static void read_gpus(unsigned count)
{
    for (unsigned index = 0; index < count; index++) {
        struct sensor_message message = {.kind = SENSOR_READING, .device = index};

        if (!gpus[index].is_open)
            continue;
        check_gpu(index, nvml_read(gpus[index].handle, &message.reading));
        system_tell(&message);
    }
}

int main(void)
{
    const struct sensor_message end = {.kind = SENSOR_END_OF_ROUND};

    system_prepare();

    unsigned count = open_gpus();

    for (system_tell(&end); system_await_request(); system_tell(&end))
        read_gpus(count);
    return 0;
}
