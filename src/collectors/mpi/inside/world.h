/*
 * Peers are recorded by their rank in MPI_COMM_WORLD. A program that has only sessions can't use
 * that communicator, and gets the same ranks from the process set mpi://WORLD.
 */
#ifndef KYMOPROF_COLLECTORS_MPI_INSIDE_WORLD_H
#define KYMOPROF_COLLECTORS_MPI_INSIDE_WORLD_H

#include "collectors/mpi/inside/library.h"

struct group {
    int size, own_rank;
    bool has_two_sides;   /* true for an intercommunicator */
    uint64_t fingerprint; /* a hash of the group's members */
};

/* Sets whether MPI_COMM_WORLD can be used from now on. */
void world_set_usable(bool is_usable);
/* Add a session after MPI has made it, and remove it before MPI ends it. */
void world_add_session(uintptr_t session);
void world_remove_session(uintptr_t session);

/* Gives this process's rank and the number of ranks. Leaves them unchanged if MPI can't tell. */
void world_find_self(int *rank, int *rank_count);
/* Returns the peer's rank in MPI_COMM_WORLD, or a negative number. */
int world_rank(uintptr_t communicator, int peer);
struct group world_group(uintptr_t communicator);

#endif
