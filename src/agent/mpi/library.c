#include "agent/mpi/library.h"

#include <dlfcn.h>

#include "agent/preload/memory.h"

enum {
    MPICH_WORLD = 0x44000000,
    MPICH_NO_COMMUNICATOR = 0x04000000,
    /* Fortran's numbers for them. */
    OPEN_MPI_WORLD = 0,
    OPEN_MPI_NO_COMMUNICATOR = 2,
    /* Translating a rank can take time in proportion to their number, so not all are. */
    FINGERPRINTED_MEMBERS = 32,
};

struct open_mpi_status {
    int source, tag, error, is_cancelled;
    size_t bytes;
};

struct mpich_status {
    uint32_t low_bytes, high_bytes_and_is_cancelled;
    int source, tag, error;
};

struct library library;

static _Atomic(void *) library_file;

static struct {
    int (*Initialized)(int *flag);
    int (*Comm_rank)(uintptr_t communicator, int *rank);
    int (*Comm_size)(uintptr_t communicator, int *size);
    int (*Comm_test_inter)(uintptr_t communicator, int *flag);
    int (*Comm_group)(uintptr_t communicator, uintptr_t *group);
    int (*Comm_remote_group)(uintptr_t communicator, uintptr_t *group);
    int (*Group_size)(uintptr_t group, int *size);
    int (*Group_translate_ranks)(uintptr_t from, int count, const int *ranks, uintptr_t to,
                                 int *translated);
    int (*Group_free)(uintptr_t *group);
    int (*Type_size)(uintptr_t type, int *size);
    uintptr_t (*Comm_f2c)(int number);
} ask;

static void *file_holding(const void *address)
{
    Dl_info found;

    return address && dladdr(address, &found) ? dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                                              : NULL;
}

/* A library that Python loads keeps its own libraries out of the global scope. */
static void *find_symbol(const char *name, const void *caller)
{
    void *address = dlsym(RTLD_NEXT, name), *file;

    if (!address && library_file)
        address = dlsym(library_file, name);
    if (!address && (file = file_holding(caller)) && file != dlopen(NULL, RTLD_LAZY))
        address = dlsym(file, name);
    return address && file_holding(address) != file_holding(&library) ? address : NULL;
}

mpi_function *library_find(const char *name, const void *caller)
{
    struct caller_state state = agent_save_caller();
    void *address = find_symbol(name, caller);
    mpi_function *function;

    if (!library_file)
        library_file = file_holding(find_symbol("PMPI_Comm_rank", caller));
    dlerror();
    agent_restore_caller(state);
    memcpy(&function, &address, sizeof address);
    return function;
}

static bool load(void *function, const char *name)
{
    void *address = dlsym(library_file, name);

    memcpy(function, &address, sizeof address);
    return address != NULL;
}

#define LOAD(name) load(&ask.name, "PMPI_" #name)

static enum mpi_family find_family(void)
{
    int is_initialized = 0;
    void *mark;

    if (!library_find("PMPI_Init", NULL) || !library_file ||
        !(LOAD(Initialized) && LOAD(Comm_rank) && LOAD(Comm_size) && LOAD(Comm_test_inter) &&
          LOAD(Comm_group) && LOAD(Comm_remote_group) && LOAD(Group_size) &&
          LOAD(Group_translate_ranks) && LOAD(Group_free) && LOAD(Type_size)) ||
        ask.Initialized(&is_initialized) != 0 || !is_initialized)
        return MPI_FAMILY_UNKNOWN;
    if (load(&mark, "ompi_mpi_comm_world") && LOAD(Comm_f2c)) {
        library.world = ask.Comm_f2c(OPEN_MPI_WORLD);
        library.no_communicator = ask.Comm_f2c(OPEN_MPI_NO_COMMUNICATOR);
        library.in_place = 1;
        library.handle_bytes = sizeof(void *);
        return MPI_FAMILY_OPEN_MPI;
    }
    library.world = MPICH_WORLD;
    library.no_communicator = MPICH_NO_COMMUNICATOR;
    library.in_place = UINTPTR_MAX;
    library.no_status = 1;
    library.handle_bytes = sizeof(int);
    return load(&mark, "MPIR_Dup_fn") ? MPI_FAMILY_MPICH : MPI_FAMILY_UNKNOWN;
}

bool library_identify(void)
{
    static atomic_flag is_taken = ATOMIC_FLAG_INIT;

    if (library.family || atomic_flag_test_and_set(&is_taken))
        return false;

    enum mpi_family family = find_family();

    dlerror();
    library.rank = library.rank_count = -1;
    if (family != MPI_FAMILY_UNKNOWN) {
        ask.Comm_rank(library.world, &library.rank);
        ask.Comm_size(library.world, &library.rank_count);
    }
    library.family = family;
    return true;
}

struct mpi_facts library_read_status(const void *statuses, size_t index)
{
    struct mpi_facts facts = MPI_NO_FACTS;

    if (library.family == MPI_FAMILY_OPEN_MPI) {
        const struct open_mpi_status *status = (const struct open_mpi_status *)statuses + index;

        facts.bytes = (int64_t)status->bytes;
        facts.peer = status->is_cancelled ? -1 : status->source;
        facts.tag = status->tag;
    } else {
        const struct mpich_status *status = (const struct mpich_status *)statuses + index;

        facts.bytes = (int64_t)(status->high_bytes_and_is_cancelled >> 1) << 32 | status->low_bytes;
        facts.peer = status->high_bytes_and_is_cancelled & 1 ? -1 : status->source;
        facts.tag = status->tag;
    }
    return facts;
}

int64_t library_type_bytes(uintptr_t type)
{
    int size = -1;

    ask.Type_size(type, &size);
    return size;
}

/* Frees the group. */
static void translate(uintptr_t group, int count, const int *ranks, int *world_ranks)
{
    uintptr_t world = 0;

    ask.Comm_group(library.world, &world);
    ask.Group_translate_ranks(group, count, ranks, world, world_ranks);
    ask.Group_free(&world);
    ask.Group_free(&group);
}

int library_world_rank(uintptr_t communicator, int peer)
{
    uintptr_t group = 0;
    int has_two_sides = 0, size = 0, rank = -1;

    ask.Comm_test_inter(communicator, &has_two_sides);
    (has_two_sides ? ask.Comm_remote_group : ask.Comm_group)(communicator, &group);
    ask.Group_size(group, &size);
    translate(group, peer < size, &peer, &rank);
    return rank;
}

static uint64_t fingerprint_of(uintptr_t group)
{
    int ranks[FINGERPRINTED_MEMBERS], world_ranks[FINGERPRINTED_MEMBERS] = {0}, size = 0;

    ask.Group_size(group, &size);

    int count = size < FINGERPRINTED_MEMBERS ? size : FINGERPRINTED_MEMBERS;
    uint64_t fingerprint = mix((uint64_t)size, 0);

    for (int i = 0; i < count; i++)
        ranks[i] = (int)((int64_t)i * size / count);
    translate(group, count, ranks, world_ranks);
    for (int i = 0; i < count; i++)
        fingerprint = mix(fingerprint, (uint64_t)world_ranks[i]);
    return fingerprint;
}

struct group library_group(uintptr_t communicator)
{
    struct group facts = {0};
    uintptr_t group = 0;
    int has_two_sides = 0;

    ask.Comm_size(communicator, &facts.size);
    ask.Comm_rank(communicator, &facts.own_rank);
    ask.Comm_test_inter(communicator, &has_two_sides);
    facts.has_two_sides = has_two_sides;
    if (ask.Comm_group(communicator, &group) == 0)
        facts.fingerprint = fingerprint_of(group);
    if (has_two_sides && ask.Comm_remote_group(communicator, &group) == 0)
        facts.fingerprint += fingerprint_of(group);
    return facts;
}
