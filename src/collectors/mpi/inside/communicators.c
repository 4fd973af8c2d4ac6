#include "collectors/mpi/inside/communicators.h"

#include "agent/hooking/memory.h"
#include "collectors/mpi/inside/world.h"

enum {
    NUMBER_BITS = 48, /* of a communicator's number, so that a JSON double holds it exactly */
    RANK_MASK = (1 << 24) - 1,
    REMEMBERED_RANKS = 1 << 14,
};

/* Removes any older entry first, as we may have missed the free of a handle that MPI reuses. */
static bool add_anew(struct handle handle, uint64_t hash)
{
    handle.facts = (struct mpi_facts){.communicator = (int64_t)(hash >> (64 - NUMBER_BITS))};
    handles_remove(handle.kind, handle.key);
    return handles_add(&handle);
}

bool communicator_add(uintptr_t communicator, bool is_new)
{
    struct group group = world_group(communicator);
    struct handle members = {mix(group.fingerprint, is_new), HANDLE_MEMBERS};

    if (!handles_advance(HANDLE_MEMBERS, members.key, &members) &&
        !(handles_add(&members) && handles_advance(HANDLE_MEMBERS, members.key, &members)))
        return false;

    struct handle added = {communicator, HANDLE_COMMUNICATOR, .has_two_sides = group.has_two_sides,
                           .size = group.size, .own_rank = group.own_rank};

    return add_anew(added, communicator == library.world
                               ? 0
                               : mix(members.key, (uint64_t)members.facts.collective));
}

bool communicator_add_copy(const struct handle *communicator, uintptr_t copy)
{
    struct handle added = *communicator;
    uint64_t number =
        mix(mix((uint64_t)added.facts.communicator, HANDLE_COMMUNICATOR), ++added.copy_count);

    handles_replace(&added);
    added.key = copy;
    added.copy_count = 0;
    return add_anew(added, number);
}

bool communicator_add_shared(const struct handle *communicator, uintptr_t shared)
{
    uint64_t number = mix(mix((uint64_t)communicator->facts.communicator, HANDLE_SHARED),
                          (uint64_t)communicator->facts.collective);

    return add_anew((struct handle){shared, HANDLE_SHARED, .size = communicator->size}, number);
}

int communicator_world_rank(const struct handle *communicator, int peer, bool may_ask)
{
    /* Each entry holds a rank in its low 24 bits, and the lookup's hash in the other bits. */
    static _Atomic uint64_t remembered[REMEMBERED_RANKS];

    if (peer < 0 || communicator->facts.communicator == 0)
        return peer;

    uint64_t hash = mix((uint64_t)communicator->facts.communicator, mix((uint64_t)peer, 0));
    _Atomic uint64_t *slot = &remembered[hash % REMEMBERED_RANKS];
    uint64_t answer = atomic_load_explicit(slot, memory_order_relaxed);

    if ((answer ^ hash) <= RANK_MASK)
        return (int)(answer & RANK_MASK);

    int rank = may_ask ? world_rank((uintptr_t)communicator->key, peer) : -1;

    if (rank >= 0 && rank <= RANK_MASK)
        atomic_store_explicit(slot, (hash & ~(uint64_t)RANK_MASK) | (uint64_t)rank,
                              memory_order_relaxed);
    return rank;
}
