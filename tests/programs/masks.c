/*
 * Changes the signal mask in ways that bypass our hooks, or that would reveal the sampler's signal.
 */
#include <fcntl.h>
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include "modes.h"
#include "work.h"

static sigjmp_buf recovery;
static volatile sig_atomic_t handled;
static void *volatile last;

static void count(int number)
{
    handled += number != 0;
}

static void jump(int number)
{
    siglongjmp(recovery, number);
}

static void block_all(int how)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(how == SIG_UNBLOCK ? how : SIG_BLOCK, &all, NULL);
}

/* Prints whether SIGURG is blocked, and whether one was pending. */
static void print_urgent(void)
{
    sigset_t none, mask;

    sigemptyset(&none);
    sigprocmask(SIG_BLOCK, NULL, &mask);
    printf("blocked %d, poll %d\n", sigismember(&mask, SIGURG),
           ppoll(NULL, 0, &(struct timespec){0}, &none));
}

KEEP static void work_for(double seconds)
{
    for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
        spin(20000);
}

KEEP static void afterwards(void)
{
    work_for(0.1);
}

KEEP static void meanwhile(void)
{
    work_for(0.1);
}

static void block_with_handler(char **arguments)
{
    (void)arguments;
    signal(SIGURG, count);
    block_all(SIG_BLOCK);
    meanwhile();
    print_urgent();
    block_all(SIG_UNBLOCK);
    afterwards();
    printf("handled %d\n", (int)handled);
}

static void block_in_handler(char **arguments)
{
    (void)arguments;
    signal(SIGUSR1, block_all);
    raise(SIGUSR1);
    print_urgent();
    signal(SIGURG, count);
    raise(SIGURG);
    afterwards();
    printf("handled %d\n", (int)handled);
}

static void jump_without_mask(char **arguments)
{
    struct sigaction action = {.sa_handler = jump, .sa_flags = SA_ONSTACK | SA_NODEFER};

    (void)arguments;
    sigaction(SIGUSR1, &action, NULL);
    if (!sigsetjmp(recovery, 0))
        raise(SIGUSR1);
    afterwards();
    print_urgent();
}

/* These writes spend most of their time in the agent's hooks, so most signals arrive there. */
static void jump_out_of_hooks(char **arguments)
{
    static volatile int jumps;
    int null = open("/dev/null", O_WRONLY);

    (void)arguments;
    signal(SIGALRM, jump);
    sigsetjmp(recovery, 1);
    if (jumps++ < 100) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 300}, NULL);
        for (;;)
            REQUIRE(write(null, "", 1) == 1);
    }
    for (int i = 0; i < 1000; i++)
        last = malloc(10);
    afterwards();
}

int main(int argc, char **argv)
{
    static const struct mode modes[] = {
        {"handler", block_with_handler},
        {"return", block_in_handler},
        {"jump", jump_without_mask},
        {"hooks", jump_out_of_hooks},
        {0},
    };

    (void)argc;
    return run_mode(modes, argv);
}
