/* split SECONDS: spends 60%, 30% and 10% of its CPU time in three functions. */
#include <stdio.h>
#include <stdlib.h>

#include "work.h"

KEEP static void sixty(void)
{
    spin_for(0.060);
}

KEEP static void thirty(void)
{
    spin_for(0.030);
}

KEEP static void ten(void)
{
    spin_for(0.010);
}

int main(int argc, char **argv)
{
    double seconds = argc > 1 ? strtod(argv[1], NULL) : 1;

    while (cpu_seconds() < seconds) {
        sixty();
        thirty();
        ten();
    }
    puts("done");
    return 0;
}
