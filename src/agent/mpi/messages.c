#include "agent/mpi/messages.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __i386__
#undef SYS_mmap
#define SYS_mmap SYS_mmap2
#endif

struct scratch {
    size_t size_bytes;
    uint64_t words[];
};

/* Kept between calls, as a program may poll many requests in a tight loop. */
static _Atomic(struct scratch *) spare_scratch;

static bool ends_requests(const struct call *call)
{
    return call->signature->role == MPI_COMPLETES || call->signature->role == MPI_POLLS;
}

static size_t count_requests(const struct call *call)
{
    int count = call_has(call, 'k') ? call_integer(call, 'k') : 1;

    return count > 0 && call_pointer(call, 'q') ? (size_t)count : 0;
}

static void free_scratch(struct scratch *scratch)
{
    if (scratch)
        syscall(SYS_munmap, scratch, scratch->size_bytes);
}

/* By system call, as the heap's hooks would count a mapping as the program's. */
static bool make_room(struct call *call)
{
    size_t size = call->request_count * (sizeof(uint64_t) + LARGEST_STATUS_BYTES);

    if (size <= sizeof call->room)
        return true;

    struct scratch *scratch = atomic_exchange(&spare_scratch, NULL);

    if (!scratch || scratch->size_bytes < sizeof *scratch + size) {
        struct caller_state caller = agent_save_caller();
        long address = syscall(SYS_mmap, NULL, 2 * size, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);

        free_scratch(scratch);
        agent_restore_caller(caller);
        if (address == -1)
            return false;
        scratch = (struct scratch *)address;
        scratch->size_bytes = 2 * size;
    }
    call->scratch = scratch;
    call->requests = scratch->words;
    return true;
}

void messages_prepare(struct call *call)
{
    call->requests = call->room;
    call->scratch = NULL;
    call->request_count = ends_requests(call) ? count_requests(call) : 0;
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

bool messages_have_moved(const struct call *call, int result)
{
    struct handle request;

    for (size_t i = 0, count = result == 0 ? count_ended(call) : 0; i < count; i++) {
        size_t index = index_of_ended(call, i);

        if (has_vanished(call, index) ||
            (handles_find(HANDLE_REQUEST, library_handle_at(call->requests, index), &request) &&
             !request.is_send && library_read_status(call_pointer(call, 'u'), i).peer >= 0))
            return true;
    }
    return false;
}

/* `expected` has the communicator, and the peer unless any would do. Returns what came. */
static struct mpi_facts note_received(struct call *call, const struct handle *expected,
                                      size_t place)
{
    struct mpi_facts message = library_read_status(call_pointer(call, 'u'), place);
    struct handle communicator;

    if (message.peer < 0)
        return MPI_NO_FACTS;
    message.communicator = expected->facts.communicator;
    /* The communicator may have been freed while the request waited. */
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
        if (!request.is_send)
            add_to_call(call, note_received(call, &request, i));
    }
}

static void note_activated(struct call *call)
{
    struct handle request;

    for (size_t i = 0; i < count_requests(call); i++) {
        if (handles_find(HANDLE_REQUEST, library_handle_at(call_pointer(call, 'q'), i), &request) &&
            request.is_send) {
            call_write(call, RECORD_MPI_SENT, call->began_at, request.facts);
            add_to_call(call, request.facts);
        }
    }
}

static void note_posted(struct call *call)
{
    struct handle request = {
        .kind = HANDLE_REQUEST,
        .is_send = call_has(call, 'd'),
        .is_persistent = call->signature->role == MPI_PREPARES,
        .facts = call->facts,
        .communicator = library_handle(*call_word(call, 'c')),
    };
    bool is_to_nobody = request.is_send && call_integer(call, 'd') < 0;

    request.facts.tag = request.is_send ? call_integer(call, 'g') : -1;
    if (call_has(call, 'q')) {
        request.key = library_handle_at(call_pointer(call, 'q'), 0);
        if (!is_to_nobody && !handles_add(&request))
            call_note_loss(call);
        return;
    }
    if (request.is_send && !is_to_nobody)
        call_write(call, RECORD_MPI_SENT, call->began_at, request.facts);
    if (!call_has(call, 'u'))
        return;
    request.facts.peer = -1;

    struct mpi_facts message = note_received(call, &request, 0);

    if (!request.is_send)
        add_to_call(call, message);
}

void messages_note(struct call *call)
{
    enum mpi_role role = call->signature->role;

    if (ends_requests(call))
        note_ended(call);
    else if (role == MPI_ACTIVATES)
        note_activated(call);
    else if (role == MPI_TRANSFERS || role == MPI_PREPARES)
        note_posted(call);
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
