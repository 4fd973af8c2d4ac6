#include "command/record/command.h"

#include "base/number_list.h"
#include "base/text.h"
#include "collectors/all.h"
#include "command/connecting.h"
#include "command/record/closing.h"
#include "command/record/places.h"
#include "command/record/report_file.h"
#include "record/log.h"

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

static bool create_report(struct output *output, struct arguments *arguments,
                          struct supervision *supervision, struct error *err)
{
    const char *force_flag = arguments->hooks ? arguments->hooks->force_flag : NULL;
    struct job job = *supervision->job;

    /* With --launcher or --ssh there is one report, even if we run as a rank ourselves. */
    if (supervision->options->launcher || argument_text(arguments, "ssh"))
        job.rank.number = VALUE_NULL;
    supervision->job_folder = report_file_job_folder(argument_text(arguments, "output"), &job);
    if (!report_file_create(output, argument_text(arguments, "output"), &job,
                            argument_text(arguments, "force"), err)) {
        if (err->kind == ERROR_PATH_TAKEN && force_flag)
            error_set_cure(err, "add %s to replace it, or choose another name", force_flag);
        return false;
    }
    return output->draft_path || !supervision->options->limits.keep_ns ||
           error_set(err,
                     "--keep-last has to replace the report now and then, and %s is no file; "
                     "give -o one",
                     output->path);
}

static int record_to_file(struct arguments *arguments, struct supervision *supervision)
{
    struct record_hooks *hooks = arguments->hooks;
    struct error err;

    supervision->keeps_standard_output = hooks && hooks->needs_standard_output;
    if (!create_report(supervision->output, arguments, supervision, &err) ||
        (hooks && hooks->before_launch &&
         !hooks->before_launch(hooks, supervision->output->path, &err)))
        return closing_fail(&err);
    if (argument_text(arguments, "ssh"))
        return record_over_ssh(arguments, supervision);
    return record_on_this_host(arguments, supervision);
}

int record_run(struct arguments *arguments)
{
    struct job job = job_from_environment();
    struct record_options options;
    struct output output = {.fd = -1};
    struct supervision supervision = {.options = &options, .job = &job, .output = &output};
    struct error err;

    if (!record_options_read(arguments, &options, &err))
        return usage_error(arguments, &err);
    if (options.ranks && !options.launcher) {
        if (job.rank.number == VALUE_NULL || argument_text(arguments, "ssh") || !options.program) {
            error_set(&err, "--ranks chooses among a launcher's ranks; run `kymoprof record` under "
                            "srun or mpirun, or give those to --launcher");
            return usage_error(arguments, &err);
        }
        if (job.rank.number == 0 && job.rank.count > 0 &&
            number_list_next(options.ranks, 0) >= job.rank.count)
            say("warning: nothing is recorded: --ranks %s names none of the job's %s",
                options.ranks, text_quantity(job.rank.count, "rank", "ranks").text);
        if (!number_list_has(options.ranks, job.rank.number))
            return run_unrecorded(options.program);
    }
    if (!open_log(arguments, &job, &err))
        return closing_fail(&err);

    int code = argument_text(arguments, GATHERED_OPTION) ? record_as_rank(arguments, &supervision)
                                                         : record_to_file(arguments, &supervision);

    output_free(&output);
    return code;
}

const struct option record_option_table[] = {
    {'o', "output", "PATH",
     "the report; report%n.kymo by default. %h is the host, %p our pid,\n"
     "%r the rank, %j the job, %n the first free number, %q{VAR} a variable"},
    {'f', "force", NULL, "replace the report if it exists"},
    {'t', "trace", "LIST", "the collectors to run, in place of those that run by default",
     .choice_at = collector_name},
    {'F', "frequency", "HZ", "samples for each second of CPU time; 1000 by default"},
    {0, "in-process", NULL, "sample from inside the program, for deep stacks that change fast"},
    {0, "no-thread-states", NULL,
     "skip context switches, which slow a program that makes very many"},
    {'p', "pid", "PID", "attach to a running process and its children, until Ctrl-C"},
    {'y', "delay", "TIME", "start recording after this long: seconds, or 200ms, 5m, ..."},
    {'d', "duration", "TIME", "stop recording after this long; the program runs on"},
    {0, "capture-range", "RANGE",
     "record only inside nvtx:NAME, nvtx:NAME@DOMAIN or cudaProfilerApi"},
    {0, "paused", NULL, "record nothing until `kymoprof control PID start`"},
    {0, "max-size", "BYTES", "stop recording before the report passes this: 500M, 2GiB, ..."},
    {0, "keep-last", "TIME", "keep only the end of the run: this long, and up to twice that"},
    {0, "ssh", "[USER@]HOST", "run the program there, and write the report here"},
    SSH_COMMAND_OPTION,
    {0, "launcher", "COMMAND",
     "start the program with srun, mpirun or the like, as in 'srun -N2',\n"
     "and gather all ranks in one report here"},
    {0, "ranks", "LIST", "record only these ranks: 0,4-7, or 0-1023:64 for every 64th"},
    {0, "iteration", "NAME", "the range that marks an iteration, where it isn't recognised"},
    {0, "kernel-metrics", "LIST",
     "read CUDA kernels' hardware counters: basic, in one pass; full, which\n"
     "replays them; or CUPTI's names"},
    {'k', "kernel", "REGEX", "measure only the kernels whose name matches"},
    {0, "launch-skip", "N", "leave out the first N of those launches, in each process"},
    {0, "launch-count", "N", "and then measure only N"},
    {0, "require", "LIST", "exit with 125 unless these collectors work",
     .choice_at = collector_name},
    KEEP_SECRETS_OPTION,
    {0, "log", "FILE", "append what a bug report needs"},
    {'q', "quiet", NULL, "no status line and no summary"},
    {0, GATHERED_OPTION},
    {0},
};

const struct command record_syntax = {
    .name = "record", .options = record_option_table, .runs_a_program = true, .run = record_run};
