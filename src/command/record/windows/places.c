/* On Windows, `record` runs only a local program. ssh.c can also record on a Linux host. */
#include "command/record/places.h"

#include <errno.h>
#include <sys/wait.h>

#include "collectors/all.h"
#include "command/record/closing.h"
#include "os/windows/system.h"

static int refuse(const char *what)
{
    say("%s " NEEDS_LINUX, what);
    return EXIT_OUR_FAILURE;
}

int record_on_this_host(struct arguments *arguments, struct supervision *supervision)
{
    const struct record_options *options = supervision->options;
    struct error err;

    if (options->launcher || !options->program || options->metrics.list)
        return refuse(options->launcher  ? "--launcher"
                      : options->program ? "--kernel-metrics"
                                         : "attaching");
    if (!supervise(supervision, &err)) {
        int code = closing_fail(&err), cause = supervision->exec_failure;

        return !cause ? code : cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    }
    if (supervision->misplaced)
        say("warning: %s", err.message);

    int code = closing_conclude(supervision, argument_text(arguments, "quiet"), arguments->hooks);

    return code ? code : (int)supervision->exit_code;
}

int record_as_rank(struct arguments *arguments, struct supervision *supervision)
{
    (void)arguments, (void)supervision;
    return refuse("--launcher");
}

int run_forwarder(void)
{
    return refuse("being an ssh target");
}

int run_unrecorded(char *const *program)
{
    PROCESS_INFORMATION process;
    DWORD code = 0;

    if (!process_start(program, NULL, 0, &process)) {
        say("cannot run %s: %s", program[0], strerror(errno));
        return EXIT_NOT_FOUND;
    }
    SetConsoleCtrlHandler(NULL, TRUE);
    WaitForSingleObject(process.hProcess, INFINITE);
    GetExitCodeProcess(process.hProcess, &code);
    return (int)code;
}

static BOOL WINAPI end_at_once(DWORD event)
{
    (void)event;
    ExitProcess(CONTROL_C_EXIT);
}

/* The hook may take a while to print its tables, so Ctrl-C may end it. */
void closing_run_hook(struct record_hooks *hooks, const char *path)
{
    SetConsoleCtrlHandler(end_at_once, TRUE);
    hooks->after_recording(hooks, path);
}

/* Returns the exit code that a shell on the ssh target would show for this status. */
int closing_end_as(int wait_status)
{
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}
