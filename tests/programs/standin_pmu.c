/*
 * A stand-in for a processor with hardware counters, preloaded into kymoprof: every hardware event
 * becomes the kernel's task clock, so each counts nanoseconds of CPU time.
 */
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <string.h>
#include <sys/syscall.h>

long syscall(long number, ...)
{
    void *symbol = dlsym(RTLD_NEXT, "syscall");
    long (*real)(long, ...);
    long arguments[6];
    va_list list;

    memcpy(&real, &symbol, sizeof real);
    va_start(list, number);
    for (int i = 0; i < 6; i++)
        arguments[i] = va_arg(list, long);
    va_end(list);

    struct perf_event_attr *attributes = (void *)arguments[0];

    if (number == SYS_perf_event_open && attributes->type == PERF_TYPE_HARDWARE) {
        attributes->type = PERF_TYPE_SOFTWARE;
        attributes->config = PERF_COUNT_SW_TASK_CLOCK;
    }
    return real(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
                arguments[5]);
}
