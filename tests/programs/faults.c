/*
 * Linked into a copy of kymoprof, in front of the C library, so that its libraries' calls fail too.
 *
 *   FAULT_KIND    `allocation` or `write`
 *   FAULT_LEDGER  a file that lists the places that have failed, over a series of runs
 *   FAULT_TURNS   how many calls fail at each place, in as many runs
 *   FAULT_SPREAD  only about one place in this many fails
 *   FAULT_LASTS   if set, all calls of the kind fail from then on
 *
 * A run fails the first call that is not in the ledger, and adds it. A place is a call's stack, as
 * a count of calls would differ between runs with several threads.
 */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { MOST_FRAMES = 8, LEDGER_SLOTS = 1 << 18, PAGE_BITS = 12, PLACE_BYTES = 508 };
enum kind { NO_FAULT, ALLOCATION, WRITE };

struct ledger {
    _Atomic uint32_t faults;
    char last_place[PLACE_BYTES]; /* its frames, as FILE+OFFSET */
    _Atomic bool has_failed;      /* in this run, in any process */
    struct place {
        _Atomic uint64_t hash;
        _Atomic uint32_t failed, seen;
    } places[LEDGER_SLOTS];
};

static struct ledger *ledger;
static enum kind failing;
static uint32_t turns, spread;
static bool lasts;
static _Thread_local bool is_spared;

static uint32_t count_in(const char *variable)
{
    const char *text = getenv(variable);

    return text ? (uint32_t)strtoul(text, NULL, 10) : 1;
}

__attribute__((constructor)) static void open_ledger(void)
{
    const char *kind = getenv("FAULT_KIND"), *path = getenv("FAULT_LEDGER");
    void *frame;

    if (!kind || !path)
        return;

    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

    if (fd < 0 || ftruncate(fd, sizeof *ledger) != 0 ||
        (ledger = mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)) ==
            MAP_FAILED)
        abort();
    close(fd);
    ledger->has_failed = false;
    for (size_t i = 0; i < LEDGER_SLOTS; i++)
        ledger->places[i].seen = 0;
    backtrace(&frame, 1); /* backtrace allocates on its first call */
    turns = count_in("FAULT_TURNS");
    spread = count_in("FAULT_SPREAD");
    lasts = getenv("FAULT_LASTS");
    failing = strcmp(kind, "write") == 0 ? WRITE : ALLOCATION;
}

static struct place *place_of_caller(void)
{
    void *frames[MOST_FRAMES];
    uint64_t hash = 0;

    /* With ASLR, only an address's offset within its page is the same in every run. */
    for (int i = backtrace(frames, MOST_FRAMES); i-- > 0;)
        hash = (hash + (uintptr_t)frames[i] % (1U << PAGE_BITS)) * UINT64_C(0x9e3779b97f4a7c15);
    hash |= 1;
    for (uint64_t slot = hash >> 32;; slot++) {
        struct place *place = &ledger->places[slot % LEDGER_SLOTS];
        uint64_t found = 0;

        if (atomic_compare_exchange_strong(&place->hash, &found, hash) || found == hash)
            return place;
    }
}

static void describe_place(void)
{
    void *frames[MOST_FRAMES];
    size_t used = 0;

    for (int i = 0, count = backtrace(frames, MOST_FRAMES); i < count && used < PLACE_BYTES; i++) {
        Dl_info file;

        if (dladdr(frames[i], &file))
            used += (size_t)snprintf(ledger->last_place + used, PLACE_BYTES - used, "%s+%#tx ",
                                     basename(file.dli_fname),
                                     (char *)frames[i] - (char *)file.dli_fbase);
    }
}

static bool is_due(void)
{
    if (ledger->has_failed)
        return lasts;

    struct place *place = place_of_caller();

    if (place->seen++ != place->failed || place->failed == turns ||
        (uint32_t)(place - ledger->places) % spread != 0 ||
        atomic_exchange(&ledger->has_failed, true))
        return false;
    place->failed++;
    ledger->faults++;
    describe_place();
    return true;
}

static bool fails(enum kind kind)
{
    if (kind != failing || is_spared || !is_due())
        return false;
    errno = kind == WRITE ? ENOSPC : ENOMEM;
    return true;
}

/* Calls AddressSanitizer's function if it is linked in, or else glibc's. */
#define NEXT(name) (sanitizer_##name ? sanitizer_##name : glibc_##name)
#define DECLARE_NEXT(name, ...)                                                                    \
    __attribute__((weak)) void *sanitizer_##name(__VA_ARGS__) __asm__("__interceptor_" #name);     \
    void *glibc_##name(__VA_ARGS__) __asm__("__libc_" #name)

DECLARE_NEXT(malloc, size_t);
DECLARE_NEXT(calloc, size_t, size_t);
DECLARE_NEXT(realloc, void *, size_t);

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
void *malloc(size_t size)
{
    return fails(ALLOCATION) ? NULL : NEXT(malloc)(size);
}

void *calloc(size_t count, size_t size)
{
    return fails(ALLOCATION) ? NULL : NEXT(calloc)(count, size);
}

void *realloc(void *block, size_t size)
{
    return fails(ALLOCATION) ? NULL : NEXT(realloc)(block, size);
}

/* Replaced because the sanitizer's strdup would bypass our malloc. */
char *strdup(const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = malloc(size);

    return copy ? memcpy(copy, text, size) : NULL;
}

/* The sanitizer calls this as each thread starts, and aborts if it fails. */
int pthread_getattr_np(pthread_t thread, pthread_attr_t *attributes)
{
    int (*next)(pthread_t, pthread_attr_t *);

    is_spared = true;
    *(void **)&next = dlsym(RTLD_NEXT, "pthread_getattr_np");

    int result = next(thread, attributes);

    is_spared = false;
    return result;
}

/* Only writes to files fail, as on a full disk. */
static bool write_fails(int fd)
{
    struct stat file;

    return failing == WRITE && fd > STDERR_FILENO && fstat(fd, &file) == 0 &&
           S_ISREG(file.st_mode) && fails(WRITE);
}

ssize_t write(int fd, const void *bytes, size_t size)
{
    return write_fails(fd) ? -1 : syscall(SYS_write, fd, bytes, size);
}

ssize_t writev(int fd, const struct iovec *parts, int count)
{
    return write_fails(fd) ? -1 : syscall(SYS_writev, fd, parts, count);
}

ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset)
{
    return write_fails(fd) ? -1 : syscall(SYS_pwrite64, fd, bytes, size, offset);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
