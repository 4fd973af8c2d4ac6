/* One MPI call. Its arguments are looked up by their letters in collectors/mpi/functions.h. */
#ifndef KYMOPROF_COLLECTORS_MPI_INSIDE_CALL_H
#define KYMOPROF_COLLECTORS_MPI_INSIDE_CALL_H

#include "agent/ring.h"
#include "collectors/mpi/inside/communicators.h"

enum { FEW_REQUESTS = 16, LARGEST_STATUS_BYTES = 32, LETTER_COUNT = 'z' - 'A' + 1 };

struct signature {
    enum mpi_role role;
    bool is_for_each, is_large;
    const char *letters;
    atomic_bool is_indexed;
    _Atomic uint8_t places[LETTER_COUNT]; /* each letter's index in `words` plus 1; or 0 */
};

struct call {
    enum mpi_function function;
    struct signature *signature;
    uintptr_t *words;
    struct ring_header *ring;
    uint64_t began_at, ended_at;
    struct mpi_facts facts;
    struct handle communicator; /* its kind is 0 while it is unknown */

    /* A copy of the requests from before the call, since MPI overwrites those that complete. */
    size_t request_count;
    void *requests;
    struct scratch *scratch; /* space for many requests; NULL if they fit in `room` */
    uint64_t room[FEW_REQUESTS * (1 + LARGEST_STATUS_BYTES / sizeof(uint64_t))];
};

static inline bool call_has(const struct call *call, char letter)
{
    return atomic_load_explicit(&call->signature->places[letter - 'A'], memory_order_relaxed) != 0;
}

static inline uintptr_t *call_word(const struct call *call, char letter)
{
    return &call->words[atomic_load_explicit(&call->signature->places[letter - 'A'],
                                             memory_order_relaxed) -
                        1];
}

static inline int call_integer(const struct call *call, char letter)
{
    return (int)*call_word(call, letter);
}

static inline void *call_pointer(const struct call *call, char letter)
{
    return (void *)*call_word(call, letter);
}

static inline void call_note_loss(struct call *call)
{
    atomic_fetch_add_explicit(&call->ring->dropped_records[FROM_MPI], 1, memory_order_relaxed);
}

/* Makes the call, and records it. */
int call_trace(enum mpi_function function, mpi_function *real, uintptr_t words[MAX_ARGUMENTS]);
void call_write(struct call *call, enum mpi_record_kind kind, uint64_t time,
                struct mpi_facts facts);

/* messages.c */
/* Runs before the call. Copies its requests, and supplies statuses if the program passed none. */
void messages_prepare(struct call *call);
/* Whether a poll that returned no error has ended a request or matched a message. */
bool messages_have_moved(const struct call *call);
/* Records the messages that a successful call sent or received, and tracks its requests. */
void messages_note(struct call *call);
void messages_release(struct call *call, int result);

/* polls.c */
/* Call it at the first call of MPI, so that the clock's rate is known by the first poll. */
void polls_prepare(void);
/* Adds a poll that found nothing to the thread's run of polls, starting a run if need be. */
void polls_add(const struct call *call);
/* Counts a successful poll, and moves the open run out of the ring into `run`. */
void polls_take_run(const struct call *call, struct mpi_run *run);
/* Writes the run from polls_take_run as ended, with the facts of its last poll. */
void polls_end_taken_run(const struct call *call, struct mpi_run *run);
/* Ends the thread's run of polls, if any. Call it before writing any other record. */
void polls_end_run(struct ring_header *ring);

static inline int call_through(mpi_function *real, const uintptr_t *words)
{
    return real(words[0], words[1], words[2], words[3], words[4], words[5], words[6], words[7],
                words[8], words[9], words[10], words[11], words[12], words[13]);
}

#endif
