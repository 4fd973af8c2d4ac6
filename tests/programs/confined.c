/* Confines itself with seccomp, and then works. The first argument says how the filter is added. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "modes.h"
#include "work.h"

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##action)
#define FOR(call, action) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), RETURN(action)
#define PROGRAM(instructions)                                                                      \
    (&(struct sock_fprog){sizeof(instructions) / sizeof *(instructions), instructions})

static struct sock_filter least[] = {LOAD(nr), FOR(write, ALLOW), FOR(exit_group, ALLOW),
                                     RETURN(KILL_PROCESS)};
static struct sock_filter with_signals[] = {LOAD(nr),
                                            FOR(write, ALLOW),
                                            FOR(exit_group, ALLOW),
                                            FOR(rt_sigreturn, ALLOW),
                                            FOR(rt_sigprocmask, ALLOW),
                                            RETURN(KILL_PROCESS)};
/* This filter also tests a call's argument, so the agent has to follow both of its branches. */
static struct sock_filter without_ours[] = {LOAD(nr),
                                            FOR(timer_create, KILL_PROCESS),
                                            FOR(flock, TRAP),
                                            FOR(fallocate, KILL_PROCESS),
                                            BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_prctl, 0, 3),
                                            LOAD(args[0]),
                                            BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PR_GET_NAME, 0, 1),
                                            RETURN(KILL_PROCESS),
                                            RETURN(ALLOW)};

static void *volatile last;

/* Makes no system call. */
KEEP static void *work_confined(void *unused)
{
    for (int i = 0; i < 2000; i++) {
        free(last = malloc(100));
        spin(50000);
    }
    return unused;
}

static void *work_for_ever(void *unused)
{
    for (;;)
        spin(1000);
    return unused;
}

static void prepare(void)
{
    for (double end = cpu_seconds() + 0.05; cpu_seconds() < end;)
        free(last = malloc(100));
}

static _Noreturn void work_and_end(long exit_call)
{
    work_confined(NULL);
    syscall(exit_call, write(STDOUT_FILENO, "done\n", 5) != 5);
    abort();
}

static void confine(const struct sock_fprog *filter)
{
    prepare();
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, filter) == 0);
}

static void allow_least(char **arguments)
{
    (void)arguments;
    confine(PROGRAM(least));
    work_and_end(SYS_exit_group);
}

static void allow_signals(char **arguments)
{
    (void)arguments;
    confine(PROGRAM(with_signals));
    work_and_end(SYS_exit_group);
}

static void confine_all_threads(char **arguments)
{
    pthread_t thread;

    (void)arguments;
    REQUIRE(pthread_create(&thread, NULL, work_for_ever, NULL) == 0);
    prepare();
    prepare();
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
                    PROGRAM(least)) == 0);
    work_and_end(SYS_exit_group);
}

static void be_strict(char **arguments)
{
    (void)arguments;
    prepare();
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    work_and_end(SYS_exit);
}

static void confine_by_assembly(const struct sock_fprog *filter)
{
    long result = SYS_seccomp;

    prepare();
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
#ifdef __x86_64__
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(SECCOMP_SET_MODE_FILTER), "S"(0), "d"(filter)
                     : "rcx", "r11", "memory");
#else
    result = syscall(result, SECCOMP_SET_MODE_FILTER, 0, filter);
#endif
    REQUIRE(result == 0);
}

static void confine_unseen(char **arguments)
{
    (void)arguments;
    confine_by_assembly(PROGRAM(with_signals));
    work_and_end(SYS_exit_group);
}

static void start_all_kinds(char **arguments)
{
    pthread_t thread;
    int status;

    if (!arguments[0])
        work_and_end(SYS_exit_group);
    (strcmp(arguments[0], "seen") == 0 ? confine : confine_by_assembly)(PROGRAM(without_ours));
    REQUIRE(pthread_create(&thread, NULL, work_confined, NULL) == 0);
    pthread_join(thread, NULL);
    if (fork() == 0)
        work_and_end(SYS_exit_group);
    REQUIRE(wait(&status) > 0 && status == 0);
    execl(arguments[-2], arguments[-2], "children", NULL);
}

int main(int argc, char **argv)
{
    static const struct mode modes[] = {
        {"least", allow_least},
        {"signals", allow_signals},
        {"threads", confine_all_threads},
        {"strict", be_strict},
        {"unseen", confine_unseen},
        {"children", start_all_kinds},
        {0},
    };

    (void)argc;
    return run_mode(modes, argv);
}
