/*
 * Calls the program's MPI library without its header. Handles are pointers in Open MPI and the
 * standard ABI, and integers in MPICH and its derivatives (Intel, Cray, MVAPICH). A word holds
 * both.
 *
 * MPI aborts the program on a bad handle, so we pass it only handles that it has just accepted.
 */
#ifndef KYMOPROF_COLLECTORS_MPI_INSIDE_LIBRARY_H
#define KYMOPROF_COLLECTORS_MPI_INSIDE_LIBRARY_H

#include "agent/agent.h"
#include "collectors/mpi/wire.h"

/* The most words that an MPI function takes. In a 32-bit program, a large count takes two. */
enum { MAX_ARGUMENTS = 14 };

/* The type through which we call any MPI function. Passing extra words does no harm. */
typedef int mpi_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
                         uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
                         uintptr_t, uintptr_t);

struct library {
    _Atomic(enum mpi_family) family; /* 0 until MPI has started; set after the other fields */
    uintptr_t world, no_communicator, in_place, no_status;
    size_t handle_bytes;
    size_t source_offset; /* of the sender's rank in a status */
    int no_process;

    int (*Initialized)(int *flag);
    int (*Comm_rank)(uintptr_t communicator, int *rank);
    int (*Comm_size)(uintptr_t communicator, int *size);
    int (*Comm_test_inter)(uintptr_t communicator, int *flag);
    int (*Comm_group)(uintptr_t communicator, uintptr_t *group);
    int (*Comm_remote_group)(uintptr_t communicator, uintptr_t *group);
    int (*Group_rank)(uintptr_t group, int *rank);
    int (*Group_size)(uintptr_t group, int *size);
    int (*Group_translate_ranks)(uintptr_t from, int count, const int *ranks, uintptr_t to,
                                 int *translated);
    int (*Group_free)(uintptr_t *group);
    int (*Type_size)(uintptr_t type, int *size);
    /* Each of these is NULL in a library that is too old for it. */
    int (*Type_size_x)(uintptr_t type, int64_t *size);
    int (*Group_from_session_pset)(uintptr_t session, const char *name, uintptr_t *group);
    int (*Abi_get_version)(int *major, int *minor);
    int (*Get_count_c)(const void *status, uintptr_t type, int64_t *count);
    int (*Test_cancelled)(const void *status, int *flag);
};

extern HIDDEN struct library library;

/* Returns the function that `caller` would have reached without our hook; or NULL. */
mpi_function *library_find(const char *name, const void *caller);
/* Fills in `library`. Call it after a successful MPI call. Returns true only the first time. */
bool library_identify(bool has_session);

static inline bool library_is_known(void)
{
    return atomic_load_explicit(&library.family, memory_order_acquire) > MPI_FAMILY_UNKNOWN;
}

/* Returns the handle in an argument. If handles have 32 bits, the rest may be garbage. */
static inline uintptr_t library_handle(uintptr_t word)
{
    return library.handle_bytes == sizeof(uint32_t) ? (uint32_t)word : word;
}

static inline uintptr_t library_handle_at(const void *handles, size_t index)
{
    return library.handle_bytes == sizeof(uint32_t) ? ((const uint32_t *)handles)[index]
                                                    : ((const uintptr_t *)handles)[index];
}

/* Reads a status. Its peer is a rank in the communicator, or negative if nothing was received. */
struct mpi_facts library_read_status(const void *statuses, size_t index);
/* Returns a datatype's size, or a negative number if MPI can't tell. */
int64_t library_type_bytes(uintptr_t type);

/* In every loaded file, clears the weak references for which no MPI library has a function. */
void weak_references_undo(void);
/*
 * If MPI was loaded late, withdraws the hooks for functions that it lacks, and clears weak
 * references to them. For example, mpi4py calls MPI_Send_c only if its weak reference is set.
 */
void weak_withdraw_missing(void);

#endif
