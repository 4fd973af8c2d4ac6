#include "record/supervise/posix/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "os/file.h"
#include "os/proc.h"
#include "record/log.h"

/* `pkill kymoprof` must not match the witness, or we would not pass that signal on. */
#define WITNESS_NAME "kymo-signals"

enum {
    /* We wait this long for the witness to get our signal, as Slurm signals one by one. */
    SHARED_WITHIN_MS = 25,
    WITNESS_TIMEOUT_MS = 1000,
};

struct question {
    int number, sender;
};

static void rename_self(void)
{
    struct buffer arguments = {0};

    prctl(PR_SET_NAME, WITNESS_NAME);
    if (proc_read(getpid(), "cmdline", &arguments) && arguments.size > 0) {
        memset(program_invocation_name, 0, arguments.size);
        snprintf(program_invocation_name, arguments.size, WITNESS_NAME);
    }
    buffer_free(&arguments);
}

static _Noreturn void bear_witness(int fd)
{
    struct question question;

    proc_close_descriptors(0, &fd, 1);
    rename_self();
    while (read(fd, &question, sizeof question) == sizeof question) {
        struct timespec patience = {.tv_nsec = SHARED_WITHIN_MS * NS_PER_MS};
        siginfo_t info;
        sigset_t only;

        sigemptyset(&only);
        sigaddset(&only, question.number);

        bool got_it = sigtimedwait(&only, &info, &patience) > 0 && info.si_pid == question.sender;

        send(fd, &got_it, sizeof got_it, MSG_NOSIGNAL);
    }
    _exit(0);
}

void relay_start(struct relay *relay, int target_pid)
{
    struct stat output;
    int ends[2];

    *relay = (struct relay){.target_pid = target_pid, .witness_fd = -1, .terminal_fd = -1};
    /* Don't give the terminal to the target in a pipeline, where other commands need it too. */
    if (getpgrp() == getpid() && fstat(STDOUT_FILENO, &output) == 0 && !S_ISFIFO(output.st_mode))
        relay->terminal_fd = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    relay->witness_pid = fork();
    if (relay->witness_pid == 0)
        bear_witness(ends[1]);
    close(ends[1]);
    relay->witness_fd = ends[0];
}

static void dismiss_witness(struct relay *relay)
{
    file_close(relay->witness_fd);
    if (relay->witness_pid > 0) {
        kill(relay->witness_pid, SIGKILL);
        waitpid(relay->witness_pid, NULL, 0);
    }
    relay->witness_fd = -1;
    relay->witness_pid = 0;
}

static bool was_shared(struct relay *relay, const siginfo_t *info)
{
    struct question question = {info->si_signo, info->si_pid};
    struct pollfd answer = {.fd = relay->witness_fd, .events = POLLIN};
    bool got_it;

    if (send(answer.fd, &question, sizeof question, MSG_NOSIGNAL) > 0 &&
        poll(&answer, 1, WITNESS_TIMEOUT_MS) > 0 && read(answer.fd, &got_it, sizeof got_it) > 0)
        return got_it;
    dismiss_witness(relay);
    return info->si_code == SI_KERNEL;
}

static bool is_job_control_stop(int number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

void relay_signal(struct relay *relay, const siginfo_t *info)
{
    int number = info->si_signo, sender = info->si_pid;

    if ((number == SIGCHLD && info->si_code > 0) || sender == getpid())
        return;
    if (is_job_control_stop(number) || number == SIGCONT)
        relay->stop_was_asked = number != SIGCONT;

    bool shared = was_shared(relay, info);

    log_line("signal %d from %d, %s", number, sender,
             shared ? "to the whole group" : "to us alone");
    if (sender == relay->target_pid) {
        /* The target signalled its parent. Without kymoprof, that would be our parent. */
        if (!shared)
            kill(getppid(), number);
    } else if (shared && getpgid(relay->target_pid) == getpgrp()) {
        return;
    } else if (info->si_code == SI_QUEUE) {
        sigqueue(relay->target_pid, number, info->si_value);
    } else {
        kill(relay->target_pid, number);
    }
}

void relay_stop(struct relay *relay, int number)
{
    sigset_t only;

    /* If only the target was stopped, nobody would continue us, so we must not stop too. */
    if (!is_job_control_stop(number) && !relay->stop_was_asked)
        return;
    sigemptyset(&only);
    sigaddset(&only, number);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    sigprocmask(SIG_BLOCK, &only, NULL);
}

void relay_terminal(struct relay *relay)
{
    int pid = relay->target_pid;

    /* Send SIGCONT too, as a target that read the terminal from the background has stopped. */
    if (relay->terminal_fd >= 0 && getpgid(pid) == pid &&
        tcgetpgrp(relay->terminal_fd) == getpgrp() && tcsetpgrp(relay->terminal_fd, pid) == 0)
        kill(-pid, SIGCONT);
}

void relay_end(struct relay *relay)
{
    dismiss_witness(relay);
    if (relay->terminal_fd >= 0 && tcgetpgrp(relay->terminal_fd) == relay->target_pid)
        tcsetpgrp(relay->terminal_fd, getpgrp());
    file_close(relay->terminal_fd);
}
