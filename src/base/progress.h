/* The progress of a long job. The worker advances it, and `show` draws it. */
#ifndef KYMOPROF_BASE_PROGRESS_H
#define KYMOPROF_BASE_PROGRESS_H

#include <stdint.h>

struct progress {
    void (*show)(struct progress *progress);
    uint64_t done, total; /* both in the same unit; `total` is 0 if unknown */
};

/* `progress` may be NULL. */
static inline void progress_advance(struct progress *progress, uint64_t amount)
{
    if (progress) {
        progress->done += amount;
        progress->show(progress);
    }
}

#endif
