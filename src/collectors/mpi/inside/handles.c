#include "collectors/mpi/inside/handles.h"

#include <sched.h>

#include "agent/hooking/memory.h"

/* The table is static, so the heap collector sees no allocation. Unused pages cost nothing. */
enum { SLOT_COUNT = 1 << 16, MOST_HANDLES = SLOT_COUNT / 4 * 3 };

static struct handle slots[SLOT_COUNT];
static size_t handle_count;
static atomic_bool is_locked;

static void lock(void)
{
    while (atomic_exchange_explicit(&is_locked, true, memory_order_acquire))
        sched_yield();
}

static void unlock(void)
{
    atomic_store_explicit(&is_locked, false, memory_order_release);
}

static size_t home_of(uint64_t key)
{
    return mix(key, 0) % SLOT_COUNT;
}

/* The key's slot, or a free slot if the key is absent. */
static struct handle *slot_of(unsigned kind, uint64_t key)
{
    size_t index = home_of(key);

    while (slots[index].kind && (slots[index].kind != kind || slots[index].key != key))
        index = (index + 1) % SLOT_COUNT;
    return &slots[index];
}

bool handles_add(const struct handle *handle)
{
    lock();

    bool has_room = handle_count < MOST_HANDLES;

    if (has_room)
        *slot_of(0, handle->key) = *handle;
    handle_count += has_room;
    unlock();
    return has_room;
}

static bool find(enum handle_kind kind, uint64_t key, struct handle *found, bool advances)
{
    lock();

    struct handle *slot = slot_of(kind, key);
    bool is_found = slot->kind != 0;

    if (is_found) {
        *found = *slot;
        slot->facts.collective += advances;
    }
    unlock();
    return is_found;
}

bool handles_find(enum handle_kind kind, uint64_t key, struct handle *found)
{
    return find(kind, key, found, false);
}

bool handles_advance(enum handle_kind kind, uint64_t key, struct handle *found)
{
    return find(kind, key, found, true);
}

void handles_replace(const struct handle *handle)
{
    lock();

    struct handle *slot = slot_of(handle->kind, handle->key);

    if (slot->kind)
        *slot = *handle;
    unlock();
}

void handles_remove(enum handle_kind kind, uint64_t key)
{
    lock();

    size_t gap = (size_t)(slot_of(kind, key) - slots);

    if (slots[gap].kind) {
        for (size_t next = gap; slots[next = (next + 1) % SLOT_COUNT].kind;) {
            if ((next - home_of(slots[next].key)) % SLOT_COUNT >= (next - gap) % SLOT_COUNT) {
                slots[gap] = slots[next];
                gap = next;
            }
        }
        slots[gap].kind = 0;
        handle_count--;
    }
    unlock();
}
