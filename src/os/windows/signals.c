/* Turns Ctrl-C, Ctrl-Break and the closing of the window into SIGINT, SIGQUIT and SIGHUP. */
#include "os/signals.h"

#include <signal.h>

#include "os/windows/system.h"

static int ends[2];

static BOOL WINAPI note_event(DWORD event)
{
    unsigned char number = event == CTRL_C_EVENT       ? SIGINT
                           : event == CTRL_BREAK_EVENT ? SIGQUIT
                                                       : SIGHUP;

    file_write_some(ends[1], &number, 1);
    /* Returning would end the process. If we sleep, Windows gives us a few seconds to finish. */
    if (number == SIGHUP)
        Sleep(INFINITE);
    return TRUE;
}

int signals_catch(const int *numbers)
{
    (void)numbers;
    if (!file_make_pipe(ends))
        return -1;
    file_never_block(ends[0]);
    SetConsoleCtrlHandler(note_event, TRUE);
    return ends[0];
}
