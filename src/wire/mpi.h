/* The records of the MPI agent, and the functions that it traces. */
#ifndef KYMOPROF_WIRE_MPI_H
#define KYMOPROF_WIRE_MPI_H

#include "wire/record.h"

/*
 * Each function's name, what it does, and a letter for each argument that matters:
 *
 *   b n t  a buffer, count and type to send    N T  the count and type to use if that is in place
 *   v V    counts, one for each rank           c    the communicator
 *   d s r  a destination, source and root      g    the tag of a message that is sent
 *   q u    requests and statuses               k    the number of requests
 *   f      a flag that says whether it ended   i    which request did
 *   o I    how many did, and which             C W  where a new communicator, or window or file,
 * goes w x    a window or file; where one to close is
 */
#define MPI_FUNCTIONS(X)                                                                           \
    X(Init, MPI_PLAIN, "")                                                                         \
    X(Init_thread, MPI_PLAIN, "")                                                                  \
    X(Finalize, MPI_PLAIN, "")                                                                     \
    X(Send, MPI_TRANSFERS, ".ntdgc")                                                               \
    X(Bsend, MPI_TRANSFERS, ".ntdgc")                                                              \
    X(Rsend, MPI_TRANSFERS, ".ntdgc")                                                              \
    X(Ssend, MPI_TRANSFERS, ".ntdgc")                                                              \
    X(Recv, MPI_TRANSFERS, "...s.cu")                                                              \
    X(Sendrecv, MPI_TRANSFERS, ".ntdg...s.cu")                                                     \
    X(Sendrecv_replace, MPI_TRANSFERS, ".ntdgs.cu")                                                \
    X(Isend, MPI_TRANSFERS, ".ntdgc")                                                              \
    X(Ibsend, MPI_TRANSFERS, ".ntdgc")                                                             \
    X(Irsend, MPI_TRANSFERS, ".ntdgc")                                                             \
    X(Issend, MPI_TRANSFERS, ".ntdgc")                                                             \
    X(Irecv, MPI_TRANSFERS, "...s.cq")                                                             \
    X(Send_init, MPI_PREPARES, ".ntdgcq")                                                          \
    X(Bsend_init, MPI_PREPARES, ".ntdgcq")                                                         \
    X(Rsend_init, MPI_PREPARES, ".ntdgcq")                                                         \
    X(Ssend_init, MPI_PREPARES, ".ntdgcq")                                                         \
    X(Recv_init, MPI_PREPARES, "...s.cq")                                                          \
    X(Start, MPI_ACTIVATES, "q")                                                                   \
    X(Startall, MPI_ACTIVATES, "kq")                                                               \
    X(Wait, MPI_COMPLETES, "qu")                                                                   \
    X(Waitall, MPI_COMPLETES, "kqu")                                                               \
    X(Waitany, MPI_COMPLETES, "kqiu")                                                              \
    X(Waitsome, MPI_COMPLETES, "kqoIu")                                                            \
    X(Test, MPI_POLLS, "qfu")                                                                      \
    X(Testall, MPI_POLLS, "kqfu")                                                                  \
    X(Testany, MPI_POLLS, "kqifu")                                                                 \
    X(Testsome, MPI_POLLS, "kqoIu")                                                                \
    X(Request_free, MPI_FORGETS, "q")                                                              \
    X(Probe, MPI_PLAIN, "s.c")                                                                     \
    X(Mprobe, MPI_TRANSFERS, "s.c.u")                                                              \
    X(Mrecv, MPI_PLAIN, "")                                                                        \
    X(Barrier, MPI_MEETS, "c")                                                                     \
    X(Bcast, MPI_MEETS, ".ntrc")                                                                   \
    X(Reduce, MPI_MEETS, "..nt.rc")                                                                \
    X(Allreduce, MPI_MEETS, "..nt.c")                                                              \
    X(Scan, MPI_MEETS, "..nt.c")                                                                   \
    X(Exscan, MPI_MEETS, "..nt.c")                                                                 \
    X(Gather, MPI_MEETS, "bnt.NTrc")                                                               \
    X(Gatherv, MPI_MEETS, "bnt.V.Trc")                                                             \
    X(Scatter, MPI_MEETS, ".NTbntrc")                                                              \
    X(Scatterv, MPI_MEETS, ".V.Tbntrc")                                                            \
    X(Allgather, MPI_MEETS, "bnt.NTc")                                                             \
    X(Allgatherv, MPI_MEETS, "bnt.V.Tc")                                                           \
    X(Alltoall, MPI_EXCHANGES, "bnt.NTc")                                                          \
    X(Alltoallv, MPI_EXCHANGES, "bv.t.V.Tc")                                                       \
    X(Alltoallw, MPI_MEETS, "........c")                                                           \
    X(Reduce_scatter, MPI_EXCHANGES, "..vt.c")                                                     \
    X(Reduce_scatter_block, MPI_EXCHANGES, "..nt.c")                                               \
    X(Comm_dup, MPI_MEETS, "cC")                                                                   \
    X(Comm_split, MPI_MEETS, "c..C")                                                               \
    X(Comm_split_type, MPI_MEETS, "c...C")                                                         \
    X(Comm_create, MPI_MEETS, "c.C")                                                               \
    X(Cart_create, MPI_MEETS, "c....C")                                                            \
    X(Cart_sub, MPI_MEETS, "c.C")                                                                  \
    X(Comm_free, MPI_FORGETS, "c")                                                                 \
    X(Comm_disconnect, MPI_FORGETS, "c")                                                           \
    X(Ibarrier, MPI_PLAIN, "c")                                                                    \
    X(Ibcast, MPI_PLAIN, ".ntrc")                                                                  \
    X(Ireduce, MPI_PLAIN, "..nt.rc")                                                               \
    X(Iallreduce, MPI_PLAIN, "..nt.c")                                                             \
    X(Igather, MPI_PLAIN, "bnt.NTrc")                                                              \
    X(Iscatter, MPI_PLAIN, ".NTbntrc")                                                             \
    X(Iallgather, MPI_PLAIN, "bnt.NTc")                                                            \
    X(Ialltoall, MPI_PLAIN, "......c")                                                             \
    X(Iallgatherv, MPI_PLAIN, "bnt.V.Tc")                                                          \
    X(Ialltoallv, MPI_PLAIN, "........c")                                                          \
    X(Ireduce_scatter, MPI_PLAIN, ".....c")                                                        \
    X(Neighbor_allgather, MPI_PLAIN, ".nt...c")                                                    \
    X(Neighbor_allgatherv, MPI_PLAIN, ".nt....c")                                                  \
    X(Neighbor_alltoall, MPI_PLAIN, "......c")                                                     \
    X(Neighbor_alltoallv, MPI_PLAIN, "........c")                                                  \
    X(Neighbor_alltoallw, MPI_PLAIN, "........c")                                                  \
    X(Dist_graph_create_adjacent, MPI_MEETS, "c........C")                                         \
    X(Comm_create_group, MPI_PLAIN, "c..C")                                                        \
    X(Intercomm_create, MPI_MEETS, "c....C")                                                       \
    X(Intercomm_merge, MPI_MEETS, "c.C")                                                           \
    X(Put, MPI_PLAIN, ".nt")                                                                       \
    X(Get, MPI_PLAIN, ".nt")                                                                       \
    X(Accumulate, MPI_PLAIN, ".nt")                                                                \
    X(Win_create, MPI_MEETS, "....cW")                                                             \
    X(Win_allocate, MPI_MEETS, "...c.W")                                                           \
    X(Win_allocate_shared, MPI_MEETS, "...c.W")                                                    \
    X(Win_create_dynamic, MPI_MEETS, ".cW")                                                        \
    X(Win_free, MPI_MEETS, "x")                                                                    \
    X(Win_fence, MPI_MEETS, ".w")                                                                  \
    X(Win_lock, MPI_PLAIN, "")                                                                     \
    X(Win_unlock, MPI_PLAIN, "")                                                                   \
    X(Win_flush, MPI_PLAIN, "")                                                                    \
    X(Win_lock_all, MPI_PLAIN, "")                                                                 \
    X(Win_unlock_all, MPI_PLAIN, "")                                                               \
    X(Win_flush_all, MPI_PLAIN, "")                                                                \
    X(Win_start, MPI_PLAIN, "")                                                                    \
    X(Win_complete, MPI_PLAIN, "")                                                                 \
    X(Win_wait, MPI_PLAIN, "")                                                                     \
    X(File_open, MPI_MEETS, "c...W")                                                               \
    X(File_close, MPI_MEETS, "x")                                                                  \
    X(File_set_view, MPI_MEETS, "w")                                                               \
    X(File_set_size, MPI_MEETS, "w")                                                               \
    X(File_sync, MPI_MEETS, "w")                                                                   \
    X(File_read, MPI_PLAIN, "..nt")                                                                \
    X(File_read_all, MPI_MEETS, "w.nt")                                                            \
    X(File_write, MPI_PLAIN, "..nt")                                                               \
    X(File_write_all, MPI_MEETS, "w.nt")                                                           \
    X(File_read_at, MPI_PLAIN, "." OFFSET ".nt")                                                   \
    X(File_read_at_all, MPI_MEETS, "w" OFFSET ".nt")                                               \
    X(File_write_at, MPI_PLAIN, "." OFFSET ".nt")                                                  \
    X(File_write_at_all, MPI_MEETS, "w" OFFSET ".nt")

/* A file's offset takes two words in a 32-bit program. */
#ifdef __LP64__
#define OFFSET "."
#else
#define OFFSET ".."
#endif

enum mpi_role {
    MPI_PLAIN,
    MPI_TRANSFERS,
    MPI_PREPARES,  /* a persistent request */
    MPI_ACTIVATES, /* such requests */
    MPI_COMPLETES,
    MPI_POLLS,     /* as that, but recorded only where it finds something complete */
    MPI_FORGETS,   /* a request or communicator; not recorded */
    MPI_MEETS,     /* a blocking collective */
    MPI_EXCHANGES, /* one with a part for each rank */
};

#define MPI_FUNCTION_NUMBER(name, role, letters) MPI_FUNCTION_##name,
enum mpi_function { MPI_FUNCTIONS(MPI_FUNCTION_NUMBER) MPI_FUNCTION_COUNT };

enum mpi_record_kind {
    RECORD_MPI_BEGIN = 64,
    RECORD_MPI_END,
    RECORD_MPI_SENT,
    RECORD_MPI_RECEIVED,
    RECORD_MPI_STARTED, /* `peer` is its rank, `bytes` how many there are, and `tag` the family */
};

enum mpi_family { MPI_FAMILY_UNKNOWN = 1, MPI_FAMILY_OPEN_MPI, MPI_FAMILY_MPICH };

/* Each is negative where it is unknown, or has no meaning. Ranks are those of MPI_COMM_WORLD. */
struct mpi_facts {
    int64_t bytes;
    int64_t communicator; /* the same on all of its ranks, and 0 for MPI_COMM_WORLD */
    int64_t collective;   /* how many the communicator had before */
    int32_t peer;
    int32_t tag; /* of a message; for a collective, the number of its ranks */
};

#define MPI_NO_FACTS ((struct mpi_facts){-1, -1, -1, -1, -1})

/* The header's `domain` is the function. */
struct mpi_record {
    struct record header;
    struct mpi_facts facts;
};
_Static_assert(sizeof(struct mpi_record) == 48, "shared between processes");

#endif
