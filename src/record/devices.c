#include "record/devices.h"

#include <stdio.h>
#include <strings.h>

enum { UUID_CHARACTERS = 36 };

struct known_device {
    struct device_identity identity;
    int64_t number, key;
};

struct mig_instance {
    struct device_identity identity;
    int64_t parent;
};

/* Some APIs put a prefix such as "GPU-" before a UUID. */
static const char *bare_uuid(const char *uuid)
{
    return uuid + (strlen(uuid) > UUID_CHARACTERS ? strlen(uuid) - UUID_CHARACTERS : 0);
}

static bool is_same(const struct device_identity *a, const struct device_identity *b)
{
    if (*a->uuid && *b->uuid)
        return strcasecmp(bare_uuid(a->uuid), bare_uuid(b->uuid)) == 0;
    if (*a->uuid || *b->uuid || *a->pci_address || *b->pci_address)
        return *a->pci_address && strcasecmp(a->pci_address, b->pci_address) == 0;
    return a->ordinal == b->ordinal && a->is_host_part == b->is_host_part &&
           strcmp(a->name, b->name) == 0;
}

static const struct mig_instance *find_instance(const struct devices *devices,
                                                const struct device_identity *identity)
{
    for (size_t i = 0; i < devices->instances.count; i++) {
        if (is_same(&devices->instances.items[i].identity, identity))
            return &devices->instances.items[i];
    }
    return NULL;
}

static void write_row(struct devices *devices, const struct known_device *device)
{
    const uint32_t *limits = device->identity.limits;
    const struct mig_instance *instance = find_instance(devices, &device->identity);
    /* An instance's UUID keeps its "MIG-" prefix, which users need to select the instance. */
    const char *uuid = instance ? instance->identity.uuid : device->identity.uuid;
    int64_t row[] = {
        [DEVICE_NUMBER] = device->number,
        [DEVICE_UUID] = writer_string(devices->writer, uuid),
        [DEVICE_NAME] = writer_string(devices->writer, device->identity.name),
        [DEVICE_PARENT] = instance ? instance->parent : VALUE_NULL,
    };

    for (int i = 0; i < DEVICE_LIMIT_COUNT; i++)
        row[device_limit_columns[i]] = limits[0] ? (int64_t)limits[i] : VALUE_NULL;
    writer_entity(devices->writer, TABLE_DEVICES, device->key, row);
}

static void learn_more(struct devices *devices, struct known_device *device,
                       const struct device_identity *more)
{
    struct device_identity *known = &device->identity;
    bool gains_uuid = !*known->uuid && *more->uuid;
    bool gains_name = known->has_vague_name && !more->has_vague_name && *more->name;
    bool gains_limits = !known->limits[0] && more->limits[0];

    if (gains_uuid)
        memcpy(known->uuid, more->uuid, sizeof known->uuid);
    if (gains_name) {
        memcpy(known->name, more->name, sizeof known->name);
        known->has_vague_name = false;
    }
    if (gains_limits)
        memcpy(known->limits, more->limits, sizeof known->limits);
    if (gains_uuid || gains_name || gains_limits)
        write_row(devices, device);
}

static int64_t find_or_add(struct devices *devices, const struct device_identity *identity)
{
    int64_t *count =
        identity->is_host_part ? &devices->host_part_count : &devices->accelerator_count;

    for (size_t i = 0; i < devices->known.count; i++) {
        if (is_same(&devices->known.items[i].identity, identity)) {
            learn_more(devices, &devices->known.items[i], identity);
            return devices->known.items[i].number;
        }
    }

    struct known_device added = {*identity,
                                 *count + (identity->is_host_part ? FIRST_HOST_DEVICE : 0),
                                 writer_new_key(devices->writer)};

    if (*count == FIRST_HOST_DEVICE || !ARRAY_PUSH(&devices->known, added))
        return VALUE_NULL;
    ++*count;
    write_row(devices, &added);
    return added.number;
}

int64_t devices_number(struct devices *devices, const struct device_identity *identity)
{
    pthread_mutex_lock(&devices->mutex);
    int64_t number = find_or_add(devices, identity);
    pthread_mutex_unlock(&devices->mutex);
    return number;
}

void devices_note_instance(struct devices *devices, const char *uuid, int64_t parent)
{
    struct mig_instance instance = {.parent = parent};

    snprintf(instance.identity.uuid, sizeof instance.identity.uuid, "%s", uuid);
    pthread_mutex_lock(&devices->mutex);
    if (*uuid && ARRAY_PUSH(&devices->instances, instance)) {
        for (size_t i = 0; i < devices->known.count; i++) {
            if (is_same(&devices->known.items[i].identity, &instance.identity))
                write_row(devices, &devices->known.items[i]);
        }
    }
    pthread_mutex_unlock(&devices->mutex);
}

void devices_free(struct devices *devices)
{
    free(devices->instances.items);
    free(devices->known.items);
}
