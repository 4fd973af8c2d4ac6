/* The agent's side of record/windows/area.c. */
#include <errno.h>
#include <stdio.h>
#include <time.h>
#include <windows.h>

#include "agent/slot.h"

struct agent agent;

static char area_name[128];

int64_t agent_monotonic_ns(void)
{
    struct timespec now = {0};

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

struct caller_state agent_save_caller(void)
{
    DWORD last_error = GetLastError();

    return (struct caller_state){errno, (int)last_error};
}

void agent_restore_caller(struct caller_state state)
{
    errno = state.error;
    SetLastError((DWORD)state.cancellation);
}

/*
 * Maps and commits part of the area, as the recorder would fault on a page that is only reserved.
 * Untouched pages take no memory.
 */
static void *map_part(uint64_t offset, size_t size)
{
    HANDLE section = OpenFileMappingA(FILE_MAP_WRITE, FALSE, area_name);
    void *bytes =
        section ? MapViewOfFile(section, FILE_MAP_WRITE, (DWORD)(offset >> 32), (DWORD)offset, size)
                : NULL;

    if (section)
        CloseHandle(section);
    if (!bytes || VirtualAlloc(bytes, size, MEM_COMMIT, PAGE_READWRITE))
        return bytes;
    UnmapViewOfFile(bytes);
    return NULL;
}

bool agent_connect(void)
{
    DWORD size = GetEnvironmentVariableA(AREA_VARIABLE, area_name, sizeof area_name);
    struct area_header *area =
        size > 0 && size < sizeof area_name ? map_part(0, AREA_HEADER_BYTES) : NULL;
    HMODULE self;

    /* Pin this DLL, as our thread and our hooks outlast the library that loaded us. */
    if (area && area->magic == AREA_MAGIC &&
        GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                           area_name, &self))
        agent.area = area;
    else if (area)
        UnmapViewOfFile(area);
    return agent.area != NULL;
}

struct ring_header *slot_map(uint32_t slot, uint32_t first_bytes, uint32_t mapped_bytes)
{
    (void)first_bytes;
    return map_part(area_slot_offset(slot), mapped_bytes);
}

bool slot_double(uint32_t slot, uint32_t size_bytes)
{
    (void)slot, (void)size_bytes;
    return true;
}

void slot_unmap(struct ring_header *ring, uint32_t mapped_bytes)
{
    (void)mapped_bytes;
    UnmapViewOfFile(ring);
}

void slot_name_thread(struct ring_header *ring)
{
    ring->pid = GetCurrentProcessId();
    ring->tid = GetCurrentThreadId();
}

/* Sets the doorbell event. If that is gone, the recorder has ended, so we stop recording. */
void slot_wake_recorder(void)
{
    char name[sizeof area_name + sizeof AREA_DOORBELL_SUFFIX];

    snprintf(name, sizeof name, "%s" AREA_DOORBELL_SUFFIX, area_name);

    HANDLE doorbell = OpenEventA(EVENT_MODIFY_STATE, FALSE, name);

    if (doorbell) {
        SetEvent(doorbell);
        CloseHandle(doorbell);
    } else if (GetLastError() == ERROR_FILE_NOT_FOUND) {
        agent.area->stopped = true;
    }
}

/* Uses a high-resolution timer, as Sleep could add up to 16 ms to the program's ranges. */
void slot_pause(long pause_ns)
{
    enum { HIGH_RESOLUTION = 2, NS_PER_TICK = 100 };
    HANDLE timer = CreateWaitableTimerExW(NULL, NULL, HIGH_RESOLUTION, TIMER_ALL_ACCESS);

    if (timer && SetWaitableTimer(timer, &(LARGE_INTEGER){.QuadPart = -pause_ns / NS_PER_TICK}, 0,
                                  NULL, NULL, FALSE))
        WaitForSingleObject(timer, INFINITE);
    else
        Sleep((DWORD)(pause_ns / 1000000));
    if (timer)
        CloseHandle(timer);
}
