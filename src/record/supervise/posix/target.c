#include "record/supervise/posix/target.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "inject/injection.h"
#include "inject/program.h"
#include "os/file.h"
#include "os/proc.h"

void signals_take_over(struct inherited_signals *inherited)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &inherited->blocked);
    /* If SIGCHLD stayed ignored, the kernel would discard the target's exit status. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited->on_child);
}

/* Runs after target_release. By then the recorder knows whether perf events work. */
static struct load_plan plan_of(struct area *area)
{
    uint32_t tasks = area->header->tasks;

    return (struct load_plan){
        .flags = area->hooks.plan_flags | (tasks & TASK_SAMPLE_ALL ? PLAN_SAMPLE_ALL : 0) |
                 (tasks & TASK_WAKE_PERF ? PLAN_WAKES_PERF : 0),
        .filter_count = (uint32_t)proc_filter_count(),
        .area_path = area_path(area),
        .folder = buffer_text(&area->hooks.folder),
        .rules = area->hooks.rules,
    };
}

/* Returns only if the exec fails, with its errno. */
static int run_program(char *const *program, struct area *area)
{
    const char *search_path = getenv("PATH");
    char *path = malloc(program_path_bytes(program[0], search_path));
    struct injection injection;

    if (!path)
        return ENOMEM;
    if (area->header && program_find(program[0], search_path, path)) {
        struct load_plan plan = plan_of(area);

        if (injection_choose(&injection, &plan, program_inspect(&plan, path, program), environ)) {
            void *memory = malloc(injection_size(&injection));

            if (!memory)
                return ENOMEM;
            execvpe(program[0], program, injection_build(&injection, memory));
            /* On E2BIG, retry without the environment variables that we added. */
            if (errno != E2BIG)
                return errno;
        }
    }
    execvp(program[0], program);
    return errno;
}

static _Noreturn void become_program(int gate_fd, char *const *program, struct area *area,
                                     const struct inherited_signals *inherited)
{
    char go;

    /* Yama would otherwise forbid the recorder, which is our sibling, to read our stack. */
    prctl(PR_SET_PTRACER, (unsigned long)getppid());
    if (read(gate_fd, &go, 1) == 1) {
        sigaction(SIGCHLD, &inherited->on_child, NULL);
        sigprocmask(SIG_SETMASK, &inherited->blocked, NULL);

        int cause = run_program(program, area);

        send(gate_fd, &cause, sizeof cause, MSG_NOSIGNAL);
    }
    _exit(EXIT_FAILURE);
}

bool target_create(struct target *target, char *const *program, struct area *area,
                   const struct inherited_signals *inherited, struct error *err)
{
    int gate[2];

    *target = (struct target){.gate_fd = -1};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) != 0)
        return error_from_errno(err, "cannot start %s", program[0]);
    target->pid = fork();
    if (target->pid == 0) {
        close(gate[0]);
        become_program(gate[1], program, area, inherited);
    }
    file_close(gate[1]);
    target->gate_fd = gate[0];
    return target->pid > 0 || error_from_errno(err, "cannot start %s", program[0]);
}

int target_release(struct target *target)
{
    int cause = 0;

    /* If the exec succeeds, it closes the child's end of the socket, and we read EOF. */
    if (send(target->gate_fd, "", 1, MSG_NOSIGNAL) != 1 ||
        read(target->gate_fd, &cause, sizeof cause) != sizeof cause)
        cause = 0;
    file_close(target->gate_fd);
    target->gate_fd = -1;
    return cause;
}

void target_discard(struct target *target)
{
    file_close(target->gate_fd);
    if (target->pid > 0) {
        kill(target->pid, SIGKILL);
        waitpid(target->pid, NULL, 0);
    }
}
