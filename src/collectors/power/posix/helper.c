#include "collectors/power/nvml.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/file.h"

enum { REAPING_ATTEMPTS = 20 };

const char helper_file_name[] = "kymoprof-nvml";

/* The helper inherits our blocked signals, so a signal to the whole job leaves it running. */
bool helper_spawn(struct nvml_helper *helper, const char *path)
{
    posix_spawn_file_actions_t actions;
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);

    int failure = posix_spawn(&helper->process, path, &actions, NULL,
                              (char *[]){(char *)helper_file_name, NULL}, environ);

    posix_spawn_file_actions_destroy(&actions);
    file_close(ends[1]);
    if (failure)
        file_close(ends[0]);
    else
        helper->fd = ends[0];
    errno = failure;
    return !failure;
}

void helper_prompt(const struct nvml_helper *helper)
{
    send(helper->fd, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

void helper_kill(const struct nvml_helper *helper)
{
    kill(helper->process, SIGKILL);
    /* A helper that is stuck in the driver can't die yet, and is left to init. */
    for (int i = 0; i < REAPING_ATTEMPTS && waitpid(helper->process, NULL, WNOHANG) == 0; i++)
        usleep(250);
}
