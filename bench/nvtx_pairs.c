/*
 * nvtx_pairs COUNT: prints the nanoseconds for one NVTX push and pop, and for two reads of the
 * cycle counter. The pairs run without a break, so the recorder never gets to catch up.
 */
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>

#include "clock.h"
#include "wire/record.h"

static double time_counter_pairs(long count)
{
    double start_ns = now_ns();

    for (long i = 0; i < count; i++) {
        __asm__ volatile("" : : "r"(record_cycles()));
        __asm__ volatile("" : : "r"(record_cycles()));
    }
    return now_ns() - start_ns;
}

static double time_nvtx_pairs(long count)
{
    static const char *const names[] = {"load batch", "forward", "backward", "optimizer step"};
    double start_ns = now_ns();

    for (long i = 0; i < count; i++) {
        nvtxRangePushA(names[i % 4]);
        nvtxRangePop();
    }
    return now_ns() - start_ns;
}

int main(int argc, char **argv)
{
    long count = argc == 2 ? strtol(argv[1], NULL, 10) : 0;

    if (count <= 0) {
        fputs("usage: nvtx_pairs COUNT\n", stderr);
        return 2;
    }

    double counter_ns = time_counter_pairs(count / 2);
    double nvtx_ns = time_nvtx_pairs(count);

    counter_ns += time_counter_pairs(count - count / 2);
    printf("%.2f %.2f\n", nvtx_ns / (double)count, counter_ns / (double)count);
    return 0;
}
