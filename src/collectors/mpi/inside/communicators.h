/*
 * Gives a communicator the same number on all of its ranks. Nothing is sent, as other ranks may be
 * unrecorded. The number is a hash of the members, and of how many earlier communicators had those
 * members.
 */
#ifndef KYMOPROF_COLLECTORS_MPI_INSIDE_COMMUNICATORS_H
#define KYMOPROF_COLLECTORS_MPI_INSIDE_COMMUNICATORS_H

#include "collectors/mpi/inside/handles.h"

/*
 * A communicator that is first seen in use, and not at its creation, is counted separately, as some
 * ranks may never use it.
 */
bool communicator_add(uintptr_t communicator, bool is_new);
/*
 * For MPI_Comm_idup, whose copy can't be asked about yet. The number follows from the original's,
 * as ranks may copy different communicators in different orders.
 */
bool communicator_add_copy(const struct handle *communicator, uintptr_t copy);
/* For a window or file that the communicator's latest collective has made. */
bool communicator_add_shared(const struct handle *communicator, uintptr_t shared);
/*
 * The peer's rank in the world, or a negative number. Without `may_ask`, only cached answers are
 * used.
 */
int communicator_world_rank(const struct handle *communicator, int peer, bool may_ask);

#endif
