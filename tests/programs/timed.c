/* Work whose timing is hard on a sampler: periodic, in short threads and processes, or in hooks. */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "modes.h"
#include "work.h"

static long half_period_ns;

static long half_at_hand(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (now.tv_sec * 1000000000 + now.tv_nsec) / half_period_ns % 2;
}

KEEP static void even_half(void)
{
    while (half_at_hand() == 0)
        spin(200);
}

KEEP static void odd_half(void)
{
    while (half_at_hand() == 1)
        spin(200);
}

/* Paced by the clock, with the period given in microseconds. */
static void periodic(char **arguments)
{
    half_period_ns = strtol(arguments[0], NULL, 10) * 500;
    while (cpu_seconds() < 0.5) {
        even_half();
        odd_half();
    }
}

static inline __attribute__((always_inline)) void spin_briefly(double seconds)
{
    for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
        spin(15000);
}

KEEP static void small_task(void)
{
    spin_briefly(0.00015);
}

KEEP static void opening(void)
{
    spin_briefly(0.0003);
}

KEEP static void closing(void)
{
    spin_briefly(0.00045);
}

static void *do_task(void *number)
{
    if (*(long *)number % 2 == 0) {
        small_task();
    } else {
        opening();
        closing();
    }
    return NULL;
}

/*
 * Writes the CPU time that the kernel's ticks counted, as a fraction of the process's true CPU
 * time.
 */
static void write_ticked_share(const char *path)
{
    const clockid_t own_ticks = -8; /* Linux's CPUCLOCK_PROF of this process */
    struct timespec ticked;
    FILE *file = fopen(path, "w");

    REQUIRE(file && clock_gettime(own_ticks, &ticked) == 0);
    fprintf(file, "%f\n",
            ((double)ticked.tv_sec + (double)ticked.tv_nsec / 1e9) * CLOCKS_PER_SEC /
                (double)clock());
    REQUIRE(fclose(file) == 0);
}

/* Each pair of tasks has 0.15 ms in small_task, 0.3 ms in opening, and 0.45 ms in closing. */
static void start_threads(char **arguments)
{
    for (long i = 0, count = strtol(arguments[0], NULL, 10); i < 2 * count; i++) {
        pthread_t thread;

        REQUIRE(pthread_create(&thread, NULL, do_task, &i) == 0);
        pthread_join(thread, NULL);
    }
    if (arguments[1])
        write_ticked_share(arguments[1]);
}

static void one_task(char **arguments)
{
    do_task(&(long){strtol(arguments[0], NULL, 10)});
}

/* The same tasks, each in a new program that a short child starts. */
static void start_processes(char **arguments)
{
    for (long i = 0, count = strtol(arguments[0], NULL, 10); i < 2 * count; i++) {
        if (fork() == 0) {
            if (fork() == 0)
                execl("/proc/self/exe", "timed", "task", i % 2 ? "1" : "0", NULL);
            wait(NULL);
            _exit(0);
        }
        REQUIRE(wait(NULL) > 0);
    }
}

KEEP static void *allocate_often(void *unused)
{
    while (cpu_seconds() < 0.4) {
        for (int i = 0; i < 10000; i++) {
            void *volatile block = malloc(2000);

            free(block);
        }
    }
    return unused;
}

static void allocate(char **arguments)
{
    pthread_t thread;

    REQUIRE(pthread_create(&thread, NULL, allocate_often, arguments) == 0);
    pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    static const struct mode modes[] = {
        {"periodic", periodic}, {"threads", start_threads}, {"processes", start_processes},
        {"task", one_task},     {"allocate", allocate},     {0},
    };

    (void)argc;
    return run_mode(modes, argv);
}
