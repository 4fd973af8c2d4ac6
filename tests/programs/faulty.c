/* Each mode has a fault that a finding names, unless its argument is `healthy`. */
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdbool.h>

#include "modes.h"
#include "work.h"

enum { STEPS = 20, BLOCK_BYTES = 2 << 20 };

static bool is_healthy(char **arguments)
{
    return arguments[0] && strcmp(arguments[0], "healthy") == 0;
}

KEEP static void *update_table(void *mutex)
{
    for (int i = 0; i < 40; i++) {
        pthread_mutex_lock(mutex);
        sleep_ms(2);
        pthread_mutex_unlock(mutex);
        sleep_ms(1);
    }
    return NULL;
}

static void locks(char **arguments)
{
    pthread_mutex_t mutexes[3];
    pthread_t threads[3];

    for (int i = 0; i < 3; i++) {
        pthread_mutex_init(&mutexes[i], NULL);
        pthread_create(&threads[i], NULL, update_table, &mutexes[is_healthy(arguments) ? i : 0]);
    }
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

KEEP static void write_checkpoint(void)
{
    nvtxRangePushA("checkpoint");
    spin_for(0.1);
    nvtxRangePop();
}

static void iterations(char **arguments)
{
    for (int step = 0; step < STEPS; step++) {
        nvtxRangePushA("iteration");
        nvtxRangePushA("compute");
        sleep_ms(step == 0 ? 100 : 25);
        nvtxRangePop();
        if (step % 8 == 7 && !is_healthy(arguments))
            write_checkpoint();
        nvtxRangePop();
    }
}

KEEP static char *keep_result(void)
{
    char *block = malloc(BLOCK_BYTES);

    REQUIRE(block);
    return memset(block, 1, BLOCK_BYTES);
}

/* The healthy variant fills a cache, and then reuses it. */
static void growth(char **arguments)
{
    static char *volatile kept[STEPS];

    for (int step = 0; step < STEPS; step++) {
        int slot = is_healthy(arguments) ? step % 6 : step;

        nvtxRangePushA("iteration");
        free(kept[slot]);
        kept[slot] = keep_result();
        sleep_ms(25);
        nvtxRangePop();
    }
}

KEEP static void parse(void)
{
    spin_for(0.02);
}

KEEP static void solve(double seconds)
{
    spin_for(seconds);
}

/* `solve` takes a quarter longer. */
static void regression(char **arguments)
{
    for (int step = 0; step < 10; step++) {
        nvtxRangePushA("iteration");
        parse();
        solve(is_healthy(arguments) ? 0.024 : 0.030);
        nvtxRangePop();
    }
}

int main(int argc, char **argv)
{
    static const struct mode modes[] = {{"locks", locks},
                                        {"iterations", iterations},
                                        {"growth", growth},
                                        {"regression", regression},
                                        {0}};

    (void)argc;
    return run_mode(modes, argv);
}
