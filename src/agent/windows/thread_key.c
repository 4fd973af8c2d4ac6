#include "agent/thread_key.h"

#include <windows.h>

static DWORD key = TLS_OUT_OF_INDEXES;
static void (*end_thread)(void *value);

BOOL WINAPI DllMain(HINSTANCE self, DWORD reason, void *reserved);

BOOL WINAPI DllMain(HINSTANCE self, DWORD reason, void *reserved)
{
    void *value =
        reason == DLL_THREAD_DETACH && key != TLS_OUT_OF_INDEXES ? thread_key_get() : NULL;

    (void)self, (void)reserved;
    if (value) {
        thread_key_set(NULL);
        end_thread(value);
    }
    return TRUE;
}

void thread_key_once(void (*function)(void))
{
    static INIT_ONCE once = INIT_ONCE_STATIC_INIT;
    BOOL is_first = FALSE;

    if (InitOnceBeginInitialize(&once, 0, &is_first, NULL) && is_first) {
        function();
        InitOnceComplete(&once, 0, NULL);
    }
}

bool thread_key_is_safe(void)
{
    return true;
}

bool thread_key_create(void (*at_end)(void *value), void (*in_forked_child)(void))
{
    (void)in_forked_child;
    end_thread = at_end;
    return (key = TlsAlloc()) != TLS_OUT_OF_INDEXES;
}

/* TlsGetValue clears the program's last error. */
void *thread_key_get(void)
{
    DWORD last_error = GetLastError();
    void *value = TlsGetValue(key);

    SetLastError(last_error);
    return value;
}

bool thread_key_set(void *value)
{
    return TlsSetValue(key, value);
}
