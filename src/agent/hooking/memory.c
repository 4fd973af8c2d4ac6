#include "agent/hooking/memory.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/agent.h"
#include "agent/sandbox.h"
#include "arch/processor.h"

enum { SHARE_OF_LIMIT = 8, MAX_KNOWN_RANGES = 256 };

static _Atomic size_t used_bytes;
/* Our mappings. The mlockall hook mistakes any that don't fit here for the program's. */
static struct {
    _Atomic uintptr_t start;
    _Atomic size_t size;
} ranges[MAX_KNOWN_RANGES];
static atomic_bool is_kept_unlocked;

static uint64_t limit_on(int resource)
{
    uint64_t limits[2] = {UINT64_MAX};

    syscall(SYS_prlimit64, 0, resource, NULL, limits);
    return limits[0];
}

size_t memory_spare_bytes(void)
{
    if (!sandbox_allows(CALLS_FOR_MEMORY))
        return 0;

    uint64_t space = limit_on(RLIMIT_AS), data = limit_on(RLIMIT_DATA);
    uint64_t limit = space < data ? space : data;
    size_t allowed = (size_t)(limit < SIZE_MAX ? limit : SIZE_MAX) / SHARE_OF_LIMIT;
    size_t used = used_bytes;

    return allowed > used ? allowed - used : 0;
}

void memory_note_mapped(const void *bytes, size_t size)
{
    used_bytes += size;
    for (size_t i = 0; i < MAX_KNOWN_RANGES; i++) {
        if (!ranges[i].start &&
            atomic_compare_exchange_strong(&ranges[i].start, &(uintptr_t){0}, (uintptr_t)bytes)) {
            ranges[i].size = page_of(size + PAGE_BYTES - 1);
            break;
        }
    }
    if (is_kept_unlocked && sandbox_allows(CALLS_FOR_LOCKS))
        syscall(SYS_munlock, bytes, size);
}

struct memory_range memory_first_own(uintptr_t start, uintptr_t end)
{
    struct memory_range first = {end, end};

    for (size_t i = 0; i < MAX_KNOWN_RANGES; i++) {
        uintptr_t own = ranges[i].start, own_end = own + ranges[i].size;

        if (own && own < own_end && own_end > start && own < first.start)
            first = (struct memory_range){own > start ? own : start, own_end};
    }
    return first;
}

void memory_keep_unlocked(void)
{
    is_kept_unlocked = true;
    for (size_t i = 0; i < MAX_KNOWN_RANGES; i++) {
        if (ranges[i].start)
            syscall(SYS_munlock, (uintptr_t)ranges[i].start, (size_t)ranges[i].size);
    }
}

/* Bypasses libc, so that the heap's hooks don't count the mapping. */
void *memory_reserve(size_t size)
{
    void *bytes = size > memory_spare_bytes()
                      ? MAP_FAILED
                      : (void *)syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
                                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, (size_t)0);

    if (bytes == MAP_FAILED)
        return NULL;
    memory_note_mapped(bytes, size);
    /* With huge pages, touching one byte would cost 2 MiB. */
    madvise(bytes, size, MADV_NOHUGEPAGE);
    return bytes;
}

void memory_release(void *bytes, size_t size)
{
    if (!bytes || !sandbox_allows(CALLS_FOR_MEMORY))
        return;
    for (size_t i = 0; i < MAX_KNOWN_RANGES; i++) {
        if (ranges[i].start == (uintptr_t)bytes) {
            ranges[i].size = 0;
            ranges[i].start = 0;
            break;
        }
    }
    if (syscall(SYS_munmap, bytes, size) == 0)
        used_bytes -= size;
}

/*
 * Probes a page with rt_sigprocmask, which reads the mask before it rejects the operation. Unlike
 * process_vm_readv, hardly any sandbox denies this call, and it needs no handler for SIGSEGV.
 */
bool memory_is_readable(uintptr_t address)
{
    enum { NO_OPERATION = -1, MASK_BYTES = 8 };
    PROTECT_ERRNO;

    return address >= PAGE_BYTES && sandbox_allows(CALLS_FOR_MASKS) &&
           syscall(SYS_rt_sigprocmask, NO_OPERATION, page_of(address), NULL, MASK_BYTES) != 0 &&
           errno == EINVAL;
}
