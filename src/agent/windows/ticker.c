/*
 * A DLL's exit handlers run only after Windows has ended every other thread, CUPTI's included. To
 * run earlier, we replace the import of ExitProcess in the program and in its C library.
 */
#include "agent/ticker.h"

#include <windows.h>

#include "agent/agent.h"
#include "agent/windows/imports.h"

enum { LONGEST_TICK_MS = 2000 };

static void (*_Atomic exit_handler)(void);

static DWORD WINAPI tick_until_finished(void *argument)
{
    struct ticker *ticker = argument;

    for (bool goes_on = true; goes_on; ticker->is_ticking = false) {
        Sleep(TICK_NS / 1000000);
        /*
         * ticker_finish sets is_finished and then reads is_ticking. We do the reverse, so at least
         * one side sees the other's flag.
         */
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

static void replace_exit(void *unused, const char *name, uintptr_t *slot)
{
    (void)unused;
    if (strcmp(name, "ExitProcess") == 0)
        imports_store(slot, (uintptr_t)exit_after_handler);
}

void ticker_at_exit(void (*handler)(void))
{
    exit_handler = handler;
    imports_visit(GetModuleHandleA(NULL), "", replace_exit, NULL);
    imports_visit(GetModuleHandleA("ucrtbase.dll"), "", replace_exit, NULL);
    imports_visit(GetModuleHandleA("msvcrt.dll"), "", replace_exit, NULL);
}
