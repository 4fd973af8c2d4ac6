/* The toy's one record: the level that the program set. */
#ifndef KYMOPROF_COLLECTORS_TOY_WIRE_H
#define KYMOPROF_COLLECTORS_TOY_WIRE_H

#include "wire/record.h"

/* Both numbers must be unique among the collectors that share the vendors' rings. */
enum { FROM_TOY = 7, RECORD_TOY_LEVEL = 240 };

struct toy_record {
    struct record header;
    int64_t level;
};
_Static_assert(sizeof(struct toy_record) == 24, "shared between processes");

#endif
