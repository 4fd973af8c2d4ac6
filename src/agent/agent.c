#include "agent/agent.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "agent/sandbox.h"

/* Before glibc 2.17, clock_gettime is in librt, which the program may not have loaded. */
#pragma weak clock_gettime

struct agent agent;

static char area_path[PATH_MAX];

int64_t agent_clock_ns(int clock)
{
    struct timespec now = {0};

    if (clock_gettime)
        clock_gettime(clock, &now);
    else
        syscall(SYS_clock_gettime, clock, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

int64_t agent_monotonic_ns(void)
{
    return agent_clock_ns(CLOCK_MONOTONIC) + agent.clock_shift_ns;
}

struct caller_state agent_save_caller(void)
{
    struct caller_state state = {.error = errno};

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state.cancellation);
    return state;
}

void agent_restore_caller(struct caller_state state)
{
    pthread_setcancelstate(state.cancellation, NULL);
    errno = state.error;
}

/*
 * A live recorder holds a lock on the file. If the lock is free, the recorder has died, so we stop
 * recording: nobody would free the pages that we allocate.
 */
int agent_open_area(void)
{
    int fd = sandbox_allows(CALLS_FOR_RINGS)
                 ? descriptor_open(area_path, O_RDWR | O_NOFOLLOW | O_NONBLOCK)
                 : -1;

    if (fd < 0 || syscall(SYS_flock, fd, LOCK_SH | LOCK_NB) != 0)
        return fd;
    if (agent.area) {
        agent.area->stopped = true;
        unlink(area_path);
    }
    descriptor_close(fd);
    return -1;
}

void *agent_map_area(int fd, uint64_t offset, size_t size)
{
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);

    if (bytes == MAP_FAILED)
        return NULL;
    /* A core dump would otherwise read, and so allocate, every page of the sparse file. */
    madvise(bytes, size, MADV_DONTDUMP);
    return bytes;
}

static int64_t own_monotonic_offset_ns(void)
{
    char text[128] = "", *rest;
    int fd = descriptor_open("/proc/self/timens_offsets", O_RDONLY);

    if (fd < 0)
        return 0;

    bool is_read = syscall(SYS_read, fd, text, sizeof text - 1) > 0;
    int64_t seconds = strtoll(text + strlen("monotonic"), &rest, 10);

    descriptor_close(fd);
    return is_read ? seconds * 1000000000 + strtoll(rest, NULL, 10) : 0;
}

bool agent_connect(void)
{
    const char *path = &kymoprof_loader && kymoprof_loader.area_path ? kymoprof_loader.area_path
                                                                     : getenv(AREA_VARIABLE);
    struct area_header *area = NULL;

    if (!path || strlen(path) >= sizeof area_path)
        return false;
    memcpy(area_path, path, strlen(path) + 1);

    int fd = agent_open_area();

    if (fd < 0)
        return false;
    if (lseek(fd, 0, SEEK_END) >= AREA_HEADER_BYTES)
        area = agent_map_area(fd, 0, AREA_HEADER_BYTES);
    descriptor_close(fd);
    if (area && area->magic == AREA_MAGIC) {
        agent.uses_cycles = area->clock == AREA_CLOCK_CYCLES;
        agent.clock_shift_ns = area->monotonic_offset_ns - own_monotonic_offset_ns();
        agent.area = area;
    } else if (area) {
        munmap(area, AREA_HEADER_BYTES);
    }
    return agent.area != NULL;
}
