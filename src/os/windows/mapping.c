/* On Windows we never fork, so plain memory serves as shared memory. */
#include "os/mapping.h"

bool mapping_share(struct mapping *mapping, size_t size)
{
    *mapping = (struct mapping){calloc(1, size), size};
    return mapping->bytes;
}
