/* three_stages PERCENT: does about a second of fixed work, with PERCENT more work in `solve`. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { STEPS = 50 };

static inline __attribute__((always_inline)) uint64_t mix(uint64_t value, long rounds)
{
    while (rounds-- > 0)
        value = (value ^ value >> 29) * 0x9e3779b97f4a7c15u;
    return value;
}

__attribute__((noinline)) static uint64_t parse(uint64_t value)
{
    return mix(value + 1, 4000000);
}

__attribute__((noinline)) static uint64_t solve(uint64_t value, long percent)
{
    return mix(value + 2, 30000 * (100 + percent));
}

__attribute__((noinline)) static uint64_t store(uint64_t value)
{
    return mix(value + 3, 3000000);
}

int main(int argc, char **argv)
{
    long percent = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    uint64_t value = 0;

    for (int step = 0; step < STEPS; step++)
        value = store(solve(parse(value), percent));
    printf("%d\n", (int)(value & 1));
    return 0;
}
