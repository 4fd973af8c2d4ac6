/* Threads, memory, signals and the like, each with a known answer. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>

#include "modes.h"
#include "work.h"

KEEP static void *work(void *seconds)
{
    pthread_setname_np(pthread_self(), "worker");
    spin_for(*(double *)seconds);
    return NULL;
}

static void *doze(void *seconds)
{
    pthread_setname_np(pthread_self(), "sleeper");
    sleep_ms((long)(*(double *)seconds * 1000));
    return NULL;
}

static void threads(char **arguments)
{
    double seconds = strtod(arguments[0], NULL);
    pthread_t worker, sleeper;

    REQUIRE(pthread_create(&worker, NULL, work, &seconds) == 0);
    REQUIRE(pthread_create(&sleeper, NULL, doze, &seconds) == 0);
    puts("started");
    pthread_join(worker, NULL);
    pthread_join(sleeper, NULL);
}

static void brief_threads(char **arguments)
{
    double seconds = 0.0003;

    (void)arguments;
    for (int i = 0; i < 1000; i++) {
        pthread_t thread;

        REQUIRE(pthread_create(&thread, NULL, work, &seconds) == 0);
        pthread_join(thread, NULL);
    }
}

static void *exec_when_told(void *program)
{
    puts("ready");
    REQUIRE(getchar() != EOF);
    REQUIRE(execv(*(char **)program, program) == 0);
    return NULL;
}

static void exec_from_thread(char **program)
{
    pthread_t thread;

    REQUIRE(pthread_create(&thread, NULL, exec_when_told, program) == 0);
    pthread_join(thread, NULL);
}

static void consume(char **arguments)
{
    enum { MEMORY_BYTES = 100000000, WRITTEN_BYTES = 5000000 };
    char *memory = malloc(MEMORY_BYTES);
    int nothing = open("/dev/null", O_WRONLY);

    (void)arguments;
    REQUIRE(memory);
    memset(memory, 1, MEMORY_BYTES);
    REQUIRE(write(nothing, memory, WRITTEN_BYTES) == WRITTEN_BYTES);
    spin_for(0.4);
    free(memory);
    sleep_ms(300);
}

KEEP static void early(void)
{
    spin_for(0.2);
}

KEEP static void late(void)
{
    spin_for(0.3);
}

/* Works, sleeps until 1.5 seconds have passed, and works again. */
static void phases(char **arguments)
{
    struct timespec resume;

    (void)arguments;
    clock_gettime(CLOCK_MONOTONIC, &resume);
    early();
    resume.tv_sec += 1 + (resume.tv_nsec >= 500000000);
    resume.tv_nsec = (resume.tv_nsec + 500000000) % 1000000000;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &resume, NULL);
    late();
    exit(7);
}

static volatile sig_atomic_t received;

static void count_signal(int number)
{
    (void)number;
    received++;
}

/* Waits for the signal, and then waits long enough to catch a duplicate. */
static void count(char **arguments)
{
    struct sigaction action = {.sa_handler = count_signal};

    sigaction((int)strtol(arguments[0], NULL, 10), &action, NULL);
    puts("ready");
    while (!received)
        sleep_ms(2);
    sleep_ms(300);
    printf("received %d\n", (int)received);
}

static void widen(char **arguments)
{
    cpu_set_t all;

    (void)arguments;
    memset(&all, 0xff, sizeof all);
    REQUIRE(sched_setaffinity(0, sizeof all, &all) == 0);
    sleep_ms(700);
}

int main(int argc, char **argv)
{
    static const struct mode modes[] = {
        {"threads", threads},     {"consume", consume},
        {"brief", brief_threads}, {"exec", exec_from_thread},
        {"phases", phases},       {"count", count},
        {"widen", widen},         {0},
    };

    (void)argc;
    return run_mode(modes, argv);
}
