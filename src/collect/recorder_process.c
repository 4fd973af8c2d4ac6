#include "collect/recorder_process.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "collect/log.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/mapping.h"
#include "os/proc.h"

enum { WATCH_MS = 100 };

struct order {
    bool target_ended;
    struct target_end end;
};

/* A reader of the target's output must see its end when the target closes it, not when we do. */
static void release_streams(const struct recorder_setup *setup, int channel, int display_fd)
{
    int kept[] = {channel, setup->output_fd, setup->area->fd, log_descriptor(), display_fd};
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(fd == STDERR_FILENO && log_descriptor() >= 0 ? log_descriptor() : nothing, fd);
    proc_close_descriptors(STDERR_FILENO + 1, kept, COUNT_OF(kept));
}

/* The letter that ps shows, or 0 once it has ended. */
static int state_of(int pid, uint64_t *start_ticks)
{
    struct proc_stat stat;

    if (!proc_stat(pid, 0, &stat))
        return 0;
    if (!*start_ticks)
        *start_ticks = stat.start_ticks;
    return stat.start_ticks == *start_ticks && proc_stat_is_alive(&stat) ? stat.state : 0;
}

static struct order record_until_told(struct recorder *recorder, const struct recorder_setup *setup,
                                      const struct progress_display *display, int channel)
{
    const struct order unseen_end = {.target_ended = true, .end.exit_status = -1};
    struct pollfd parent = {.fd = channel, .events = POLLIN};
    bool is_attached = !setup->options->program;
    uint64_t start_ticks = 0;
    struct order order;

    for (;;) {
        int64_t due_ns = recorder_tick(recorder);
        int64_t wait_ms = (due_ns - clock_monotonic_ns()) / NS_PER_MS + 1;

        if (due_ns == INT64_MAX && (is_attached || parent.fd < 0))
            return (struct order){0};
        if (poll(&parent, 1, (int)MIN(MAX(wait_ms, 0), WATCH_MS)) > 0) {
            if (read(channel, &order, sizeof order) == sizeof order)
                return order;
            log_line("the parent is gone");
            parent.fd = -1;
            if (display->show)
                display->show(display->context, NULL);
            /* Nobody could stop an attached recording any more; a launched one ends by itself. */
            if (is_attached)
                return (struct order){0};
            continue;
        }

        int state = state_of(setup->target_pid, &start_ticks);

        if (!state && (is_attached || parent.fd < 0))
            return unseen_end;
        /* Someone continued the target alone, and the parent must pass signals on again. */
        if (state != 'T' && parent.fd >= 0 && setup->status->parent_is_stopped)
            kill(setup->own_pid, SIGCONT);
    }
}

static _Noreturn void run_recorder(const struct recorder_setup *setup,
                                   const struct progress_display *display, int channel)
{
    struct error err = {{0}};

    release_streams(setup, channel, display->fd);
    mapping_survive_truncation();
    /* A heap for each thread would reserve more than a batch system's `ulimit -v` may allow. */
    mallopt(M_ARENA_MAX, 1);
    /* Our threads then wait for a free CPU when they wake, instead of pushing the target off its.
     */
    if (sched_getscheduler(0) == SCHED_OTHER)
        sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});

    struct recorder *recorder = recorder_start(setup, &err);

    send(channel, err.message, (recorder ? 0 : strlen(err.message)) + 1, MSG_NOSIGNAL);
    if (recorder) {
        struct order order = record_until_told(recorder, setup, display, channel);

        recorder_finish(recorder, order.target_ended ? &order.end : NULL);
        recorder_free(recorder);
    }
    /* Network file systems tell of a full disk only now. */
    if (close(setup->output_fd) != 0 && !setup->status->write_failure)
        setup->status->write_failure = errno;
    exit(EXIT_SUCCESS);
}

bool recorder_process_start(struct recorder_process *process, const struct recorder_setup *setup,
                            const struct progress_display *display, struct error *err)
{
    int ends[2];

    *process = (struct recorder_process){.fd = -1};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_from_errno(err, "cannot start the recorder");
    process->pid = fork();
    if (process->pid == 0)
        run_recorder(setup, display, ends[1]);
    file_close(ends[1]);
    process->fd = ends[0];
    if (process->pid < 0)
        return error_from_errno(err, "cannot start the recorder");

    ssize_t size = read(process->fd, err->message, sizeof err->message);

    if (size <= 0)
        return error_set(err, "the recorder died while starting; run again with --log FILE and "
                              "report what it holds");
    err->message[size - 1] = '\0';
    return size == 1;
}

void recorder_process_finish(struct recorder_process *process, const struct target_end *end)
{
    struct order order = {.target_ended = end != NULL};

    if (end)
        order.end = *end;
    send(process->fd, &order, sizeof order, MSG_NOSIGNAL);
    if (process->pid > 0)
        kill(process->pid, SIGCONT);
}

int recorder_process_reap(struct recorder_process *process)
{
    int status = 0;

    file_close(process->fd);
    if (process->pid > 0)
        waitpid(process->pid, &status, 0);
    *process = (struct recorder_process){.fd = -1};
    return status;
}
