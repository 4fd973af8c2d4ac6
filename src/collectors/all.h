/* The collectors of list.h, for the commands. */
#ifndef KYMOPROF_COLLECTORS_ALL_H
#define KYMOPROF_COLLECTORS_ALL_H

#include "record/collector.h"

#define NEEDS_LINUX "needs Linux; record in WSL, or on a Linux host with --ssh"

/*
 * A collector's roles tell the commands how to treat it. They are in list.h and not in `struct
 * collector`, because a Windows build lacks most collectors but can still record with --ssh.
 */
enum collector_role {
    ON_REQUEST = 0,
    BY_DEFAULT = 1 << 0, /* traced even without --trace */
    /* The next four choose the label for the collector's count of events, such as "samples". */
    TAKES_SAMPLES = 1 << 1,
    TRACES_ALLOCATIONS = 1 << 2,
    TRACES_RANGES = 1 << 3,
    TRACES_KERNELS = 1 << 4,
    TAKES_STACKS = 1 << 5,
    ADDS_FRAMES = 1 << 6,      /* adds frames to the stacks that another collector takes */
    PROFILES_KERNELS = 1 << 7, /* serves --kernel-metrics and cudaProfilerApi */
};

extern const struct collector_list all_collectors;

/* Returns NULL if `id` is past the last collector. */
const char *collector_name(int id);
/* Returns a mask with the COLLECTOR_BIT of each collector that has this role. */
unsigned collectors_with(enum collector_role role);

#endif
