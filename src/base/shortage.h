/*
 * Remembers whether memory has ever run out in this process. In many places a recording goes on
 * without a name or a cache entry, and this flag lets it warn of that once. Arrays, buffers, maps
 * and arenas set the flag themselves. Any thread may call these functions.
 */
#ifndef KYMOPROF_BASE_SHORTAGE_H
#define KYMOPROF_BASE_SHORTAGE_H

#include <stdbool.h>

/* Notes a shortage of memory if `allocated` is NULL. Returns `allocated`. */
void *shortage_check(void *allocated);
/* Notes a shortage if errno is ENOMEM. Clear errno, call a library, and then call this. */
void shortage_check_errno(void);
bool shortage_has_occurred(void);

#endif
