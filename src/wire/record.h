/* The records in a ring. Each is a multiple of 8 bytes, with any text padded by zeros. */
#ifndef KYMOPROF_WIRE_RECORD_H
#define KYMOPROF_WIRE_RECORD_H

#include <stdint.h>
#include <string.h>

/*
 * Several collectors can write to one ring. Each has a source number there, below this limit, under
 * which its dropped records are counted. Each also has record kinds of its own.
 */
enum { RECORD_SOURCE_COUNT = 8 };

/* The kinds that every ring has. */
enum record_kind {
    RECORD_WRAP = 1,
    /* Marks where records were dropped. `domain` has a bit for each source that lost any. */
    RECORD_GAP,
};

/* Every record's header. Each collector decides what the fields between `kind` and `time` mean. */
struct record {
    uint8_t kind;
    uint8_t domain_bytes;
    uint16_t name_bytes;
    uint32_t domain;
    uint64_t time; /* on the clock that `area_header.clock` names */
};
_Static_assert(sizeof(struct record) == 16, "shared between processes");

/* Reads the processor's cycle counter. Returns 0 on processors other than x86. */
static inline uint64_t record_cycles(void)
{
#if defined(__x86_64__) || defined(__i386__)
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
}

#endif
