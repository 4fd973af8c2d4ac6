/* Stacks that are hard to unwind or to name. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "modes.h"
#include "work.h"

KEEP static void handler(int number)
{
    (void)number;
    spin_for(0.2);
}

KEEP static void interrupted(char **arguments)
{
    (void)arguments;
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
}

KEEP static void read_clock(char **arguments)
{
    struct timespec now;

    (void)arguments;
    while (cpu_seconds() < 0.3) {
        for (int i = 0; i < 10000; i++)
            clock_gettime(CLOCK_MONOTONIC, &now);
    }
}

/* The callee does so little that much of the time is spent in the PLT stub. */
KEEP static void call_through_stub(char **arguments)
{
    pthread_attr_t attributes;
    int state;

    (void)arguments;
    pthread_attr_init(&attributes);
    while (cpu_seconds() < 0.6) {
        for (int i = 0; i < 100000; i++)
            pthread_attr_getdetachstate(&attributes, &state);
    }
}

/* Each library is unloaded before the next, which then gets the same addresses. */
KEEP static void load_in_turn(char **paths)
{
    for (; *paths; paths++) {
        void *library = dlopen(*paths, RTLD_NOW),
             *symbol = library ? dlsym(library, "plugin_run") : NULL;
        void (*run)(void);

        REQUIRE(symbol);
        memcpy(&run, &symbol, sizeof run);
        printf("%p\n", symbol);
        run();
        dlclose(library);
    }
}

KEEP static void recurse(long depth)
{
    char frame[1000];

    __asm__ volatile("" : : "r"(frame) : "memory");
    if (depth > 0)
        recurse(depth - 1);
    else
        spin_for(0.2);
}

KEEP static void deep(char **arguments)
{
    recurse(strtol(arguments[0], NULL, 10));
}

/* No unwind rules, and the frame pointer's register is in use, as in zstd's Huffman decoder. */
void bare_assembly(long rounds);
__asm__(".text\n.globl bare_assembly\n.type bare_assembly, @function\nbare_assembly:\n"
        "push %rbp\npush %rbx\nsub $40, %rsp\nmov %rdi, %rbp\n"
        "1: dec %rbp\njnz 1b\n"
        "add $40, %rsp\npop %rbx\npop %rbp\nret\n.size bare_assembly, . - bare_assembly\n");

KEEP static void call_assembly(char **arguments)
{
    (void)arguments;
    while (cpu_seconds() < 0.2)
        bare_assembly(1000000);
}

/*
 * This frame has a variable size, so unwinding it needs the register that the assembly overwrites.
 */
KEEP static void call_assembly_from_frame(char **arguments)
{
    volatile char *room = __builtin_alloca(strlen(arguments[0]));

    room[0] = 0;
    while (cpu_seconds() < 0.2)
        bare_assembly(1000000 + room[0]);
}

static void write_perf_map(const void *code, size_t size)
{
    char path[64];

    snprintf(path, sizeof path, "/tmp/perf-%d.map", (int)getpid());

    FILE *map = fopen(path, "w");

    REQUIRE(map);
    fprintf(map, "%lx %zx compiled loop [tier 2]\n", (unsigned long)code, size);
    fclose(map);
    puts(path);
}

/* The argument tells when the code gets its name: "early", "late", "never", or before a "fork". */
KEEP static void generate(char **arguments)
{
    /* push %rbp; mov %rsp, %rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
    static const unsigned char loop[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
                                         0xcf, 0x75, 0xfb, 0x5d, 0xc3};
    void *code =
        mmap(NULL, sizeof loop, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void (*run)(long);

    REQUIRE(code != MAP_FAILED);
    memcpy(code, loop, sizeof loop);
    REQUIRE(mprotect(code, sizeof loop, PROT_READ | PROT_EXEC) == 0);
    memcpy(&run, &code, sizeof run);
    if (strcmp(arguments[0], "early") == 0 || strcmp(arguments[0], "fork") == 0)
        write_perf_map(code, sizeof loop);
    if (strcmp(arguments[0], "fork") == 0 && fork() > 0) {
        wait(NULL);
        return;
    }
    while (cpu_seconds() < 0.2)
        run(1000000);
    if (strcmp(arguments[0], "late") == 0)
        write_perf_map(code, sizeof loop);
}

int main(int argc, char **argv)
{
    static const struct mode modes[] = {
        {"signal", interrupted},
        {"vdso", read_clock},
        {"plt", call_through_stub},
        {"dlopen", load_in_turn},
        {"deep", deep},
        {"assembly", call_assembly},
        {"framed-assembly", call_assembly_from_frame},
        {"jit", generate},
        {0},
    };

    (void)argc;
    return run_mode(modes, argv);
}
