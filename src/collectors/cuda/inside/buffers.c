#include "collectors/cuda/inside/buffers.h"

#include <stdlib.h>

#include "agent/ticker.h"
#include "collectors/cuda/inside/activity.h"
#include "collectors/cuda/inside/calls.h"
#include "collectors/cuda/inside/system.h"

enum {
    SMALLEST_BYTES = 64 << 10, /* holds 256 launches; no smaller size has run on hardware */
    /* NVIDIA's advised minimum. A graph launch that overflows a smaller buffer is untested. */
    SMALLEST_WITH_GRAPHS_BYTES = 1 << 20,
    LARGEST_BYTES = 4 << 20,
    FASTEST_GROWTH = 4,
    PACE_BITS = 8,
    /* Each thread that calls CUDA has a buffer. */
    MAX_BUFFERS = 8192,
    /* Spares for when malloc fails. They hold 30,000 launches, enough until a tick ends tracing. */
    SPARE_BUFFERS = 8,
};

static struct buffer {
    _Atomic int64_t lent_ns; /* 0 while it is free */
    _Atomic(uint8_t *) bytes;
    size_t capacity;
    _Atomic size_t lent_bytes;
} buffers[SPARE_BUFFERS + MAX_BUFFERS];

/*
 * When each thread last asked for a buffer, and the size that it got. Threads can share a slot,
 * which only makes their buffers larger.
 */
static struct pace {
    _Atomic int64_t asked_ns, size_bytes;
} paces[1 << PACE_BITS];

static _Atomic uint32_t buffers_used;
static _Atomic uint64_t last_serial;
static _Atomic int64_t last_return_ns;
static atomic_bool are_written_off, is_out_of_memory;

static void report(uint64_t dropped)
{
    /* Take the serial before the scan, so that the highest serial goes with the newest state. */
    struct wire_backlog backlog = {.serial = ++last_serial, .dropped = dropped};

    for (uint32_t i = 0; !are_written_off && i < buffers_used; i++) {
        int64_t lent_ns = buffers[i].lent_ns;

        if (lent_ns && (!backlog.held_since_ns || lent_ns < backlog.held_since_ns))
            backlog.held_since_ns = lent_ns;
    }
    device_emit(RECORD_BACKLOG, API_CUDA, &backlog, NO_NAME);
}

static struct buffer *claim(uint32_t first, uint32_t count)
{
    for (uint32_t i = first; i < first + count; i++) {
        int64_t is_free = 0;
        uint32_t used = buffers_used;

        if (buffers[i].lent_ns ||
            !atomic_compare_exchange_strong(&buffers[i].lent_ns, &is_free, agent_monotonic_ns()))
            continue;
        while (used <= i && !atomic_compare_exchange_weak(&buffers_used, &used, i + 1))
            continue;
        return &buffers[i];
    }
    return NULL;
}

/*
 * CUPTI keeps a buffer that has an unfinished kernel until the buffer is full, and a busy GPU
 * always has an unfinished kernel. To get records in time, we size each buffer to fill in half a
 * tick.
 */
static size_t choose_size(int64_t smallest)
{
    struct pace *pace = &paces[agent_thread_slot(PACE_BITS)];
    int64_t now_ns = agent_monotonic_ns(), lasted_ns = now_ns - pace->asked_ns;
    int64_t size = lasted_ns > TICK_NS / 2 / FASTEST_GROWTH
                       ? pace->size_bytes * (TICK_NS / 2) / lasted_ns
                       : pace->size_bytes * FASTEST_GROWTH;

    size = size < smallest ? smallest : size;
    size = size > LARGEST_BYTES ? LARGEST_BYTES : size / 8 * 8;
    pace->asked_ns = now_ns;
    pace->size_bytes = size;
    return (size_t)size;
}

/* Uses malloc, as a profiler that takes CUPTI over unnoticed may call free on our buffers. */
static void make_room(struct buffer *buffer, size_t size)
{
    uint8_t *larger = buffer->capacity < size ? malloc(size) : NULL;

    if (larger) {
        free(atomic_exchange(&buffer->bytes, larger));
        buffer->capacity = size;
    }
}

/* Allocates the spare buffers. Before 12.9, CUPTI can crash if we have no buffer to give it. */
bool buffers_prepare(void)
{
    for (size_t i = 0; cupti.version < CUPTI_12_9 && i < SPARE_BUFFERS; i++) {
        make_room(&buffers[i], SMALLEST_WITH_GRAPHS_BYTES);
        if (!buffers[i].bytes)
            return false;
    }
    return true;
}

static struct buffer *claim_with_room(size_t wanted, size_t smallest)
{
    struct buffer *buffer = claim(SPARE_BUFFERS, MAX_BUFFERS);
    size_t allocated = smallest;

    while (allocated < wanted)
        allocated *= 2;
    if (buffer)
        make_room(buffer, allocated);
    if (buffer && buffer->capacity >= smallest)
        return buffer;
    if (buffer)
        buffer->lent_ns = 0;
    if (!buffers[0].bytes)
        return NULL;
    is_out_of_memory = true;
    return claim(0, SPARE_BUFFERS);
}

void buffers_lend(uint8_t **bytes, size_t *size, size_t *max_records)
{
    struct caller_state caller = agent_save_caller();
    size_t smallest = calls_may_use_graphs() ? SMALLEST_WITH_GRAPHS_BYTES : SMALLEST_BYTES;
    size_t wanted = choose_size((int64_t)smallest);
    struct buffer *buffer = claim_with_room(wanted, smallest);

    /* If we give CUPTI no buffer, it drops records and counts them. */
    *bytes = buffer ? buffer->bytes : NULL;
    *size = !buffer                                          ? 0
            : wanted < buffer->capacity && !is_out_of_memory ? wanted
                                                             : buffer->capacity;
    /* Set no limit: with a limit, CUPTI 13.0 made a graph launch fault on an H100 (error 719). */
    *max_records = 0;
    if (buffer) {
        buffer->lent_bytes = *size;
        memset(*bytes, 0, sizeof(CUpti_Activity));
        report(0);
    }
    agent_restore_caller(caller);
}

/* Reading CUPTI's count of dropped records resets it, so we don't read it during a pause. */
static uint64_t take_dropped(CUcontext context, uint32_t stream)
{
    size_t dropped = 0;

    if (!are_written_off)
        cupti.ActivityGetNumDroppedRecords(context, stream, &dropped);
    return dropped;
}

bool buffers_take_back(CUcontext context, uint32_t stream, uint8_t *bytes, size_t filled)
{
    struct buffer *buffer = buffers, *end = buffers + buffers_used;

    while (buffer < end && !(buffer->bytes == bytes && buffer->lent_ns))
        buffer++;
    if (buffer == end)
        return false;

    struct caller_state caller = agent_save_caller();

    if (filled > 0)
        activity_emit(bytes, filled);
    last_return_ns = agent_monotonic_ns();
    buffer->lent_ns = 0;
    report(take_dropped(context, stream));
    agent_restore_caller(caller);
    return true;
}

bool buffers_are_out_of_memory(void)
{
    return is_out_of_memory;
}

void buffers_report(void)
{
    report(take_dropped(NULL, 0));
}

bool buffers_are_lent(void)
{
    for (uint32_t i = 0; i < buffers_used; i++) {
        if (buffers[i].lent_ns)
            return true;
    }
    return false;
}

bool buffers_are_too_small(void)
{
    for (uint32_t i = 0; i < buffers_used; i++) {
        if (buffers[i].lent_ns && buffers[i].lent_bytes < SMALLEST_WITH_GRAPHS_BYTES)
            return true;
    }
    return false;
}

bool buffers_were_lent_since(int64_t time_ns)
{
    return buffers_are_lent() || last_return_ns >= time_ns;
}

bool buffers_were_lost(int64_t flush_ns)
{
    for (uint32_t i = 0; i < buffers_used; i++) {
        const uint8_t *bytes = buffers[i].bytes;
        int64_t lent_ns = buffers[i].lent_ns;

        if (lent_ns && lent_ns < flush_ns && bytes && system_was_written(bytes))
            return true;
    }
    return false;
}

void buffers_write_off(bool are_unwanted)
{
    uint64_t dropped = take_dropped(NULL, 0);

    are_written_off = are_unwanted;
    report(dropped);
}
