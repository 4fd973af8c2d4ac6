/* The names that a JIT compiler gives its code in /tmp/perf-PID.map, as that file grows. */
#ifndef KYMOPROF_SYMBOLS_JIT_H
#define KYMOPROF_SYMBOLS_JIT_H

#include "base/arena.h"
#include "base/intervals.h"

/* A zeroed struct is empty. An interval's `owner` is its name; its `value` is the caller's. */
struct jit_names {
    struct intervals code;
    struct arena names;
    int64_t user; /* map files are trusted if this user, root or we own them */
    /* How far the file was read, and how it looked then. */
    uint64_t read_bytes, last_line_offset, last_line_hash, version;
};

/* Reads new lines. Returns false if the file is absent, untrusted or older than the UTC time. */
bool jit_names_refresh(struct jit_names *jit, const char *path, int64_t not_before_ns);
void jit_names_free(struct jit_names *jit);

#endif
