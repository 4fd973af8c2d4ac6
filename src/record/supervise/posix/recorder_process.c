#include "record/supervise/recorder_process.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/mapping.h"
#include "os/proc.h"
#include "record/log.h"
#include "record/supervise/posix/worker.h"
#include "remote/gatherer.h"
#include "remote/tunnel.h"

#define TRIM_NS (10 * NS_PER_SECOND)

enum { WATCH_MS = 100 };

enum { WAIT_PARENT, WAIT_WORK, WAIT_CONTROL, WAIT_FAR_END, WAIT_COUNT };

struct ending {
    bool target_ended;
    struct target_end end;
};

/* Closes our standard streams. Our copy of a pipe would keep its reader from seeing EOF. */
static void release_streams(const struct recorder_setup *setup, int channel, int display_fd)
{
    const struct gatherer_ports *ports = setup->delivery.gathering;
    int kept[] = {channel,
                  setup->output_fd,
                  setup->area->fd,
                  log_descriptor(),
                  display_fd,
                  ports ? ports->listener : -1,
                  ports ? ports->clock.fd : -1};
    int nothing = file_open_discard();

    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(fd == STDERR_FILENO && log_descriptor() >= 0 ? log_descriptor() : nothing, fd);
    proc_close_descriptors(STDERR_FILENO + 1, kept, COUNT_OF(kept));
}

/* Returns the state letter that ps shows, '?' if it is unknown, or 0 if the process has ended. */
static int state_of(int pid, uint64_t *start_ticks)
{
    struct proc_stat stat;

    if (!proc_stat(pid, 0, &stat))
        return proc_exists(pid) ? '?' : 0;
    if (!*start_ticks)
        *start_ticks = stat.start_ticks;
    return stat.start_ticks == *start_ticks && proc_stat_is_alive(&stat) ? stat.state : 0;
}

static void take_orders(const struct worker *worker, struct pollfd *control, struct pollfd *far_end)
{
    struct order_taker taker = {worker->obey, worker->state};

    if (control->revents)
        orders_answer(control->fd, taker);
    if (far_end->revents && !orders_read(far_end->fd, taker))
        far_end->fd = -1;
}

/* Returns free heap memory to the system. Otherwise fragmentation grows over a long job. */
static void trim_heap_when_due(int64_t *due_ns)
{
    if (clock_monotonic_ns() < *due_ns)
        return;
    *due_ns = clock_monotonic_ns() + TRIM_NS;
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

static struct ending work_until_told(const struct worker *worker,
                                     const struct recorder_setup *setup,
                                     const struct progress_display *display, struct pollfd *waits)
{
    const struct ending unseen_end = {.target_ended = true, .end.exit_status = -1};
    struct pollfd *parent = &waits[WAIT_PARENT];
    bool is_attached = !setup->options->program;
    uint64_t start_ticks = 0;
    struct ending ending;

    for (int64_t looked_ns = 0, trim_due_ns = clock_monotonic_ns() + TRIM_NS;;) {
        trim_heap_when_due(&trim_due_ns);

        int64_t due_ns = worker->tick(worker->state);
        int64_t wait_ms = (due_ns - clock_monotonic_ns()) / NS_PER_MS + 1;

        if (due_ns == INT64_MAX && (is_attached || parent->fd < 0))
            return (struct ending){0};
        if (due_ns == INT64_MAX) {
            file_close(waits[WAIT_CONTROL].fd);
            waits[WAIT_CONTROL].fd = -1;
        }

        bool has_news = poll(waits, WAIT_COUNT, (int)MIN(MAX(wait_ms, 0), WATCH_MS)) > 0;

        take_orders(worker, &waits[WAIT_CONTROL], &waits[WAIT_FAR_END]);
        if (parent->revents) {
            if (read(parent->fd, &ending, sizeof ending) == sizeof ending)
                return ending;
            log_line("the parent is gone");
            parent->fd = -1;
            if (display->show)
                display->show(display->context, NULL);
            /* If we attached, stop now, as only the parent could tell us to stop later. */
            if (is_attached)
                return (struct ending){0};
        }

        /*
         * While the parent runs, it tells us when the target ends. We then read /proc only once, to
         * get the target's start time.
         */
        bool parent_watches = !is_attached && parent->fd >= 0 && !setup->status->parent_is_stopped;

        if ((parent_watches && looked_ns) ||
            (has_news && clock_monotonic_ns() - looked_ns < WATCH_MS * NS_PER_MS))
            continue;
        looked_ns = clock_monotonic_ns();

        int state = state_of(setup->target_pid, &start_ticks);

        if (!state && (is_attached || parent->fd < 0))
            return unseen_end;
        /* If the target resumed without the parent, resume the parent so that it relays signals. */
        if (state != 'T' && parent->fd >= 0 && setup->status->parent_is_stopped)
            kill(setup->own_pid, SIGCONT);
    }
}

/* Starts the worker. In a rank, the worker writes its report into a tunnel, which encrypts it. */
static struct worker start_worker(struct recorder_setup *setup, struct tunnel **tunnel,
                                  struct error *err)
{
    if (setup->delivery.gatherer) {
        if (!(*tunnel = tunnel_open(setup->output_fd, setup->delivery.keys))) {
            error_from_errno(err, "cannot start sending %s", setup->output_name);
            return (struct worker){.fd = -1};
        }
        setup->output_fd = tunnel_descriptor(*tunnel);
    }
    return worker_start(setup, err);
}

static void close_output(const struct recorder_setup *setup, struct tunnel *tunnel)
{
    /* A network file system may return the error for a full disk only at the close. */
    int failure = tunnel ? tunnel_close(tunnel) : close(setup->output_fd) != 0 ? errno : 0;

    /* If the tunnel failed, its error is the real cause: the writer saw only a closed socket. */
    if (failure && (tunnel || !setup->status->write_failure))
        setup->status->write_failure = failure;
}

static _Noreturn void run_recorder(struct recorder_setup *setup,
                                   const struct progress_display *display, int channel)
{
    struct error err = {{0}};
    struct tunnel *tunnel = NULL;

    release_streams(setup, channel, display->fd);
    mapping_survive_truncation();
#ifdef M_ARENA_MAX
    /* A heap for each thread would reserve more than a batch system's `ulimit -v` may allow. */
    mallopt(M_ARENA_MAX, 1);
#endif
    /* With SCHED_BATCH, our threads wait for a free CPU rather than preempt the target. */
    if (syscall(SYS_sched_getscheduler, 0) == SCHED_OTHER)
        syscall(SYS_sched_setscheduler, 0, SCHED_BATCH, &(struct sched_param){0});

    struct worker worker = start_worker(setup, &tunnel, &err);
    struct pollfd waits[WAIT_COUNT] = {
        [WAIT_PARENT] = {channel, POLLIN, 0},
        [WAIT_WORK] = {worker.fd, POLLIN, 0},
        [WAIT_CONTROL] = {orders_listen(setup->own_pid), POLLIN, 0},
        [WAIT_FAR_END] = {setup->delivery.is_connection ? setup->output_fd : -1, POLLIN, 0},
    };

    /* The parent reads a single byte as success, and anything longer as the error. */
    send(channel, &err, worker.state ? 1 : sizeof err, MSG_NOSIGNAL);
    if (worker.state) {
        struct ending ending = work_until_told(&worker, setup, display, waits);

        file_close(waits[WAIT_CONTROL].fd);
        worker.finish(worker.state, ending.target_ended ? &ending.end : NULL);
    }
    close_output(setup, tunnel);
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
    if (process->pid == 0) {
        struct recorder_setup own = *setup;

        run_recorder(&own, display, ends[1]);
    }
    file_close(ends[1]);
    process->fd = ends[0];
    if (process->pid < 0)
        return error_from_errno(err, "cannot start the recorder");

    ssize_t size = read(process->fd, err, sizeof *err);

    if (size <= 0)
        return error_set(err, "the recorder died while starting; run again with --log FILE and "
                              "report what it holds");
    return size == 1;
}

void recorder_process_finish(struct recorder_process *process, const struct target_end *end)
{
    struct ending ending = {end != NULL, end ? *end : (struct target_end){0}};

    send(process->fd, &ending, sizeof ending, MSG_NOSIGNAL);
}

/* Sends SIGCONT only if needed, as it could cancel a debugger's or leak checker's SIGSTOP. */
void recorder_process_rouse(const struct recorder_process *process)
{
    siginfo_t info = {0};

    if (process->pid > 0 && waitid(P_PID, (id_t)process->pid, &info, WSTOPPED | WNOHANG) == 0 &&
        info.si_pid)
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
