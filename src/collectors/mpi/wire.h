/* The records of the MPI agent. */
#ifndef KYMOPROF_COLLECTORS_MPI_WIRE_H
#define KYMOPROF_COLLECTORS_MPI_WIRE_H

#include "collectors/mpi/functions.h"
#include "wire/record.h"

enum { FROM_MPI = 0 };

enum mpi_record_kind {
    RECORD_MPI_BEGIN = 64,
    RECORD_MPI_END,
    RECORD_MPI_SENT,
    RECORD_MPI_RECEIVED,
    RECORD_MPI_STARTED, /* `peer` is the rank, `bytes` the rank count, `tag` the family */
    /* From here on, the record is a struct mpi_run. */
    RECORD_MPI_POLLING, /* an open run, updated in place while it is the ring's last record */
    RECORD_MPI_POLLED,  /* a finished run; a RECORD_MPI_POLLING need not precede it */
};

enum mpi_family {
    MPI_FAMILY_UNKNOWN = 1,
    MPI_FAMILY_OPEN_MPI,
    MPI_FAMILY_MPICH,
    MPI_FAMILY_STANDARD
};

/* A field is negative if it is unknown or does not apply. Ranks are those of MPI_COMM_WORLD. */
struct mpi_facts {
    int64_t bytes;
    int64_t communicator; /* an id that all its ranks agree on; 0 for MPI_COMM_WORLD */
    int64_t collective;   /* the number of earlier collectives on the communicator */
    int32_t peer;
    int32_t tag; /* a message's tag; for a collective, its number of ranks */
};

#define MPI_NO_FACTS ((struct mpi_facts){-1, -1, -1, -1, -1})

/* The header's `domain` holds the `enum mpi_function`. */
struct mpi_record {
    struct record header;
    struct mpi_facts facts;
};
_Static_assert(sizeof(struct mpi_record) == 48, "shared between processes");

/* Consecutive polls, summed up. The header has the start time and the latest poll's function. */
struct mpi_run {
    struct record header;
    struct mpi_facts facts; /* of the message that the latest poll found */
    uint64_t ended_at;
    struct mpi_poll_sum {
        uint64_t count;
        uint64_t time; /* time in the polls, without the program's own work between them */
    } sums[MPI_POLL_COUNT];
};
_Static_assert(sizeof(struct mpi_run) == 56 + 16 * MPI_POLL_COUNT, "shared between processes");

#endif
