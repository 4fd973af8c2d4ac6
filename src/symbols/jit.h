/* The names that a JIT compiler gives its code in /tmp/perf-PID.map, as that file grows. */
#ifndef KYMOPROF_SYMBOLS_JIT_H
#define KYMOPROF_SYMBOLS_JIT_H

#include "base/arena.h"
#include "base/intervals.h"

/* A zeroed one is empty. Each interval's owner is a name; its value is the caller's, at first 0. */
struct jit_names {
    struct intervals code;
    struct arena names;
    int64_t user; /* whose map is believed, besides ours and root's */
    /* How far the file was read, and how it looked then. */
    uint64_t read_bytes, last_line_offset, last_line_hash, version;
};

/* Reads what is new. False if the file is absent, a stranger's, or older than `not_before_ns` UTC.
 */
bool jit_names_refresh(struct jit_names *jit, const char *path, int64_t not_before_ns);
void jit_names_free(struct jit_names *jit);

#endif
