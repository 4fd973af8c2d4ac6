/* Callers that lie outside the kernel's copy of the stack. */
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "modes.h"
#include "work.h"

enum { LARGE_FRAME_BYTES = 1 << 20, OTHER_STACK_BYTES = 64 << 10, MANY_FRAMES = 20000 };

KEEP static void work_of_first(void)
{
    spin(100000);
}

KEEP static void work_of_second(void)
{
    spin(100001);
}

KEEP static void large_frame(void (*work)(void), double seconds)
{
    char array[LARGE_FRAME_BYTES];
    double end = cpu_seconds() + seconds;

    __asm__ volatile("" : : "r"(array) : "memory");
    do
        work();
    while (cpu_seconds() < end);
}

KEEP static void first_caller(double seconds)
{
    large_frame(work_of_first, seconds);
}

KEEP static void second_caller(double seconds)
{
    large_frame(work_of_second, seconds);
}

/*
 * The callers alternate for 0.6 s, in rounds of the given length. The first caller gets a quarter
 * of each round.
 */
static void take_turns(char **arguments)
{
    double round = strtod(arguments[0], NULL);

    while (cpu_seconds() < 0.6) {
        first_caller(round / 4);
        second_caller(round * 3 / 4);
    }
}

KEEP static void handler(int number)
{
    (void)number;
    spin_for(0.3);
}

static stack_t other_stack(void)
{
    stack_t stack = {.ss_size = OTHER_STACK_BYTES};

    stack.ss_sp =
        mmap(NULL, stack.ss_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(stack.ss_sp != MAP_FAILED);
    return stack;
}

KEEP static void interrupted(char **arguments)
{
    stack_t stack = other_stack();

    (void)arguments;
    REQUIRE(sigaltstack(&stack, NULL) == 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
}

KEEP static void coroutine(void)
{
    spin_for(0.2);
}

static void switch_context(char **arguments)
{
    ucontext_t outer, inner;

    (void)arguments;
    REQUIRE(getcontext(&inner) == 0);
    inner.uc_stack = other_stack();
    inner.uc_link = &outer;
    makecontext(&inner, coroutine, 0);
    REQUIRE(swapcontext(&outer, &inner) == 0);
}

KEEP static void recurse(long depth)
{
    if (depth > 0)
        recurse(depth - 1);
    else
        spin_for(0.2);
    __asm__ volatile("");
}

static void go_deep(char **arguments)
{
    (void)arguments;
    recurse(MANY_FRAMES);
}

int main(int argc, char **argv)
{
    static const struct mode modes[] = {
        {"turns", take_turns},
        {"altstack", interrupted},
        {"coroutine", switch_context},
        {"deep", go_deep},
        {0},
    };

    (void)argc;
    return run_mode(modes, argv);
}
