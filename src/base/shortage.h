/*
 * Whether memory has ever run out in this process. A recording carries on without a name or a cache
 * entry in too many places to tell of each, and this lets it say so all the same. Arrays, buffers,
 * maps and arenas note their own failures. Any thread may call.
 */
#ifndef KYMOPROF_BASE_SHORTAGE_H
#define KYMOPROF_BASE_SHORTAGE_H

#include <stdbool.h>

/* Notes that an allocation gave NULL, and returns what it gave. */
void *shortage_check(void *allocated);
/* After a library's calls, before which errno was cleared. */
void shortage_check_errno(void);
bool shortage_has_occurred(void);

#endif
