#include "base/interner.h"

#include "base/hash.h"

static bool grow_slots(struct interner *interner)
{
    size_t count = interner->slot_count ? interner->slot_count * 2 : 64;
    uint32_t *slots = calloc(count, sizeof *slots);

    if (!slots)
        return false;
    for (uint32_t id = 1; id <= interner->entries.count; id++) {
        size_t i = interner_get(interner, id)->hash & (count - 1);

        while (slots[i])
            i = (i + 1) & (count - 1);
        slots[i] = id;
    }
    free(interner->slots);
    interner->slots = slots;
    interner->slot_count = count;
    return true;
}

uint32_t interner_add(struct interner *interner, const void *bytes, size_t size)
{
    if (size >= UINT32_MAX || interner->entries.count >= INT32_MAX ||
        (interner->entries.count >= interner->slot_count / 2 && !grow_slots(interner)))
        return 0;

    uint32_t hash = (uint32_t)hash_bytes(bytes, size);
    size_t mask = interner->slot_count - 1, i = hash & mask;

    for (; interner->slots[i]; i = (i + 1) & mask) {
        const struct interned *entry = interner_get(interner, interner->slots[i]);

        if (entry->hash == hash && entry->size == size && memcmp(entry->bytes, bytes, size) == 0)
            return interner->slots[i];
    }

    struct interned entry = {arena_copy(&interner->arena, bytes, size), (uint32_t)size, hash};

    if (!entry.bytes || !ARRAY_PUSH(&interner->entries, entry))
        return 0;
    interner->slots[i] = (uint32_t)interner->entries.count;
    return interner->slots[i];
}

size_t interner_memory_bytes(const struct interner *interner)
{
    return interner->arena.total_bytes + interner->entries.capacity * sizeof(struct interned) +
           interner->slot_count * sizeof *interner->slots;
}

void interner_free(struct interner *interner)
{
    arena_free(&interner->arena);
    free(interner->entries.items);
    free(interner->slots);
    *interner = (struct interner){0};
}
