#include "agent/mpi/call.h"

#include "agent/mpi/messages.h"
#include "agent/thread_ring.h"

#define SIGNATURE(name, role, letters) {role, letters},

static struct signature signatures[] = {MPI_FUNCTIONS(SIGNATURE)};

static struct signature *signature_of(enum mpi_function function)
{
    struct signature *signature = &signatures[function];

    if (!atomic_load_explicit(&signature->is_indexed, memory_order_acquire)) {
        for (uint8_t i = 0; signature->letters[i]; i++) {
            if (signature->letters[i] != '.')
                signature->places[signature->letters[i] - 'A'] = (uint8_t)(i + 1);
        }
        signature->is_indexed = true;
    }
    return signature;
}

static void write_record(struct call *call, enum mpi_record_kind kind, uint64_t time,
                         struct mpi_facts facts)
{
    struct mpi_record record = {{.kind = (uint8_t)kind, .domain = call->function, .time = time},
                                facts};
    struct record *room = ring_begin(call->ring, sizeof record, FROM_MPI);

    if (room) {
        memcpy(room, &record, sizeof record);
        ring_commit(call->ring, room, sizeof record);
    }
}

void call_write(struct call *call, enum mpi_record_kind kind, uint64_t time, struct mpi_facts facts)
{
    if (!call->is_begun)
        write_record(call, RECORD_MPI_BEGIN, call->began_at, call->facts);
    call->is_begun = true;
    if (kind != RECORD_MPI_BEGIN)
        write_record(call, kind, time, facts);
}

static bool is_collective(const struct call *call)
{
    return call->signature->role == MPI_MEETS || call->signature->role == MPI_EXCHANGES;
}

static bool find_scope(struct call *call, enum handle_kind kind, uintptr_t handle)
{
    struct handle *scope = &call->communicator;

    if (!(is_collective(call) ? handles_advance : handles_find)(kind, handle, scope))
        return false;
    call->facts.communicator = scope->facts.communicator;
    if (is_collective(call)) {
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

/* Without `may_ask`, that is what a call that never returns is known by. */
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

/* What this rank gives, or for a scatter gets. */
static int64_t count_bytes(const struct call *call)
{
    const struct handle *communicator = &call->communicator;
    bool is_in_place = call_has(call, 'b') && *call_word(call, 'b') == library.in_place;
    bool is_for_each = call->signature->role == MPI_EXCHANGES;
    char type = is_in_place ? 'T' : 't', count = is_in_place ? 'N' : 'n';
    int64_t items = 0;

    /* Between two groups, the arguments of some ranks mean nothing. */
    if (!call_has(call, type) || (call_has(call, 'c') && !call_has(call, 'd') &&
                                  (!communicator->kind || communicator->has_two_sides)))
        return -1;
    if (call_has(call, 'd') && call_integer(call, 'd') < 0)
        return 0;
    if (call_has(call, count)) {
        items = (int64_t)call_integer(call, count) * (is_for_each ? communicator->size : 1);
    } else {
        const int *counts = call_pointer(call, is_in_place ? 'V' : 'v');

        for (int i = 0; i < (is_for_each ? communicator->size : 1); i++)
            items += counts[is_for_each ? i : communicator->own_rank];
    }
    return items > 0 ? items * library_type_bytes(library_handle(*call_word(call, type))) : 0;
}

static void note_success(struct call *call)
{
    find_parties(call, true);
    call->facts.bytes = count_bytes(call);
    messages_note(call);

    uintptr_t made = call_has(call, 'C') ? library_handle_at(call_pointer(call, 'C'), 0) : 0;

    if (made && made != library.no_communicator && !communicator_add(made, true))
        call_note_loss(call);
    if (call_has(call, 'W') && call->communicator.kind &&
        !communicator_add_shared(&call->communicator,
                                 library_handle_at(call_pointer(call, 'W'), 0)))
        call_note_loss(call);
}

static void note_start(struct call *call)
{
    if (library_is_known())
        communicator_add(library.world, true);
    call_write(
        call, RECORD_MPI_STARTED, call->ended_at,
        (struct mpi_facts){library.rank_count, -1, -1, library.rank, (int32_t)library.family});
}

static void forget(const struct call *call)
{
    bool is_request = call_has(call, 'q');

    if (library_is_known() && call->words[0])
        handles_remove(is_request ? HANDLE_REQUEST : HANDLE_COMMUNICATOR,
                       library_handle_at((const void *)call->words[0], 0));
}

int call_trace(enum mpi_function function, mpi_function *real, uintptr_t words[MAX_ARGUMENTS])
{
    struct call call; /* not zeroed, as it is large */
    bool is_known = library_is_known();

    call.function = function;
    call.signature = signature_of(function);
    call.words = words;
    call.is_begun = false;
    call.facts = MPI_NO_FACTS;
    call.communicator.kind = 0;
    if (call.signature->role == MPI_FORGETS)
        forget(&call);
    if (call.signature->role == MPI_FORGETS || !(call.ring = ring_of_this_thread()))
        return call_through(real, words);
    if (is_known) {
        find_shared(&call);
        find_parties(&call, false);
        messages_prepare(&call);
    }
    call.began_at = agent_time();
    if (call.signature->role != MPI_POLLS)
        call_write(&call, RECORD_MPI_BEGIN, call.began_at, call.facts);

    int result = call_through(real, words);
    bool is_quiet =
        call.signature->role == MPI_POLLS && !(is_known && messages_have_moved(&call, result));

    call.ended_at = is_quiet ? 0 : agent_time();
    if (result == 0 && is_known && !is_quiet)
        note_success(&call);
    else if (result == 0 && function != MPI_FUNCTION_Finalize && library_identify())
        note_start(&call);
    if (is_known)
        messages_release(&call, result);
    if (!is_quiet)
        call_write(&call, RECORD_MPI_END, call.ended_at, call.facts);
    return result;
}
