/* Makes munmap wait for any hook that is reading Python's frames, as it reads them unchecked. */
#include <sys/mman.h>

#include "agent/preload/thread.h"

NEXT(munmap);

/* Weak, so that the heap collector's munmap hook replaces this one. */
EXPORTED __attribute__((weak)) int munmap(void *addr, size_t len)
{
    threads_await_python_walks();
    return REAL(munmap)(addr, len);
}
