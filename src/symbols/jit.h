/* The names that a JIT compiler gives its code in /tmp/perf-PID.map, as that file grows. */
#ifndef KYMOPROF_SYMBOLS_JIT_H
#define KYMOPROF_SYMBOLS_JIT_H

#include "base/arena.h"
#include "base/intervals.h"

/* A zeroed struct is empty. Each interval's owner is a name. Its value starts at 0, and is for the
 * caller. */
struct jit_names {
    struct intervals code;
    struct arena names;
    int64_t user; /* a map of this user is trusted, as are ours and root's */
    /* How far the file was read, and how it looked then. */
    uint64_t read_bytes, last_line_offset, last_line_hash, version;
};

/* Reads the new lines. Returns false if the file is absent, belongs to an untrusted user, or is
 * older than `not_before_ns` UTC.
 */
bool jit_names_refresh(struct jit_names *jit, const char *path, int64_t not_before_ns);
void jit_names_free(struct jit_names *jit);

#endif
