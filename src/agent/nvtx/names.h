#ifndef KYMOPROF_AGENT_NVTX_NAMES_H
#define KYMOPROF_AGENT_NVTX_NAMES_H

#include <stdint.h>
#include <wchar.h>

/* What the handle of a registered string or of a domain points at. It is never freed. */
struct nvtx_name {
    struct nvtx_name *next;
    uint32_t hash; /* never 0 */
    uint32_t size;
    char text[];
};

/* Equal texts share one name, so registering in a loop leaks nothing. NULL if out of memory. */
const struct nvtx_name *nvtx_name_register(const char *text);
const struct nvtx_name *nvtx_name_register_wide(const wchar_t *text);

/* The bytes of `text` to keep: at most `limit`, in whole characters. A cut is counted. */
uint32_t nvtx_narrow_size(const char *text, uint32_t limit);
/* Converts to at most `limit` bytes of UTF-8 and returns the size. Without `out`, only measures. */
uint32_t nvtx_wide_to_utf8(const wchar_t *text, char *out, uint32_t limit);

#endif
