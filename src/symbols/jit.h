/* The names that a JIT compiler gives its code in /tmp/perf-PID.map, as that file grows. */
#ifndef KYMOPROF_SYMBOLS_JIT_H
#define KYMOPROF_SYMBOLS_JIT_H

#include "base/arena.h"
#include "base/intervals.h"

/* Start zeroed. In each interval of `code`, `owner` is the name and `value` is the caller's. */
struct jit_names {
    struct intervals code;
    struct arena names;
    int64_t user; /* a map file must be owned by this uid, by root or by our own uid */
    /* The position and fingerprints from the last read, to detect a file that has changed. */
    uint64_t read_bytes, last_line_offset, last_line_hash, version;
};

/* Reads new lines. False if the file is absent, untrusted, or older than `not_before_ns` (UTC). */
bool jit_names_refresh(struct jit_names *jit, const char *path, int64_t not_before_ns);
void jit_names_free(struct jit_names *jit);

#endif
