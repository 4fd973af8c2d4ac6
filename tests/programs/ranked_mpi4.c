/* What MPI 4 added, with known messages. It takes three ranks, and the tests compile it. */
#include <mpi.h>
#include <stdbool.h>

#include "modes.h"

static bool has_partitions = true;
static int rank, next, previous;
static char bytes[8192], received[8192];

/* A ring in which rank 0 of the communicator is the job's last. */
static MPI_Comm make_ring(MPI_Comm all)
{
    MPI_Comm ring, none;

    MPI_Comm_rank(all, &rank);
    MPI_Comm_split(all, MPI_UNDEFINED, 0, &none);
    MPI_Comm_split(all, 0, -rank, &ring);
    next = 2 - (rank + 1) % 3;
    previous = 2 - (rank + 2) % 3;
    return ring;
}

/* Each kind of message has its own tag, and its size is 100 bytes times the tag. */
static void send_in_partitions(MPI_Comm ring)
{
    MPI_Request requests[2];

    MPI_Precv_init(received, 3, 25, MPI_INT, previous, 3, ring, MPI_INFO_NULL, &requests[0]);
    MPI_Psend_init(bytes, 3, 25, MPI_INT, next, 3, ring, MPI_INFO_NULL, &requests[1]);
    for (int i = 0; i < 2; i++) {
        MPI_Startall(2, requests);
        MPI_Pready_range(0, 2, requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void send_in_new_ways(MPI_Comm ring)
{
    MPI_Request requests[2];
    MPI_Message message;
    int flag = 0;

    MPI_Isendrecv(bytes, 25, MPI_INT, next, 1, received, 999, MPI_INT, previous, 1, ring, requests);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    MPI_Isendrecv_replace(received, 50, MPI_INT, next, 2, previous, 2, ring, requests);
    MPI_Wait(requests, MPI_STATUS_IGNORE);

    if (has_partitions)
        send_in_partitions(ring);

    MPI_Isend(bytes, 400, MPI_CHAR, next, 4, ring, &requests[0]);
    MPI_Mprobe(MPI_ANY_SOURCE, 4, ring, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(received, 8000, MPI_CHAR, &message, MPI_STATUS_IGNORE);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    MPI_Isend(bytes, 500, MPI_CHAR, next, 5, ring, &requests[0]);
    while (!flag)
        MPI_Improbe(MPI_ANY_SOURCE, 5, ring, &flag, &message, MPI_STATUS_IGNORE);
    MPI_Imrecv(received, 8000, MPI_CHAR, &message, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);

    MPI_Mprobe(MPI_PROC_NULL, 9, ring, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(received, 1, MPI_CHAR, &message, MPI_STATUS_IGNORE);
    MPI_Irecv(received, 1, MPI_CHAR, previous, 9, ring, requests);
    MPI_Cancel(requests);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
}

/* The barriers are on three different communicators. */
static void copy_and_meet(MPI_Comm ring)
{
    MPI_Comm copies[3];
    MPI_Request requests[2];

    MPI_Comm_dup_with_info(ring, MPI_INFO_NULL, &copies[0]);
    MPI_Comm_idup(ring, &copies[1], &requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Comm_idup_with_info(ring, MPI_INFO_NULL, &copies[2], &requests[1]);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    for (int i = 0; i < 3; i++)
        MPI_Barrier(copies[i]);
    MPI_Bcast(bytes, 10, MPI_INT, 0, copies[1]);

    MPI_Alltoall_init(bytes, 5, MPI_INT, received, 5, MPI_INT, ring, MPI_INFO_NULL, requests);
    for (int i = 0; i < 2; i++) {
        MPI_Start(requests);
        MPI_Wait(requests, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(requests);
    for (int i = 0; i < 3; i++)
        MPI_Comm_free(&copies[i]);
}

static void use(MPI_Comm all)
{
    MPI_Comm ring = make_ring(all);

    send_in_new_ways(ring);
    copy_and_meet(ring);
    MPI_Comm_free(&ring);
}

static MPI_Comm open_session(MPI_Session *session)
{
    MPI_Group group;
    MPI_Comm all;

    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, session);
    MPI_Group_from_session_pset(*session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "ranked", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &all);
    MPI_Group_free(&group);
    return all;
}

static void world(char **arguments)
{
    (void)arguments;
    MPI_Init(NULL, NULL);
    use(MPI_COMM_WORLD);
    MPI_Finalize();
}

/* The first session ends before the second is used. */
static void sessions(char **arguments)
{
    MPI_Session first, second;

    (void)arguments;
#ifdef OPEN_MPI
    /* Without MPI_Init, version 5.0 crashes in partitioned calls even when it is not recorded. */
    has_partitions = false;
#endif
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &first);

    MPI_Comm all = open_session(&second);

    MPI_Session_finalize(&first);
    use(all);
    MPI_Comm_free(&all);
    MPI_Session_finalize(&second);
}

/* A library has a session inside a program that has MPI_COMM_WORLD. */
static void both(char **arguments)
{
    MPI_Session session;

    (void)arguments;
    MPI_Init(NULL, NULL);

    MPI_Comm all = open_session(&session);

    use(all);
    MPI_Comm_free(&all);
    MPI_Session_finalize(&session);
    MPI_Finalize();
}

#ifndef OPEN_MPI
static void large(char **arguments)
{
    const MPI_Count counts[] = {1, 2, 3}, beyond_int = (MPI_Count)1 << 32;
    const MPI_Aint places[] = {0, 10, 20};
    MPI_Request request;
    MPI_Datatype huge;

    (void)arguments;
    MPI_Init(NULL, NULL);

    MPI_Comm ring = make_ring(MPI_COMM_WORLD);

    MPI_Sendrecv_c(bytes, 25, MPI_INT, next, 1, received, 999, MPI_INT, MPI_ANY_SOURCE, 1, ring,
                   MPI_STATUS_IGNORE);
    MPI_Irecv_c(received, 999, MPI_INT, previous, 2, ring, &request);
    MPI_Send_c(bytes, 50, MPI_INT, next, 2, ring);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Allgatherv_c(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, received, counts, places, MPI_DOUBLE,
                     ring);
    if (rank == 0)
        MPI_Allreduce_c(MPI_IN_PLACE, bytes, 3, MPI_INT, MPI_SUM, ring);
    else
        MPI_Allreduce(MPI_IN_PLACE, bytes, 3, MPI_INT, MPI_SUM, ring);

    /* A collective of one rank, in place, moves nothing, and so needs no memory. */
    MPI_Bcast_c(bytes, beyond_int + 1, MPI_CHAR, 0, MPI_COMM_SELF);
    MPI_Type_contiguous_c(beyond_int + 2, MPI_CHAR, &huge);
    MPI_Type_commit(&huge);
    MPI_Bcast_c(bytes, 1, huge, 0, MPI_COMM_SELF);
    MPI_Type_free(&huge);
    MPI_Comm_free(&ring);
    MPI_Finalize();
}
#endif

int main(int argc, char **argv)
{
    static const struct mode modes[] = {{"world", world},
                                        {"sessions", sessions},
                                        {"both", both},
#ifndef OPEN_MPI
                                        {"large", large},
#endif
                                        {0}};

    (void)argc;
    return run_mode(modes, argv);
}
