#ifndef KYMOPROF_OS_CLOCK_H
#define KYMOPROF_OS_CLOCK_H

#include <stdint.h>

int64_t clock_monotonic_ns(void);
int64_t clock_realtime_ns(void);

#endif
