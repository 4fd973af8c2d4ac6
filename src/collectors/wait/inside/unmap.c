/* A hook reads Python's frames without checks, so they must stay mapped until it is done. */
#include <sys/mman.h>

#include "agent/preload/thread.h"

NEXT(munmap);

/* Weak, so that the heap's version replaces it. */
EXPORTED __attribute__((weak)) int munmap(void *addr, size_t len)
{
    threads_await_python_walks();
    return REAL(munmap)(addr, len);
}
