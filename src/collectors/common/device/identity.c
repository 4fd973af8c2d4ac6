/* Maps a process's own device numbers to the report's device numbers. */
#include <stdio.h>

#include "collectors/common/device/process.h"

static void set_number(struct device_process *process, int32_t device,
                       const struct device_identity *identity)
{
    process->devices[device].number =
        devices_number(&process->reader->agent.recording->devices, identity);
    process->devices[device].is_known = true;
}

static void spell_uuid(const uint8_t bytes[16], const char *prefix,
                       struct device_identity *identity)
{
    static const uint8_t none[16];
    char *next = identity->uuid;

    if (memcmp(bytes, none, sizeof none) == 0)
        return;
    next = stpcpy(next, prefix);
    for (int i = 0; i < 16; i++)
        next += snprintf(next, sizeof "-ff", "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "",
                         bytes[i]);
}

void identity_learn(struct device_process *process, const struct wire_device *facts,
                    const char *name, size_t name_size)
{
    struct device_identity identity = {
        .ordinal = facts->ordinal,
        .limits = {facts->compute_major, facts->compute_minor, facts->sm_count, facts->sm_warps,
                   facts->sm_blocks, facts->sm_registers, facts->sm_shared_bytes},
    };

    memcpy(identity.name, name, MIN(name_size, sizeof identity.name - 1));
    memcpy(identity.pci_address, facts->pci_address, sizeof identity.pci_address - 1);
    spell_uuid(facts->uuid, process->reader->api->uuid_prefix, &identity);
    set_number(process, facts->device, &identity);
}

void identity_assume(struct device_process *process, int32_t device)
{
    struct device_identity identity = {0};

    snprintf(identity.name, sizeof identity.name, "%s device %d",
             process->reader->agent.run->collector->entry.title, device);
    set_number(process, device, &identity);
}
