/*
 * Remembers that memory or disk space ran out, so that a good file is not skipped as unreadable.
 * Functions such as file_kind_of can't return that failure, so plan.c and job.c check here before
 * they trust a result. Only one thread imports at a time.
 */
#ifndef KYMOPROF_IMPORT_READ_RESOURCES_H
#define KYMOPROF_IMPORT_READ_RESOURCES_H

#include "base/error.h"

/* Keeps the first `err`, and returns false. Arrays, buffers and maps record their own failures. */
bool resources_note(const struct error *err);
/* Notes the error only if it is a lack of memory. */
void resources_note_if_memory(const struct error *err);

bool resources_ran_out(void);
/* If a resource ran out, sets `err`, clears the recorded error and returns false. */
bool resources_check(struct error *err);

#endif
