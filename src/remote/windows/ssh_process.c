/* A process is identified by its HANDLE, which fits an int as only its low 32 bits are used. */
#include "remote/ssh_process.h"

#include "os/signals.h"
#include "os/windows/system.h"

/* ssh gets its own process group, so that Ctrl-C does not end it. */
int ssh_process_start(char *const *words, const int streams[3])
{
    PROCESS_INFORMATION process;

    if (!process_start(words, streams, CREATE_NEW_PROCESS_GROUP, &process))
        return -1;
    CloseHandle(process.hThread);
    return HandleToLong(process.hProcess);
}

bool ssh_process_reap(int process, bool waits)
{
    return WaitForSingleObject(LongToHandle(process), waits ? INFINITE : 0) != WAIT_TIMEOUT;
}

bool ssh_process_end(int process, bool by_force)
{
    (void)by_force;
    return TerminateProcess(LongToHandle(process), 1);
}

int ssh_process_catch_signals(void)
{
    return signals_catch(NULL);
}
