#include "remote/ssh_process.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/file.h"
#include "os/signals.h"

static const int relayed_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, 0};

/* Starts ssh. It ignores the signals that we relay to the remote program, except for SIGHUP. */
int ssh_process_start(char *const *words, const int streams[3])
{
    int verdict[2], cause = 0;

    if (!file_make_pipe(verdict))
        return -1;

    int pid = fork();

    if (pid == 0) {
        for (int fd = 0; fd <= STDERR_FILENO; fd++)
            dup2(streams[fd], fd);
        for (const int *number = relayed_signals; *number; number++) {
            if (signal(*number, SIG_IGN) != SIG_IGN && *number == SIGHUP)
                signal(SIGHUP, SIG_DFL);
        }
        execvp(words[0], words);
        file_write_all(verdict[1], &errno, sizeof errno);
        _exit(EXIT_FAILURE);
    }
    file_close(verdict[1]);
    if (pid > 0 && file_read_some(verdict[0], &cause, sizeof cause) > 0) {
        waitpid(pid, NULL, 0);
        errno = cause;
        pid = -1;
    }
    file_close(verdict[0]);
    return pid;
}

bool ssh_process_reap(int process, bool waits)
{
    return waitpid(process, NULL, waits ? 0 : WNOHANG) != 0;
}

bool ssh_process_end(int process, bool by_force)
{
    return kill(process, by_force ? SIGKILL : SIGHUP) == 0;
}

/* A failing connection or disk must give an error, rather than a signal that ends us. */
int ssh_process_catch_signals(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return signals_catch(relayed_signals);
}
