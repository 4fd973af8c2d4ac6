#include "collectors/mpi/inside/library.h"

#include <dlfcn.h>

enum {
    MPICH_WORLD = 0x44000000,
    MPICH_NO_COMMUNICATOR = 0x04000000,
    MPICH_NO_PROCESS = -1,
    OPEN_MPI_NO_PROCESS = -2,
    STANDARD_ABI_VERSION = 1,
    STANDARD_WORLD = 0x101,
    STANDARD_NO_COMMUNICATOR = 0x100,
    STANDARD_BYTE = 0x247,
    STANDARD_NO_PROCESS = -3,
};

struct open_mpi_status {
    int source, tag, error, is_cancelled;
    size_t bytes;
};

struct mpich_status {
    uint32_t low_bytes, high_bytes_and_is_cancelled;
    int source, tag, error;
};

struct standard_status {
    int source, tag, error, hidden[5];
};

struct library library;

static _Atomic(void *) library_file;

static void *file_holding(const void *address)
{
    Dl_info found;

    return address && dladdr(address, &found) ? dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                                              : NULL;
}

/* Also searches the caller's libraries, as Python loads an extension outside the global scope. */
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

#define LOAD(name) load(&library.name, "PMPI_" #name)

/*
 * Finds an Open MPI global, such as ompi_mpi_comm_world. It searches the executable first, as Open
 * MPI uses the executable's copy if there is one.
 */
static uintptr_t open_mpi_object(const char *name)
{
    void *address = dlsym(RTLD_DEFAULT, name);

    return (uintptr_t)(address ? address : dlsym(library_file, name));
}

/* An MPI 5 library with a non-standard ABI reports a negative ABI version. */
static bool has_standard_abi(void)
{
    int major = 0, minor = 0;

    return LOAD(Abi_get_version) && library.Abi_get_version(&major, &minor) == 0 &&
           major == STANDARD_ABI_VERSION && LOAD(Get_count_c) && LOAD(Test_cancelled);
}

static enum mpi_family find_family(bool has_session)
{
    int is_initialized = 0;
    void *mark;

    if (!library_find("PMPI_Init", NULL) || !library_file ||
        !(LOAD(Initialized) && LOAD(Comm_rank) && LOAD(Comm_size) && LOAD(Comm_test_inter) &&
          LOAD(Comm_group) && LOAD(Comm_remote_group) && LOAD(Group_rank) && LOAD(Group_size) &&
          LOAD(Group_translate_ranks) && LOAD(Group_free) && LOAD(Type_size)) ||
        !(has_session || (library.Initialized(&is_initialized) == 0 && is_initialized)))
        return MPI_FAMILY_UNKNOWN;
    if (!load(&library.Type_size_x, "PMPI_Type_size_c"))
        LOAD(Type_size_x);
    LOAD(Group_from_session_pset);
    library.in_place = 1;
    library.handle_bytes = sizeof(void *);
    if (has_standard_abi()) {
        library.world = STANDARD_WORLD;
        library.no_communicator = STANDARD_NO_COMMUNICATOR;
        library.no_process = STANDARD_NO_PROCESS;
        return MPI_FAMILY_STANDARD;
    }
    if (load(&mark, "ompi_mpi_comm_world")) {
        library.world = open_mpi_object("ompi_mpi_comm_world");
        library.no_communicator = open_mpi_object("ompi_mpi_comm_null");
        library.no_process = OPEN_MPI_NO_PROCESS;
        return MPI_FAMILY_OPEN_MPI;
    }
    library.world = MPICH_WORLD;
    library.no_communicator = MPICH_NO_COMMUNICATOR;
    library.no_process = MPICH_NO_PROCESS;
    library.in_place = UINTPTR_MAX;
    library.no_status = 1;
    library.source_offset = offsetof(struct mpich_status, source);
    library.handle_bytes = sizeof(int);
    return load(&mark, "MPIR_Dup_fn") ? MPI_FAMILY_MPICH : MPI_FAMILY_UNKNOWN;
}

bool library_identify(bool has_session)
{
    static atomic_flag is_taken = ATOMIC_FLAG_INIT;

    if (library.family || atomic_flag_test_and_set(&is_taken))
        return false;

    struct caller_state caller = agent_save_caller();

    library.family = find_family(has_session);
    dlerror();
    agent_restore_caller(caller);
    return true;
}

struct mpi_facts library_read_status(const void *statuses, size_t index)
{
    struct mpi_facts facts = MPI_NO_FACTS;

    if (library.family == MPI_FAMILY_STANDARD) {
        const struct standard_status *status = (const struct standard_status *)statuses + index;
        int is_cancelled = 0;

        /* The standard ABI hides the size and the cancellation, so ask the library. */
        if (status->source < 0 || library.Test_cancelled(status, &is_cancelled) != 0 ||
            is_cancelled)
            return facts;
        library.Get_count_c(status, STANDARD_BYTE, &facts.bytes);
        facts.peer = status->source;
        facts.tag = status->tag;
    } else if (library.family == MPI_FAMILY_OPEN_MPI) {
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
    int64_t large_size = -1;
    int size = -1;

    if (library.Type_size_x) {
        library.Type_size_x(type, &large_size);
        return large_size;
    }
    library.Type_size(type, &size);
    return size;
}
