/* Uses NVTX through NVIDIA's own headers. */
#include <errno.h>
#include <nvtx3/nvToolsExt.h>
#include <poll.h>
#include <pthread.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

#include "modes.h"
#include "work.h"

static void pairs(const char *name, long count)
{
    for (long i = 0; i < count; i++) {
        nvtxRangePushA(name);
        nvtxRangePop();
    }
}

static nvtxEventAttributes_t attributes(int32_t type, const void *message)
{
    nvtxEventAttributes_t result = {.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};

    result.messageType = type;
    result.message.ascii = message;
    return result;
}

static void *end_range(void *id)
{
    nvtxNameOsThreadW((uint32_t)gettid(), L"끝내는 스레드");
    nvtxRangeEnd(*(nvtxRangeId_t *)id);
    return NULL;
}

static void every_form(char **arguments)
{
    nvtxDomainHandle_t library = nvtxDomainCreateA("library"), wide = nvtxDomainCreateW(L"넓은");
    nvtxEventAttributes_t registered =
        attributes(NVTX_MESSAGE_TYPE_REGISTERED, nvtxDomainRegisterStringA(library, "registered"));
    nvtxEventAttributes_t registered_wide =
        attributes(NVTX_MESSAGE_TYPE_REGISTERED, nvtxDomainRegisterStringW(wide, L"등록 🙂"));
    nvtxEventAttributes_t narrow = attributes(NVTX_MESSAGE_TYPE_ASCII, "attributes");
    pthread_t other;

    (void)arguments;
    nvtxNameOsThreadA((uint32_t)gettid(), "the main thread");
    errno = EDOM;
    printf("push gave %d\n", nvtxRangePushA("outer"));
    printf("errno %s\n", errno == EDOM ? "kept" : "changed");
    pairs("inner", 1000);
    nvtxRangePushW(L"wide é");
    nvtxMarkA("mark");
    nvtxMarkW(L"wide mark");
    nvtxMarkEx(&narrow);
    nvtxDomainRangePushEx(library, &registered); /* outlives the two around it */
    nvtxRangePop();
    nvtxRangePop();
    sleep_ms(50);
    nvtxDomainRangePop(library);
    nvtxRangePop(); /* one too many */
    nvtxDomainMarkEx(wide, &registered_wide);
    nvtxDomainRangeEnd(library, nvtxDomainRangeStartEx(library, &narrow));
    nvtxRangeEnd(nvtxRangeStartW(L"wide start"));
    nvtxRangePushEx(&narrow);
    nvtxRangePop();

    nvtxRangeId_t id = nvtxRangeStartA("across threads");

    REQUIRE(pthread_create(&other, NULL, end_range, &id) == 0);
    pthread_join(other, NULL);
    nvtxRangeStartA("never ended");
}

static void flood(char **arguments)
{
    pairs("flood", strtol(arguments[0], NULL, 10));
}

static void name_each(char **names)
{
    for (; *names; names++)
        pairs(*names, 1);
}

static void distinct(char **arguments)
{
    char name[40];

    for (long i = strtol(arguments[0], NULL, 10); i > 0; i--) {
        snprintf(name, sizeof name, "request number %ld", i);
        pairs(name, 1);
    }
}

/* Emits ranges whose names hardly compress. */
static void noise(char **arguments)
{
    char name[101] = "";
    uint64_t state = 1;

    for (long i = strtol(arguments[0], NULL, 10); i > 0; i--) {
        for (size_t place = 0; place + 1 < sizeof name; place++) {
            state = state * 6364136223846793005u + 1442695040888963407u;
            name[place] = (char)('0' + (state >> 58));
        }
        pairs(name, 1);
    }
}

static void *emit_from_thread(void *unused)
{
    for (int i = 0; i < 100; i++) {
        nvtxRangePushA("round");
        pairs("threaded", 200);
        nvtxRangePop();
        sleep_ms(1);
    }
    return unused;
}

/* Children of every kind are made while eight threads record. */
static void family(char **arguments)
{
    char *child[] = {"annotated", "names", "spawned", NULL};
    pthread_t threads[8];
    pid_t pid;

    (void)arguments;
    nvtxRangePushA("parent");
    for (int i = 0; i < 8; i++)
        REQUIRE(pthread_create(&threads[i], NULL, emit_from_thread, NULL) == 0);
    for (int i = 0; i < 10; i++) {
        if (fork() == 0) {
            pairs("forked", 3);
            nvtxRangePop(); /* the child must not be able to end its parent's range */
            execl("/proc/self/exe", "annotated", "names", "execed", NULL);
            _exit(99);
        }
        REQUIRE(posix_spawn(&pid, "/proc/self/exe", NULL, NULL, child, environ) == 0);
        while (wait(NULL) > 0)
            continue;
    }
    for (int i = 0; i < 8; i++)
        pthread_join(threads[i], NULL);
    nvtxRangePop();
}

static void *emit_many(void *count)
{
    pairs("crowded", *(long *)count);
    return NULL;
}

/* Together the threads outrun the recorder, so each has to wait for room in its ring. */
static void crowd(char **arguments)
{
    long count = strtol(arguments[0], NULL, 10);
    pthread_t threads[48];

    for (int i = 0; i < 48; i++)
        REQUIRE(pthread_create(&threads[i], NULL, emit_many, &count) == 0);
    for (int i = 0; i < 48; i++)
        pthread_join(threads[i], NULL);
}

static void *short_thread(void *unused)
{
    pairs("short thread", 1);
    return unused;
}

/*
 * Starts more threads than there are rings, after closing any descriptors that the agent might use.
 */
static void churn(char **arguments)
{
    pairs("before closing", 1);
    for (int fd = 3; fd < 100; fd++)
        close(fd);
    for (long i = strtol(arguments[0], NULL, 10); i > 0; i--) {
        pthread_t thread;

        REQUIRE(pthread_create(&thread, NULL, short_thread, NULL) == 0);
        pthread_join(thread, NULL);
    }
}

/* Iteration 3 is the slowest, then 7. The argument is a printf format for their names. */
static void steps(char **arguments)
{
    char name[64];

    for (int step = 0; step < 10; step++) {
        snprintf(name, sizeof name, arguments[0], step);
        nvtxRangePushA(name);
        pairs("step 1", 1);
        sleep_ms(step == 3 ? 200 : step == 7 ? 100 : 1);
        nvtxRangePop();
    }
}

KEEP static void outside(void)
{
    pairs("outside", 10);
    spin_for(0.1);
}

KEEP static void *inside(void *unused)
{
    pairs("inside", 10);
    spin_for(0.1);
    return unused;
}

static void window(char **arguments)
{
    pthread_t thread;

    (void)arguments;
    for (int round = 0; round < 2; round++) {
        outside();
        nvtxRangePushA("capture me");
        REQUIRE(pthread_create(&thread, NULL, inside, NULL) == 0);
        pthread_join(thread, NULL);
        nvtxRangePop();
    }
    outside();
}

static void *leave_open(void *unused)
{
    nvtxRangePushA("capture me");
    return inside(unused);
}

static void abandon(char **arguments)
{
    pthread_t thread;

    (void)arguments;
    REQUIRE(pthread_create(&thread, NULL, leave_open, NULL) == 0);
    pthread_join(thread, NULL);
    sleep_ms(500);
    outside();
}

/* With an argument, exits in the middle of its work, but with status 0. */
static void give_up(char **arguments)
{
    nvtxRangePushA("solve");
    if (arguments[0])
        exit(0);
    nvtxRangePop();
}

/* Emits ticks inside a range that never ends, until standard input is readable. */
KEEP static void tick(char **arguments)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    long ticks = 0;

    nvtxRangePushA("iteration 5");
    nvtxRangePushA("stuck here");
    printf("%d\n", (int)getpid());
    for (; poll(&input, 1, 0) == 0; ticks++) {
        pairs("tick", arguments[0] ? strtol(arguments[0], NULL, 10) : 1);
        spin_for(0.005);
    }
    printf("%ld\n", ticks);
    exit(5);
}

/* Emits a uniquely numbered range every millisecond, inside one long range. */
KEEP static void march(char **arguments)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    char name[64];
    long step = 0;

    nvtxRangePushA("whole run");
    puts("marching");
    for (; poll(&input, 1, 0) == 0; step++) {
        snprintf(name, sizeof name, "stride number %ld", step);
        nvtxRangePushA(name);
        pairs("tick", strtol(arguments[0], NULL, 10));
        spin_for(0.001);
        nvtxRangePop();
    }
    nvtxRangePop();
    printf("%ld\n", step);
}

static atomic_bool has_stopped_beating;

static void *emit_while_beating(void *unused)
{
    while (!has_stopped_beating) {
        pairs("load", 2000);
        sleep_ms(1);
    }
    return unused;
}

/* A clock that stops while this thread waits for a CPU, so that machine load doesn't count. */
static long long unhindered_ns(void)
{
    long long queued_ns[2];
    struct timespec now;

    do {
        for (int i = 0; i < 2; i++) {
            FILE *file = fopen("/proc/thread-self/schedstat", "r");
            char line[100];

            REQUIRE(file && fgets(line, sizeof line, file) && fclose(file) == 0);
            queued_ns[i] = strtoll(strchr(line, ' '), NULL, 10);
            if (i == 0)
                clock_gettime(CLOCK_MONOTONIC, &now);
        }
    } while (queued_ns[0] != queued_ns[1]);
    return now.tv_sec * 1000000000LL + now.tv_nsec - queued_ns[0];
}

/* Wakes every 10 ms until standard input is readable, and prints the longest gap in ms. */
static void heartbeat(char **arguments)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    long long before_ns = unhindered_ns(), longest_ns = 0;
    pthread_t loader;

    (void)arguments;
    REQUIRE(pthread_create(&loader, NULL, emit_while_beating, NULL) == 0);
    puts("beating");
    while (poll(&input, 1, 10) == 0) {
        pairs("beat", 1);

        long long now_ns = unhindered_ns();

        longest_ns = now_ns - before_ns > longest_ns ? now_ns - before_ns : longest_ns;
        before_ns = now_ns;
    }
    has_stopped_beating = true;
    pthread_join(loader, NULL);
    printf("%lld\n", longest_ns / 1000000);
}

/*
 * Corrupts the agent's ring as a stray pointer would, between reading two lines of standard input.
 */
static void scribble(char **arguments)
{
    enum { RING_HEADER_BYTES = 320 };
    FILE *maps;
    char line[512];

    (void)arguments;
    pairs("first", 1);
    puts("connected");
    REQUIRE(fgets(line, sizeof line, stdin));
    pairs("overwritten", 500);
    REQUIRE((maps = fopen("/proc/self/maps", "r")));
    while (fgets(line, sizeof line, maps)) {
        if (strstr(line, "kymoprof-area") && !strstr(line, " 00000000 "))
            memset((char *)strtoul(line, NULL, 16) + RING_HEADER_BYTES, 0x7b, 60000);
    }
    fclose(maps);
    puts("scribbled");
    REQUIRE(fgets(line, sizeof line, stdin));
    pairs("after", 1);
}

int main(int argc, char **argv)
{
    static const struct mode modes[] = {
        {"all", every_form},
        {"flood", flood},
        {"names", name_each},
        {"distinct", distinct},
        {"family", family},
        {"crowd", crowd},
        {"abandon", abandon},
        {"churn", churn},
        {"steps", steps},
        {"window", window},
        {"tick", tick},
        {"march", march},
        {"scribble", scribble},
        {"heartbeat", heartbeat},
        {"noise", noise},
        {"give_up", give_up},
        {0},
    };

    (void)argc;
    return run_mode(modes, argv);
}
