#include "record/perf/drain.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "base/hash.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/proc.h"

enum {
    STARTING_RINGS_PER_THREAD = 16,
    /* Poll faster while processes start, as a command line vanishes with its process. */
    QUICK_POLL_MS = 10,
    LONGEST_HURRIED_POLL_MS = 2,
    CALM_POLL_MS = 25,
    MAX_BACKLOG_BYTES = 40 << 20,
    MAX_RECORD_BYTES = UINT16_MAX,
};

#define QUICK_POLLS_FOR_NS (2 * NS_PER_SECOND)
/* The longest time between a record's timestamp and its appearance in the ring. */
#define COMMIT_DELAY_NS NS_PER_MS
/* Wake the consumer at most this often, even if small rings have to be emptied more often. */
#define SHORTEST_BATCH_NS (5 * NS_PER_MS)

struct drain_thread {
    struct drain *drain;
    pthread_t thread;
    size_t first_ring, ring_count;
    struct pollfd *waits; /* first the stop descriptor, then one for each ring */
    int64_t complete_ns;  /* all earlier records have been read; guarded by the mutex */
    int64_t last_fork_ns, signalled_ns;
    struct perf_record *first, **last;
    uint8_t joined[MAX_RECORD_BYTES]; /* for a record that wraps around the ring's end */
};

struct drain {
    int64_t clock_offset_ns; /* perf times ignore time namespaces */
    const struct perf_ring *rings, *_Atomic added_rings;
    int stop_fd;
    struct drain_thread *threads;
    size_t thread_count, running_count;
    _Atomic size_t backlog_bytes;
    _Atomic int64_t discarded, hurried_until_ns;

    pthread_mutex_t mutex;
    pthread_cond_t has_news;
    struct perf_record *arrived, **arrived_end;
    bool is_news;

    /* Used only by the consumer's thread. */
    ARRAY(struct perf_record *) sorted;
    size_t taken;
    uint64_t last_sequence;
};

static void keep(struct drain_thread *self, const uint8_t *bytes, struct perf_event_header header,
                 int cpu)
{
    struct drain *drain = self->drain;
    /* Keep forks and mappings up to twice the limit: they are small, and stacks need them. */
    bool is_expendable = header.type == PERF_RECORD_SAMPLE || header.type == PERF_RECORD_SWITCH;

    if (drain->backlog_bytes > (size_t)MAX_BACKLOG_BYTES * (is_expendable ? 1 : 2)) {
        drain->discarded++;
        return;
    }

    struct perf_record *record = perf_record_decode(bytes, header.size);

    if (!record) {
        drain->discarded += is_expendable;
        return;
    }
    record->cpu = cpu;
    record->time_ns += drain->clock_offset_ns;
    if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_COMM)
        self->last_fork_ns = record->time_ns;
    drain->backlog_bytes += record->memory_bytes;
    *self->last = record;
    self->last = &record->next;
}

static void empty_ring(struct drain_thread *self, const struct perf_ring *ring)
{
    size_t size = ring->size_bytes;
    const uint8_t *data = (const uint8_t *)ring->control + ring->control->data_offset;
    uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);

    for (uint64_t tail = ring->control->data_tail; tail < head;) {
        size_t offset = tail & (size - 1), before_end = size - offset;
        const uint8_t *bytes = data + offset;
        struct perf_event_header header;

        memcpy(&header, bytes, sizeof header);
        if (header.size > before_end) {
            memcpy(self->joined, bytes, before_end);
            memcpy(self->joined + before_end, data, header.size - before_end);
            bytes = self->joined;
        }
        keep(self, bytes, header, ring->cpu);
        tail += MAX(header.size, sizeof header);
        __atomic_store_n(&ring->control->data_tail, tail, __ATOMIC_RELEASE);
    }
}

static size_t count_rings(const struct drain_thread *self)
{
    return self->ring_count * (self->drain->added_rings ? 2 : 1);
}

static const struct perf_ring *ring_at(const struct drain_thread *self, size_t index)
{
    const struct perf_ring *added = self->drain->added_rings;

    return index < self->ring_count ? &self->drain->rings[self->first_ring + index]
                                    : &added[self->first_ring + index - self->ring_count];
}

static int64_t choose_timeout_ns(const struct drain_thread *self)
{
    int64_t now_ns = clock_monotonic_ns();

    /* Randomise the interval, or we could always read memory at the same point of a loop. */
    if (now_ns < self->drain->hurried_until_ns)
        return (int64_t)(hash_pair((uint64_t)now_ns, 0) % (LONGEST_HURRIED_POLL_MS * NS_PER_MS));
    return (now_ns - self->last_fork_ns > QUICK_POLLS_FOR_NS ? CALM_POLL_MS : QUICK_POLL_MS) *
           NS_PER_MS;
}

static void *run(void *argument)
{
    struct drain_thread *self = argument;
    struct drain *drain = self->drain;
    struct pollfd *waits = self->waits;

    proc_ask_for_prompt_wakeups();
    waits[0] = (struct pollfd){.fd = drain->stop_fd, .events = POLLIN};
    for (bool stopping = false; !stopping;) {
        struct timespec timeout = {.tv_nsec = (long)choose_timeout_ns(self)};
        size_t count = count_rings(self);

        for (size_t i = 0; i < count; i++)
            waits[i + 1] = (struct pollfd){.fd = ring_at(self, i)->fd, .events = POLLIN};
        stopping = ppoll(waits, count + 1, &timeout, NULL) > 0 && waits[0].revents;

        int64_t complete_ns = stopping ? INT64_MAX : clock_monotonic_ns() - COMMIT_DELAY_NS;

        self->first = NULL;
        self->last = &self->first;
        for (size_t i = 0; i < count_rings(self); i++)
            empty_ring(self, ring_at(self, i));
        pthread_mutex_lock(&drain->mutex);
        if (self->first) {
            *drain->arrived_end = self->first;
            drain->arrived_end = self->last;
        }
        self->complete_ns = complete_ns;
        drain->is_news = true;
        pthread_mutex_unlock(&drain->mutex);
        if (complete_ns < drain->hurried_until_ns ||
            complete_ns - self->signalled_ns >= SHORTEST_BATCH_NS) {
            self->signalled_ns = complete_ns;
            pthread_cond_signal(&drain->has_news);
        }
    }
    return NULL;
}

struct drain *drain_start(const struct perf_events *events)
{
    struct drain *drain = calloc(1, sizeof *drain);

    if (!drain)
        return NULL;
    pthread_mutex_init(&drain->mutex, NULL);
    pthread_cond_init(&drain->has_news, NULL);
    drain->arrived_end = &drain->arrived;
    drain->rings = events->rings.all.items;
    drain->clock_offset_ns = proc_monotonic_offset_ns();
    drain->stop_fd = eventfd(0, EFD_CLOEXEC);

    const struct perf_rings *rings = &events->rings;
    size_t count = (rings->starting_count - 1) / STARTING_RINGS_PER_THREAD + 1;

    drain->threads = calloc(count, sizeof *drain->threads);
    drain->thread_count = drain->threads ? count : 0;
    for (size_t i = 0; drain->stop_fd >= 0 && drain->threads && i < drain->thread_count; i++) {
        struct drain_thread *thread = &drain->threads[i];
        size_t first = rings->all.count * i / count;

        thread->drain = drain;
        thread->first_ring = first;
        thread->ring_count = rings->all.count * (i + 1) / count - first;
        thread->waits = calloc(2 * thread->ring_count + 1, sizeof *thread->waits);
        errno = thread->waits ? pthread_create(&thread->thread, NULL, run, thread) : ENOMEM;
        if (errno != 0)
            break;
        drain->running_count++;
    }
    if (drain->threads && drain->running_count == count)
        return drain;

    int cause = errno;

    drain_free(drain);
    errno = cause;
    return NULL;
}

void drain_stop(struct drain *drain)
{
    if (drain->running_count > 0)
        eventfd_write(drain->stop_fd, 1);
    while (drain->threads && drain->running_count > 0)
        pthread_join(drain->threads[--drain->running_count].thread, NULL);
}

static int compare_records(const void *left, const void *right)
{
    const struct perf_record *a = *(struct perf_record *const *)left;
    const struct perf_record *b = *(struct perf_record *const *)right;

    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns)
                                    : COMPARE(a->sequence, b->sequence);
}

static void release(struct drain *drain, struct perf_record **record)
{
    if (*record)
        drain->backlog_bytes -= (*record)->memory_bytes;
    free(*record);
    *record = NULL;
}

static void release_last_taken(struct drain *drain)
{
    if (drain->taken > 0)
        release(drain, &drain->sorted.items[drain->taken - 1]);
}

int64_t drain_wait(struct drain *drain)
{
    int64_t complete_ns = INT64_MAX;

    pthread_mutex_lock(&drain->mutex);
    while (!drain->is_news)
        pthread_cond_wait(&drain->has_news, &drain->mutex);

    struct perf_record *arrived = drain->arrived;

    drain->is_news = false;
    drain->arrived = NULL;
    drain->arrived_end = &drain->arrived;
    for (size_t i = 0; i < drain->thread_count; i++)
        complete_ns = MIN(complete_ns, drain->threads[i].complete_ns);
    pthread_mutex_unlock(&drain->mutex);

    release_last_taken(drain);
    drain->sorted.count -= drain->taken;
    for (size_t i = 0; i < drain->sorted.count; i++)
        drain->sorted.items[i] = drain->sorted.items[i + drain->taken];
    drain->taken = 0;
    while (arrived) {
        struct perf_record *record = arrived;

        arrived = record->next;
        record->sequence = ++drain->last_sequence;
        if (!ARRAY_PUSH(&drain->sorted, record)) {
            drain->discarded++;
            release(drain, &record);
        }
    }
    ARRAY_SORT(&drain->sorted, compare_records);
    return complete_ns;
}

const struct perf_record *drain_next(struct drain *drain, int64_t until_ns)
{
    release_last_taken(drain);
    if (drain->taken == drain->sorted.count ||
        drain->sorted.items[drain->taken]->time_ns > until_ns)
        return NULL;
    return drain->sorted.items[drain->taken++];
}

void drain_add_rings(struct drain *drain, const struct perf_ring *rings)
{
    drain->added_rings = rings;
}

void drain_hurry(struct drain *drain, int64_t until_ns)
{
    drain->hurried_until_ns = until_ns;
}

int64_t drain_discarded(struct drain *drain)
{
    return drain->discarded;
}

void drain_free(struct drain *drain)
{
    if (!drain)
        return;
    drain_stop(drain);
    for (size_t i = 0; i < drain->sorted.count; i++)
        free(drain->sorted.items[i]);
    for (struct perf_record *next; drain->arrived; drain->arrived = next) {
        next = drain->arrived->next;
        free(drain->arrived);
    }
    free(drain->sorted.items);
    for (size_t i = 0; drain->threads && i < drain->thread_count; i++)
        free(drain->threads[i].waits);
    free(drain->threads);
    file_close(drain->stop_fd);
    free(drain);
}
