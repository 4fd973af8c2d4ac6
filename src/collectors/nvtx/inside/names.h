#ifndef KYMOPROF_COLLECTORS_NVTX_INSIDE_NAMES_H
#define KYMOPROF_COLLECTORS_NVTX_INSIDE_NAMES_H

#include <stdint.h>
#include <wchar.h>

/* A registered string or a domain. NVTX's handles point to this, and it is never freed. */
struct nvtx_name {
    struct nvtx_name *next;
    uint32_t hash; /* never 0 */
    uint32_t size;
    char text[];
};

/* Equal texts share one name, so registering in a loop leaks nothing. NULL if out of memory. */
const struct nvtx_name *nvtx_name_register(const char *text);
const struct nvtx_name *nvtx_name_register_wide(const wchar_t *text);

/* Returns the size of `text`, cut to `limit` bytes between characters. A cut counts as a loss. */
uint32_t nvtx_narrow_size(const char *text, uint32_t limit);
/* The size in UTF-8 of a UTF-16 or UTF-32 text that ends at a zero or after `unit_count` units. */
uint32_t nvtx_wide_size(const void *text, uint32_t unit_bytes, size_t unit_count);
/* `size` comes from nvtx_wide_size. */
void nvtx_wide_to_utf8(const void *text, uint32_t unit_bytes, char *out, uint32_t size);

#endif
