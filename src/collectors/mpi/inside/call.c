#include "collectors/mpi/inside/call.h"

#include "agent/thread_ring.h"
#include "collectors/mpi/inside/world.h"

#define SIGNATURE(name, role, letters)                                                             \
    {(role)&MPI_ROLE_MASK, ((role)&MPI_FOR_EACH) != 0, ((role)&MPI_LARGE) != 0, letters},

static struct signature signatures[] = {MPI_FUNCTIONS(SIGNATURE)};

static size_t words_of(const struct signature *signature, char letter)
{
    bool is_count = letter == 'n' || letter == 'N' || letter == 'z';

    return letter == 'O' || (is_count && signature->is_large) ? sizeof(int64_t) / sizeof(uintptr_t)
                                                              : 1;
}

static struct signature *signature_of(enum mpi_function function)
{
    struct signature *signature = &signatures[function];

    if (!atomic_load_explicit(&signature->is_indexed, memory_order_acquire)) {
        size_t place = 1;

        for (const char *letter = signature->letters; *letter; letter++) {
            if (*letter != '.')
                signature->places[*letter - 'A'] = (uint8_t)place;
            place += words_of(signature, *letter);
        }
        signature->is_indexed = true;
    }
    return signature;
}

void call_write(struct call *call, enum mpi_record_kind kind, uint64_t time, struct mpi_facts facts)
{
    struct mpi_record record = {{.kind = (uint8_t)kind, .domain = call->function, .time = time},
                                facts};

    ring_write(call->ring, &record, sizeof record, FROM_MPI);
}

static bool find_scope(struct call *call, enum handle_kind kind, uintptr_t handle)
{
    struct handle *scope = &call->communicator;
    bool is_collective = call->signature->role == MPI_MEETS;

    if (!(is_collective ? handles_advance : handles_find)(kind, handle, scope))
        return false;
    call->facts.communicator = scope->facts.communicator;
    if (is_collective) {
        call->facts.collective = scope->facts.collective;
        call->facts.tag = scope->has_two_sides ? -1 : scope->size;
    }
    return true;
}

static void find_shared(struct call *call)
{
    if (call_has(call, 'w'))
        find_scope(call, HANDLE_SHARED, library_handle(*call_word(call, 'w')));
    else if (call_has(call, 'x') && call_pointer(call, 'x') &&
             find_scope(call, HANDLE_SHARED, library_handle_at(call_pointer(call, 'x'), 0)))
        handles_remove(HANDLE_SHARED, call->communicator.key);
}

/* Finds the call's communicator and peer. It may query MPI only if `may_ask` is set. */
static void find_parties(struct call *call, bool may_ask)
{
    if (!call_has(call, 'c'))
        return;

    uintptr_t handle = library_handle(*call_word(call, 'c'));

    if (!call->communicator.kind && !find_scope(call, HANDLE_COMMUNICATOR, handle) && may_ask &&
        !(communicator_add(handle, false) && find_scope(call, HANDLE_COMMUNICATOR, handle)))
        call_note_loss(call);
    for (const char *letter = "dsr"; call->communicator.kind && *letter; letter++) {
        if (call_has(call, *letter)) {
            call->facts.peer =
                communicator_world_rank(&call->communicator, call_integer(call, *letter), may_ask);
            return;
        }
    }
}

static int64_t count_at(const struct call *call, const void *counts, int index)
{
    int64_t large;

    if (!call->signature->is_large)
        return ((const int *)counts)[index];
    memcpy(&large, (const char *)counts + (size_t)index * sizeof large, sizeof large);
    return large;
}

static int64_t count_argument(const struct call *call, char letter)
{
    return call->signature->is_large ? count_at(call, call_word(call, letter), 0)
                                     : call_integer(call, letter);
}

/* Returns the bytes that this rank sends, or receives in a scatter; -1 if they are unknown. */
static int64_t count_bytes(const struct call *call)
{
    const struct handle *communicator = &call->communicator;
    bool is_in_place = call_has(call, 'b') && *call_word(call, 'b') == library.in_place;
    bool is_for_each = call->signature->is_for_each;
    char type = is_in_place ? 'T' : 't', count = is_in_place ? 'N' : 'n';
    int64_t items = 0;

    /* On an intercommunicator, some ranks may pass garbage for the arguments that MPI ignores. */
    if (!call_has(call, type) || (call_has(call, 'c') && !call_has(call, 'd') &&
                                  (!communicator->kind || communicator->has_two_sides)))
        return -1;
    if (call_has(call, 'd') && call_integer(call, 'd') < 0)
        return 0;
    if (call_has(call, count)) {
        items = count_argument(call, count) * (is_for_each ? communicator->size : 1) *
                (call_has(call, 'p') ? call_integer(call, 'p') : 1);
    } else {
        const void *counts = call_pointer(call, is_in_place ? 'V' : 'v');

        for (int i = 0; i < (is_for_each ? communicator->size : 1); i++)
            items += count_at(call, counts, is_for_each ? i : communicator->own_rank);
    }
    return items > 0 ? items * library_type_bytes(library_handle(*call_word(call, type))) : 0;
}

static bool add_communicator(const struct call *call)
{
    uintptr_t made = library_handle_at(call_pointer(call, 'C'), 0);

    if (!made || made == library.no_communicator)
        return true;
    if (call->signature->role == MPI_COPIES)
        return call->communicator.kind && communicator_add_copy(&call->communicator, made);
    return communicator_add(made, true);
}

static void note_success(struct call *call)
{
    find_parties(call, true);
    call->facts.bytes = count_bytes(call);
    messages_note(call);
    if (call_has(call, 'C') && !add_communicator(call))
        call_note_loss(call);
    if (call_has(call, 'W') && call->communicator.kind &&
        !communicator_add_shared(&call->communicator,
                                 library_handle_at(call_pointer(call, 'W'), 0)))
        call_note_loss(call);
}

static void open_world(const struct call *call)
{
    if (call->function == MPI_FUNCTION_Session_init) {
        world_add_session(library_handle_at(call_pointer(call, 'S'), 0));
    } else {
        world_set_usable(true);
        communicator_add(library.world, true);
    }
}

static void close_world(const struct call *call)
{
    if (call->function == MPI_FUNCTION_Finalize)
        world_set_usable(false);
    else if (call->function == MPI_FUNCTION_Session_finalize && call_pointer(call, 'S'))
        world_remove_session(library_handle_at(call_pointer(call, 'S'), 0));
}

/* Sends the rank after the first call that succeeds. We may miss MPI_Init, so any call counts. */
static void note_start(struct call *call)
{
    int rank = -1, rank_count = -1;

    if (call->function == MPI_FUNCTION_Finalize ||
        !library_identify(call->function == MPI_FUNCTION_Session_init))
        return;
    if (library_is_known()) {
        open_world(call);
        world_find_self(&rank, &rank_count);
    }
    polls_end_run(call->ring);
    call_write(call, RECORD_MPI_STARTED, call->ended_at,
               (struct mpi_facts){rank_count, -1, -1, rank, (int32_t)library.family});
}

static void forget(const struct call *call)
{
    if (library_is_known() && call->words[0])
        handles_remove(call_has(call, 'q') ? HANDLE_REQUEST : HANDLE_COMMUNICATOR,
                       library_handle_at((const void *)call->words[0], 0));
}

static int trace_poll(struct call *call, mpi_function *real)
{
    bool is_known = library_is_known();

    call->began_at = agent_time();
    if (is_known)
        messages_prepare(call);

    int result = call_through(real, call->words);
    bool has_found = is_known && result == 0 && messages_have_moved(call);

    call->ended_at = agent_time();
    if (has_found) {
        struct mpi_run run;

        polls_take_run(call, &run);
        note_success(call);
        polls_end_taken_run(call, &run);
    } else {
        polls_add(call);
    }
    if (is_known)
        messages_release(call, result);
    else if (result == 0)
        note_start(call);
    return result;
}

static int trace_single(struct call *call, mpi_function *real)
{
    bool is_known = library_is_known();

    polls_end_run(call->ring);
    if (is_known) {
        find_shared(call);
        find_parties(call, false);
        messages_prepare(call);
    }
    call->began_at = agent_time();
    call_write(call, RECORD_MPI_BEGIN, call->began_at, call->facts);

    int result = call_through(real, call->words);

    call->ended_at = agent_time();
    if (result == 0 && !is_known)
        note_start(call);
    else if (result == 0 &&
             (call->function == MPI_FUNCTION_Init || call->function == MPI_FUNCTION_Init_thread ||
              call->function == MPI_FUNCTION_Session_init))
        open_world(call);
    else if (result == 0)
        note_success(call);
    if (is_known)
        messages_release(call, result);
    call_write(call, RECORD_MPI_END, call->ended_at, call->facts);
    return result;
}

int call_trace(enum mpi_function function, mpi_function *real, uintptr_t words[MAX_ARGUMENTS])
{
    struct call call; /* not zeroed, as it is large */

    call.function = function;
    call.signature = signature_of(function);
    call.words = words;
    call.facts = MPI_NO_FACTS;
    call.communicator.kind = 0;
    /* Update our handles before looking for a ring, as a thread without one must do so too. */
    if (library_is_known())
        close_world(&call);
    if (call.signature->role == MPI_FORGETS)
        forget(&call);
    if (call.signature->role == MPI_FORGETS || !(call.ring = ring_of_this_thread()))
        return call_through(real, words);
    return (unsigned)function < MPI_POLL_COUNT ? trace_poll(&call, real)
                                               : trace_single(&call, real);
}
