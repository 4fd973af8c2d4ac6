/*
 * The devices of a recording. Each device API and each kind of sensor numbers them in its own
 * order, and a process's environment can reorder them again. So devices are matched by UUID or PCI
 * address. Any thread may call these functions.
 */
#ifndef KYMOPROF_RECORD_DEVICES_H
#define KYMOPROF_RECORD_DEVICES_H

#include <pthread.h>

#include "report/write/writer.h"

/* Any string may be empty. Without a UUID or an address, name and ordinal identify a device. */
struct device_identity {
    char uuid[48], pci_address[16], name[128];
    uint32_t ordinal;
    uint32_t limits[DEVICE_LIMIT_COUNT]; /* all 0 where unknown */
    bool is_host_part;                   /* numbered from FIRST_HOST_DEVICE */
    bool has_vague_name;                 /* a more exact name may replace it later */
};

struct devices {
    struct writer *writer;
    pthread_mutex_t mutex;
    ARRAY(struct known_device) known;
    ARRAY(struct mig_instance) instances;
    int64_t accelerator_count, host_part_count;
    /* The time up to which the window's pauses are written. Only for the agents' drain thread. */
    uint64_t pauses_written_ns;
};

/* Returns the device's number, adding the device if it is new. VALUE_NULL if there are too many. */
int64_t devices_number(struct devices *devices, const struct device_identity *identity);
/*
 * Notes that this UUID is a MIG instance of device `parent`, and so shares that device's sensors.
 * The instance is listed as a device only if the target uses it, whether before or after this call.
 */
void devices_note_instance(struct devices *devices, const char *uuid, int64_t parent);
void devices_free(struct devices *devices);

#endif
