/*
 * A library's own exit handlers run only after Windows has ended every other thread, CUPTI's
 * included. So the program and its C library get our function as their import of ExitProcess.
 */
#include "agent/ticker.h"

#include <windows.h>

#include "agent/agent.h"

enum { LONGEST_TICK_MS = 2000 };

static void (*_Atomic exit_handler)(void);

static DWORD WINAPI tick_until_finished(void *argument)
{
    struct ticker *ticker = argument;

    for (bool goes_on = true; goes_on; ticker->is_ticking = false) {
        Sleep(TICK_NS / 1000000);
        /* Each side sets its flag before it reads the other's, so at least one gives way. */
        ticker->is_ticking = true;
        goes_on = !ticker->is_finished && ticker->tick();
    }
    return 0;
}

bool ticker_start(struct ticker *ticker)
{
    HANDLE thread = CreateThread(NULL, 0, tick_until_finished, ticker, 0, NULL);

    return thread && CloseHandle(thread);
}

bool ticker_finish(struct ticker *ticker)
{
    ULONGLONG deadline_ms = GetTickCount64() + LONGEST_TICK_MS;

    ticker->is_finished = true;
    while (ticker->is_ticking && GetTickCount64() < deadline_ms)
        Sleep(1);
    return !ticker->is_ticking;
}

static void WINAPI exit_after_handler(UINT code)
{
    void (*handler)(void) = atomic_exchange(&exit_handler, NULL);

    if (handler)
        handler();
    ExitProcess(code);
}

static void replace_import(IMAGE_THUNK_DATA *import)
{
    DWORD protection;

    if (!VirtualProtect(import, sizeof *import, PAGE_READWRITE, &protection))
        return;
    import->u1.Function = (uintptr_t)exit_after_handler;
    VirtualProtect(import, sizeof *import, protection, &protection);
}

static void hook_exit_of(const char *module)
{
    char *base = (char *)GetModuleHandleA(module);
    const IMAGE_NT_HEADERS *headers =
        base ? (void *)(base + ((IMAGE_DOS_HEADER *)base)->e_lfanew) : NULL;
    DWORD place =
        headers ? headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IMPORT].VirtualAddress
                : 0;

    for (const IMAGE_IMPORT_DESCRIPTOR *library = place ? (void *)(base + place) : NULL;
         library && library->Name; library++) {
        const IMAGE_THUNK_DATA *names = (void *)(base + library->OriginalFirstThunk);
        IMAGE_THUNK_DATA *imports = (void *)(base + library->FirstThunk);

        for (size_t i = 0; library->OriginalFirstThunk && names[i].u1.AddressOfData; i++) {
            if (!IMAGE_SNAP_BY_ORDINAL(names[i].u1.Ordinal) &&
                strcmp(base + names[i].u1.AddressOfData + offsetof(IMAGE_IMPORT_BY_NAME, Name),
                       "ExitProcess") == 0)
                replace_import(&imports[i]);
        }
    }
}

void ticker_at_exit(void (*handler)(void))
{
    exit_handler = handler;
    hook_exit_of(NULL);
    hook_exit_of("ucrtbase.dll");
    hook_exit_of("msvcrt.dll");
}
