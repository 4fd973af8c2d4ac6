/* Reads /proc/self/maps without allocating. For one thread at a time. */
#ifndef KYMOPROF_AGENT_PRELOAD_MAPS_FILE_H
#define KYMOPROF_AGENT_PRELOAD_MAPS_FILE_H

#include <stdbool.h>

#include "wire/preload.h"

struct maps_line {
    struct wire_mapping wire;
    bool is_code;
    const char *path; /* empty for anonymous memory */
};

/* False if the file could not be read to its end. */
bool maps_file_read(void (*visit)(const struct maps_line *line));

#endif
