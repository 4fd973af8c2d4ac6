/*
 * The agent's ring writer and the recorder's reader, as threads of one process, where
 * ThreadSanitizer can see both. Each range is named after its number, so that bytes which were read
 * too soon or reused too soon also show in the report.
 */
#include "unit.h"

#include <sched.h>
#include <stdio.h>

#include "agent/ring.h"
#include "agent/slot.h"
#include "collectors/nvtx/reader.h"
#include "collectors/nvtx/wire.h"
#include "memory_recording.h"
#include "record/rings/rings.h"
#include "report/read/scan.h"

extern const struct collector nvtx_collector;

enum { PID = 5000000, NAME_BYTES = 200, NAMES = 97, LAP_MARKS = SLOT_FIRST_BYTES / NAME_BYTES };

/* Stand-ins for the system. Time stands still, unless a test lets waits advance it. */
struct agent agent;
static _Atomic int64_t waited_ns;
static atomic_bool waiting_takes_time;
static _Atomic int pauses, drops, doublings;
static _Thread_local uint32_t own_tid;

struct caller_state agent_save_caller(void)
{
    return (struct caller_state){0};
}

void agent_restore_caller(struct caller_state state)
{
    (void)state;
}

/*
 * The counters use relaxed atomics, so that they add no ordering that would hide a race in the
 * ring.
 */
int64_t agent_monotonic_ns(void)
{
    return 1 + atomic_load_explicit(&waited_ns, memory_order_relaxed);
}

struct ring_header *slot_map(uint32_t slot, uint32_t first_bytes, uint32_t mapped_bytes)
{
    (void)first_bytes, (void)mapped_bytes;
    return memory_ring(agent.area, slot);
}

bool slot_double(uint32_t slot, uint32_t size_bytes)
{
    (void)slot, (void)size_bytes;
    atomic_fetch_add_explicit(&doublings, 1, memory_order_relaxed);
    return true;
}

void slot_unmap(struct ring_header *ring, uint32_t mapped_bytes)
{
    (void)ring, (void)mapped_bytes;
}

void slot_name_thread(struct ring_header *ring)
{
    ring->pid = PID;
    ring->tid = own_tid;
}

void slot_wake_recorder(void)
{
}

void slot_pause(long pause_ns)
{
    atomic_fetch_add_explicit(&pauses, 1, memory_order_relaxed);
    if (atomic_load_explicit(&waiting_takes_time, memory_order_relaxed))
        atomic_fetch_add_explicit(&waited_ns, pause_ns, memory_order_relaxed);
    sched_yield();
}

struct producer {
    pthread_t thread;
    uint32_t tid, mapped_bytes;
    int marks, rings;
    int64_t sent, sum; /* of the numbers in the names that were sent */
    atomic_bool is_done;
};

static void mark(struct producer *producer, struct ring_header *ring, int number)
{
    /* Sizes vary, so that wraps fall anywhere. */
    uint16_t name_bytes = (uint16_t)(NAME_BYTES + number);
    uint32_t size = record_size(RECORD_MARK, name_bytes);
    struct record *record = ring_begin(ring, size, FROM_NVTX);

    if (!record) {
        atomic_fetch_add_explicit(&drops, 1, memory_order_relaxed);
        return;
    }
    *record = (struct record){RECORD_MARK, 0, name_bytes, 0, (uint64_t)clock_monotonic_ns()};
    memset(record + 1, 0, size - sizeof *record);
    memset(record + 1, ' ' + number % 64, name_bytes);
    ring_commit(ring, record, size);
    producer->sent++;
    producer->sum += number;
}

static void *produce(void *state)
{
    struct producer *producer = state;

    own_tid = producer->tid;
    for (int i = 0; i < producer->rings; i++) {
        struct ring_header *ring;

        while (!(ring = ring_create(SLOT_FIRST_BYTES, producer->mapped_bytes)))
            sched_yield();
        for (int count = 0; count < producer->marks; count++)
            mark(producer, ring, count % NAMES);
        ring_close(ring);
    }
    atomic_store_explicit(&producer->is_done, true, memory_order_relaxed);
    return NULL;
}

static void check_report(struct report *report, int64_t count, int64_t sum)
{
    struct scan scan;

    scan_begin(&scan, report, TABLE_RANGES, COLUMN_BIT(RANGE_NAME));
    while (scan_next(&scan)) {
        for (size_t row = 0; row < scan.batch.rows; row++, count--) {
            const char *name = report_text(report, (uint32_t)scan.batch.values[RANGE_NAME][row]);
            int number = (int)strlen(name) - NAME_BYTES;

            assert_int_equal(strspn(name, (char[]){(char)(' ' + number % 64), 0}), strlen(name));
            sum -= number;
        }
    }
    scan_end(&scan);
    assert_int_equal(count, 0);
    assert_int_equal(sum, 0);
    assert_null(report_warning(report, 0));
    report_close(report);
}

/* If `awaited` is not NULL, reading begins only once that counter is above zero. */
static void run(struct producer *producers, size_t count, const _Atomic int *awaited)
{
    static const struct collector *const nvtx = &nvtx_collector;
    struct record_options options = {.collectors = &(struct collector_list){&nvtx, 1},
                                     .traced = 1,
                                     .program = (char *[]){"target", NULL}};
    struct memory_recording *made = memory_recording_begin(&options, PID);
    struct agent_rings *rings = agent_rings_create(&made->recording);
    int64_t sent = 0, sum = 0;

    agent.area = made->area.header;
    pauses = drops = doublings = 0;
    for (size_t i = 0; i < count; i++)
        REQUIRE(pthread_create(&producers[i].thread, NULL, produce, &producers[i]) == 0);
    while (awaited && !atomic_load_explicit(awaited, memory_order_relaxed))
        sched_yield();
    for (size_t i = 0; i < count; i++) {
        for (; !atomic_load_explicit(&producers[i].is_done, memory_order_relaxed); sched_yield())
            agent_rings_drain(rings);
        pthread_join(producers[i].thread, NULL);
        sent += producers[i].sent;
        sum += producers[i].sum;
    }
    agent_rings_drain(rings);
    agent_rings_free(rings);
    if (memory_is_short) {
        assert_int_equal(agent.area->threads_without_ring, count);
        sent = sum = 0;
        drops = 0;
    }
    assert_int_equal(collector_counts(made->recording.runs, NULL)[COUNT_DROPPED], drops);
    assert_int_equal(collector_counts(made->recording.runs, NULL)[COUNT_MALFORMED], 0);
    check_report(memory_recording_end(made), sent, sum);
}

TEST(full_rings_wrap_and_lose_nothing)
{
    struct producer producers[] = {
        {.tid = 1, .mapped_bytes = SLOT_FIRST_BYTES, .marks = 20 * LAP_MARKS, .rings = 1},
        {.tid = 2, .mapped_bytes = 4 * SLOT_FIRST_BYTES, .marks = 20 * LAP_MARKS, .rings = 1},
    };

    run(producers, COUNT_OF(producers), &pauses);
    assert_int_equal(drops, 0);
    assert_true(doublings > 0);
}

TEST(slots_pass_from_thread_to_thread)
{
    struct producer producers[] = {
        {.tid = 1, .mapped_bytes = SLOT_FIRST_BYTES, .marks = 10, .rings = 5 * MEMORY_SLOTS},
        {.tid = 2, .mapped_bytes = SLOT_FIRST_BYTES, .marks = 10, .rings = 5 * MEMORY_SLOTS},
    };

    run(producers, COUNT_OF(producers), NULL);
    assert_int_equal(drops, 0);
}

TEST(what_a_stalled_recorder_misses_is_counted)
{
    struct producer producer = {
        .tid = 1, .mapped_bytes = SLOT_FIRST_BYTES, .marks = 4 * LAP_MARKS, .rings = 2};

    waiting_takes_time = true;
    run(&producer, 1, &drops);
    waiting_takes_time = false;
}

/* Time stands still here as if other rings were being read, so a writer that waited would hang. */
TEST(nobody_waits_for_a_ring_that_the_recorder_could_not_map)
{
    struct producer producer = {
        .tid = 1, .mapped_bytes = SLOT_FIRST_BYTES, .marks = 4 * LAP_MARKS, .rings = 1};

    memory_is_short = true;
    run(&producer, 1, &pauses);
    memory_is_short = false;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(full_rings_wrap_and_lose_nothing),
        cmocka_unit_test(slots_pass_from_thread_to_thread),
        cmocka_unit_test(what_a_stalled_recorder_misses_is_counted),
        cmocka_unit_test(nobody_waits_for_a_ring_that_the_recorder_could_not_map),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
