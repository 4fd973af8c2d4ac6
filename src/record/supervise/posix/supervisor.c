#include "record/supervise/supervisor.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/shortage.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/proc.h"
#include "record/log.h"
#include "record/sampling/choice.h"
#include "record/supervise/posix/clock_sync.h"
#include "record/supervise/posix/relay.h"
#include "record/supervise/posix/target.h"

enum {
    PROGRESS_MS = 250,
};

struct supervisor {
    struct supervision *supervision;
    struct recorder_status *status; /* shared with the recorder */
    struct area area;
    struct target target;
    struct relay relay;
    struct recorder_process recorder;
    bool is_cut_off;
};

static void show_progress(struct supervisor *self, const struct recorder_status *status)
{
    const struct progress_display *display = &self->supervision->display;

    if (display->show)
        display->show(display->context, status);
}

static int64_t to_ns(struct timeval time)
{
    return time.tv_sec * NS_PER_SECOND + time.tv_usec * 1000;
}

/* Leaves the target unreaped, so that the recorder can read its final counters. */
static bool target_has_ended(struct supervisor *self, struct target_end *end)
{
    siginfo_t info = {0};
    struct rusage usage = {0};

    if (waitid(P_PID, (id_t)self->target.pid, &info, WSTOPPED | WNOHANG) == 0 && info.si_pid) {
        show_progress(self, NULL);
        self->status->parent_is_stopped = true;
        relay_stop(&self->relay, info.si_status);
        self->status->parent_is_stopped = false;
    }
    info.si_pid = 0;
    if (syscall(SYS_waitid, P_PID, self->target.pid, &info, WEXITED | WNOHANG | WNOWAIT, &usage) !=
            0 ||
        !info.si_pid)
        return false;
    *end = (struct target_end){
        .exit_status = info.si_status + (info.si_code == CLD_EXITED ? 0 : SHELL_SIGNAL_BASE),
        .user_ns = to_ns(usage.ru_utime),
        .system_ns = to_ns(usage.ru_stime),
    };
    return true;
}

/* Waits briefly for a signal, and returns true if one came. Reaps the recorder if it has ended. */
static bool wait_for_news(struct supervisor *self, siginfo_t *info)
{
    const struct progress_display *display = &self->supervision->display;
    struct pollfd ends[] = {{self->recorder.fd, POLLIN, 0},
                            {display->is_lifeline ? display->fd : -1, POLLIN, 0}};
    sigset_t all;

    /* A child's exit wakes us with SIGCHLD. We avoid signalfd, which Linux 2.6.18 lacks. */
    sigfillset(&all);

    bool has_signal =
        sigtimedwait(&all, info, &(struct timespec){.tv_nsec = PROGRESS_MS * NS_PER_MS}) > 0;

    poll(ends, COUNT_OF(ends), 0);
    if (ends[0].revents) {
        self->supervision->recorder_wait_status = recorder_process_reap(&self->recorder);
        log_line("the recorder ended with wait status %d", self->supervision->recorder_wait_status);
        area_stop(&self->area);
    }
    self->is_cut_off = ends[1].revents;
    return has_signal;
}

static void wait_for_target(struct supervisor *self)
{
    struct target_end end;
    siginfo_t info;

    while (!target_has_ended(self, &end)) {
        if (!wait_for_news(self, &info))
            show_progress(self, self->recorder.pid ? self->status : NULL);
        else if (!self->recorder.pid || info.si_pid != self->recorder.pid)
            relay_signal(&self->relay, &info);
        relay_terminal(&self->relay);
        if (self->is_cut_off) {
            recorder_process_finish(&self->recorder, NULL);
            return;
        }
    }
    log_line("the target ended with status %d", (int)end.exit_status);
    recorder_process_finish(&self->recorder, &end);
}

static bool asks_to_end(const siginfo_t *info)
{
    return info->si_signo == SIGINT || info->si_signo == SIGTERM || info->si_signo == SIGHUP ||
           info->si_signo == SIGQUIT;
}

static void wait_for_interrupt(struct supervisor *self)
{
    siginfo_t info;

    while (self->recorder.pid && !self->is_cut_off &&
           !(wait_for_news(self, &info) && asks_to_end(&info)))
        show_progress(self, self->status);
    recorder_process_finish(&self->recorder, NULL);
}

/* A signal abandons the wait, unless it comes in the first second and so may be for the target. */
static void wait_for_recorder(struct supervisor *self)
{
    int64_t patient_until_ns = clock_monotonic_ns() + NS_PER_SECOND;
    siginfo_t info;

    while (self->recorder.pid && !self->supervision->abandoned) {
        recorder_process_rouse(&self->recorder);
        self->supervision->abandoned = wait_for_news(self, &info) && asks_to_end(&info) &&
                                       clock_monotonic_ns() > patient_until_ns;
    }
}

static bool check_attach_target(int pid, struct error *err)
{
    struct proc_stat stat;
    int leader = (int)proc_status_field(pid, 0, "Tgid:", pid);

    if (!proc_stat(pid, 0, &stat) || !proc_stat_is_alive(&stat))
        return error_set(err, "there is no running process %d; find its pid with `pgrep NAME`",
                         pid);
    return leader == pid ||
           error_set(err, "%d is a thread; attach to its process, %d", pid, leader);
}

static bool prepare(struct supervisor *self, struct error *err)
{
    struct supervision *supervision = self->supervision;
    const struct record_options *options = supervision->options;
    static const struct clock_sync_calls calls = {clock_sync_start, clock_sync_stop};
    struct inherited_signals inherited;

    signals_take_over(&inherited);
    if (options->program && !supervision->delivery.gathering)
        area_create(&self->area, options->collectors, sampler_choose_agents(options));
    /* If memory ran out, a path meant for the target may have been cut short. */
    if (shortage_has_occurred())
        return error_no_memory(err);
    if (!(options->program
              ? target_create(&self->target, options->program, &self->area, &inherited, err)
              : check_attach_target(options->attach_pid, err)))
        return false;
    if (options->program)
        relay_start(&self->relay, self->target.pid);

    struct recorder_setup setup = {
        .options = options,
        .job = supervision->job,
        .area = &self->area,
        .status = self->status,
        .own_pid = getpid(),
        .target_pid = options->program ? self->target.pid : options->attach_pid,
        .output_fd = supervision->output->fd,
        .output_name = supervision->output->path,
        .delivery = supervision->delivery,
        .clock_sync = &calls,
    };

    return recorder_process_start(&self->recorder, &setup, &supervision->display, err);
}

static bool launch(struct supervisor *self, struct error *err)
{
    struct supervision *supervision = self->supervision;
    char *const *program = supervision->options->program;

    errno = program ? target_release(&self->target) : 0;
    if (program && errno) {
        /* Report ENOMEM as kymoprof's failure, and not as a program that can't be run. */
        supervision->exec_failure = errno == ENOMEM ? 0 : errno;
        error_from_errno(err, "cannot run %s", program[0]);
        if (errno == ENOENT && !strchr(program[0], '/') && access(program[0], X_OK) == 0)
            error_append(err, "; write ./%s for the one in this folder", program[0]);
        return false;
    }
    supervision->misplaced = !output_commit(supervision->output, err);

    int kept[] = {STDERR_FILENO,           self->recorder.fd,
                  self->relay.witness_fd,  log_descriptor(),
                  self->area.fd,           supervision->display.fd,
                  self->relay.terminal_fd, supervision->keeps_standard_output ? STDOUT_FILENO : -1};

    proc_close_descriptors(0, kept, COUNT_OF(kept));
    if (supervision->display.is_lifeline)
        show_progress(self, self->status);
    return true;
}

bool supervise(struct supervision *supervision, struct error *err)
{
    struct supervisor self = {
        .supervision = supervision,
        .status = mmap(NULL, sizeof *self.status, PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_ANONYMOUS, -1, 0),
        .area = UNUSED_AREA,
        .target.gate_fd = -1,
        .relay = {.witness_fd = -1, .terminal_fd = -1},
        .recorder.fd = -1,
    };

    if (self.status == MAP_FAILED)
        return error_no_memory(err);

    bool ran = prepare(&self, err) && launch(&self, err);

    if (!ran) {
        recorder_process_finish(&self.recorder, NULL);
        target_discard(&self.target);
    } else if (supervision->options->program) {
        wait_for_target(&self);
    } else {
        wait_for_interrupt(&self);
    }
    relay_end(&self.relay);
    show_progress(&self, NULL);
    wait_for_recorder(&self);
    if (ran && supervision->options->program && !self.is_cut_off)
        waitpid(self.target.pid, &supervision->target_wait_status, 0);
    memcpy(&supervision->status, self.status, sizeof *self.status);
    munmap(self.status, sizeof *self.status);
    area_stop(&self.area);
    area_free(&self.area);
    return ran;
}
