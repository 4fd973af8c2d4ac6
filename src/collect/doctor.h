/* Tries what a recording would, without running anything. */
#ifndef KYMOPROF_COLLECT_DOCTOR_H
#define KYMOPROF_COLLECT_DOCTOR_H

#include "collect/coverage.h"

/* Calls `tell` once for each check. */
void doctor_examine(void (*tell)(void *context, const char *check, const struct coverage *result),
                    void *context);

#endif
