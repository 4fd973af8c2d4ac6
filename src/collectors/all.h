/* The collectors of list.h, for the commands. */
#ifndef KYMOPROF_COLLECTORS_ALL_H
#define KYMOPROF_COLLECTORS_ALL_H

#include "record/collector.h"

#define NEEDS_LINUX "needs Linux; record in WSL, or on a Linux host with --ssh"

/*
 * What the commands need to know of a collector. Roles are in list.h and not in the descriptor,
 * because Windows lacks most descriptors and still records them on a Linux host with --ssh.
 */
enum collector_role {
    ON_REQUEST = 0,
    BY_DEFAULT = 1 << 0, /* it is traced without --trace */
    /* What its count of events is shown as. */
    TAKES_SAMPLES = 1 << 1,
    TRACES_ALLOCATIONS = 1 << 2,
    TRACES_RANGES = 1 << 3,
    TRACES_KERNELS = 1 << 4,
    TAKES_STACKS = 1 << 5,
    ADDS_FRAMES = 1 << 6,      /* to the stacks that another collector takes */
    PROFILES_KERNELS = 1 << 7, /* it serves --kernel-metrics and cudaProfilerApi */
};

extern const struct collector_list all_collectors;

/* NULL past the last collector. */
const char *collector_name(int id);
/* The set of COLLECTOR_BIT of the collectors that have this role. */
unsigned collectors_with(enum collector_role role);

#endif
