/* Allocations whose counts and sizes are known by arithmetic. */
#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "modes.h"
#include "work.h"

enum { PAGE = 4096, MB = 1000000 };

/*
 * Storing a block here keeps the compiler from removing the allocation, and silences leak warnings.
 */
static void *volatile last;

#define KEPT(block) (last = (block))

static long number(const char *text)
{
    return strtol(text, NULL, 10);
}

KEEP static void churn(long count)
{
    for (long i = 0; i < count; i++)
        free(KEPT(malloc(100)));
}

KEEP static void leak(void)
{
    for (int i = 0; i < 7; i++)
        KEPT(malloc(1000));
}

KEEP static void make_peak(void)
{
    void *blocks[10];

    for (int i = 0; i < 10; i++)
        blocks[i] = KEPT(calloc(1000, 1000));
    for (int i = 0; i < 10; i++)
        free(blocks[i]);
}

KEEP static void leak_after_peak(void)
{
    KEPT(malloc(50000));
}

KEEP static void align(void)
{
    void *block;

    REQUIRE(posix_memalign(&block, 64, 1) == 0);
    free(block);
    REQUIRE(posix_memalign(&block, 3, 7777) == EINVAL);
    free(KEPT(aligned_alloc(64, 640)));
    free(KEPT(memalign(256, 20)));
    free(KEPT(valloc(3000)));
}

KEEP static void resize(void)
{
    volatile size_t too_much = SIZE_MAX - MB;
    char *block = KEPT(realloc(NULL, 10));

    block = KEPT(realloc(block, 200000));
    block = KEPT(reallocarray(block, 3, 1000));
    REQUIRE(!KEPT(realloc(block, too_much)));
    REQUIRE(!KEPT(malloc(too_much)) && errno == ENOMEM);
}

static void known(char **arguments)
{
    (void)arguments;
    errno = EDOM;
    free(NULL);
    churn(1000);
    REQUIRE(errno == EDOM);
    leak();
    make_peak();
    leak_after_peak();
    align();
    resize();
}

static inline __attribute__((always_inline)) char *map(void *place, size_t size, int protection)
{
    char *start =
        mmap(place, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | (place ? MAP_FIXED : 0), -1, 0);

    REQUIRE(start != MAP_FAILED);
    return start;
}

KEEP static void map_and_punch(void)
{
    char *start = map(NULL, 10 * PAGE, PROT_READ | PROT_WRITE);

    REQUIRE(munmap(start + 2 * PAGE, 3 * PAGE) == 0 && munmap(start + 1, PAGE) != 0);
}

KEEP static void reserve_and_commit(void)
{
    char *start = map(NULL, 1000 * PAGE, PROT_NONE);

    map(start, 5 * PAGE - 1, PROT_READ | PROT_WRITE);
    map(start, 2 * PAGE, PROT_NONE);
}

/* mprotect counts as an allocation only for pages that were reserved with PROT_NONE. */
KEEP static void reserve_and_open(void)
{
    char *start = map(NULL, 1000 * PAGE, PROT_NONE);

    REQUIRE(mprotect(start, 4 * PAGE, PROT_READ) == 0 &&
            mprotect(start, 6 * PAGE, PROT_READ | PROT_WRITE) == 0 &&
            mprotect(start + PAGE, PAGE, PROT_NONE) == 0);
}

KEEP static void map_and_move(void)
{
    char *start = mremap(map(NULL, PAGE, PROT_READ), PAGE, 100 * PAGE, MREMAP_MAYMOVE);

    REQUIRE(start != MAP_FAILED && mremap(start, 100 * PAGE, 0, 0) == MAP_FAILED);
}

KEEP static void map_file(void)
{
    FILE *file = fopen("/proc/self/exe", "r");
    void *start = file ? mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, fileno(file), 0) : MAP_FAILED;

    REQUIRE(start != MAP_FAILED && mremap(start, PAGE, 2 * PAGE, MREMAP_MAYMOVE) != MAP_FAILED);
}

static void mappings(char **arguments)
{
    (void)arguments;
    map_and_punch();
    reserve_and_commit();
    reserve_and_open();
    map_and_move();
    map_file();
}

static _Atomic(void *) trays[4];

/* Each block is freed by whichever thread comes next, so addresses keep changing hands. */
KEEP static void *trade(void *count)
{
    for (long i = 0; i < *(long *)count; i++)
        free(atomic_exchange(&trays[i % 4], realloc(KEPT(malloc(16)), 200)));
    return NULL;
}

static void run_threads(void *(*start)(void *), void *argument, int count)
{
    pthread_t threads[8];

    for (int i = 0; i < count; i++)
        REQUIRE(pthread_create(&threads[i], NULL, start, argument) == 0);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void threads(char **arguments)
{
    long count = number(arguments[0]);

    run_threads(trade, &count, 4);
}

KEEP static void *live_briefly(void *key)
{
    pthread_setspecific(*(pthread_key_t *)key, KEPT(malloc(24)));
    return NULL;
}

static void brief_threads(char **arguments)
{
    pthread_key_t key;

    REQUIRE(pthread_key_create(&key, free) == 0);
    for (long i = 0; i < number(arguments[0]) / 8; i++)
        run_threads(live_briefly, &key, 8);
}

KEEP static void in_child(void *inherited)
{
    free(inherited);
    KEPT(malloc(222));
    _exit(0);
}

/* The second child comes from the system call itself, and so runs no fork handlers. */
static void family(char **program)
{
    void *inherited = KEPT(malloc(111));

    if (fork() == 0)
        in_child(inherited);
    if (syscall(SYS_clone, SIGCHLD, NULL, NULL, NULL, NULL) == 0)
        in_child(inherited);
    while (wait(NULL) > 0)
        continue;
    REQUIRE(execv(program[0], program) == 0);
}

KEEP static void innermost(size_t size)
{
    free(KEPT(malloc(size)));
}

KEEP static void middle(size_t size, size_t padding)
{
    KEPT(alloca(padding));
    innermost(size);
}

#define WAY(name, size)                                                                            \
    KEEP static void name(size_t padding)                                                          \
    {                                                                                              \
        middle(size, padding);                                                                     \
    }

WAY(by_left, 1)
WAY(by_right, 2)

KEEP static void by_detour(size_t padding)
{
    by_left(padding);
}

/* Different stacks that reach malloc from the same place, often with the same stack pointer. */
static void lookalikes(char **arguments)
{
    (void)arguments;
    /* Alternate the stacks, and then repeat each one, so that the agent caches it. */
    for (size_t i = 0; i < 550; i++) {
        for (size_t padding = 16; padding <= 80; padding += 16) {
            static void (*const ways[])(size_t) = {by_left, by_right, by_left, by_detour};

            for (size_t run = i < 500 ? 1 : 10, call = 0; call < 4 * run; call++)
                ways[call / run](call / run == 3 ? padding : 48);
        }
    }
}

KEEP static void recurse(long depth)
{
    if (depth > 0)
        recurse(depth - 1);
    else
        innermost(5);
}

static void deep(char **arguments)
{
    recurse(number(arguments[0]));
}

KEEP static void fork_left(long depth);
KEEP static void fork_right(long depth);

#define FORK(name)                                                                                 \
    static void name(long depth)                                                                   \
    {                                                                                              \
        if (depth == 0) {                                                                          \
            KEPT(malloc(sizeof #name));                                                            \
            return;                                                                                \
        }                                                                                          \
        fork_left(depth - 1);                                                                      \
        fork_right(depth - 1);                                                                     \
    }

FORK(fork_left)
FORK(fork_right)

/* Allocates twice from each of 2^DEPTH stacks. */
static void many_stacks(char **arguments)
{
    for (volatile int round = 0; round < 2; round++)
        fork_left(number(arguments[0]));
}

KEEP static void in_handler(int signal_number)
{
    innermost((size_t)signal_number);
}

KEEP static void in_coroutine(void)
{
    innermost(77);
}

static void other_stacks(char **arguments)
{
    static char bytes[2][1 << 16];
    ucontext_t coroutine, caller;

    (void)arguments;
    sigaltstack(&(stack_t){.ss_sp = bytes[0], .ss_size = sizeof *bytes}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = in_handler, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = bytes[1], .ss_size = sizeof *bytes};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, in_coroutine, 0);
    swapcontext(&caller, &coroutine);
}

/* Each library is loaded at the address of the previous one. */
static void plugins(char **paths)
{
    for (; *paths; paths++) {
        void *library = dlopen(*paths, RTLD_NOW);
        void *address = library ? dlsym(library, "allocate") : NULL;
        void (*allocate)(void);

        REQUIRE(address);
        memcpy(&allocate, &address, sizeof address);
        allocate();
        dlclose(library);
    }
}

KEEP static void hoard(void)
{
    char *block = KEPT(malloc(MB));

    REQUIRE(block);
    memset(block, 1, MB);
}

/* Allocates a megabyte at a time, and prints how many it holds. */
static void grow(char **arguments)
{
    for (long count = 1; count <= number(arguments[0]); count++) {
        hoard();
        printf("%ld\n", count);
    }
    pause();
}

static void phases(char **arguments)
{
    (void)arguments;
    leak();
    sleep_ms(600);
    make_peak();
    leak_after_peak();
    sleep_ms(900);
    churn(5);
    exit(7);
}

static void many_mappings(char **arguments)
{
    for (long i = 0; i < number(arguments[0]); i++)
        map(NULL, PAGE, PROT_READ);
}

/*
 * Overwrites its ring with one byte value while the recorder is stopped, and then keeps allocating
 * for several laps of the ring.
 */
static void scribble(char **arguments)
{
    enum { RING_HEADER_BYTES = 320 };
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512];

    puts("connected");
    REQUIRE(maps && fgets(line, sizeof line, stdin));
    churn(100);
    while (fgets(line, sizeof line, maps)) {
        if (strstr(line, "kymoprof-area") && !strstr(line, " 00000000 "))
            memset((char *)strtoul(line, NULL, 16) + RING_HEADER_BYTES, (int)number(arguments[0]),
                   60000);
    }
    puts("scribbled");
    churn(300000);
}

KEEP static void *xmalloc(size_t size)
{
    return KEPT(malloc(size));
}

KEEP static void through_wrapper(char **arguments)
{
    (void)arguments;
    xmalloc(1000);
}

static void pairs(char **arguments)
{
    churn(number(arguments[0]));
}

int main(int argc, char **argv)
{
    static const struct mode modes[] = {
        {"known", known},
        {"mappings", mappings},
        {"threads", threads},
        {"brief", brief_threads},
        {"family", family},
        {"lookalikes", lookalikes},
        {"deep", deep},
        {"many", many_stacks},
        {"plugins", plugins},
        {"other-stacks", other_stacks},
        {"grow", grow},
        {"phases", phases},
        {"pairs", pairs},
        {"many-mappings", many_mappings},
        {"scribble", scribble},
        {"wrapper", through_wrapper},
        {0},
    };

    (void)argc;
    return run_mode(modes, argv);
}
