#include "agent/nvtx/names.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "agent/thread_ring.h"
#include "agent/utf8.h"

enum { BUCKET_COUNT = 4096 };

/* Lists that only grow, at the front, so that they need no lock that a fork could strand. */
static _Atomic(struct nvtx_name *) buckets[BUCKET_COUNT];

uint32_t nvtx_narrow_size(const char *text, uint32_t limit)
{
    size_t size = strnlen(text, limit + 1);

    if (size <= limit)
        return (uint32_t)size;
    ring_note_shortened_name();
    while (limit > 0 && (text[limit] & 0xc0) == 0x80)
        limit--;
    return limit;
}

uint32_t nvtx_wide_to_utf8(const wchar_t *text, char *out, uint32_t limit)
{
    uint32_t used = 0;

    for (; text && *text; text++) {
        char bytes[MAX_UTF8_BYTES];
        uint32_t code = (uint32_t)*text;

        /* Windows has UTF-16. */
        if (code >> 10 == 0xd800 >> 10 && (uint32_t)text[1] >> 10 == 0xdc00 >> 10)
            code = 0x10000 + ((code & 0x3ff) << 10 | ((uint32_t) * ++text & 0x3ff));

        uint32_t size = utf8_encode(code, bytes);

        if (used + size > limit) {
            if (!out)
                ring_note_shortened_name();
            break;
        }
        if (out)
            memcpy(out + used, bytes, size);
        used += size;
    }
    return used;
}

static struct nvtx_name *allocate(uint32_t size)
{
    int error = errno;
    struct nvtx_name *name = calloc(1, sizeof *name + size + 1);

    errno = error;
    if (name)
        name->size = size;
    return name;
}

/* Takes over `name`. Two threads may add the same text at once, which is harmless. */
static const struct nvtx_name *keep_or_share(struct nvtx_name *name)
{
    uint32_t hash = 2166136261u;

    for (uint32_t i = 0; i < name->size; i++)
        hash = (hash ^ (uint8_t)name->text[i]) * 16777619u;
    name->hash = hash ? hash : 1;

    _Atomic(struct nvtx_name *) *bucket = &buckets[hash % BUCKET_COUNT];

    name->next = *bucket;
    for (const struct nvtx_name *known = name->next; known; known = known->next) {
        if (known->hash == name->hash && strcmp(known->text, name->text) == 0) {
            free(name);
            return known;
        }
    }
    while (!atomic_compare_exchange_weak(bucket, &name->next, name))
        continue;
    return name;
}

const struct nvtx_name *nvtx_name_register(const char *text)
{
    struct nvtx_name *name = text ? allocate(nvtx_narrow_size(text, MAX_NAME_BYTES)) : NULL;

    if (!name)
        return NULL;
    memcpy(name->text, text, name->size);
    return keep_or_share(name);
}

const struct nvtx_name *nvtx_name_register_wide(const wchar_t *text)
{
    struct nvtx_name *name = allocate(nvtx_wide_to_utf8(text, NULL, MAX_NAME_BYTES));

    if (!name)
        return NULL;
    nvtx_wide_to_utf8(text, name->text, name->size);
    return keep_or_share(name);
}
