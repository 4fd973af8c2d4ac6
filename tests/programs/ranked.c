/* MPI programs whose messages and waits are known. `known` takes four ranks. */
#include <mpi.h>
#include <stdbool.h>
#include <unistd.h>

#include <nvtx3/nvToolsExt.h>

#include "modes.h"
#include "work.h"

enum { MANY = 40 };

static int rank, size, next, previous;
static char bytes[8192], received[8192];

static void start(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
}

/* Each kind of message has its own tag, and its size is 100 bytes times the tag. */
static void send_in_every_way(void)
{
    MPI_Request requests[MANY];
    MPI_Status status;
    int flag = 0, index, count;

    MPI_Sendrecv(bytes, 25, MPI_INT, next, 1, received, 2000, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG,
                 MPI_COMM_WORLD, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    REQUIRE(status.MPI_SOURCE == previous && count == 25);

    MPI_Irecv(received, 8000, MPI_CHAR, MPI_ANY_SOURCE, 2, MPI_COMM_WORLD, &requests[0]);
    MPI_Send(bytes, 25, MPI_DOUBLE, next, 2, MPI_COMM_WORLD);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);

    MPI_Irecv(received, 8000, MPI_CHAR, previous, 3, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(bytes, 300, MPI_CHAR, next, 3, MPI_COMM_WORLD, &requests[2]);
    MPI_Request_free(&requests[2]);
    while (!flag)
        MPI_Testany(2, requests, &index, &flag, MPI_STATUS_IGNORE);

    MPI_Recv_init(received, 8000, MPI_CHAR, previous, 4, MPI_COMM_WORLD, &requests[0]);
    MPI_Send_init(bytes, 400, MPI_CHAR, next, 4, MPI_COMM_WORLD, &requests[1]);
    for (int i = 0; i < 3; i++) {
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);

    static char many[MANY / 2][500];

    for (int i = 0; i < MANY; i += 2) {
        MPI_Irecv(many[i / 2], 500, MPI_CHAR, previous, 5, MPI_COMM_WORLD, &requests[i]);
        MPI_Isend(bytes, 500, MPI_CHAR, next, 5, MPI_COMM_WORLD, &requests[i + 1]);
    }
    MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
}

static void send_nothing(void)
{
    MPI_Request request;

    MPI_Send(bytes, 1, MPI_CHAR, MPI_PROC_NULL, 9, MPI_COMM_WORLD);
    MPI_Recv(received, 1, MPI_CHAR, MPI_PROC_NULL, 9, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Irecv(received, 1, MPI_CHAR, previous, 9, MPI_COMM_WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* The halves are ranks 2, 0 and 3, 1, in that order. */
static void use_halves(void)
{
    MPI_Comm half, copy, bridge;
    int own;

    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
    MPI_Comm_dup(half, &copy);
    MPI_Comm_rank(half, &own);
    MPI_Sendrecv(bytes, 600, MPI_CHAR, !own, 6, received, 600, MPI_CHAR, MPI_ANY_SOURCE, 6, half,
                 MPI_STATUS_IGNORE);
    MPI_Bcast(bytes, 10, MPI_INT, 0, copy);
    MPI_Barrier(half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, rank % 2 ? 2 : 3, 99, &bridge);
    MPI_Sendrecv(bytes, 700, MPI_CHAR, own, 7, received, 700, MPI_CHAR, own, 7, bridge,
                 MPI_STATUS_IGNORE);
    MPI_Comm_free(&bridge);
    MPI_Comm_free(&copy);
    MPI_Comm_free(&half);
}

/* MPI ignores some arguments, which may then be anything. */
static void meet(void)
{
    const int counts[] = {1, 2, 3, 4}, places[] = {0, 10, 20, 30};

    MPI_Gather(rank ? bytes : MPI_IN_PLACE, rank ? 5 : -7, rank ? MPI_INT : MPI_DATATYPE_NULL,
               received, rank ? -7 : 5, rank ? MPI_DATATYPE_NULL : MPI_INT, 0, MPI_COMM_WORLD);
    MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, received, counts, places, MPI_DOUBLE,
                   MPI_COMM_WORLD);
    MPI_Alltoall(bytes, 3, MPI_INT, received, 3, MPI_INT, MPI_COMM_WORLD);
}

/* Rank 3 is 300 ms late for the fence, and rank 1 for the writing. */
static void share(char **arguments)
{
    MPI_Win window;
    MPI_File file;
    char *memory;

    (void)arguments;
    start();
    MPI_Win_allocate(64, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    sleep_ms(rank == 3 ? 300 : 0);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    MPI_File_open(MPI_COMM_WORLD, "shared", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    sleep_ms(rank == 1 ? 300 : 0);
    MPI_File_write_at_all(file, 3 * rank, bytes, 3, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    MPI_Finalize();
}

static void known(char **arguments)
{
    int sum;

    (void)arguments;
    start();
    send_in_every_way();
    send_nothing();
    use_halves();
    meet();
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    REQUIRE(MPI_Send(bytes, 1, MPI_DATATYPE_NULL, next, 9, MPI_COMM_WORLD) != MPI_SUCCESS);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("sum %d\n", sum);
    MPI_Finalize();
}

static KEEP void extra_work(void)
{
    spin_for(0.02);
}

/* steps COUNT SLOW_RANK */
static void steps(char **arguments)
{
    long count = strtol(arguments[0], NULL, 10), slow_rank = strtol(arguments[1], NULL, 10);
    char name[32];

    start();
    MPI_Barrier(MPI_COMM_WORLD);
    for (long step = 0; step < count; step++) {
        snprintf(name, sizeof name, "iteration %ld", step);
        nvtxRangePushA(name);
        for (int way = 0; way < 10; way++)
            MPI_Sendrecv(bytes, 8, MPI_CHAR, way % 2 ? next : previous, way, received, 8, MPI_CHAR,
                         way % 2 ? previous : next, way, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        sleep_ms(5);
        if (rank == slow_rank)
            extra_work();
        MPI_Allreduce(MPI_IN_PLACE, bytes, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        nvtxRangePop();
        if (rank == 0 && step == 0)
            puts("running");
    }
    MPI_Finalize();
}

/* Fills a status with garbage, because MPICH's probes don't set all of its fields. */
static MPI_Status *soiled(MPI_Status *status)
{
    return memset(status, 0xff, sizeof *status);
}

static void match(char **arguments)
{
    MPI_Request requests[3];
    MPI_Message message;
    MPI_Status status;

    (void)arguments;
    start();
    MPI_Isend(bytes, 100, MPI_CHAR, next, 1, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(bytes, 200, MPI_CHAR, next, 2, MPI_COMM_WORLD, &requests[1]);
    MPI_Mprobe(MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &message, soiled(&status));
    MPI_Mrecv(received, 999, MPI_CHAR, &message, soiled(&status));
    for (int flag = 0; !flag;)
        MPI_Improbe(previous, 2, MPI_COMM_WORLD, &flag, &message, soiled(&status));
    MPI_Imrecv(received, 999, MPI_CHAR, &message, &requests[2]);
    for (int i = 0; i < 3; i++)
        MPI_Wait(&requests[i], soiled(&status));
    MPI_Finalize();
}

/* hang world|copy */
static void hang(char **arguments)
{
    MPI_Comm copy;

    start();
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    if (rank == 1) {
        puts("hanging");
        pause();
    }
    MPI_Allreduce(MPI_IN_PLACE, bytes, 1, MPI_INT, MPI_SUM,
                  strcmp(arguments[0], "copy") ? MPI_COMM_WORLD : copy);
}

int main(int argc, char **argv)
{
    static const struct mode modes[] = {{"known", known}, {"steps", steps}, {"hang", hang},
                                        {"share", share}, {"match", match}, {0}};

    (void)argc;
    return run_mode(modes, argv);
}
