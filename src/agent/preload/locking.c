/*
 * mlockall fails if the address space exceeds `ulimit -l`, and our mappings alone exceed the usual
 * 8 MiB. So when it fails, this hook locks the program's mappings one by one and leaves ours out.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/hooking/memory.h"
#include "agent/hooking/next.h"
#include "agent/preload/process.h"
#include "agent/sandbox.h"

/* MCL_ONFAULT and MLOCK_ONFAULT, of Linux 4.4 */
enum { ALL_ON_FAULT = 4, RANGE_ON_FAULT = 1 };

NEXT_EVERYWHERE(mlockall);

/* Returns how many bytes of a mapping are the program's, and locks them unless `flags` is 0. */
static uint64_t visit_mapping(uintptr_t start, uintptr_t end, int flags)
{
    uint64_t bytes = 0;

    /* The kernel may have merged one of our mappings with an adjacent one of the program's. */
    while (start < end) {
        struct memory_range ours = memory_first_own(start, end);

        bytes += ours.start - start;
        /* Ignore failures, as mlockall also skips pages that it can't bring into memory. */
        if (flags & ALL_ON_FAULT)
            syscall(SYS_mlock2, start, ours.start - start, RANGE_ON_FAULT);
        else if (flags)
            syscall(SYS_mlock, start, ours.start - start);
        start = ours.end;
    }
    return bytes;
}

/* Returns the sum of visit_mapping over all mappings, or UINT64_MAX if /proc can't be read. */
static uint64_t visit_mappings(int flags)
{
    long fd = syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC), size;
    uintptr_t bounds[2] = {0};
    uint64_t bytes = 0;
    size_t field = 0;
    char text[512];

    if (fd < 0)
        return UINT64_MAX;
    while ((size = syscall(SYS_read, fd, text, sizeof text)) > 0) {
        for (const char *next = text; next < text + size; next++) {
            if (*next == '\n') {
                bytes += visit_mapping(bounds[0], bounds[1], flags);
                field = bounds[0] = bounds[1] = 0;
            } else if (*next == '-' || *next == ' ') {
                field++;
            } else if (field < 2) {
                bounds[field] =
                    bounds[field] * 16 + (unsigned)(*next - (*next > '9' ? 'a' - 10 : '0'));
            }
        }
    }
    syscall(SYS_close, fd);
    return bytes;
}

static bool lock_without_ours(int flags)
{
    uint64_t limits[2] = {0};

    syscall(SYS_prlimit64, 0, RLIMIT_MEMLOCK, NULL, limits);
    if (visit_mappings(0) > limits[0])
        return false;
    /* Like mlockall, replace any earlier setting for future mappings. */
    if (flags & MCL_FUTURE)
        next_mlockall(flags & ~MCL_CURRENT);
    else
        syscall(SYS_munlockall);
    visit_mappings(flags);
    return true;
}

EXPORTED int mlockall(int flags)
{
    int error = errno, result = REAL(mlockall)(flags);

    if ((result != 0 && errno != ENOMEM) || !process.is_current ||
        !sandbox_allows(CALLS_FOR_LOCKS | CALLS_FOR_MEMORY | CALLS_FOR_EXEC))
        return result;
    if (result != 0 && !lock_without_ours(flags)) {
        errno = ENOMEM;
        return result;
    }
    memory_keep_unlocked();
    errno = error;
    return 0;
}
