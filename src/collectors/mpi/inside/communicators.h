/*
 * Gives a communicator the same number on all of its ranks. Nothing is sent, as other ranks may be
 * unrecorded. The number is a hash of the members, and of how many earlier communicators had those
 * members.
 */
#ifndef KYMOPROF_COLLECTORS_MPI_INSIDE_COMMUNICATORS_H
#define KYMOPROF_COLLECTORS_MPI_INSIDE_COMMUNICATORS_H

#include "collectors/mpi/inside/handles.h"

/*
 * Gives a communicator its number. `is_new` is false if we missed its creation. Those get a
 * sequence of their own, as we see them only on the ranks that use them.
 */
bool communicator_add(uintptr_t communicator, bool is_new);
/*
 * Numbers a copy made by MPI_Comm_idup, which can't be queried until its request ends. The number
 * derives from the original's number, as ranks may copy communicators in different orders.
 */
bool communicator_add_copy(const struct handle *communicator, uintptr_t copy);
/* Numbers a window or file that the communicator's latest collective has made. */
bool communicator_add_shared(const struct handle *communicator, uintptr_t shared);
/* Returns the peer's world rank, or a negative number. It may query MPI only with `may_ask`. */
int communicator_world_rank(const struct handle *communicator, int peer, bool may_ask);

#endif
