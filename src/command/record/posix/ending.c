#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "command/record/closing.h"

int closing_end_as(int wait_status)
{
    sigset_t only;

    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    /* Don't dump core when we raise the signal, as that would overwrite the target's dump. */
    prctl(PR_SET_DUMPABLE, 0);
    signal(WTERMSIG(wait_status), SIG_DFL);
    sigemptyset(&only);
    sigaddset(&only, WTERMSIG(wait_status));
    raise(WTERMSIG(wait_status));
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    return 128 + WTERMSIG(wait_status); /* reached as pid 1, which can't kill itself */
}

/* The hook may take a while to print its tables, so Ctrl-C and SIGTERM are let through. */
void closing_run_hook(struct record_hooks *hooks, const char *path)
{
    sigset_t ending;

    sigemptyset(&ending);
    sigaddset(&ending, SIGINT);
    sigaddset(&ending, SIGTERM);
    sigprocmask(SIG_UNBLOCK, &ending, NULL);
    hooks->after_recording(hooks, path);
    sigprocmask(SIG_BLOCK, &ending, NULL);
}
