#include "os/signals.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

static int ends[2];

static void note_signal(int number)
{
    int error = errno;
    unsigned char byte = (unsigned char)number;

    /* If the pipe is full, the reader already has enough signals to act on. */
    if (write(ends[1], &byte, 1) != 1)
        errno = error;
}

int signals_catch(const int *numbers)
{
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART}, earlier;

    if (!file_make_pipe(ends))
        return -1;
    file_never_block(ends[0]);
    file_never_block(ends[1]);
    for (; *numbers; numbers++) {
        if (sigaction(*numbers, NULL, &earlier) == 0 && earlier.sa_handler != SIG_IGN)
            sigaction(*numbers, &action, NULL);
    }
    return ends[0];
}
