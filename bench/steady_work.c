/*
 * steady_work SECONDS: prints the fraction by which interruptions lengthened that much work.
 *
 * Timing whole runs can't show a 1% effect on a machine whose speed wanders by 10%. So the work is
 * cut into slices of about two microseconds, and a slice that takes much longer than the quickest
 * so far was interrupted. For a long pause, only the time spent waiting behind another thread
 * counts, because the hypervisor caused the rest.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"

enum {
    ROUNDS_PER_SLICE = 4000,
    INTERRUPTED_FACTOR = 3,
    LONGEST_INTERRUPT_NS = 150000,
    /* A typical depth, so that there is a stack to copy. */
    STACK_BYTES = 16 << 10,
};

/* Returns the time that this thread has waited for a CPU, which is schedstat's second number. */
static double queued_ns(int schedstat)
{
    char text[128] = "", *rest;

    if (pread(schedstat, text, sizeof text - 1, 0) <= 0) {
        perror("/proc/self/schedstat");
        exit(1);
    }
    strtod(text, &rest);
    return strtod(rest, NULL);
}

int main(int argc, char **argv)
{
    double wanted_ns = (argc > 1 ? strtod(argv[1], NULL) : 1) * 1e9;
    int schedstat = open("/proc/self/schedstat", O_RDONLY);
    char stack[STACK_BYTES];
    double quickest_ns = 1e9, worked_ns = 0, lost_ns = 0, queued_before_ns = queued_ns(schedstat);

    memset(stack, 1, sizeof stack);
    while (worked_ns < wanted_ns) {
        double start_ns = now_ns();

        for (int round = 0; round < ROUNDS_PER_SLICE; round++)
            __asm__ volatile("" : "+r"(round) : "r"(stack) : "memory");

        double took_ns = now_ns() - start_ns;

        quickest_ns = took_ns < quickest_ns ? took_ns : quickest_ns;
        if (took_ns < INTERRUPTED_FACTOR * quickest_ns) {
            worked_ns += took_ns;
            continue;
        }

        double queued_now_ns = queued_ns(schedstat);

        lost_ns += took_ns < LONGEST_INTERRUPT_NS ? took_ns - quickest_ns
                                                  : queued_now_ns - queued_before_ns;
        queued_before_ns = queued_now_ns;
    }
    printf("%.5f\n", lost_ns / worked_ns);
    return 0;
}
