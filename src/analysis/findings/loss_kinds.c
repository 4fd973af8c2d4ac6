#include "analysis/findings/diagnosis.h"

#define IF_START_UP                                                                                \
    "If that is start-up, such as loading a library, warm up before measuring, or select the time after it. "
#define FEED_DEVICE "make that code faster, or run it while the device works."
#define RECORD_CALLS "A trace with the host's calls tells why."
#define WHAT_HOLDS_WORK                                                                            \
    "Faster host code would not help, and none of the device's earlier work was still running. Look for work that the report lacks: another process on the device, or a trace that was thinned or filtered. Otherwise a stream waited for another device or a host callback, or the driver was loading or compiling the kernel."
#define PIN_MEMORY                                                                                 \
    "Pin the memory (`cudaMallocHost`, `pin_memory=True`), and copy on another stream while kernels run."

const struct loss_kind loss_kinds[CAUSE_COUNT] = {
    [CAUSE_COMMUNICATION] =
        {
            .least_percent = 20,
            .usual =
                {"exposed-communication", "The devices communicate instead of computing",
                 DEVICE_SPAN,
                 "Overlap it with kernels, send less or in larger parts, and check the links. A collective's time includes waiting for the last rank, which only a trace of every rank shows.",
                 "causes,kernels"},
            .one =
                {"exposed-communication", "One long collective holds the device up", DEVICE_SPAN,
                 "One collective tells little of the links: it may have set up connections, or waited for a rank that came late. Trace more iterations, on every rank, to see whether it recurs.",
                 "causes"},
        },
    [CAUSE_TRANSFER] =
        {
            .least_percent = 20,
            .usual =
                {"exposed-transfers", "The device copies instead of computing", DEVICE_SPAN,
                 "Keep data on the device between kernels, or copy on another stream while they run.",
                 "causes,transfers"},
            .one =
                {"exposed-transfers", "One long copy holds the device up", DEVICE_SPAN,
                 "If it loads the data once, a longer run makes up for it. Otherwise copy in parts, on another stream, while kernels work on those that have arrived.",
                 "causes,transfers"},
        },
    [CAUSE_PAGEABLE] =
        {
            .usual = {"pageable-copies", "Copies use pageable memory", DEVICE_SPAN, PIN_MEMORY,
                      "causes,transfers"},
            .one =
                {"pageable-copies", "One long copy uses pageable memory", DEVICE_SPAN,
                 "Pinning memory takes time too, so it pays only if that copy recurs. " PIN_MEMORY,
                 "causes,transfers"},
        },
    [CAUSE_HOST] =
        {
            .least_percent = 10,
            .usual = {"starved-device", "The device waits for the host", DEVICE_SPAN,
                      "Make that code faster, or run it on other threads while the device works.",
                      "causes,idle,gaps"},
            .one = {"starved-device", "The device waits for the host, mostly in one long gap",
                    DEVICE_SPAN, IF_START_UP "Otherwise " FEED_DEVICE, "causes,gaps"},
            .few = {"starved-device", "The device waits for the host, mostly in a few long gaps",
                    DEVICE_SPAN, IF_START_UP "Otherwise " FEED_DEVICE, "causes,gaps"},
            .in_exchange =
                {"starved-device", "The device waits while the host communicates", DEVICE_SPAN,
                 "If other ranks come late to those exchanges, the cure lies with them and not here. Otherwise overlap the exchange with kernels, or send less.",
                 "causes,idle"},
        },
    [CAUSE_SYNC] =
        {
            .least_count = 3,
            .usual =
                {"needless-sync", "The host waits for the device without need", DEVICE_SPAN,
                 "Wait only where a result is used, so that the host queues ahead. Keep losses and counts on the device, and read them every so many steps.",
                 "causes,gaps"},
        },
    [CAUSE_TINY] =
        {
            .least_count = 10,
            .usual =
                {"tiny-launches", "Kernels are too short for their launches", DEVICE_SPAN,
                 "Fuse them or give each more work, or launch them as one graph, as `torch.compile` and CUDA graphs do.",
                 "causes,idle"},
        },
    [CAUSE_HELD] =
        {
            .least_percent = 10,
            .usual = {"held-back-work", "Launched work does not start", DEVICE_SPAN,
                      WHAT_HOLDS_WORK, "causes,gaps"},
            .one = {"held-back-work", "Launched work does not start, mostly in one long gap",
                    DEVICE_SPAN, WHAT_HOLDS_WORK, "causes,gaps"},
        },
    [CAUSE_UNKNOWN] =
        {
            .least_percent = 10,
            .usual = {"starved-device", "The device stands idle", DEVICE_SPAN,
                      "The usual cause is a host that launches too late. " RECORD_CALLS,
                      "causes,gaps"},
            .one = {"starved-device", "The device stands idle, mostly in one long gap", DEVICE_SPAN,
                    IF_START_UP RECORD_CALLS, "causes,gaps"},
            .few = {"starved-device", "The device stands idle, mostly in a few long gaps",
                    DEVICE_SPAN, IF_START_UP RECORD_CALLS, "causes,gaps"},
        },
};
