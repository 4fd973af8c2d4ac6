#include "agent/cuda/buffers.h"

#include <stdlib.h>

#include "agent/cuda/activity.h"
#include "agent/cuda/system.h"
#include "agent/ticker.h"

enum {
    SMALLEST_BYTES = 64 << 10, /* 256 launches; the least that has run on hardware */
    LARGEST_BYTES = 4 << 20,
    FASTEST_GROWTH = 4,
    PACE_BITS = 8,
    /* From CUPTI 13, each thread that calls CUDA has one. */
    MAX_BUFFERS = 8192,
};

static struct buffer {
    _Atomic int64_t lent_ns; /* 0 while it is free */
    _Atomic(uint8_t *) bytes;
    size_t capacity;
} buffers[MAX_BUFFERS];

/* The last buffer that a thread asked for. Threads that share a slot only get larger ones. */
static struct pace {
    _Atomic int64_t asked_ns, size_bytes;
} paces[1 << PACE_BITS];

static _Atomic uint32_t buffers_used;
static _Atomic uint64_t last_serial;
static _Atomic int64_t last_return_ns;
static atomic_bool are_written_off;

static void report(uint64_t dropped)
{
    /* The serial comes first, so that the highest has seen every change. */
    struct wire_backlog backlog = {.serial = ++last_serial, .dropped = dropped};

    for (uint32_t i = 0; !are_written_off && i < buffers_used; i++) {
        int64_t lent_ns = buffers[i].lent_ns;

        if (lent_ns && (!backlog.held_since_ns || lent_ns < backlog.held_since_ns))
            backlog.held_since_ns = lent_ns;
    }
    device_emit(RECORD_BACKLOG, API_CUDA, &backlog, NO_NAME);
}

static struct buffer *claim(void)
{
    for (uint32_t i = 0; i < MAX_BUFFERS; i++) {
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
 * One unfinished kernel holds back its whole buffer, and a busy GPU always has one. Such a buffer
 * comes back only once it is full, so each takes what its thread writes in about half a tick.
 */
static size_t choose_size(void)
{
    struct pace *pace = &paces[agent_thread_slot(PACE_BITS)];
    int64_t now_ns = agent_monotonic_ns(), lasted_ns = now_ns - pace->asked_ns;
    int64_t size = lasted_ns > TICK_NS / 2 / FASTEST_GROWTH
                       ? pace->size_bytes * (TICK_NS / 2) / lasted_ns
                       : pace->size_bytes * FASTEST_GROWTH;

    size = size < SMALLEST_BYTES ? SMALLEST_BYTES : size;
    size = size > LARGEST_BYTES ? LARGEST_BYTES : size / 8 * 8;
    pace->asked_ns = now_ns;
    pace->size_bytes = size;
    return (size_t)size;
}

/* From malloc, because a client that takes CUPTI over is handed our buffer, and may free it. */
static void make_room(struct buffer *buffer, size_t size)
{
    uint8_t *larger = buffer->capacity < size ? malloc(size) : NULL;

    if (larger) {
        free(atomic_exchange(&buffer->bytes, larger));
        buffer->capacity = size;
    }
}

void buffers_lend(uint8_t **bytes, size_t *size, size_t *max_records)
{
    struct caller_state caller = agent_save_caller();
    struct buffer *buffer = claim();
    size_t wanted = choose_size(), allocated = SMALLEST_BYTES;

    while (allocated < wanted)
        allocated *= 2;
    if (buffer)
        make_room(buffer, allocated);
    /* CUPTI counts the records that a refusal costs. */
    *bytes = buffer ? buffer->bytes : NULL;
    *size = !*bytes ? 0 : wanted < buffer->capacity ? wanted : buffer->capacity;
    /* Never a limit: with one, CUPTI 13.0 made an H100 fault in a graph's launch (error 719). */
    *max_records = 0;
    if (*bytes) {
        memset(*bytes, 0, sizeof(CUpti_Activity));
        report(0);
    } else if (buffer) {
        buffer->lent_ns = 0;
    }
    agent_restore_caller(caller);
}

static uint64_t take_dropped(CUcontext context, uint32_t stream)
{
    size_t dropped = 0;

    cupti.ActivityGetNumDroppedRecords(context, stream, &dropped);
    return dropped;
}

void buffers_take_back(CUcontext context, uint32_t stream, uint8_t *bytes, size_t size,
                       size_t filled)
{
    struct caller_state caller = agent_save_caller();

    (void)size;
    if (bytes && filled > 0)
        activity_emit(bytes, filled);
    last_return_ns = agent_monotonic_ns();
    for (uint32_t i = 0; bytes && i < buffers_used; i++) {
        if (buffers[i].bytes == bytes)
            buffers[i].lent_ns = 0;
    }
    report(take_dropped(context, stream));
    agent_restore_caller(caller);
}

void buffers_report(void)
{
    report(take_dropped(NULL, 0));
}

bool buffers_were_lent_since(int64_t time_ns)
{
    for (uint32_t i = 0; i < buffers_used; i++) {
        if (buffers[i].lent_ns)
            return true;
    }
    return last_return_ns >= time_ns;
}

bool buffers_write_off(int64_t time_ns)
{
    bool is_any_lost = false;

    for (uint32_t i = 0; !is_any_lost && i < buffers_used; i++) {
        const uint8_t *bytes = buffers[i].bytes;
        int64_t lent_ns = buffers[i].lent_ns;

        is_any_lost = lent_ns && lent_ns < time_ns && bytes && system_was_written(bytes);
    }
    /* What follows is the runtime's own tearing down. */
    are_written_off = true;
    buffers_report();
    return is_any_lost;
}
