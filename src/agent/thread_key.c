#include "agent/thread_key.h"

#include <link.h>
#include <pthread.h>
#include <sys/auxv.h>

/* glibc has getauxval from 2.16. */
#pragma weak getauxval

static pthread_key_t key;

void thread_key_once(void (*function)(void))
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, function);
}

/* False in a static program, as we would use a second libc, whose pthread keys would clash. */
bool thread_key_is_safe(void)
{
    const ElfW(Phdr) *segments = getauxval ? (const void *)getauxval(AT_PHDR) : NULL;

    for (size_t i = 0; segments && i < getauxval(AT_PHNUM); i++) {
        if (segments[i].p_type == PT_INTERP)
            return true;
    }
    return !segments;
}

bool thread_key_create(void (*at_end)(void *value), void (*in_forked_child)(void))
{
    return pthread_key_create(&key, at_end) == 0 &&
           pthread_atfork(NULL, NULL, in_forked_child) == 0;
}

void *thread_key_get(void)
{
    return pthread_getspecific(key);
}

bool thread_key_set(void *value)
{
    return pthread_setspecific(key, value) == 0;
}
