/* A cache of everything that depends only on a range's domain, name and arguments. */
#ifndef KYMOPROF_COLLECTORS_NVTX_LABELS_H
#define KYMOPROF_COLLECTORS_NVTX_LABELS_H

#include "base/name_cache.h"
#include "collectors/nvtx/wire.h"
#include "record/recording.h"

enum {
    LABEL_CACHE_BITS = 10,
    CACHED_TEXT_WORDS = 12,
};

struct label {
    uint32_t domain, name;
    int64_t iteration;
    int16_t iteration_strength;
    bool is_capture_range;
    struct slice args; /* in wire format; points into the record or the cache */
};

struct cached_label {
    uint64_t shape; /* the record's first word: its kind, sizes and domain */
    struct label label;
    /* `arg_set` is the id of the label's arguments. It is valid if `round` equals labels.round. */
    uint32_t arg_set, round;
    uint64_t text[CACHED_TEXT_WORDS];
};

/* Set `recording`, and zero the rest. */
struct labels {
    const struct recording *recording;
    struct cached_label cache[1 << LABEL_CACHE_BITS];
    /* Names cached only until `expires_ns`, and then written again, as --keep-last drops them. */
    struct name_cache passing_names;
    int64_t expires_ns;
    uint32_t round;
    struct arg_list args;
};

/* Empties the caches when due. Call it before any lookup, and then about twice a second. */
void labels_expire(struct labels *labels, int64_t now_ns);

struct label labels_find(struct labels *labels, const struct record *record, const uint64_t *text);

/* Stores arguments that are in wire format. Returns the id of their set, or 0 for none. */
uint32_t labels_store_args(struct labels *labels, struct slice args);

/* `words` is from 1 to CACHED_TEXT_WORDS. */
static inline struct cached_label *labels_slot(struct labels *labels, uint64_t shape,
                                               const uint64_t *text, size_t words)
{
    uint64_t mixed =
        (shape + text[0]) * 0x9e3779b97f4a7c15u + text[words / 2] + 3 * text[words - 1];

    return &labels->cache[mixed * 0x9e3779b97f4a7c15u >> (64 - LABEL_CACHE_BITS)];
}

static inline bool labels_slot_holds(const struct cached_label *slot, uint64_t shape,
                                     const uint64_t *text, size_t words)
{
    uint64_t difference = (slot->shape ^ shape) | (slot->text[0] ^ text[0]) |
                          (slot->text[words - 1] ^ text[words - 1]);

    for (size_t i = 1; i + 1 < words; i++)
        difference |= slot->text[i] ^ text[i];
    return difference == 0;
}

#endif
