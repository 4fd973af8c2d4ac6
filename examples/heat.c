/*
 * Simulates heat spreading over a plate. Every tenth step also sorts the temperatures to find their
 * median. That makes those steps slow, which gives the profiler something to find.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ranges.h"

enum {
    SIDE = 700,
    CELLS = SIDE * SIDE,
    STEPS = 100,
    SWEEPS_PER_STEP = 12,
};

static double plate[CELLS], scratch[CELLS];

static void diffuse(void)
{
    memcpy(scratch, plate, sizeof plate);
    for (int i = SIDE; i < CELLS - SIDE; i++)
        plate[i] = (scratch[i - 1] + scratch[i + 1] + scratch[i - SIDE] + scratch[i + SIDE]) / 4;
}

static void apply_burner(int step)
{
    for (int i = 0; i < CELLS; i += 2)
        plate[i] += fabs(sin(i * 0.001 + step));
}

static int compare_temperatures(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;

    return (a > b) - (a < b);
}

static double median_temperature(void)
{
    memcpy(scratch, plate, sizeof plate);
    qsort(scratch, CELLS, sizeof *scratch, compare_temperatures);
    return scratch[CELLS / 2];
}

int main(void)
{
    double median = 0;

    for (int step = 0; step < STEPS; step++) {
        push_iteration(step);
        nvtxRangePushA("simulate");
        apply_burner(step);
        for (int sweep = 0; sweep < SWEEPS_PER_STEP; sweep++)
            diffuse();
        nvtxRangePop();
        if (step % 10 == 9) {
            nvtxRangePushA("statistics");
            median = median_temperature();
            nvtxRangePop();
        }
        nvtxRangePop();
    }
    printf("median temperature after %d steps: %.3f\n", STEPS, median);
    return 0;
}
