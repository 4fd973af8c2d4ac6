/* Checks whether each collector would work here, without running a program. */
#ifndef KYMOPROF_RECORD_SUPERVISE_DOCTOR_H
#define KYMOPROF_RECORD_SUPERVISE_DOCTOR_H

#include "record/coverage.h"

/* Calls `tell` once for each check. */
void doctor_examine(const struct collector_list *list,
                    void (*tell)(void *context, const char *check, const struct coverage *result),
                    void *context);

#endif
