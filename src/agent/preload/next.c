#include "agent/preload/next.h"

#include <dlfcn.h>
#include <errno.h>

/* The linker makes these for the section. */
extern HIDDEN const struct next_function __start_next_functions[], __stop_next_functions[];

atomic_bool next_are_found;

/* The first hook runs before there is a second thread, as starting one is a hook. */
bool next_find_all(void)
{
    static volatile bool is_searching;
    int error = errno;

    if (is_searching)
        return false;
    is_searching = true;
    for (const struct next_function *entry = __start_next_functions; entry != __stop_next_functions;
         entry++) {
        void *address = entry->version ? dlvsym(RTLD_NEXT, entry->name, entry->version) : NULL;

        address = address ? address : dlsym(RTLD_NEXT, entry->name);
        memcpy(entry->pointer, &address, sizeof address);
    }
    /* The program must not hear of our failures. The second call frees the message. */
    dlerror();
    dlerror();
    next_are_found = true;
    errno = error;
    return true;
}
