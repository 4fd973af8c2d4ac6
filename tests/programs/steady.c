/*
 * steady ROUNDS PAUSE_MS
 *
 * Gives every collector light work that never repeats, and checks that work. Each round has its own
 * thread and range name, and every tenth round starts a child. The program writes the monotonic
 * time to the file `rounds` at the start and after each round. At the end it prints a checksum and
 * exits with status 5. It stops early if the file `stop` exists.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "modes.h"
#include "work.h"

enum { HELD_BLOCKS = 64, BLOCKS_A_ROUND = 20, MAPPING_BYTES = 1 << 16, CHILD_STATUS = 3 };

static struct block {
    unsigned char *bytes;
    size_t size;
} held[HELD_BLOCKS];
static uint64_t checksum = 1;

static uint64_t next_number(void)
{
    checksum = checksum * 6364136223846793005u + 1442695040888963407u;
    return checksum >> 33;
}

/* The freed block was usually allocated by a thread that has since exited. */
KEEP static void replace_block(void)
{
    struct block *block = &held[next_number() % HELD_BLOCKS];

    for (size_t i = 0; i < block->size; i++) {
        REQUIRE(block->bytes[i] == (unsigned char)block->size);
        checksum += block->bytes[i];
    }
    errno = EDOM;
    nvtxRangePushA("replace");
    REQUIRE(errno == EDOM);
    free(block->bytes);
    block->size = 1 + next_number() % 4000;
    REQUIRE((block->bytes = malloc(block->size)));
    memset(block->bytes, (unsigned char)block->size, block->size);
    nvtxRangePop();
}

KEEP static void *work(void *unused)
{
    void *mapping = mmap(NULL, MAPPING_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    REQUIRE(mapping != MAP_FAILED);
    for (int i = 0; i < BLOCKS_A_ROUND; i++)
        replace_block();
    spin_for(0.0012);
    REQUIRE(munmap(mapping, MAPPING_BYTES) == 0);
    return unused;
}

static void run_child(void)
{
    pid_t child = fork();
    int status;

    if (child == 0) {
        replace_block();
        execl("/proc/self/exe", "steady", NULL);
        _exit(99);
    }
    REQUIRE(waitpid(child, &status, 0) == child);
    REQUIRE(WIFEXITED(status) && WEXITSTATUS(status) == CHILD_STATUS);
}

static void note_time(int file)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    REQUIRE(dprintf(file, "%lld%09ld\n", (long long)now.tv_sec, now.tv_nsec) > 0);
}

KEEP static void run_round(long round, long pause_ms)
{
    char name[32];
    pthread_t thread;

    snprintf(name, sizeof name, "round %ld", round);
    nvtxRangePushA(name);
    REQUIRE(pthread_create(&thread, NULL, work, NULL) == 0 && pthread_join(thread, NULL) == 0);
    if (round % 10 == 0)
        run_child();
    REQUIRE(nanosleep(&(struct timespec){.tv_nsec = pause_ms * 1000000}, NULL) == 0);
    nvtxRangePop();
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        replace_block();
        return CHILD_STATUS;
    }

    int times = open("rounds", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

    note_time(times);
    nvtxRangePushA("whole run");
    for (long round = 0; round < strtol(argv[1], NULL, 10) && access("stop", F_OK) != 0; round++) {
        run_round(round, strtol(argv[2], NULL, 10));
        note_time(times);
    }
    nvtxRangePop();
    printf("%" PRIx64 "\n", checksum);
    return 5;
}
