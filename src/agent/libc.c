/* Replaces the functions of libc_nonshared.a, for a library that is never unloaded. */
#include <pthread.h>
#include <stdlib.h>

#include "agent/agent.h"

int __cxa_atexit(void (*function)(void), void *argument, void *library);
int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
                      void *library);

HIDDEN int atexit(void (*func)(void))
{
    return __cxa_atexit(func, NULL, NULL);
}

HIDDEN int pthread_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void))
{
    return __register_atfork(prepare, parent, child, NULL);
}
