#include "agent/preload/memory.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

void *memory_reserve(size_t size)
{
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (bytes == MAP_FAILED)
        return NULL;
    /* Touching one byte must not cost 2 MiB. */
    madvise(bytes, size, MADV_NOHUGEPAGE);
    return bytes;
}

/*
 * The kernel reads the mask before it finds the operation invalid. Unlike process_vm_readv, no
 * sandbox denies this call, and it needs no handler for SIGSEGV.
 */
bool memory_is_readable(uintptr_t address)
{
    enum { NO_OPERATION = -1, MASK_BYTES = 8 };
    int error = errno;
    bool is_readable =
        address >= PAGE_BYTES &&
        syscall(SYS_rt_sigprocmask, NO_OPERATION, page_of(address), NULL, MASK_BYTES) != 0 &&
        errno == EINVAL;

    errno = error;
    return is_readable;
}
