/*
 * The program's MPI library, used without its header. Open MPI's handles are pointers, and those of
 * MPICH and its offspring (Intel, Cray, MVAPICH) are integers; a word holds either.
 *
 * MPI ends the program over a bad handle, so it is asked only about those that it has just
 * accepted.
 */
#ifndef KYMOPROF_AGENT_MPI_LIBRARY_H
#define KYMOPROF_AGENT_MPI_LIBRARY_H

#include "agent/agent.h"
#include "wire/mpi.h"

enum { MAX_ARGUMENTS = 12 };

/* Passing more words than a function takes does no harm. */
typedef int mpi_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
                         uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

struct library {
    _Atomic(enum mpi_family) family; /* 0 until MPI has started; the rest is set before it */
    uintptr_t world, no_communicator, in_place, no_status;
    size_t handle_bytes;
    int rank, rank_count;
};

struct group {
    int size, own_rank;
    bool has_two_sides;   /* an intercommunicator's */
    uint64_t fingerprint; /* of its members */
};

extern HIDDEN struct library library;

/* What the caller would have reached without us; or NULL. */
mpi_function *library_find(const char *name, const void *caller);
/* After the first call that succeeded. True for the one caller that did the work. */
bool library_identify(void);

static inline bool library_is_known(void)
{
    return atomic_load_explicit(&library.family, memory_order_acquire) > MPI_FAMILY_UNKNOWN;
}

/* An integer's word may have anything in its upper half. */
static inline uintptr_t library_handle(uintptr_t word)
{
    return library.handle_bytes == sizeof(uint32_t) ? (uint32_t)word : word;
}

static inline uintptr_t library_handle_at(const void *handles, size_t index)
{
    return library.handle_bytes == sizeof(uint32_t) ? ((const uint32_t *)handles)[index]
                                                    : ((const uintptr_t *)handles)[index];
}

/* The peer is negative where nothing was received, and is a rank of the communicator. */
struct mpi_facts library_read_status(const void *statuses, size_t index);
/* These two are negative where MPI can't tell. */
int64_t library_type_bytes(uintptr_t type);
int library_world_rank(uintptr_t communicator, int peer);
struct group library_group(uintptr_t communicator);

#endif
