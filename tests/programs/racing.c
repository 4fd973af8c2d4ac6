/* Races with the agent's own work. Each mode prints what it saw, to compare with a bare run. */
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "modes.h"
#include "work.h"

static pthread_t start_thread(void *(*start)(void *), void *argument)
{
    pthread_t thread;

    REQUIRE(pthread_create(&thread, NULL, start, argument) == 0);
    return thread;
}

static void *doze(void *unused)
{
    sleep_ms(100);
    return unused;
}

/* The other threads open no files, so this thread must get the lowest free descriptor. */
static void place_file(char **arguments)
{
    int lowest = open("placed", O_RDWR | O_CREAT | O_TRUNC, 0600), kept = dup2(lowest, 100);
    struct stat status;

    (void)arguments;
    for (int round = 0; round < 100; round++) {
        REQUIRE(close(lowest) == 0);
        pthread_detach(start_thread(doze, NULL));
        spin(2000L * round);
        dup2(kept, lowest);
        sleep_ms(1);
    }
    REQUIRE(fstat(kept, &status) == 0);
    printf("%ld bytes, flag %d\n", (long)status.st_size, fcntl(kept, F_GETFL) & O_ASYNC);
}

static void *load_and_unload(void *path)
{
    for (int round = 0; round < 1500; round++) {
        void *handle = dlopen(path, RTLD_NOW);

        REQUIRE(handle && dlclose(handle) == 0);
    }
    return NULL;
}

static void unload_at_once(char **libraries)
{
    pthread_t other = start_thread(load_and_unload, libraries[0]);

    load_and_unload(libraries[1]);
    pthread_join(other, NULL);
    puts("unloaded");
}

static atomic_int runs;

static void *count_run(void *unused)
{
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    runs++;
    return unused;
}

static void cancel_at_once(char **arguments)
{
    (void)arguments;
    for (int round = 0; round < 100; round++) {
        pthread_t thread = start_thread(count_run, NULL);

        pthread_cancel(thread);
        pthread_join(thread, NULL);
    }
    printf("%d ran, then %d\n", runs, dup(0));
}

static void *lock_and_end(void *mutex)
{
    pthread_mutex_lock(mutex);
    return NULL;
}

static void abandon_mutex(char **arguments)
{
    pthread_mutexattr_t attributes;
    pthread_mutex_t mutex;

    (void)arguments;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&mutex, &attributes);
    pthread_join(start_thread(lock_and_end, &mutex), NULL);
    alarm(10);
    for (int round = 0; round < 3; round++) {
        printf("%d\n", pthread_mutex_lock(&mutex));
        if (round == 0)
            pthread_mutex_unlock(&mutex);
    }
}

static void start_under_filter(char **arguments)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };

    (void)arguments;
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) == 0);
    pthread_join(start_thread(count_run, NULL), NULL);
    printf("%d ran\n", runs);
}

int main(int argc, char **argv)
{
    static const struct mode modes[] = {
        {"place", place_file},     {"unload", unload_at_once},     {"cancel", cancel_at_once},
        {"robust", abandon_mutex}, {"filter", start_under_filter}, {0},
    };

    (void)argc;
    return run_mode(modes, argv);
}
