#include "agent/slot.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "agent/sandbox.h"

/* Allocates an unused part of the file. Before Linux 2.6.23, that is done by writing zeros. */
static bool allocate(int fd, uint64_t offset, uint32_t size)
{
    static char zeros[SLOT_FIRST_PRELOADED_BYTES];
    int32_t spare_bytes = agent.area->spare_bytes;

    do {
        if (spare_bytes < (int32_t)size)
            return false;
    } while (!atomic_compare_exchange_weak(&agent.area->spare_bytes, &spare_bytes,
                                           spare_bytes - (int32_t)size));

    int failure = posix_fallocate(fd, (off_t)offset, size);

    if (failure != ENOSYS)
        return failure == 0;
    for (; size > 0; size -= (uint32_t)sizeof zeros, offset += sizeof zeros) {
        if (pwrite(fd, zeros, sizeof zeros, (off_t)offset) != sizeof zeros)
            return false;
    }
    return true;
}

struct ring_header *slot_map(uint32_t slot, uint32_t first_bytes, uint32_t mapped_bytes)
{
    struct ring_header *ring = NULL;
    int fd = agent_open_area();

    if (fd < 0)
        return NULL;
    if (allocate(fd, area_slot_offset(slot), first_bytes))
        ring = agent_map_area(fd, area_slot_offset(slot), mapped_bytes);
    descriptor_close(fd);
    return ring;
}

bool slot_double(uint32_t slot, uint32_t size_bytes)
{
    int fd = agent_open_area();

    if (fd < 0)
        return false;

    bool grown = allocate(fd, area_slot_offset(slot) + size_bytes, size_bytes);

    descriptor_close(fd);
    return grown;
}

void slot_unmap(struct ring_header *ring, uint32_t mapped_bytes)
{
    if (sandbox_allows(CALLS_FOR_MEMORY))
        munmap(ring, mapped_bytes);
}

/* The link reads "pid:[NUMBER]". */
static uint64_t pid_namespace(void)
{
    char link[32] = "";
    uint64_t number = 0;

    if (readlink("/proc/self/ns/pid", link, sizeof link - 1) < 0)
        return 0;
    for (const char *next = link; *next; next++)
        number = *next >= '0' && *next <= '9' ? number * 10 + (uint64_t)(*next - '0') : number;
    return number;
}

void slot_name_thread(struct ring_header *ring)
{
    ring->pid = (uint32_t)getpid();
    ring->tid = (uint32_t)syscall(SYS_gettid);
    ring->pid_namespace = pid_namespace();
}

void slot_wake_recorder(void)
{
    if (sandbox_allows(CALLS_TO_WAKE))
        syscall(SYS_futex, &agent.area->doorbell, FUTEX_WAKE, 1, NULL, NULL, 0);
}

void slot_pause(long pause_ns)
{
    if (sandbox_allows(CALLS_TO_SLEEP))
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = pause_ns}, NULL);
}
