/* Threads that block in known ways. At the end it prints how long each wait took by its own clock.
 */
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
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
static struct turn {
    const char *name;
    long long start_ns, end_ns;
} turns[16];
static atomic_int turn_count;

static long long now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static struct turn *begin_turn(const char *name)
{
    struct turn *turn = &turns[turn_count++];

    *turn = (struct turn){name, now_ns()};
    return turn;
}

#define TIMED(name, call)                                                                          \
    do {                                                                                           \
        struct turn *turn = begin_turn(name);                                                      \
                                                                                                   \
        call;                                                                                      \
        turn->end_ns = now_ns();                                                                   \
    } while (0)

/* Waits, without a hooked call, until `count` turns have begun. Then sleeps for one turn. */
static void sleep_after_turn(int count)
{
    while (turn_count < count)
        sched_yield();
    TIMED("sleep_ms", sleep_ms(TURN_MS));
}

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
    TIMED("on_mutex", on_mutex());
    TIMED("on_condition", on_condition());
    TIMED("on_semaphore", on_semaphore());
    TIMED("on_pipe", on_pipe());
    TIMED("on_stream", on_stream());
    TIMED("on_poll", on_poll());
    TIMED("on_futex", on_futex());
    return unused;
}

static void kinds(char **arguments)
{
    pthread_t waiter;

    (void)arguments;
    REQUIRE(sem_init(&semaphore, 0, 0) == 0 && pipe(pipe_ends) == 0);
    pthread_mutex_lock(&mutex);
    REQUIRE(pthread_create(&waiter, NULL, wait_in_turn, NULL) == 0);
    /* The two threads' turns alternate. */
    sleep_after_turn(1);
    pthread_mutex_unlock(&mutex);
    sleep_after_turn(3);
    pthread_cond_signal(&condition);
    sleep_after_turn(5);
    sem_post(&semaphore);
    for (int i = 0; i < 2; i++) {
        sleep_after_turn(7 + 2 * i);
        REQUIRE(write(pipe_ends[1], "\n", 1) == 1);
    }
    TIMED("kinds", pthread_join(waiter, NULL));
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
    begin_turn("cancelled");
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
        begin_turn("left");
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = TURN_MS * 1000}, NULL);
        on_pipe();
    }
    turns[0].end_ns = now_ns();
    spin_for(0.3);
    REQUIRE(pthread_create(&reader, NULL, read_for_ever, NULL) == 0);
    sleep_after_turn(2);
    pthread_cancel(reader);
    pthread_join(reader, NULL);
    turns[1].end_ns = now_ns();
    spin_for(0.3);
}

static void work_in_handler(int number)
{
    (void)number;
    spin_for(1.2);
}

/*
 * The call lasts long enough to be reported as unfinished, but spends most of its time on the CPU.
 */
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
    TIMED("unhooked", syscall(SYS_nanosleep, &(struct timespec){0, 4 * TURN_MS * 1000000}, NULL));
}

int main(int argc, char **argv)
{
    static const struct mode modes[] = {
        {"kinds", kinds},       {"deadlock", deadlock}, {"abandon", abandon},
        {"unhooked", unhooked}, {"busy", busy_call},    {0},
    };

    int status = run_mode(modes, argv);

    (void)argc;
    for (int i = 0; i < turn_count; i++)
        printf("%s %lld\n", turns[i].name, turns[i].end_ns - turns[i].start_ns);
    return status;
}
