/* Uses signals and stacks in ways that a sampler's signal could disturb. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "modes.h"
#include "work.h"

enum { PAGE = 4096 };

static void *volatile last;
static sem_t handled;

KEEP static void work_for(double seconds)
{
    for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
        spin(200000);
}

static void *work_for_ever(void *unused)
{
    for (;;)
        spin(1000);
    return unused;
}

static pthread_t start_busy_thread(void)
{
    pthread_t thread;

    REQUIRE(pthread_create(&thread, NULL, work_for_ever, NULL) == 0);
    return thread;
}

static void note(int number)
{
    (void)number;
    sem_post(&handled);
}

KEEP static void in_fiber(void)
{
    free(last = malloc(10));
    work_for(0.2);
}

/* The fiber's stack is smaller than a signal frame. */
static void run_fiber(char **arguments)
{
    static ucontext_t outer, fiber;
    char *pages = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    (void)arguments;
    work_for(0.001);
    REQUIRE(mprotect(pages, PAGE, PROT_NONE) == 0 && getcontext(&fiber) == 0);
    fiber.uc_stack = (stack_t){.ss_sp = pages + PAGE, .ss_size = 1024};
    fiber.uc_link = &outer;
    makecontext(&fiber, in_fiber, 0);
    REQUIRE(swapcontext(&outer, &fiber) == 0);
    puts("done");
}

/* Signals of one number merge while they are pending, so each is sent alone. */
static void send_each_signal(char **arguments)
{
    pthread_t thread = start_busy_thread();
    int lost = 0;

    (void)arguments;
    sem_init(&handled, 0, 0);
    for (double end = cpu_seconds() + 0.05; cpu_seconds() < end && !lost;) {
        for (int number = 1; number <= SIGRTMAX; number++) {
            struct timespec until = {time(NULL) + 20};

            if (signal(number, note) == SIG_ERR)
                continue;
            pthread_kill(thread, number);
            while (sem_timedwait(&handled, &until) != 0 && !(lost += errno == ETIMEDOUT))
                continue;
        }
    }
    printf("%d lost\n", lost);
}

/* glibc notifies the other threads with signal 33, which the sampler also uses. */
static void change_user(char **arguments)
{
    (void)arguments;
    work_for(0.03);
    start_busy_thread();
    for (double end = cpu_seconds() + 0.02; cpu_seconds() < end;)
        REQUIRE(setuid(getuid()) == 0);
    work_for(0.1);
    puts("done");
}

static void fill_queue(char **arguments)
{
    sigset_t set;

    work_for(0.1);
    sigemptyset(&set);
    sigaddset(&set, SIGRTMIN);
    sigprocmask(SIG_BLOCK, &set, NULL);
    if (strcmp(arguments[0], "limit") == 0)
        REQUIRE(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){0}) == 0);
    while (sigqueue(getpid(), SIGRTMIN, (union sigval){0}) == 0)
        continue;
    work_for(0.1);
    puts("done");
}

static void show_signal_stack(void)
{
    stack_t stack;

    REQUIRE(sigaltstack(NULL, &stack) == 0);
    printf("%d %zu %d\n", stack.ss_sp != NULL, stack.ss_size, stack.ss_flags);
    work_for(0.02);
}

static void change_signal_stack(char **arguments)
{
    static char room[4 * PAGE];
    const stack_t stacks[] = {
        {room, 0, sizeof room}, {room, SS_DISABLE, 1}, {room, 0, 2048}, {room}};

    (void)arguments;
    show_signal_stack();
    for (size_t i = 0; i < sizeof stacks / sizeof *stacks; i++) {
        printf("%d: ", sigaltstack(&stacks[i], NULL));
        show_signal_stack();
    }
}

/* Computes for long enough to get a wall-clock timer, and then sleeps. */
static int compute_and_sleep(void)
{
    int interrupted = 0;

    for (unsigned round = 0; round < 6; round++) {
        spin(30000000 + round * 700000);
        interrupted += poll(NULL, 0, 5) != 0;
    }
    return interrupted;
}

static void sleep_after_computing(char **arguments)
{
    struct sigaction action = {.sa_handler = note}, before;
    int count = 0;

    (void)arguments;
    sem_init(&handled, 0, 0);
    printf("%d interrupted\n", compute_and_sleep());
    sigaction(SIGSYS, &action, &before);
    printf("%d interrupted\n", compute_and_sleep());
    sem_getvalue(&handled, &count);
    printf("default %d, handled %d\n", before.sa_handler == SIG_DFL, count);
}

static void make_a_call(int number)
{
    last = (void *)(long)(number + getppid());
}

static void compute_with_masking_handler(char **arguments)
{
    struct sigaction action = {.sa_handler = make_a_call};

    (void)arguments;
    spin(60000000);
    sigfillset(&action.sa_mask);
    sigaction(SIGALRM, &action, NULL);
    ualarm(30000, 30000);
    spin(200000000);
    puts("done");
}

KEEP static void block_past_libc(char **arguments)
{
    uint64_t all = UINT64_MAX;

    (void)arguments;
    work_for(0.05);
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, sizeof all);
    work_for(1.2);
    puts("done");
}

/*
 * Resets signals by raw system calls, as Chromium does before exec, because libc refuses to reset
 * its reserved signals.
 */
KEEP static void reset_past_libc(char **arguments)
{
    enum { RESERVED = 33, MASK_BYTES = 8 };
    uintptr_t none[5] = {0}, ignoring[5] = {(uintptr_t)SIG_IGN}, before[5];
    stack_t stack;

    (void)arguments;
    syscall(SYS_rt_sigaction, RESERVED, none, NULL, MASK_BYTES);
    work_for(0.1);
    for (int number = 1; number <= 64; number++) {
        if (syscall(SYS_rt_sigaction, number, none, before, MASK_BYTES) == 0)
            REQUIRE(before[0] <= (uintptr_t)SIG_IGN);
    }
    REQUIRE(syscall(SYS_sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, &stack) == 0);
    REQUIRE(stack.ss_flags == SS_DISABLE);
    work_for(0.05);
    REQUIRE(syscall(SYS_rt_sigaction, RESERVED, 8L, NULL, MASK_BYTES) == -1 && errno == EFAULT);
    REQUIRE(syscall(SYS_rt_sigaction, RESERVED, ignoring, NULL, MASK_BYTES) == 0);
    REQUIRE(syscall(SYS_rt_sigaction, RESERVED, NULL, before, MASK_BYTES) == 0);
    REQUIRE(before[0] == (uintptr_t)SIG_IGN && kill(getpid(), RESERVED) == 0);
}

static volatile char dispatches;

static void take_dispatched_call(int number)
{
    (void)number;
    dispatches = false;
}

/* Turns on Syscall User Dispatch, as an emulator does to intercept its guest's system calls. */
static void dispatch_calls(char **arguments)
{
    enum { SET_USER_DISPATCH = 59 };

    (void)arguments;
    work_for(0.05);
    signal(SIGSYS, take_dispatched_call);
    if (prctl(SET_USER_DISPATCH, 1L, 0L, 0L, &dispatches) != 0)
        return;
    dispatches = true;
    for (int i = 0; i < 500; i++)
        spin(200000);
    REQUIRE(dispatches);
    dispatches = false;
}

static void do_nothing(union sigval value)
{
    (void)value;
}

/* glibc starts a thread of its own for this timer. */
KEEP static void work_after_timer(char **arguments)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = do_nothing};
    timer_t timer;

    (void)arguments;
    REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    work_for(0.15);
    puts("done");
}

KEEP static void work_in_destructor(void *unused)
{
    (void)unused;
    work_for(0.15);
}

static void *set_key(void *key)
{
    pthread_setspecific(*(pthread_key_t *)key, key);
    return NULL;
}

static void end_slowly(char **arguments)
{
    pthread_key_t key;
    pthread_t thread;

    (void)arguments;
    REQUIRE(pthread_key_create(&key, work_in_destructor) == 0);
    REQUIRE(pthread_create(&thread, NULL, set_key, &key) == 0);
    pthread_join(thread, NULL);
    puts("done");
}

static void *escape[5];

static void leave_unseen(int number)
{
    (void)number;
    __builtin_longjmp(escape, 1);
}

/* The signal handler exits without going through libc, as it would by throwing an exception. */
KEEP static void work_after_escape(char **arguments)
{
    (void)arguments;
    sigaction(SIGUSR1,
              &(struct sigaction){.sa_handler = leave_unseen, .sa_flags = SA_ONSTACK | SA_NODEFER},
              NULL);
    if (!__builtin_setjmp(escape))
        raise(SIGUSR1);
    work_for(0.15);
    puts("done");
}

int main(int argc, char **argv)
{
    static const struct mode modes[] = {
        {"fiber", run_fiber},
        {"each", send_each_signal},
        {"user", change_user},
        {"queue", fill_queue},
        {"stack", change_signal_stack},
        {"sleep", sleep_after_computing},
        {"masking", compute_with_masking_handler},
        {"timer", work_after_timer},
        {"destructor", end_slowly},
        {"escape", work_after_escape},
        {"blocked", block_past_libc},
        {"past_libc", reset_past_libc},
        {"dispatch", dispatch_calls},
        {0},
    };

    (void)argc;
    return run_mode(modes, argv);
}
