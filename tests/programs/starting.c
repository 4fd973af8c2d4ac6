/* Starts programs in every possible way, and prints the environment that it sees. */
#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "modes.h"
#include "work.h"

static void *volatile last;

static void show_environment(char **arguments)
{
    char **entry = environ, text[1 << 16];
    FILE *file = fopen("/proc/self/environ", "r");

    (void)arguments;
    for (; *entry; entry++)
        puts(*entry);
    REQUIRE(file != NULL);
    fwrite(text, 1, fread(text, 1, sizeof text, file), stdout);
    fclose(file);
    printf("\n%s %s\n", getenv("LD_PRELOAD") ? "set" : "unset",
           getenv("KYMOPROF_AREA") ? "set" : "unset");

    const unsigned long *vector = (const void *)(entry + 1);

    printf("the auxiliary vector follows: %d\n", getauxval(vector[0]) == vector[1]);
}

KEEP static void leak(char **arguments)
{
    last = malloc(strtoul(arguments[0], NULL, 10));
}

#ifdef __x86_64__
__typeof__(posix_spawn) old_spawn;
__asm__(".symver old_spawn, posix_spawn@GLIBC_2.2.5");
#else
#define old_spawn posix_spawn
#endif

static void exec_by(int way, char *self, char *size)
{
    char *words[] = {self, "leak", size, NULL}, *nothing[] = {NULL};
    char *name = strrchr(self, '/') + 1;
    __typeof__(execv) *from_libc;

    *(void **)&from_libc = dlsym(dlopen("libc.so.6", RTLD_NOW), "execv");
    (void)(way == 0    ? execve(self, words, nothing)
           : way == 1  ? execv(self, words)
           : way == 2  ? execvp(name, words)
           : way == 3  ? execvpe(name, words, nothing)
           : way == 4  ? execl(self, self, "leak", size, NULL)
           : way == 5  ? execle(self, self, "leak", size, NULL, nothing)
           : way == 6  ? execlp(name, self, "leak", size, NULL)
           : way == 7  ? fexecve(open(self, O_RDONLY | O_CLOEXEC), words, environ)
           : way == 8  ? execveat(open("/", O_PATH), self + 1, words, environ, 0)
           : way == 9  ? syscall(SYS_execve, self, words, NULL)
           : way == 10 ? from_libc(self, words)
                       : 0);
    _exit(1);
}

/*
 * Each child leaks 1,000 bytes plus the number of the way in which it was started. This program's
 * folder must be in PATH.
 */
static void start_in_each_way(char **arguments)
{
    char *self = arguments[-2], size[8], command[4096];
    char *words[] = {self, "leak", size, NULL};

    for (int way = 0; way < 16; way++) {
        int status = -1;
        pid_t pid = 0;

        snprintf(size, sizeof size, "%d", 1000 + way);
        snprintf(command, sizeof command, "'%s' leak %s", self, size);
        if (way < 11 && (pid = fork()) == 0)
            exec_by(way, self, size);
        if (way == 11 || way == 12)
            (way == 11 ? posix_spawn : old_spawn)(&pid, self, NULL, NULL, words, environ);
        if (way == 13)
            posix_spawnp(&pid, strrchr(self, '/') + 1, NULL, NULL, words, environ);
        if (way > 13)
            status =
                way == 14 ? system(command) : pclose(popen(command, "r")); // NOLINT(cert-env33-c)
        else
            waitpid(pid, &status, 0);
        REQUIRE(status == 0);
    }
}

// NOLINTBEGIN(cert-env33-c): the shell is what is tested
static void *wait_for_ever(void *unused)
{
    return system("exec sleep 100") ? NULL : unused;
}

static void use_the_shell(char **arguments)
{
    char line[64] = "";
    struct sigaction action;
    pthread_t thread;

    (void)arguments;
    printf("%d %d %d\n", system(NULL), system("exit 3"), system("kill -INT $$"));
    /* Print only the signals below 33. The others are reserved by libc, or were never set. */
    printf("%d\n",
           system("kill -INT $PPID; sed -En 's/^Sig(Blk|Ign):.{9}//p' /proc/self/status; absent"));

    FILE *first = popen("cat", "w"), *second = popen("ls /proc/self/fd; exit 4", "re");

    fputs("through cat\n", first);
    printf("%d %d\n", fcntl(fileno(first), F_GETFD), fcntl(fileno(second), F_GETFD));
    while (fgets(line, sizeof line, second))
        fputs(line, stdout);
    printf("%d\n", pclose(second));
    printf("%d\n", pclose(first));
    printf("%d %d\n", !popen("true", "rw"), errno);
    close(STDIN_FILENO);
    first = popen("cat", "w");
    fputs("with no input of its own\n", first);
    printf("%d\n", pclose(first));
    REQUIRE(pthread_create(&thread, NULL, wait_for_ever, NULL) == 0);
    usleep(50000);
    pthread_cancel(thread);
    pthread_join(thread, NULL);
    sigaction(SIGINT, NULL, &action);
    printf("%d children, default %d\n", wait(NULL), action.sa_handler == SIG_DFL);
}
// NOLINTEND(cert-env33-c)

/* Finds the longest arguments that an exec accepts. */
static void fill_arguments(char **arguments)
{
    static char text[100000], *words[80];
    size_t fitting = 0, too_long = 64 * (sizeof text - 1);

    memset(text, 'x', sizeof text - 1);
    while (too_long - fitting > 1) {
        size_t total = (fitting + too_long) / 2, count = 0;
        pid_t pid;

        words[count++] = arguments[0];
        words[count++] = "-c";
        words[count++] = ":";
        for (size_t left = total, size; left > 0; left -= size) {
            size = left < sizeof text - 1 ? left : sizeof text - 1;
            words[count++] = text + sizeof text - 1 - size;
        }
        words[count] = NULL;
        *(posix_spawn(&pid, words[0], NULL, NULL, words, environ) ? &too_long : &fitting) = total;
        wait(NULL);
    }
    printf("%zu\n", fitting);
}

KEEP static void *make_for_plugin(void)
{
    return last = malloc(1000);
}

KEEP static void *map_for_plugin(void)
{
    return last = mmap(NULL, 1 << 16, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void bind_deeply(char **arguments)
{
    void (*release)(void *block, void *mapping, size_t size);

    *(void **)&release = dlsym(dlopen(arguments[0], RTLD_NOW | RTLD_DEEPBIND), "release_and_leak");
    REQUIRE(release != NULL);
    release(make_for_plugin(), map_for_plugin(), 1 << 16);
}

int main(int argc, char **argv)
{
    static const struct mode modes[] = {
        {"environment", show_environment},
        {"leak", leak},
        {"ways", start_in_each_way},
        {"shell", use_the_shell},
        {"fill", fill_arguments},
        {"deepbind", bind_deeply},
        {0},
    };

    (void)argc;
    return run_mode(modes, argv);
}
