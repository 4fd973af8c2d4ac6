/* Gives this process's devices numbers, and tells the recorder what each is. */
#include "collectors/opencl/inside/layer.h"

#include <stdio.h>

enum {
    MAX_DEVICES = 256,
    /* These come from cl_khr_device_uuid, cl_khr_pci_bus_info and cl_amd_device_attribute_query. */
    DEVICE_UUID = 0x106a,
    DEVICE_PCI_BUS_INFO = 0x410f,
    DEVICE_AMD_TOPOLOGY = 0x4037,
    AMD_TOPOLOGY_PCI = 1,
};

static struct {
    _Atomic(cl_device_id) handle;
    atomic_bool is_announced;
} devices[MAX_DEVICES];

int32_t devices_number(cl_device_id device)
{
    for (cl_device_id whole;
         device && ASK(clGetDeviceInfo, device, CL_DEVICE_PARENT_DEVICE, &whole) && whole;)
        device = whole;
    for (int32_t number = 0; device && number < MAX_DEVICES; number++) {
        cl_device_id known = NULL;

        if (atomic_compare_exchange_strong(&devices[number].handle, &known, device) ||
            known == device)
            return number;
    }
    return WIRE_UNKNOWN;
}

int32_t devices_first_of(cl_context context)
{
    cl_device_id all[MAX_DEVICES] = {NULL};

    (void)ASK(clGetContextInfo, context, CL_CONTEXT_DEVICES, &all);
    return devices_number(all[0]);
}

static uint32_t place_in_platform(cl_device_id device)
{
    cl_device_id all[MAX_DEVICES] = {NULL};
    cl_platform_id platform;

    if (ASK(clGetDeviceInfo, device, CL_DEVICE_PLATFORM, &platform))
        driver.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MAX_DEVICES, all, NULL);
    for (uint32_t place = 0; place < MAX_DEVICES; place++) {
        if (all[place] == device)
            return place;
    }
    return 0;
}

/* The recorder matches a device with its sensors by the PCI address. */
static void find_pci_address(cl_device_id device, struct wire_device *facts)
{
    struct {
        cl_uint domain, bus, device, function;
    } pci;
    struct {
        cl_uint type;
        uint8_t unused[17], bus, device, function;
    } amd;

    if (ASK(clGetDeviceInfo, device, DEVICE_PCI_BUS_INFO, &pci))
        snprintf(facts->pci_address, sizeof facts->pci_address, "%04x:%02x:%02x.%x",
                 pci.domain & 0xffff, pci.bus & 0xff, pci.device & 0xff, pci.function & 0xf);
    else if (ASK(clGetDeviceInfo, device, DEVICE_AMD_TOPOLOGY, &amd) &&
             amd.type == AMD_TOPOLOGY_PCI)
        snprintf(facts->pci_address, sizeof facts->pci_address, "0000:%02x:%02x.%x", amd.bus,
                 amd.device, amd.function & 0xfu);
}

static bool describe(int32_t number)
{
    cl_device_id device = devices[number].handle;
    struct wire_device facts = {.device = number, .ordinal = place_in_platform(device)};
    char name[256] = "";

    driver.clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name - 1, name, NULL);
    (void)ASK(clGetDeviceInfo, device, DEVICE_UUID, &facts.uuid);
    find_pci_address(device, &facts);
    return device_emit(RECORD_DEVICE, API_OPENCL, &facts, device_name_of(name));
}

void devices_announce(int32_t number)
{
    if (number != WIRE_UNKNOWN && !devices[number].is_announced)
        devices[number].is_announced = describe(number);
}

void devices_announce_again(void)
{
    for (int number = 0; number < MAX_DEVICES; number++)
        devices[number].is_announced = false;
}
