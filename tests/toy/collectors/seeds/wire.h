/* The only record of the `seeds` collector: the seed that the program gave to srand. */
#ifndef KYMOPROF_COLLECTORS_SEEDS_WIRE_H
#define KYMOPROF_COLLECTORS_SEEDS_WIRE_H

#include "wire/record.h"

/* No other collector with a library of its own may use this source number. */
enum { FROM_SEEDS = 7, RECORD_SEED = 96 };

struct seed_record {
    struct record header;
    uint64_t seed;
};
_Static_assert(sizeof(struct seed_record) == 24, "shared between processes");

#endif
