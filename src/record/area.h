/* The recorder's side of the shared file in wire/area.h. */
#ifndef KYMOPROF_RECORD_AREA_H
#define KYMOPROF_RECORD_AREA_H

#include "record/hooks.h"
#include "wire/area.h"

struct area {
    struct area_header *header; /* NULL if agents can't be used; `problem` then says why */
    int fd;
    uint32_t slot_count;
    bool uses_cycles;
    /* NAME=VALUE, for the target's environment. Several threads read it, so it must not change. */
    struct buffer path_setting;
    struct hooks hooks;
    struct error problem;
};

#define UNUSED_AREA ((struct area){.fd = -1})

/*
 * Creates the shared file if any collector in the bit set `collectors` can use it. First removes
 * the files that this user's killed recordings left behind.
 */
bool area_create(struct area *area, const struct collector_list *list, unsigned collectors);
/* Returns the reason why the agent can't work for collector `id`, or NULL if it can. */
const char *area_obstacle(struct area *area, int id);
const char *area_path(const struct area *area);
/* Tells agents to stop, and removes the file. Rings that are mapped stay readable. */
void area_stop(struct area *area);
void area_free(struct area *area);

struct ring_header *area_map_ring(struct area *area, uint32_t slot);
/* Allocates the bytes that the ring's writer has asked for, if the file system can spare them. */
void area_grant(struct area *area, uint32_t slot, struct ring_header *ring);
/* Unmaps the ring. Returns true if another thread may now take the ring's slot. */
bool area_free_ring(struct area *area, uint32_t slot, struct ring_header *ring);
/* Sleeps until the doorbell's count differs from `seen`, or until the timeout. */
void area_wait(struct area *area, uint32_t seen, int64_t timeout_ns);
void area_ring_doorbell(struct area *area);

#endif
