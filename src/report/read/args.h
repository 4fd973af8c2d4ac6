/* Reads the arguments of events. */
#ifndef KYMOPROF_REPORT_READ_ARGS_H
#define KYMOPROF_REPORT_READ_ARGS_H

#include "report/format/args.h"
#include "report/read/reader.h"

/* A set's report-wide id has its stored id in this many low bits, and its source above them. */
enum { ARG_SET_ID_BITS = 32 };

static inline int64_t arg_set_id(size_t source, int64_t stored)
{
    return stored > 0 && stored <= UINT32_MAX
               ? (int64_t)((uint64_t)source << ARG_SET_ID_BITS) | stored
               : 0;
}

static inline uint64_t arg_set_source(int64_t arg_set)
{
    return (uint64_t)arg_set >> ARG_SET_ID_BITS;
}

/*
 * Returns the bytes of a set, for arg_next. They last until the next call of either function here.
 * Set 0 is empty. A set that the report lacks has one argument, whose key is LOST_NAME.
 */
struct slice report_args(struct report *report, int64_t arg_set);
/* Returns the lowest id of an existing set that is at least `lowest`, or 0. */
int64_t report_find_arg_set(struct report *report, int64_t lowest);

#endif
