/* A table of the program's communicators and requests. Any thread may call these functions. */
#ifndef KYMOPROF_COLLECTORS_MPI_INSIDE_HANDLES_H
#define KYMOPROF_COLLECTORS_MPI_INSIDE_HANDLES_H

#include "collectors/mpi/inside/library.h"

enum handle_kind {
    HANDLE_COMMUNICATOR = 1,
    HANDLE_REQUEST,
    HANDLE_MESSAGE, /* a message that a probe has matched */
    HANDLE_SHARED,  /* a window or file, which has collectives of its own */
    HANDLE_MEMBERS, /* counts the communicators created with the same members */
};

enum request_purpose {
    REQUEST_RECEIVE,
    REQUEST_RECEIVE_AS_POSTED, /* a receive whose status is wrong, so we use its arguments */
    REQUEST_SEND,
    REQUEST_COLLECTIVE,
};

struct handle {
    uint64_t key;
    uint8_t kind;
    uint8_t purpose; /* of a request */
    bool is_persistent, has_two_sides;
    uint32_t copy_count;    /* of a communicator: how often MPI_Comm_idup has copied it */
    struct mpi_facts facts; /* handles_advance increments `facts.collective` */
    uintptr_t communicator; /* of a request */
    int size, own_rank;     /* of a communicator */
};

/*
 * Adds a handle, or returns false if the table is full. MPI may reuse a request's handle before we
 * see that request end, so a key may appear twice. The older entry is found first.
 */
bool handles_add(const struct handle *handle);
bool handles_find(enum handle_kind kind, uint64_t key, struct handle *found);
/* Finds the handle, and then adds one to its count of collectives. */
bool handles_advance(enum handle_kind kind, uint64_t key, struct handle *found);
/* Overwrites the handle that has the same kind and key, if there is one. */
void handles_replace(const struct handle *handle);
void handles_remove(enum handle_kind kind, uint64_t key);

#endif
