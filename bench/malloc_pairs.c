/*
 * malloc_pairs COUNT THREADS: prints the nanoseconds that a malloc and a free take in each thread.
 * The allocations come from several stacks, a dozen frames deep, and each block is freed 64
 * allocations later.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "clock.h"

enum { HELD_BLOCKS = 64, DEPTH = 8, MAX_THREADS = 64 };

#define NOT_INLINED static __attribute__((noinline))

NOT_INLINED void replace(void **block, long round)
{
    free(*block);
    *block = malloc(16 + (size_t)(round % 16) * 16);
}

NOT_INLINED void replace_two(void **blocks, long round)
{
    replace(&blocks[round % HELD_BLOCKS], round);
    replace(&blocks[(round + 1) % HELD_BLOCKS], round + 1);
}

NOT_INLINED void descend(long count, int depth)
{
    void *blocks[HELD_BLOCKS] = {0};

    if (depth > 0)
        descend(count, depth - 1);
    for (long round = 0; depth == 0 && round < count; round += 4) {
        replace_two(blocks, round);
        replace(&blocks[(round + 2) % HELD_BLOCKS], round + 2);
        replace(&blocks[(round + 3) % HELD_BLOCKS], round + 3);
    }
    for (int i = 0; i < HELD_BLOCKS; i++)
        free(blocks[i]);
}

static void *run(void *count)
{
    descend(*(long *)count, DEPTH);
    return NULL;
}

int main(int argc, char **argv)
{
    long count = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
    long thread_count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    pthread_t threads[MAX_THREADS];
    double start_ns = now_ns();

    if (count <= 0 || thread_count <= 0 || thread_count > MAX_THREADS) {
        fputs("usage: malloc_pairs COUNT THREADS\n", stderr);
        return 2;
    }
    for (long i = 1; i < thread_count; i++) {
        if (pthread_create(&threads[i], NULL, run, &count) != 0)
            return 1;
    }
    run(&count);
    for (long i = 1; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    printf("%.2f\n", (now_ns() - start_ns) / (double)count);
    return 0;
}
