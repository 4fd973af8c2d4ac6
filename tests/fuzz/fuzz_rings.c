/*
 * Imitates a target that writes arbitrary bytes to its shared memory. The input is one byte of
 * `enum choice`, followed by steps. Whatever the steps do, the report must be complete.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../unit/memory_recording.h"
#include "collectors/all.h"
#include "fuzz.h"
#include "record/rings/rings.h"
#include "record/sampling/handover.h"
#include "record/supervise/coverage_rows.h"
#include "report/read/scan.h"

#define START_NS (1000 * NS_PER_SECOND)
#define TICK_NS (300 * NS_PER_MS)

enum { ROOT_PID = 5000000 /* above any real pid */ };

enum choice {
    CAPTURES_BY_NVTX = 1 << 0,
    CAPTURES_BY_CUDA = 1 << 1,
    HAS_DURATION = 1 << 2,
    FOLLOWS_PROCESSES = 1 << 3,
    NAMES_ITERATION = 1 << 4,
    STARTS_PAUSED = 1 << 5,
};

enum action {
    APPEND,      /* append the bytes as records */
    OPEN,        /* open a ring, with the bytes as its header from `pid` on */
    DESCRIBE,    /* rewrite the header of an open ring */
    MOVE_HEAD,   /* move the head to the number that the bytes begin with */
    CLOSE,       /* close the ring */
    DRAIN,       /* drain the rings, as the recorder does every round */
    TICK,        /* tick the recorder, and flush */
    END_PROCESS, /* end the ring's process */
    TOGGLE_PAUSE,
    ACTION_COUNT,
};

/* `words` words of 8 bytes follow. */
struct step {
    uint8_t action, slot, words;
};

struct play {
    struct recording *recording;
    struct agent_rings *rings;
    struct coverage_rows coverage;
};

/* A fake clock, so that the input's times mean the same in every run. */
static _Atomic int64_t now_ns;
/* Hides this machine's files, so that the input's pids and paths can't reach them. */
static atomic_bool hides_files;

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    if (clock_id != CLOCK_MONOTONIC || !now_ns)
        return (int)syscall(SYS_clock_gettime, clock_id, tp);
    *tp = (struct timespec){now_ns / NS_PER_SECOND, now_ns % NS_PER_SECOND};
    return 0;
}

int open(const char *file, int oflag, ...)
{
    return (int)syscall(SYS_openat, AT_FDCWD, hides_files ? "" : file, oflag, 0600);
}

DIR *opendir(const char *name)
{
    int fd = open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return fd < 0 ? NULL : fdopendir(fd);
}

static void describe_ring(struct ring_header *ring, const uint8_t *bytes, size_t size)
{
    size_t start = offsetof(struct ring_header, pid);

    memcpy((uint8_t *)ring + start, bytes, MIN(size, sizeof *ring - start));
}

static void write_coverage(struct play *play, bool is_last)
{
    struct coverage of_source[MAX_COLLECTORS];

    coverage_rows_write(&play->coverage, now_ns, is_last, of_source);
}

static void end_process(struct registry *registry, int pid)
{
    struct process *process = registry_hold_latest(registry, pid, now_ns);

    registry_end(registry, process, now_ns);
    registry_release(registry, process);
}

static void take_step(struct play *play, struct step step, const uint8_t *bytes, size_t size)
{
    struct area_header *area = play->recording->area->header;
    struct window *window = &play->recording->window;
    uint32_t slot = step.slot % MEMORY_SLOTS, head = 0;
    struct ring_header *ring = memory_ring(area, slot);

    switch (step.action % ACTION_COUNT) {
    case APPEND:
        if (ring->head <= RING_MAX_BYTES - size) {
            memcpy(ring_bytes(ring) + ring->head, bytes, size);
            ring->head += (uint32_t)size;
        }
        break;
    case OPEN:
        memset(ring, 0, sizeof *ring);
        describe_ring(ring, bytes, size);
        area->slot_states[slot] = SLOT_ACTIVE;
        area->slots_used += step.slot + 1u;
        break;
    case DESCRIBE:
        describe_ring(ring, bytes, size);
        break;
    case MOVE_HEAD:
        memcpy(&head, bytes, MIN(size, sizeof head));
        ring->head = head;
        break;
    case CLOSE:
        area->slot_states[slot] = SLOT_CLOSED;
        break;
    case DRAIN:
        agent_rings_drain(play->rings);
        break;
    case TICK:
        now_ns += TICK_NS;
        agent_rings_drain(play->rings);
        agent_rings_flush(play->rings);
        write_coverage(play, false);
        break;
    case END_PROCESS:
        end_process(&play->recording->registry, (int)ring->pid);
        break;
    default:
        window->wants_pause = !window->is_paused;
        window_heed_pause(window);
    }
}

static void record(struct recording *recording, const uint8_t *bytes, size_t size)
{
    struct play play = {recording, agent_rings_create(recording), .coverage = {recording}};
    struct step step;

    for (size_t used = 0, step_size; size - used >= sizeof step; used += step_size) {
        memcpy(&step, bytes + used, sizeof step);
        used += sizeof step;
        step_size = MIN(step.words, (size - used) / 8) * 8;
        take_step(&play, step, bytes + used, step_size);
    }
    recording->area->header->stopped = true;
    agent_rings_drain(play.rings);
    agent_rings_flush(play.rings);
    agent_rings_free(play.rings);
    write_coverage(&play, true);
    coverage_rows_free(&play.coverage);
}

static void check_report(struct report *report)
{
    struct error err;
    struct scan scan;

    for (enum table table = TABLE_DEVICES; table < TABLE_COUNT; table++) {
        if (report_row_estimate(report, table) == 0)
            continue;
        scan_begin(&scan, report, table, schema_column_bits(table));
        while (scan_next(&scan))
            continue;
        scan_end(&scan);
    }
    assert(report_check(report, &err) && !report_warning(report, 0));
    assert(report_source_count(report) == 1 && report_source(report, 0)->complete);
    report_close(report);
}

static unsigned collectors_with_rings(void)
{
    unsigned set = 0;

    for (int id = 0; id < all_collectors.count; id++)
        set |= all_collectors.items[id]->reader ? COLLECTOR_BIT(id) : 0;
    return set;
}

void fuzz_one(const uint8_t *bytes, size_t size)
{
    if (size == 0)
        return;

    struct record_options options = {
        .collectors = &all_collectors,
        .traced = collectors_with_rings() & ~collectors_with(TAKES_SAMPLES),
        .frequency_hz = DEFAULT_FREQUENCY_HZ,
        .capture_range = bytes[0] & CAPTURES_BY_NVTX ? "outer" : NULL,
        .captures_by_calls = bytes[0] & CAPTURES_BY_CUDA,
        .duration_ns = bytes[0] & HAS_DURATION ? TICK_NS : 0,
        .iteration = bytes[0] & NAMES_ITERATION ? "inner" : NULL,
        .starts_paused = bytes[0] & STARTS_PAUSED,
        .program = (char *const[]){"target", NULL},
    };

    now_ns = START_NS;

    struct memory_recording *made = memory_recording_begin(&options, ROOT_PID);
    struct handover handover = {PTHREAD_MUTEX_INITIALIZER};

    made->recording.handover = &handover;
    /* With TASK_HEAP, every input would start the heartbeat's thread, which needs a real clock. */
    made->area.header->tasks = 0;
    made->recording.follows_processes = bytes[0] & FOLLOWS_PROCESSES;
    hides_files = true;
    record(&made->recording, bytes + 1, size - 1);
    hides_files = false;
    free(handover.claims.items);
    check_report(memory_recording_end(made));
    now_ns = 0;
}

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed);

static size_t step_bytes(const uint8_t *step)
{
    return sizeof(struct step) + step[offsetof(struct step, words)] * sizeof(uint64_t);
}

/* Returns the offset of one of the complete steps, or 0 if there is none. */
static size_t pick_step(const uint8_t *bytes, size_t size, unsigned *seed)
{
    size_t picked = 0;
    int count = 0;

    for (size_t at = 1; at + sizeof(struct step) <= size && at + step_bytes(bytes + at) <= size;
         at += step_bytes(bytes + at))
        picked = rand_r(seed) % ++count == 0 ? at : picked;
    return picked;
}

static void change_word(uint8_t *word, unsigned *seed)
{
    static const int64_t edges[] = {
        0,         INT32_MAX,          UINT32_MAX,       RING_MAX_BYTES,
        START_NS,  START_NS + TICK_NS, INT64_C(1) << 40, INT64_C(1) << 52,
        INT64_MAX, INT64_MIN / 2};
    uint64_t value = (uint64_t)edges[(size_t)rand_r(seed) % COUNT_OF(edges)];

    value += (uint64_t)(rand_r(seed) % 3 - 1) * (rand_r(seed) % 2 ? 1 : 16);
    if (rand_r(seed) % 2)
        memcpy(word, &value, sizeof value);
    else
        LLVMFuzzerMutate(word, sizeof value, sizeof value);
}

/*
 * Running an input takes milliseconds, so make several mutations at once. Most of them keep the
 * steps' boundaries intact.
 */
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed)
{
    for (int changes = 1 + rand_r(&seed) % 6; changes > 0; changes--) {
        size_t at = pick_step(bytes, size, &seed), to = pick_step(bytes, size, &seed);
        size_t length = at ? step_bytes(bytes + at) : 0, words = length / sizeof(uint64_t);
        int way = rand_r(&seed) % 32;

        if (!at || way == 0)
            return LLVMFuzzerMutate(bytes, size, capacity);
        if (way == 1) {
            bytes[0] = (uint8_t)rand_r(&seed);
        } else if (way < 4) {
            size -= length;
            memmove(bytes + at, bytes + at + length, size - at);
        } else if (way < 12 && size + length <= capacity) {
            memmove(bytes + to + length, bytes + to, size - to);
            memmove(bytes + to, bytes + at + (at >= to ? length : 0), length);
            size += length;
        } else if (way < 14 || words == 0) {
            bytes[at + (size_t)rand_r(&seed) % 2] = (uint8_t)rand_r(&seed);
        } else {
            change_word(bytes + at + length -
                            (1 + (size_t)rand_r(&seed) % words) * sizeof(uint64_t),
                        &seed);
        }
    }
    return size;
}
