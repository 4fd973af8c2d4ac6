/* For building against an old glibc: a thread that allocates, marks ranges and works. */
#include <gnu/libc-version.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include <nvtx3/nvToolsExt.h>

#include "work.h"

static void *volatile last;

static void *in_thread(void *unused)
{
    for (int i = 0; i < 1000; i++) {
        nvtxRangePushA("step");
        last = malloc(100);
        spin(1000000);
        nvtxRangePop();
    }
    return unused;
}

int main(void)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, in_thread, NULL) != 0 || pthread_join(thread, NULL) != 0)
        return 1;
    puts(gnu_get_libc_version());
    return 0;
}
