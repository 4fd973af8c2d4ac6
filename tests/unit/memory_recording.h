/*
 * A recording with no target. Its area is plain memory, in place of record/posix/area.c's file, so
 * that a ring has one address for its writer and its reader. Include it once in a program.
 */
#ifndef KYMOPROF_TESTS_MEMORY_RECORDING_H
#define KYMOPROF_TESTS_MEMORY_RECORDING_H

#include <assert.h>
#include <sys/mman.h>

#include "os/clock.h"
#include "record/recording.h"
#include "report/read/reader.h"

enum { MEMORY_SLOTS = 4 };

struct memory_recording {
    struct area area;
    struct job job;
    struct recording recording;
    int fd;
};

static bool memory_is_short;

/* Each ring is followed by an inaccessible slot, which catches overruns. */
static inline struct ring_header *memory_ring(struct area_header *header, uint32_t slot)
{
    return (void *)((uint8_t *)header + area_slot_offset(2 * slot));
}

struct ring_header *area_map_ring(struct area *area, uint32_t slot)
{
    return memory_is_short ? NULL : memory_ring(area->header, slot);
}

bool area_free_ring(struct area *area, uint32_t slot, struct ring_header *ring)
{
    (void)ring;
    area->header->slot_states[slot] = SLOT_FREE;
    return true;
}

void area_grant(struct area *area, uint32_t slot, struct ring_header *ring)
{
    (void)area, (void)slot, (void)ring;
}

void area_ring_doorbell(struct area *area)
{
    area->header->doorbell++;
}

static inline struct area_header *memory_area_create(void)
{
    struct area_header *header =
        mmap(NULL, area_slot_offset(2 * MEMORY_SLOTS), PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    assert(header != MAP_FAILED);
    for (uint32_t slot = 0; slot < MEMORY_SLOTS; slot++)
        mprotect((uint8_t *)memory_ring(header, slot) + SLOT_BYTES, SLOT_BYTES, PROT_NONE);
    header->slot_count = MEMORY_SLOTS;
    return header;
}

static inline struct memory_recording *memory_recording_begin(const struct record_options *options,
                                                              int root_pid)
{
    struct memory_recording *made = calloc(1, sizeof *made);
    struct error err;

    assert(made);
    made->area = (struct area){.header = memory_area_create(), .slot_count = MEMORY_SLOTS};
    made->job.rank = (struct rank){VALUE_NULL, VALUE_NULL};
    made->fd = memfd_create("report", MFD_CLOEXEC);

    struct recording *recording = &made->recording;
    int64_t source[MAX_COLUMNS] = {
        [SOURCE_START] = clock_monotonic_ns(), [SOURCE_END] = VALUE_NULL};
    struct writer *writer = writer_create(made->fd, "report", &err);

    assert(writer);
    recording_init(recording, options, &made->job, &made->area, writer, root_pid);
    recording->start_ns = source[SOURCE_START];
    recording_open_collectors(recording);
    writer_entity(recording->writer, TABLE_SOURCES, writer_new_key(recording->writer), source);
    window_begin(&recording->window, options, recording->start_ns);
    registry_release(&recording->registry,
                     registry_begin(&recording->registry, root_pid, 0, 0, recording->start_ns));
    return made;
}

/* Frees the recording, and opens the report that it wrote. */
static inline struct report *memory_recording_end(struct memory_recording *made)
{
    struct error err;

    writer_seal(made->recording.writer);
    assert(writer_failure(made->recording.writer) == 0);
    recording_free(&made->recording);
    munmap(made->area.header, area_slot_offset(2 * MEMORY_SLOTS));

    struct report *report =
        report_open("report", &(struct path_list){0}, made->fd, REPORT_CHECKED_BYTES, &err);

    assert(report);
    free(made);
    return report;
}

#endif
