/* The area is a named section whose pages are only reserved. The doorbell is a named event. */
#include "record/area.h"

#include <inttypes.h>

#include "base/text.h"
#include "os/file.h"
#include "os/windows/system.h"

/* Few slots, as a section uses kernel memory even for pages that are only reserved. */
enum { SLOT_COUNT = 1024 };

static HANDLE section, doorbell;

static void *map_part(uint64_t offset, size_t size)
{
    void *bytes =
        MapViewOfFile(section, FILE_MAP_WRITE, (DWORD)(offset >> 32), (DWORD)offset, size);

    if (bytes && VirtualAlloc(bytes, size, MEM_COMMIT, PAGE_READWRITE))
        return bytes;
    system_check(false);
    if (bytes)
        UnmapViewOfFile(bytes);
    return NULL;
}

bool area_create(struct area *area, const struct collector_list *list, unsigned collectors)
{
    struct buffer name = {0};
    uint64_t size = area_slot_offset(SLOT_COUNT);

    if (!hooks_prepare(&area->hooks, list, collectors))
        return false;
    buffer_printf(&name, "Local\\kymoprof-area-%016" PRIx64, file_random_id());
    buffer_printf(&area->path_setting, AREA_VARIABLE "=%s", buffer_text(&name));
    section = CreateFileMappingA(INVALID_HANDLE_VALUE, NULL, PAGE_READWRITE | SEC_RESERVE,
                                 (DWORD)(size >> 32), (DWORD)size, buffer_text(&name));
    buffer_add_text(&name, AREA_DOORBELL_SUFFIX);

    bool ok = system_check(section &&
                           (doorbell = CreateEventA(NULL, FALSE, FALSE, buffer_text(&name)))) &&
              (area->header = map_part(0, AREA_HEADER_BYTES));

    buffer_free(&name);
    if (!ok) {
        error_from_errno(&area->problem, "Cannot create shared memory");
        return error_append(&area->problem, "; enlarge the paging file");
    }
    area->header->slot_count = area->slot_count = SLOT_COUNT;
    area->header->clock = AREA_CLOCK_MONOTONIC;
    area->header->magic = AREA_MAGIC;
    return true;
}

void area_stop(struct area *area)
{
    if (area->header)
        area->header->stopped = true;
}

void area_free(struct area *area)
{
    if (area->header) {
        UnmapViewOfFile(area->header);
        CloseHandle(section);
        CloseHandle(doorbell);
    }
    hooks_free(&area->hooks);
    buffer_free(&area->path_setting);
}

struct ring_header *area_map_ring(struct area *area, uint32_t slot)
{
    (void)area;
    return map_part(area_slot_offset(slot), SLOT_BYTES);
}

bool area_free_ring(struct area *area, uint32_t slot, struct ring_header *ring)
{
    UnmapViewOfFile(ring);
    /* After area_stop, don't reuse the slot: its thread may still be writing a record. */
    if (area->header->stopped)
        return false;
    area->header->slot_states[slot] = SLOT_FREE;
    return true;
}

void area_wait(struct area *area, uint32_t seen, int64_t timeout_ns)
{
    if (area->header->doorbell == seen)
        WaitForSingleObject(doorbell, (DWORD)((timeout_ns + NS_PER_MS - 1) / NS_PER_MS));
}

void area_ring_doorbell(struct area *area)
{
    area->header->doorbell++;
    SetEvent(doorbell);
}
