#include "collectors/mpi/inside/world.h"

#include <sched.h>

#include "agent/hooking/memory.h"

enum {
    MAX_SESSIONS = 64,
    /* Only this many members are hashed, as translating one can take time linear in the ranks. */
    FINGERPRINTED_MEMBERS = 32,
};

/* Each session needs its own world group. 0 marks a free slot, as no MPI uses 0 as a handle. */
static struct {
    _Atomic uintptr_t session, group;
} sessions[MAX_SESSIONS];
static atomic_uint session_group_users;
static atomic_bool has_communicator;

struct world {
    uintptr_t group; /* or 0 */
    bool is_of_session;
};

void world_set_usable(bool is_usable)
{
    has_communicator = is_usable;
}

void world_add_session(uintptr_t session)
{
    for (size_t i = 0; library.Group_from_session_pset && i < MAX_SESSIONS; i++) {
        uintptr_t none = 0, group = 0;

        if (atomic_compare_exchange_strong(&sessions[i].session, &none, session)) {
            if (library.Group_from_session_pset(session, "mpi://WORLD", &group) == 0)
                sessions[i].group = group;
            return;
        }
    }
}

/* Frees our group for the session, as MPICH refuses to end a session that still has a group. */
void world_remove_session(uintptr_t session)
{
    for (size_t i = 0; i < MAX_SESSIONS; i++) {
        if (sessions[i].session != session)
            continue;

        uintptr_t group = atomic_exchange(&sessions[i].group, 0);

        while (session_group_users > 0)
            sched_yield();
        if (group)
            library.Group_free(&group);
        sessions[i].session = 0;
    }
}

static struct world borrow_world(void)
{
    struct world world = {.is_of_session = !has_communicator};

    if (!world.is_of_session) {
        library.Comm_group(library.world, &world.group);
        return world;
    }
    session_group_users++;
    for (size_t i = 0; i < MAX_SESSIONS && !world.group; i++)
        world.group = sessions[i].group;
    return world;
}

static void return_world(struct world world)
{
    if (world.is_of_session)
        session_group_users--;
    else
        library.Group_free(&world.group);
}

void world_find_self(int *rank, int *rank_count)
{
    struct world world = borrow_world();

    if (world.group) {
        library.Group_rank(world.group, rank);
        library.Group_size(world.group, rank_count);
    }
    return_world(world);
}

/* Translates ranks in `group` to world ranks, and then frees the group. */
static void translate(uintptr_t group, int count, const int *ranks, int *world_ranks)
{
    struct world world = borrow_world();

    if (world.group)
        library.Group_translate_ranks(group, count, ranks, world.group, world_ranks);
    return_world(world);
    library.Group_free(&group);
}

int world_rank(uintptr_t communicator, int peer)
{
    uintptr_t group = 0;
    int has_two_sides = 0, size = 0, rank = -1;

    library.Comm_test_inter(communicator, &has_two_sides);
    (has_two_sides ? library.Comm_remote_group : library.Comm_group)(communicator, &group);
    library.Group_size(group, &size);
    translate(group, peer < size, &peer, &rank);
    return rank;
}

static uint64_t fingerprint_of(uintptr_t group)
{
    int ranks[FINGERPRINTED_MEMBERS], world_ranks[FINGERPRINTED_MEMBERS] = {0}, size = 0;

    library.Group_size(group, &size);

    int count = size < FINGERPRINTED_MEMBERS ? size : FINGERPRINTED_MEMBERS;
    uint64_t fingerprint = mix((uint64_t)size, 0);

    for (int i = 0; i < count; i++)
        ranks[i] = (int)((int64_t)i * size / count);
    translate(group, count, ranks, world_ranks);
    for (int i = 0; i < count; i++)
        fingerprint = mix(fingerprint, (uint64_t)world_ranks[i]);
    return fingerprint;
}

struct group world_group(uintptr_t communicator)
{
    struct group facts = {0};
    uintptr_t group = 0;
    int has_two_sides = 0;

    library.Comm_size(communicator, &facts.size);
    library.Comm_rank(communicator, &facts.own_rank);
    library.Comm_test_inter(communicator, &has_two_sides);
    facts.has_two_sides = has_two_sides;
    if (library.Comm_group(communicator, &group) == 0)
        facts.fingerprint = fingerprint_of(group);
    if (has_two_sides && library.Comm_remote_group(communicator, &group) == 0)
        facts.fingerprint += fingerprint_of(group);
    return facts;
}
