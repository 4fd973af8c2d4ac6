/*
 * Does things that have broken other profilers. Each mode prints what it saw, for comparison with
 * an unrecorded run.
 */
#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

#include <nvtx3/nvToolsExt.h>

#include "modes.h"
#include "work.h"

enum { PAGE = 4096 };

static atomic_bool is_over;
static void *volatile last;

/* Gives every collector something to do. */
KEEP static void keep_busy(double seconds)
{
    for (double end = cpu_seconds() + seconds; cpu_seconds() < end;) {
        nvtxRangePushA("busy");
        free(last = malloc(64));
        poll(NULL, 0, 0);
        spin(20000);
        nvtxRangePop();
    }
}

static pthread_t start_thread(void *(*start)(void *), const pthread_attr_t *attributes)
{
    pthread_t thread;

    REQUIRE(pthread_create(&thread, attributes, start, NULL) == 0);
    return thread;
}

static void wait_for_success(pid_t child)
{
    int status;

    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

static int symbols_found;

static void *look_up_symbols(void *unused)
{
    static const char *const names[] = {"malloc", "pthread_create", "read", "dlsym"};

    symbols_found += dlerror() == NULL;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        symbols_found += dlsym(RTLD_NEXT, names[i]) == dlsym(RTLD_DEFAULT, names[i]);
        symbols_found += dlvsym(RTLD_NEXT, names[i], "GLIBC_2.2.5") != NULL;
    }
    symbols_found += !dlsym(RTLD_NEXT, "no_such_symbol") && dlerror();
    return unused;
}

static __attribute__((constructor)) void look_up_early(void)
{
    look_up_symbols(NULL);
}

static void symbols(char **arguments)
{
    (void)arguments;
    pthread_join(start_thread(look_up_symbols, NULL), NULL);
    keep_busy(0.02);
    printf("%d found\n", symbols_found);
}

static void *fork_and_exec(void *unused)
{
    do {
        pid_t child = fork();

        if (child == 0) {
            execl("/bin/true", "true", NULL);
            _exit(1);
        }
        wait_for_success(child);
    } while (!is_over);
    return unused;
}

static void load_while_forking(char **library)
{
    pthread_t forker = start_thread(fork_and_exec, NULL);

    REQUIRE(dlopen(library[0], RTLD_NOW));
    is_over = true;
    pthread_join(forker, NULL);
    puts("loaded");
}

static void *emit_events(void *unused)
{
    while (!is_over) {
        keep_busy(0.0001);
        sleep_ms(1);
    }
    return unused;
}

static void spawn_among_threads(char **arguments)
{
    char *program[] = {"/bin/true", "spawned", NULL};
    pthread_t threads[8];
    pid_t child;

    for (int i = 0; i < 8; i++)
        threads[i] = start_thread(emit_events, NULL);
    for (long round = 0; round < strtol(arguments[0], NULL, 10); round++) {
        if ((child = fork()) == 0) {
            last = malloc(4321);
            _exit(0);
        }
        wait_for_success(child);
        REQUIRE(system("exit 0") == 0);
        REQUIRE(posix_spawn(&child, program[0], NULL, NULL, program, environ) == 0);
        wait_for_success(child);
    }
    is_over = true;
    for (int i = 0; i < 8; i++)
        pthread_join(threads[i], NULL);
    puts("done");
}

/* Each kind of worker leaks a size of its own. */
static void work_and_exit(size_t leak)
{
    keep_busy(0.05);
    last = malloc(leak);
    _exit(0);
}

static void cleared_worker(char **arguments)
{
    (void)arguments;
    work_and_exit(4444);
}

static void start_workers(char **arguments)
{
    int ends[2];
    char none;

    (void)arguments;
    REQUIRE(pipe(ends) == 0);
    if (fork() == 0)
        work_and_exit(1111);
    if (fork() == 0) {
        if (setsid() > 0 && fork() == 0)
            work_and_exit(2222);
        _exit(0);
    }
    if (fork() == 0) {
        execve("/proc/self/exe", (char *[]){"awkward", "cleared", NULL}, (char *[]){NULL});
        _exit(1);
    }
    /* The pipe closes when the last worker exits, which need not be our own child. */
    close(ends[1]);
    REQUIRE(read(ends[0], &none, 1) == 0);
    while (wait(NULL) > 0)
        continue;
    puts("done");
}

/* Uses up nearly all of its stack, and then works. */
KEEP static void *work_on_full_stack(void *unused)
{
    pthread_attr_t attributes;
    void *lowest;
    size_t size;

    (void)unused;
    REQUIRE(pthread_getattr_np(pthread_self(), &attributes) == 0 &&
            pthread_attr_getstack(&attributes, &lowest, &size) == 0);

    size_t used = (size_t)((char *)lowest + size - (char *)&lowest);
    size_t spare = (size_t)PTHREAD_STACK_MIN - used - 1024;

    memset(last = alloca(spare), 0, spare);
    keep_busy(0.15);
    return NULL;
}

static void small_stacks(char **arguments)
{
    pthread_attr_t attributes;

    (void)arguments;
    keep_busy(0.001);
    pthread_attr_init(&attributes);
    REQUIRE(pthread_attr_setstacksize(&attributes, (size_t)PTHREAD_STACK_MIN) == 0);
    pthread_join(start_thread(work_on_full_stack, &attributes), NULL);
    puts("done");
}

static sigjmp_buf recovery;
static volatile sig_atomic_t profiling_signals, urgent_signals;
static char *signal_stack;
static size_t signal_frame_bytes;

static void measure_frame(int number)
{
    signal_frame_bytes = (size_t)(signal_stack + 16 * PAGE - (char *)&number);
}

static void recover(int number)
{
    spin(3000000);
    siglongjmp(recovery, number);
}

static void count_profiling(int number)
{
    profiling_signals += number == SIGPROF;
}

/* The signal stack ends at a guard page, and has room for the kernel's frame only once. */
static void own_handlers(char **arguments)
{
    struct sigaction action = {.sa_handler = measure_frame, .sa_flags = SA_ONSTACK}, seen;
    char *guard = mmap(NULL, 17 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    volatile int faults = 0;

    (void)arguments;
    REQUIRE(guard != MAP_FAILED && mprotect(guard, PAGE, PROT_NONE) == 0);
    signal_stack = guard + PAGE;
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = 16 * PAGE}, NULL);
    sigaction(SIGUSR1, &action, NULL);
    raise(SIGUSR1);
    REQUIRE(sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = signal_frame_bytes + 1024},
                        NULL) == 0);
    action.sa_handler = recover;
    REQUIRE(sigaction(SIGSEGV, &action, NULL) == 0 && sigaction(SIGSEGV, NULL, &seen) == 0);
    signal(SIGPROF, count_profiling);
    while (faults < 50) {
        if (sigsetjmp(recovery, 1))
            faults++;
        else
            *(volatile char *)guard = 1;
    }
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL);
    keep_busy(0.3);
    printf("%d faults, mask %d, profiled %d\n", faults, sigismember(&seen.sa_mask, SIGURG),
           profiling_signals > 0 && profiling_signals <= 35);
}

static void count_urgent(int number, siginfo_t *info, void *context)
{
    (void)context;
    urgent_signals += number == SIGURG && info->si_pid == getpid() ? 1 : 1000;
}

static int work_with_all_blocked(void *unused)
{
    sigset_t all, seen;

    (void)unused;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    keep_busy(0.2);
    pthread_sigmask(SIG_BLOCK, NULL, &seen);
    return sigismember(&seen, SIGURG);
}

/* Uses SIGURG, which other samplers take for themselves, in every possible way. */
static void urgent(char **arguments)
{
    struct sigaction action = {.sa_sigaction = count_urgent, .sa_flags = SA_SIGINFO}, before;
    sigset_t only;
    thrd_t thread;
    int is_blocked = 0, taken = 0;

    (void)arguments;
    REQUIRE(thrd_create(&thread, work_with_all_blocked, NULL) == thrd_success);
    thrd_join(thread, &is_blocked);
    sigaction(SIGURG, &action, &before);
    keep_busy(0.1);
    raise(SIGURG);
    printf("blocked %d, default %d, handled %d\n", is_blocked, before.sa_handler == SIG_DFL,
           (int)urgent_signals);
    signal(SIGURG, SIG_DFL);
    keep_busy(0.1);
    sigemptyset(&only);
    sigaddset(&only, SIGURG);
    sigprocmask(SIG_BLOCK, &only, NULL);
    kill(getpid(), SIGURG);
    REQUIRE(sigwait(&only, &taken) == 0);
    printf("waited for %d\n", taken);
}

static void interruptions(char **arguments)
{
    static char bytes[4 << 20];
    int zeros = open("/dev/zero", O_RDONLY), count = 0;

    (void)arguments;
    for (double end = cpu_seconds() + 0.4; cpu_seconds() < end;) {
        count += read(zeros, bytes, sizeof bytes) != sizeof bytes;
        count += nanosleep(&(struct timespec){.tv_nsec = 1000}, NULL) != 0;
        spin(100000);
    }
    printf("%d interrupted\n", count);
}

static void *work_a_while(void *unused)
{
    keep_busy(0.1);
    return unused;
}

static void reuse_descriptors(char **arguments)
{
    enum { COUNT = 64 };
    int misplaced = 0;
    struct stat status;

    (void)arguments;
    keep_busy(0.05);
    for (int fd = 3; fd < 1024; fd++)
        misplaced += close(fd) == 0;
    for (int fd = 3; fd < COUNT; fd++)
        misplaced += open("reused", O_RDWR | O_CREAT | O_APPEND, 0600) != fd;
    pthread_join(start_thread(work_a_while, NULL), NULL);
    keep_busy(0.1);
    for (int fd = 3; fd < COUNT; fd++)
        misplaced +=
            fstat(fd, &status) != 0 || status.st_size != 0 || (fcntl(fd, F_GETFL) & O_ASYNC);
    printf("%d misplaced, then %d\n", misplaced, dup(0));
}

/* glibc ignores the FILE argument of a zero-length transfer, and programs rely on that. */
static void transfer_nothing(char **arguments)
{
    FILE *volatile none = NULL;
    volatile size_t count = 0;
    char byte = 0;

    (void)arguments;
    /* NOLINTBEGIN(clang-analyzer-core.NonNullParamChecker) */
    printf("%zu", fwrite(&byte, 1, count, none));
    printf(" %zu\n", fread(&byte, 1, count, none));
    /* NOLINTEND(clang-analyzer-core.NonNullParamChecker) */
}

/* Works, and then calls `work` in a library that has its own unwinder, allocator or the like. */
static void with_library(char **library)
{
    void *handle = dlopen(library[0], RTLD_NOW | RTLD_GLOBAL);
    void *address = handle ? dlsym(handle, "work") : NULL;
    long (*work)(void);

    REQUIRE(address);
    memcpy(&work, &address, sizeof address);
    keep_busy(0.05);
    printf("%ld\n", work());
}

static void outlast_window(char **arguments)
{
    (void)arguments;
    keep_busy(0.5);
    pthread_join(start_thread(work_a_while, NULL), NULL);
    REQUIRE(system("echo from a child") == 0);
    exit(7);
}

static void capture(char **arguments)
{
    (void)arguments;
    keep_busy(0.05);
    last = malloc(1111);
    nvtxRangePushA("wanted");
    last = malloc(2222);
    sleep_ms(100);
    nvtxRangePop();
    last = malloc(4444);
    sleep_ms(200);
    exit(7);
}

int main(int argc, char **argv)
{
    static const struct mode modes[] = {
        {"symbols", symbols},
        {"load", load_while_forking},
        {"spawn", spawn_among_threads},
        {"workers", start_workers},
        {"cleared", cleared_worker},
        {"small-stacks", small_stacks},
        {"handlers", own_handlers},
        {"urgent", urgent},
        {"interruptions", interruptions},
        {"descriptors", reuse_descriptors},
        {"nothing", transfer_nothing},
        {"library", with_library},
        {"outlast", outlast_window},
        {"capture", capture},
        {0},
    };

    (void)argc;
    return run_mode(modes, argv);
}
