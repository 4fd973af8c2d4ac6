/* A hash table that never removes items. It is lock-free, as a fork could leave a lock held. */
#ifndef KYMOPROF_AGENT_TABLE_H
#define KYMOPROF_AGENT_TABLE_H

#include <stdatomic.h>
#include <stdint.h>

/* Adds `item`, which has a field `next`, to the front of an atomic list. */
#define LIST_PUSH(list, item)                                                                      \
    for ((item)->next = *(list); !atomic_compare_exchange_weak(list, &(item)->next, item);)        \
    continue

enum { TABLE_BUCKET_BITS = 8 };

/* The first field of each item. */
struct table_key {
    struct table_key *next;
    uint64_t scope, id;
};

struct table {
    _Atomic(struct table_key *) buckets[1 << TABLE_BUCKET_BITS];
};

static inline _Atomic(struct table_key *) *table_bucket(struct table *table, uint64_t scope,
                                                        uint64_t id)
{
    return &table->buckets[(uint32_t)(scope + id) * 0x9e3779b1u >> (32 - TABLE_BUCKET_BITS)];
}

/* The newest item with this key, or NULL. */
static inline void *table_find(struct table *table, uint64_t scope, uint64_t id)
{
    struct table_key *key = *table_bucket(table, scope, id);

    while (key && (key->id != id || key->scope != scope))
        key = key->next;
    return key;
}

static inline void table_add(struct table *table, struct table_key *key)
{
    LIST_PUSH(table_bucket(table, key->scope, key->id), key);
}

#endif
