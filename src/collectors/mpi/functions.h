/* The functions that the MPI agent traces. */
#ifndef KYMOPROF_COLLECTORS_MPI_FUNCTIONS_H
#define KYMOPROF_COLLECTORS_MPI_FUNCTIONS_H

enum mpi_role {
    MPI_PLAIN,
    MPI_TRANSFERS,
    MPI_MATCHES,   /* takes a message, for a later call to receive */
    MPI_PREPARES,  /* creates a persistent request */
    MPI_ACTIVATES, /* starts persistent requests */
    MPI_COMPLETES,
    MPI_FORGETS, /* frees a request or communicator; the call is not recorded */
    MPI_MEETS,   /* a blocking collective */
    MPI_COPIES,  /* copies a communicator; the copy is unusable until a request ends */
    MPI_ROLE_MASK = 0xf,

    /* These flags can be combined with a role. */
    MPI_FOR_EACH = 1 << 4, /* the call sends a separate block to each rank */
    MPI_LARGE = 1 << 5,    /* its counts have 64 bits */
};

/*
 * X gets each function's name, its role, and a letter for each argument up to the last that
 * matters:
 *
 *   b n t  a buffer, count and type to send     N T  the count and type if that is in place
 *   v V    counts, one for each rank            p    the number of partitions
 *   d s r  a destination, source and root       g h  the tag to send, and to receive
 *   c      the communicator                     C    where a new communicator goes
 *   q u    requests and statuses                k    the number of requests
 *   f      a flag that says whether it ended    i    which request did
 *   o I    how many did, and which              S    where a session is, or goes
 *   w      a window or file                     W x  where a new one goes; where one to close is
 *   M m    where a matched message goes; is     z O  a count and an offset that only take up room
 */
#define MPI_FUNCTIONS(X)                                                                           \
    MPI_POLLS(X) MPI_MESSAGING(X) MPI_COLLECTIVES(X) MPI_MANAGEMENT(X) MPI_SHARING(X)

/* Lists a function and its large-count form, such as MPI_Send and MPI_Send_c. */
#define MPI_BOTH(X, name, role, letters)                                                           \
    X(name, role, letters) X(name##_c, (role) | MPI_LARGE, letters)

/* The forms of a collective: blocking, not blocking and persistent. */
#define MPI_FORMS(X, name, immediate, role, traits, letters)                                       \
    MPI_BOTH(X, name, (role) | (traits), letters)                                                  \
    MPI_BOTH(X, immediate, MPI_PLAIN | (traits), letters)                                          \
    MPI_BOTH(X, name##_init, MPI_PREPARES | (traits), letters ".q")

/* clang-format off */

/* Polls. Consecutive ones are summed up in one record, a "run". They must be first in the list. */
#define MPI_POLLS(X) \
    X(Test, MPI_COMPLETES, "qfu") \
    X(Testall, MPI_COMPLETES, "kqfu") \
    X(Testany, MPI_COMPLETES, "kqifu") \
    X(Testsome, MPI_COMPLETES, "kqoIu") \
    X(Iprobe, MPI_PLAIN, "") \
    X(Improbe, MPI_MATCHES, "s.cfMu") \
    X(Request_get_status, MPI_PLAIN, "") \
    X(Request_get_status_all, MPI_PLAIN, "") \
    X(Request_get_status_any, MPI_PLAIN, "") \
    X(Request_get_status_some, MPI_PLAIN, "") \
    X(Parrived, MPI_PLAIN, "") \
    X(Win_test, MPI_PLAIN, "")

#define MPI_MESSAGING(X) \
    MPI_BOTH(X, Send, MPI_TRANSFERS, ".ntdgc") \
    MPI_BOTH(X, Bsend, MPI_TRANSFERS, ".ntdgc") \
    MPI_BOTH(X, Rsend, MPI_TRANSFERS, ".ntdgc") \
    MPI_BOTH(X, Ssend, MPI_TRANSFERS, ".ntdgc") \
    MPI_BOTH(X, Recv, MPI_TRANSFERS, ".z.s.cu") \
    MPI_BOTH(X, Sendrecv, MPI_TRANSFERS, ".ntdg.z.s.cu") \
    MPI_BOTH(X, Sendrecv_replace, MPI_TRANSFERS, ".ntdgs.cu") \
    MPI_BOTH(X, Isend, MPI_TRANSFERS, ".ntdgc") \
    MPI_BOTH(X, Ibsend, MPI_TRANSFERS, ".ntdgc") \
    MPI_BOTH(X, Irsend, MPI_TRANSFERS, ".ntdgc") \
    MPI_BOTH(X, Issend, MPI_TRANSFERS, ".ntdgc") \
    MPI_BOTH(X, Irecv, MPI_TRANSFERS, ".z.s.cq") \
    MPI_BOTH(X, Isendrecv, MPI_TRANSFERS, ".ntdg.z.shcq") \
    MPI_BOTH(X, Isendrecv_replace, MPI_TRANSFERS, ".ntdgshcq") \
    MPI_BOTH(X, Send_init, MPI_PREPARES, ".ntdgcq") \
    MPI_BOTH(X, Bsend_init, MPI_PREPARES, ".ntdgcq") \
    MPI_BOTH(X, Rsend_init, MPI_PREPARES, ".ntdgcq") \
    MPI_BOTH(X, Ssend_init, MPI_PREPARES, ".ntdgcq") \
    MPI_BOTH(X, Recv_init, MPI_PREPARES, ".z.s.cq") \
    X(Psend_init, MPI_PREPARES | MPI_LARGE, ".pntdgc.q") \
    X(Precv_init, MPI_PREPARES | MPI_LARGE, "..z.s.c.q") \
    X(Pready, MPI_PLAIN, "") \
    X(Pready_list, MPI_PLAIN, "") \
    X(Pready_range, MPI_PLAIN, "") \
    X(Start, MPI_ACTIVATES, "q") \
    X(Startall, MPI_ACTIVATES, "kq") \
    X(Wait, MPI_COMPLETES, "qu") \
    X(Waitall, MPI_COMPLETES, "kqu") \
    X(Waitany, MPI_COMPLETES, "kqiu") \
    X(Waitsome, MPI_COMPLETES, "kqoIu") \
    X(Request_free, MPI_FORGETS, "q") \
    X(Probe, MPI_PLAIN, "s.c") \
    X(Mprobe, MPI_MATCHES, "s.cMu") \
    MPI_BOTH(X, Mrecv, MPI_TRANSFERS, ".z.mu") \
    MPI_BOTH(X, Imrecv, MPI_TRANSFERS, ".z.mq") \
    X(Buffer_flush, MPI_PLAIN, "") \
    X(Comm_flush_buffer, MPI_PLAIN, "c") \
    X(Session_flush_buffer, MPI_PLAIN, "")

#define MPI_COLLECTIVES(X) \
    X(Barrier, MPI_MEETS, "c") \
    X(Ibarrier, MPI_PLAIN, "c") \
    X(Barrier_init, MPI_PREPARES, "c.q") \
    MPI_FORMS(X, Bcast, Ibcast, MPI_MEETS, 0, ".ntrc") \
    MPI_FORMS(X, Reduce, Ireduce, MPI_MEETS, 0, "..nt.rc") \
    MPI_FORMS(X, Allreduce, Iallreduce, MPI_MEETS, 0, "..nt.c") \
    MPI_FORMS(X, Scan, Iscan, MPI_MEETS, 0, "..nt.c") \
    MPI_FORMS(X, Exscan, Iexscan, MPI_MEETS, 0, "..nt.c") \
    MPI_FORMS(X, Gather, Igather, MPI_MEETS, 0, "bnt.NTrc") \
    MPI_FORMS(X, Gatherv, Igatherv, MPI_MEETS, 0, "bnt.V.Trc") \
    MPI_FORMS(X, Scatter, Iscatter, MPI_MEETS, 0, ".NTbntrc") \
    MPI_FORMS(X, Scatterv, Iscatterv, MPI_MEETS, 0, ".V.Tbntrc") \
    MPI_FORMS(X, Allgather, Iallgather, MPI_MEETS, 0, "bnt.NTc") \
    MPI_FORMS(X, Allgatherv, Iallgatherv, MPI_MEETS, 0, "bnt.V.Tc") \
    MPI_FORMS(X, Alltoall, Ialltoall, MPI_MEETS, MPI_FOR_EACH, "bnt.NTc") \
    MPI_FORMS(X, Alltoallv, Ialltoallv, MPI_MEETS, MPI_FOR_EACH, "bv.t.V.Tc") \
    MPI_FORMS(X, Alltoallw, Ialltoallw, MPI_MEETS, 0, "........c") \
    MPI_FORMS(X, Reduce_scatter, Ireduce_scatter, MPI_MEETS, MPI_FOR_EACH, "..vt.c") \
    MPI_FORMS(X, Reduce_scatter_block, Ireduce_scatter_block, MPI_MEETS, MPI_FOR_EACH, "..nt.c") \
    MPI_FORMS(X, Neighbor_allgather, Ineighbor_allgather, MPI_PLAIN, 0, ".nt.z.c") \
    MPI_FORMS(X, Neighbor_allgatherv, Ineighbor_allgatherv, MPI_PLAIN, 0, ".nt....c") \
    MPI_FORMS(X, Neighbor_alltoall, Ineighbor_alltoall, MPI_PLAIN, 0, ".z..z.c") \
    MPI_FORMS(X, Neighbor_alltoallv, Ineighbor_alltoallv, MPI_PLAIN, 0, "........c") \
    MPI_FORMS(X, Neighbor_alltoallw, Ineighbor_alltoallw, MPI_PLAIN, 0, "........c")

#define MPI_MANAGEMENT(X) \
    X(Init, MPI_PLAIN, "") \
    X(Init_thread, MPI_PLAIN, "") \
    X(Finalize, MPI_PLAIN, "") \
    X(Session_init, MPI_PLAIN, "..S") \
    X(Session_finalize, MPI_PLAIN, "S") \
    X(Comm_dup, MPI_MEETS, "cC") \
    X(Comm_dup_with_info, MPI_MEETS, "c.C") \
    X(Comm_idup, MPI_COPIES, "cC") \
    X(Comm_idup_with_info, MPI_COPIES, "c.C") \
    X(Comm_split, MPI_MEETS, "c..C") \
    X(Comm_split_type, MPI_MEETS, "c...C") \
    X(Comm_create, MPI_MEETS, "c.C") \
    X(Comm_create_group, MPI_PLAIN, "c..C") \
    X(Comm_create_from_group, MPI_PLAIN, "....C") \
    X(Cart_create, MPI_MEETS, "c....C") \
    X(Cart_sub, MPI_MEETS, "c.C") \
    X(Graph_create, MPI_MEETS, "c....C") \
    X(Dist_graph_create, MPI_MEETS, "c.......C") \
    X(Dist_graph_create_adjacent, MPI_MEETS, "c........C") \
    X(Intercomm_create, MPI_MEETS, "c....C") \
    X(Intercomm_create_from_groups, MPI_PLAIN, ".......C") \
    X(Intercomm_merge, MPI_MEETS, "c.C") \
    X(Comm_free, MPI_FORGETS, "c") \
    X(Comm_disconnect, MPI_FORGETS, "c")

/* Windows and files. */
#define MPI_SHARING(X) \
    MPI_BOTH(X, Put, MPI_PLAIN, ".nt") \
    MPI_BOTH(X, Get, MPI_PLAIN, ".nt") \
    MPI_BOTH(X, Accumulate, MPI_PLAIN, ".nt") \
    MPI_BOTH(X, Win_create, MPI_MEETS, "....cW") \
    MPI_BOTH(X, Win_allocate, MPI_MEETS, "...c.W") \
    MPI_BOTH(X, Win_allocate_shared, MPI_MEETS, "...c.W") \
    X(Win_create_dynamic, MPI_MEETS, ".cW") \
    X(Win_free, MPI_MEETS, "x") \
    X(Win_fence, MPI_MEETS, ".w") \
    X(Win_lock, MPI_PLAIN, "") \
    X(Win_unlock, MPI_PLAIN, "") \
    X(Win_flush, MPI_PLAIN, "") \
    X(Win_lock_all, MPI_PLAIN, "") \
    X(Win_unlock_all, MPI_PLAIN, "") \
    X(Win_flush_all, MPI_PLAIN, "") \
    X(Win_start, MPI_PLAIN, "") \
    X(Win_complete, MPI_PLAIN, "") \
    X(Win_wait, MPI_PLAIN, "") \
    X(File_open, MPI_MEETS, "c...W") \
    X(File_close, MPI_MEETS, "x") \
    X(File_set_view, MPI_MEETS, "w") \
    X(File_set_size, MPI_MEETS, "w") \
    X(File_sync, MPI_MEETS, "w") \
    MPI_BOTH(X, File_read, MPI_PLAIN, "..nt") \
    MPI_BOTH(X, File_read_all, MPI_MEETS, "w.nt") \
    MPI_BOTH(X, File_write, MPI_PLAIN, "..nt") \
    MPI_BOTH(X, File_write_all, MPI_MEETS, "w.nt") \
    MPI_BOTH(X, File_read_at, MPI_PLAIN, ".O.nt") \
    MPI_BOTH(X, File_read_at_all, MPI_MEETS, "wO.nt") \
    MPI_BOTH(X, File_write_at, MPI_PLAIN, ".O.nt") \
    MPI_BOTH(X, File_write_at_all, MPI_MEETS, "wO.nt")

/* clang-format on */

#define MPI_FUNCTION_NUMBER(name, role, letters) MPI_FUNCTION_##name,
enum mpi_function { MPI_FUNCTIONS(MPI_FUNCTION_NUMBER) MPI_FUNCTION_COUNT };

#define MPI_POLL_NUMBER(name, role, letters) MPI_POLL_##name,
enum { MPI_POLLS(MPI_POLL_NUMBER) MPI_POLL_COUNT };

#endif
