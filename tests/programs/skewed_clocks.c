/*
 * A preloaded library that sets the monotonic and wall clocks of the host node2 5 s ahead. Both
 * clocks also gain 100 ppm from the time SKEW_SINCE, which is in wall-clock seconds.
 */
#include <dlfcn.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#define SECOND_NS INT64_C(1000000000)

static int64_t since_ns;

static __attribute__((constructor)) void start(void)
{
    const char *since = getenv("SKEW_SINCE");
    struct utsname host;

    if (since && uname(&host) == 0 && strcmp(host.nodename, "node2") == 0)
        since_ns = strtoll(since, NULL, 10) * SECOND_NS;
}

static struct timespec skew(struct timespec time, clockid_t clock, int sign)
{
    struct timespec wall;

    if (!since_ns || (clock != CLOCK_MONOTONIC && clock != CLOCK_REALTIME))
        return time;
    syscall(SYS_clock_gettime, CLOCK_REALTIME, &wall);

    int64_t gain_ns = 5 * SECOND_NS + (wall.tv_sec * SECOND_NS + wall.tv_nsec - since_ns) / 10000;
    int64_t time_ns = time.tv_sec * SECOND_NS + time.tv_nsec + sign * gain_ns;

    return (struct timespec){time_ns / SECOND_NS, time_ns % SECOND_NS};
}

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    if (syscall(SYS_clock_gettime, clock_id, tp) != 0)
        return -1;
    *tp = skew(*tp, clock_id, 1);
    return 0;
}

int sem_clockwait(sem_t *sem, clockid_t clock, const struct timespec *abstime)
{
    __typeof__(sem_clockwait) *real;
    void *address = dlsym(RTLD_NEXT, "sem_clockwait");
    struct timespec due = skew(*abstime, clock, -1);

    memcpy(&real, &address, sizeof real);
    return real(sem, clock, &due);
}
