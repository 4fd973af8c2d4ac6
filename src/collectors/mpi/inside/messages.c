/* A message's send time is its call's start. Its receive time is the completing call's end. */
#include "collectors/mpi/inside/call.h"

#include "agent/hooking/memory.h"

struct scratch {
    size_t size_bytes;
    uint64_t words[];
};

/* Kept between calls, as a program may poll many requests in a tight loop. */
static _Atomic(struct scratch *) spare_scratch;

static size_t count_requests(const struct call *call)
{
    int count = call_has(call, 'k') ? call_integer(call, 'k') : 1;

    return count > 0 && call_pointer(call, 'q') ? (size_t)count : 0;
}

static void free_scratch(struct scratch *scratch)
{
    memory_release(scratch, scratch ? scratch->size_bytes : 0);
}

/* Avoids malloc, as the heap's hooks would count the memory as the program's. */
static bool make_room(struct call *call)
{
    size_t size = call->request_count * (sizeof(uint64_t) + LARGEST_STATUS_BYTES);

    if (size <= sizeof call->room)
        return true;

    struct scratch *scratch = atomic_exchange(&spare_scratch, NULL);

    if (!scratch || scratch->size_bytes < sizeof *scratch + size) {
        PROTECT_ERRNO;

        free_scratch(scratch);
        if (!(scratch = memory_reserve(2 * size)))
            return false;
        scratch->size_bytes = 2 * size;
    }
    call->scratch = scratch;
    call->requests = scratch->words;
    return true;
}

/* Looks up a probed message before the call, as MPI overwrites its handle and may reuse it. */
static void take_matched(struct call *call)
{
    struct handle matched;

    if (call_pointer(call, 'm') &&
        handles_find(HANDLE_MESSAGE, library_handle_at(call_pointer(call, 'm'), 0), &matched)) {
        handles_remove(HANDLE_MESSAGE, matched.key);
        call->facts = matched.facts;
    }
}

void messages_prepare(struct call *call)
{
    if (call_has(call, 'm'))
        take_matched(call);
    call->requests = call->room;
    call->scratch = NULL;
    call->request_count = call->signature->role == MPI_COMPLETES ? count_requests(call) : 0;
    if (!make_room(call)) {
        call->request_count = 0;
        call_note_loss(call);
        return;
    }
    if (call->request_count > 0)
        memcpy(call->requests, call_pointer(call, 'q'), call->request_count * library.handle_bytes);
    if (call_has(call, 'u') && *call_word(call, 'u') == library.no_status)
        *call_word(call, 'u') = (uintptr_t)((uint64_t *)call->requests + call->request_count);
}

/* How many statuses the call has filled. */
static size_t count_ended(const struct call *call)
{
    if (call->request_count == 0 || (call_has(call, 'f') && !*(const int *)call_pointer(call, 'f')))
        return 0;
    if (call_has(call, 'i'))
        return *(const int *)call_pointer(call, 'i') >= 0;

    int count =
        call_has(call, 'o') ? *(const int *)call_pointer(call, 'o') : (int)call->request_count;

    return count > 0 ? (size_t)count : 0;
}

static size_t index_of_ended(const struct call *call, size_t place)
{
    if (!call_has(call, 'i') && !call_has(call, 'I'))
        return place;
    return (size_t)((const int *)call_pointer(call, call_has(call, 'i') ? 'i' : 'I'))[place];
}

static bool has_vanished(const struct call *call, size_t index)
{
    return library_handle_at(call->requests, index) !=
           library_handle_at(call_pointer(call, 'q'), index);
}

bool messages_have_moved(const struct call *call)
{
    struct handle request;

    if (call->signature->role == MPI_MATCHES)
        return *(const int *)call_pointer(call, 'f');
    for (size_t i = 0, count = count_ended(call); i < count; i++) {
        size_t index = index_of_ended(call, i);

        if (has_vanished(call, index) ||
            (handles_find(HANDLE_REQUEST, library_handle_at(call->requests, index), &request) &&
             request.purpose == REQUEST_RECEIVE &&
             library_read_status(call_pointer(call, 'u'), i).peer >= 0))
            return true;
    }
    return false;
}

/* Records and returns a received message. `expected` has its communicator, and maybe its peer. */
static struct mpi_facts note_received(struct call *call, const struct handle *expected,
                                      size_t place)
{
    struct mpi_facts message = library_read_status(call_pointer(call, 'u'), place);
    struct handle communicator;

    if (message.peer < 0)
        return MPI_NO_FACTS;
    message.communicator = expected->facts.communicator;
    /* Compare the numbers too, as the handle may have been freed and reused since the request. */
    if (expected->facts.peer < 0 &&
        handles_find(HANDLE_COMMUNICATOR, expected->communicator, &communicator) &&
        communicator.facts.communicator == message.communicator)
        message.peer = communicator_world_rank(&communicator, message.peer, true);
    else
        message.peer = expected->facts.peer;
    call_write(call, RECORD_MPI_RECEIVED, call->ended_at, message);
    return message;
}

static void add_to_call(struct call *call, struct mpi_facts message)
{
    bool is_first = call->facts.bytes < 0;

    if (message.bytes < 0)
        return;
    call->facts.peer = is_first || call->facts.peer == message.peer ? message.peer : -1;
    call->facts.bytes = (is_first ? 0 : call->facts.bytes) + message.bytes;
}

static void note_ended(struct call *call)
{
    struct handle request;

    for (size_t i = 0, count = count_ended(call); i < count; i++) {
        if (!handles_find(HANDLE_REQUEST,
                          library_handle_at(call->requests, index_of_ended(call, i)), &request))
            continue;
        if (!request.is_persistent)
            handles_remove(HANDLE_REQUEST, request.key);
        if (request.purpose == REQUEST_RECEIVE)
            add_to_call(call, note_received(call, &request, i));
        else if (request.purpose == REQUEST_RECEIVE_AS_POSTED)
            call_write(call, RECORD_MPI_RECEIVED, call->ended_at, request.facts);
    }
}

static void note_activated(struct call *call)
{
    struct handle request;

    for (size_t i = 0; i < count_requests(call); i++) {
        if (!handles_find(HANDLE_REQUEST, library_handle_at(call_pointer(call, 'q'), i), &request))
            continue;
        if (request.purpose == REQUEST_SEND)
            call_write(call, RECORD_MPI_SENT, call->began_at, request.facts);
        add_to_call(call, request.facts);
    }
}

static bool sends(const struct call *call)
{
    return call_has(call, 'd') && call_integer(call, 'd') >= 0;
}

static bool receives(const struct call *call)
{
    return call_has(call, 'm') ||
           (call_has(call, 's') && call_integer(call, 's') != library.no_process);
}

static struct handle sending(const struct call *call)
{
    struct handle request = {.kind = HANDLE_REQUEST, .purpose = REQUEST_SEND, .facts = call->facts};

    request.facts.tag = call_integer(call, 'g');
    return request;
}

static struct handle receiving(const struct call *call)
{
    struct handle request = {
        .kind = HANDLE_REQUEST, .purpose = REQUEST_RECEIVE, .facts = call->facts};

    request.facts.bytes = -1;
    if (call_has(call, 'c'))
        request.communicator = library_handle(*call_word(call, 'c'));
    /* In a call that also sends, `call->facts.peer` is the destination and not the source. */
    if (call_has(call, 'd'))
        request.facts.peer =
            call->communicator.kind
                ? communicator_world_rank(&call->communicator, call_integer(call, 's'), true)
                : -1;
    /* MPICH, up to 5.0 at least, ends MPI_Isendrecv with the status of some earlier request. */
    if (call_has(call, 'h') && library.family != MPI_FAMILY_OPEN_MPI) {
        request.purpose = REQUEST_RECEIVE_AS_POSTED;
        request.facts.tag = call_integer(call, 'h');
    }
    return request;
}

static void add_request(struct call *call, struct handle request)
{
    request.key = library_handle_at(call_pointer(call, 'q'), 0);
    request.is_persistent = call->signature->role == MPI_PREPARES;
    if (!handles_add(&request))
        call_note_loss(call);
}

static void note_transfer(struct call *call)
{
    if (sends(call))
        call_write(call, RECORD_MPI_SENT, call->began_at, sending(call).facts);
    if (!receives(call))
        return;

    struct handle request = receiving(call);

    if (call_has(call, 'q')) {
        add_request(call, request);
        return;
    }

    struct mpi_facts message = note_received(call, &request, 0);

    if (!call_has(call, 'd'))
        add_to_call(call, message);
}

/* The bytes of a persistent request are counted each time that it is started, and not here. */
static void note_prepared(struct call *call)
{
    if (sends(call))
        add_request(call, sending(call));
    else if (receives(call))
        add_request(call, receiving(call));
    else if (!call_has(call, 'd') && !call_has(call, 's'))
        add_request(call, (struct handle){.kind = HANDLE_REQUEST,
                                          .purpose = REQUEST_COLLECTIVE,
                                          .facts = call->facts});
    call->facts.bytes = -1;
}

/* Remembers a probed message's communicator and source, as MPI_Mrecv is given neither. */
static void note_matched(struct call *call)
{
    /* Only the source is read, as MPICH's probes leave the "cancelled" bit uninitialised. */
    int source = *(const int *)(*call_word(call, 'u') + library.source_offset);

    if (source < 0 || !call->communicator.kind)
        return;
    call->facts.peer = communicator_world_rank(&call->communicator, source, true);
    if (!handles_add(&(struct handle){.key = library_handle_at(call_pointer(call, 'M'), 0),
                                      .kind = HANDLE_MESSAGE,
                                      .facts = call->facts}))
        call_note_loss(call);
}

void messages_note(struct call *call)
{
    enum mpi_role role = call->signature->role;

    if (role == MPI_COMPLETES)
        note_ended(call);
    else if (role == MPI_ACTIVATES)
        note_activated(call);
    else if (role == MPI_TRANSFERS)
        note_transfer(call);
    else if (role == MPI_PREPARES)
        note_prepared(call);
    else if (role == MPI_MATCHES)
        note_matched(call);
}

void messages_release(struct call *call, int result)
{
    for (size_t i = 0; result != 0 && i < call->request_count; i++) {
        if (has_vanished(call, i))
            handles_remove(HANDLE_REQUEST, library_handle_at(call->requests, i));
    }
    if (call->scratch)
        free_scratch(atomic_exchange(&spare_scratch, call->scratch));
}
