/* Threads that block in known ways, for known times. */
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include "modes.h"
#include "work.h"

enum { TURN_MS = 100 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, other = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static sem_t semaphore;
static int pipe_ends[2];

KEEP static void on_mutex(void)
{
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
}

KEEP static void on_condition(void)
{
    pthread_mutex_lock(&other);
    pthread_cond_wait(&condition, &other);
    pthread_mutex_unlock(&other);
}

KEEP static void on_semaphore(void)
{
    REQUIRE(sem_wait(&semaphore) == 0);
}

KEEP static void on_pipe(void)
{
    char byte;

    REQUIRE(read(pipe_ends[0], &byte, 1) == 1);
}

KEEP static void on_stream(void)
{
    char line[8];

    REQUIRE(fgets(line, sizeof line, fdopen(pipe_ends[0], "r")));
}

KEEP static void on_poll(void)
{
    REQUIRE(poll(NULL, 0, TURN_MS) == 0);
}

KEEP static void on_futex(void)
{
    int word = 0;

    syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &(struct timespec){0, TURN_MS * 1000000});
}

KEEP static void never_blocked(void)
{
    static char bytes[1 << 20];
    int zeros = open("/dev/zero", O_RDONLY);

    for (int i = 0; i < 100000; i++)
        on_mutex();
    for (double end = cpu_seconds() + 0.2; cpu_seconds() < end;)
        REQUIRE(read(zeros, bytes, sizeof bytes) > 0);
}

static void *wait_in_turn(void *unused)
{
    pthread_setname_np(pthread_self(), "waiter");
    on_mutex();
    on_condition();
    on_semaphore();
    on_pipe();
    on_stream();
    on_poll();
    on_futex();
    return unused;
}

static void kinds(char **arguments)
{
    pthread_t waiter;

    (void)arguments;
    REQUIRE(sem_init(&semaphore, 0, 0) == 0 && pipe(pipe_ends) == 0);
    pthread_mutex_lock(&mutex);
    REQUIRE(pthread_create(&waiter, NULL, wait_in_turn, NULL) == 0);
    sleep_ms(TURN_MS);
    pthread_mutex_unlock(&mutex);
    sleep_ms(TURN_MS);
    pthread_cond_signal(&condition);
    sleep_ms(TURN_MS);
    sem_post(&semaphore);
    for (int i = 0; i < 2; i++) {
        sleep_ms(TURN_MS);
        REQUIRE(write(pipe_ends[1], "\n", 1) == 1);
    }
    pthread_join(waiter, NULL);
    never_blocked();
}

static void deadlock(char **arguments)
{
    (void)arguments;
    pthread_mutex_lock(&mutex);
    puts("stuck");
    on_mutex();
}

static sigjmp_buf timed_out;

static void jump_out(int number)
{
    siglongjmp(timed_out, number);
}

static void *read_for_ever(void *unused)
{
    on_pipe();
    return unused;
}

/* Neither call ever returns. */
static void abandon(char **arguments)
{
    pthread_t reader;

    (void)arguments;
    REQUIRE(pipe(pipe_ends) == 0);
    signal(SIGALRM, jump_out);
    if (!sigsetjmp(timed_out, 1)) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = TURN_MS * 1000}, NULL);
        on_pipe();
    }
    spin_for(0.3);
    REQUIRE(pthread_create(&reader, NULL, read_for_ever, NULL) == 0);
    sleep_ms(TURN_MS);
    pthread_cancel(reader);
    pthread_join(reader, NULL);
    spin_for(0.3);
}

static void work_in_handler(int number)
{
    (void)number;
    spin_for(1.2);
}

/* The call lasts long enough to be written while it is open, but mostly on the CPU. */
static void busy_call(char **arguments)
{
    (void)arguments;
    signal(SIGALRM, work_in_handler);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = TURN_MS * 1000}, NULL);
    pause();
}

/* No hook sees this sleep. */
static void unhooked(char **arguments)
{
    (void)arguments;
    syscall(SYS_nanosleep, &(struct timespec){0, 4 * TURN_MS * 1000000}, NULL);
}

int main(int argc, char **argv)
{
    static const struct mode modes[] = {
        {"kinds", kinds},       {"deadlock", deadlock}, {"abandon", abandon},
        {"unhooked", unhooked}, {"busy", busy_call},    {0},
    };

    (void)argc;
    return run_mode(modes, argv);
}
