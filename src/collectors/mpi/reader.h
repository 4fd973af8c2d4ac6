/* Turns the records of wire.h into calls and messages. */
#ifndef KYMOPROF_COLLECTORS_MPI_READER_H
#define KYMOPROF_COLLECTORS_MPI_READER_H

#include "record/ring_reader.h"

enum mpi_count {
    MPI_COUNT_CALLS = FIRST_OWN_COUNT,
    MPI_COUNT_MESSAGES,
    MPI_COUNT_OUTSIDE, /* calls outside the capture window */
    MPI_COUNT_UNKNOWN_LIBRARIES,
    MPI_COUNT_LIMIT,
};

extern const struct ring_reader mpi_reader;

#endif
