#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/text.h"
#include "cli/closing.h"
#include "cli/command.h"
#include "cli/message.h"
#include "cli/report_file.h"
#include "cli/status_line.h"
#include "collect/log.h"

static const char *collector_name_at(int index)
{
    return index < COLLECTOR_COUNT ? collector_name(index) : NULL;
}

static bool read_collectors(struct arguments *arguments, const char *option, unsigned *set,
                            struct error *err)
{
    const char *list = argument_text(arguments, option);

    if (list)
        *set = 0;
    while (list) {
        int id = choose_next_name(&list, collector_name_at, "collector", err);

        if (id < 0)
            return false;
        *set |= COLLECTOR_BIT(id);
    }
    return true;
}

static bool read_window(struct arguments *arguments, struct record_options *options,
                        struct error *err)
{
    const char *range = argument_text(arguments, "capture-range");

    if (!argument_duration(arguments, "delay", &options->delay_ns, err) ||
        !argument_duration(arguments, "duration", &options->duration_ns, err))
        return false;
    if (argument_text(arguments, "duration") && options->duration_ns == 0)
        return error_set(err, "--duration must be more than 0");
    if (!range)
        return true;
    if (strcmp(range, "cudaProfilerApi") == 0)
        options->captures_by_cuda = true;
    else if (text_starts_with(range, "nvtx:") && range[strlen("nvtx:")])
        options->capture_range = range + strlen("nvtx:");
    else
        return error_set(err, "--capture-range takes cudaProfilerApi or nvtx:NAME, not '%s'",
                         range);
    /* Without it the window could never open. */
    options->required |= COLLECTOR_BIT(options->captures_by_cuda ? COLLECTOR_CUDA : COLLECTOR_NVTX);
    return true;
}

static bool read_options(struct arguments *arguments, struct record_options *options,
                         struct error *err)
{
    int64_t frequency_hz = DEFAULT_FREQUENCY_HZ, pid = 0;

    *options = (struct record_options){
        .traced = DEFAULT_COLLECTORS,
        .iteration = argument_text(arguments, "iteration"),
        .without_thread_states = argument_text(arguments, "no-thread-states"),
        .samples_in_process = argument_text(arguments, "in-process"),
        .program = arguments->operand_count > 0 ? arguments->operands : NULL,
    };
    if (!read_collectors(arguments, "trace", &options->traced, err) ||
        !read_collectors(arguments, "require", &options->required, err) ||
        !argument_integer(arguments, "frequency", 1, MAX_FREQUENCY_HZ, &frequency_hz, err) ||
        !argument_integer(arguments, "pid", 1, INT32_MAX, &pid, err))
        return false;
    options->required_throughout = options->required;
    if (!read_window(arguments, options, err))
        return false;
    /* Sampling is all that attaching has to offer. */
    if (pid)
        options->required |= options->traced & COLLECTOR_BIT(COLLECTOR_CPU);
    options->traced |= options->required;
    /* Python's frames need stacks to be part of. */
    if (options->samples_in_process ||
        (options->traced & (COLLECTOR_BIT(COLLECTOR_PYTHON) | PRELOADED_TRACERS)) ==
            COLLECTOR_BIT(COLLECTOR_PYTHON))
        options->traced |= COLLECTOR_BIT(COLLECTOR_CPU);
    options->frequency_hz = (int)frequency_hz;
    options->attach_pid = (int)pid;
    if (pid && options->samples_in_process)
        return error_set(err,
                         "--in-process needs a program to start; it can't enter one that runs");
    if (pid && options->program)
        return error_set(err, "give either a program or -p PID, not both");
    return pid || options->program || error_set(err, "record needs a program to run, or -p PID");
}

static bool open_log(struct arguments *arguments, const struct job *job, struct error *err)
{
    const char *pattern = argument_text(arguments, "log");
    struct buffer path = {0};
    bool numbered;
    bool ok = !pattern || (job_expand_name(job, pattern, 1, &path, &numbered, err) &&
                           log_open(buffer_text(&path), err));

    for (const struct option *option = arguments->command->options; option->name; option++) {
        if (argument_text(arguments, option->name))
            log_line("option --%s %s", option->name, argument_text(arguments, option->name));
    }
    buffer_free(&path);
    return ok;
}

static int end_as(int wait_status)
{
    sigset_t only;

    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    /* Our core dump would replace the target's. */
    prctl(PR_SET_DUMPABLE, 0);
    signal(WTERMSIG(wait_status), SIG_DFL);
    sigemptyset(&only);
    sigaddset(&only, WTERMSIG(wait_status));
    raise(WTERMSIG(wait_status));
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    return 128 + WTERMSIG(wait_status); /* the first process of a container can't signal itself */
}

static bool requirements_were_met(const struct supervision *supervision, bool report_is_whole)
{
    unsigned unmet = report_is_whole ? supervision->status.unmet : ~0u;

    unmet &= supervision->options->required_throughout;
    for (int id = 0; id < COLLECTOR_COUNT; id++) {
        if (unmet & COLLECTOR_BIT(id))
            say("%s is required, but did not work throughout; see `kymoprof stats -r coverage`",
                collector_name(id));
    }
    return unmet == 0;
}

static int record(struct supervision *supervision, bool quiet)
{
    struct status_line *line = quiet ? NULL : status_line_create();
    struct error err;

    supervision->display = line ? (struct progress_display){status_line_show, line, line->fd}
                                : (struct progress_display){.fd = -1};
    if (!supervise(supervision, &err)) {
        say("%s", err.message);
        log_line("failed: %s", err.message);
        if (!supervision->exec_failure)
            return EXIT_OUR_FAILURE;
        return supervision->exec_failure == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    }

    bool is_whole = closing_report_failures(supervision);

    if (supervision->misplaced)
        say("warning: %s", err.message);
    else if (!quiet && is_whole)
        closing_summarize(supervision);
    if (!requirements_were_met(supervision, is_whole))
        return EXIT_OUR_FAILURE;
    return end_as(supervision->target_wait_status);
}

static int run(struct arguments *arguments)
{
    struct job job = job_from_environment();
    struct record_options options;
    struct output output;
    struct error err;

    if (!read_options(arguments, &options, &err))
        return command_misused(arguments->command, &err);
    if (!open_log(arguments, &job, &err) ||
        !report_file_create(&output, argument_text(arguments, "output"), &job,
                            argument_text(arguments, "force"), &err)) {
        say("%s", err.message);
        log_line("failed: %s", err.message);
        return EXIT_OUR_FAILURE;
    }

    struct supervision supervision = {.options = &options, .job = &job, .output = &output};
    int code = record(&supervision, argument_text(arguments, "quiet"));

    output_free(&output);
    return code;
}

const struct command record_command = {
    .name = "record",
    .operands = "[--] PROGRAM [ARGS]",
    .summary = "Run a program, or attach to one, and write a report",
    .options =
        (const struct option[]){
            {'o', "output", "PATH",
             "the report; report%n.kymo by default. %h is the host, %p our pid,\n"
             "%r the rank, %j the job, %n the first free number, %q{VAR} a variable"},
            {'f', "force", NULL, "replace the report if it exists"},
            {'t', "trace", "LIST",
             "the collectors to run: cpu, python, nvtx, cuda, opencl and power by default,\n"
             "and heap and wait"},
            {'F', "frequency", "HZ", "samples for each second of CPU time; 1000 by default"},
            {0, "in-process", NULL,
             "sample from inside the program, for stacks deeper than 62 KiB"},
            {0, "no-thread-states", NULL,
             "skip context switches, which slow a program that makes very many"},
            {'p', "pid", "PID", "attach to a running process and its children, until Ctrl-C"},
            {'y', "delay", "TIME", "start recording after this long: seconds, or 200ms, 5m, ..."},
            {'d', "duration", "TIME", "stop recording after this long; the program runs on"},
            {0, "capture-range", "RANGE",
             "record only inside nvtx:NAME, nvtx:NAME@DOMAIN or cudaProfilerApi"},
            {0, "iteration", "NAME",
             "the range that marks an iteration, where it isn't recognised"},
            {0, "require", "LIST", "exit with 125 unless these collectors work"},
            {0, "log", "FILE", "append what a bug report needs"},
            {'q', "quiet", NULL, "no status line and no summary"},
            {0},
        },
    .examples =
        "  kymoprof record -- sqlite3 big.db 'SELECT count(*) FROM orders'\n"
        "  kymoprof record -o build -- make -j8\n"
        "  kymoprof record -t cpu,python,heap,wait -- python3 load.py\n"
        "  kymoprof record -y 60 -d 10 -- python3 train.py\n"
        "  kymoprof record --capture-range cudaProfilerApi --require cuda,power -- ./solver\n"
        "  kymoprof record -p 4242 -d 30\n",
    .runs_a_program = true,
    .run = run,
};
