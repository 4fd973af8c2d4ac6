#include "collectors/nvtx/inside/names.h"

#include "agent/table.h"
#include "agent/thread_ring.h"
#include "base/utf8.h"
#include "collectors/nvtx/wire.h"

enum { BUCKET_COUNT = 4096 };

/* The lists only grow, at the front. They use no lock, as a fork could leave a lock held. */
static _Atomic(struct nvtx_name *) buckets[BUCKET_COUNT];

uint32_t nvtx_narrow_size(const char *text, uint32_t limit)
{
    size_t size = strnlen(text, limit + 1);

    if (size <= limit)
        return (uint32_t)size;
    ring_note_shortened_name();
    while (limit > 0 && utf8_is_continuation(text[limit]))
        limit--;
    return limit;
}

/* Reads a code unit with memcpy, as the text in a packed payload may be unaligned. */
static uint32_t unit_at(const char *text, uint32_t unit_bytes, size_t index)
{
    uint16_t half;
    uint32_t whole;

    if (unit_bytes == sizeof half) {
        memcpy(&half, text + index * sizeof half, sizeof half);
        return half;
    }
    memcpy(&whole, text + index * sizeof whole, sizeof whole);
    return whole;
}

/* Encodes the character at `*index`, and steps over it. Returns 0 at the end of the text. */
static uint32_t encode_next(const void *text, uint32_t unit_bytes, size_t unit_count, size_t *index,
                            char bytes[MAX_UTF8_BYTES])
{
    uint32_t code = *index < unit_count ? unit_at(text, unit_bytes, (*index)++) : 0;

    if (utf16_is_high_surrogate(code) && *index < unit_count &&
        utf16_is_low_surrogate(unit_at(text, unit_bytes, *index)))
        code = utf16_join_surrogates(code, unit_at(text, unit_bytes, (*index)++));
    return code ? utf8_encode(code, bytes) : 0;
}

uint32_t nvtx_wide_size(const void *text, uint32_t unit_bytes, size_t unit_count)
{
    char bytes[MAX_UTF8_BYTES];
    uint32_t used = 0, size;

    for (size_t index = 0;
         text && (size = encode_next(text, unit_bytes, unit_count, &index, bytes)); used += size) {
        if (used + size > MAX_NAME_BYTES) {
            ring_note_shortened_name();
            break;
        }
    }
    return used;
}

void nvtx_wide_to_utf8(const void *text, uint32_t unit_bytes, char *out, uint32_t size)
{
    char bytes[MAX_UTF8_BYTES];
    size_t index = 0;

    for (uint32_t left = size; left > 0;) {
        /* Allow a surrogate pair only if its four bytes of UTF-8 fit. */
        uint32_t taken =
            encode_next(text, unit_bytes, index + 1 + (left >= MAX_UTF8_BYTES), &index, bytes);

        if (taken == 0 || taken > left)
            return;
        memcpy(out + size - left, bytes, taken);
        left -= taken;
    }
}

static struct nvtx_name *allocate(uint32_t size)
{
    PROTECT_ERRNO;
    struct nvtx_name *name = calloc(1, sizeof *name + size + 1);

    if (name)
        name->size = size;
    return name;
}

/* Adds `name`, or frees it and returns an equal one. A race may add a harmless duplicate. */
static const struct nvtx_name *keep_or_share(struct nvtx_name *name)
{
    uint32_t hash = 2166136261u;

    for (uint32_t i = 0; i < name->size; i++)
        hash = (hash ^ (uint8_t)name->text[i]) * 16777619u;
    name->hash = hash ? hash : 1;

    _Atomic(struct nvtx_name *) *bucket = &buckets[hash % BUCKET_COUNT];

    for (const struct nvtx_name *known = *bucket; known; known = known->next) {
        if (known->hash == name->hash && strcmp(known->text, name->text) == 0) {
            free(name);
            return known;
        }
    }
    LIST_PUSH(bucket, name);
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
    struct nvtx_name *name = allocate(nvtx_wide_size(text, sizeof *text, SIZE_MAX));

    if (!name)
        return NULL;
    nvtx_wide_to_utf8(text, sizeof *text, name->text, name->size);
    return keep_or_share(name);
}
