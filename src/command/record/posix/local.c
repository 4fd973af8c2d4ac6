/* Recording on this host: a program, the ranks that a launcher starts, or one of those ranks. */
#include "command/record/places.h"

#include <errno.h>
#include <unistd.h>

#include "command/record/closing.h"
#include "command/record/status_line.h"
#include "os/file.h"
#include "remote/gatherer.h"
#include "remote/handshake.h"

static int code_of_exec_failure(int cause)
{
    return cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

/* Builds the launcher's command line, which runs this same kymoprof for each rank. */
static bool prepare_launch(struct arguments *arguments, struct words *words,
                           struct gatherer_ports *ports, struct error *err)
{
    if (!words_add_split(words, argument_text(arguments, "launcher")) || words->all.count == 0)
        return error_set(err,
                         "--launcher takes a command such as 'srun -N2', with every quote closed");

    char *own_path = file_real_path("/proc/self/exe");
    struct buffer rendezvous = {0};

    if (!own_path)
        return error_from_errno(err, "cannot find kymoprof's own path in /proc/self/exe");
    words_add_all(words, (char *[]){own_path, "record", "--" GATHERED_OPTION, NULL});
    record_options_pass_on(arguments, "launcher output force", words);
    free(own_path);
    if (!gatherer_ports_open(ports, err))
        return false;
    rendezvous_add_text(&rendezvous, &ports->rendezvous);

    bool ok = !words->failed && !rendezvous.failed &&
              setenv(RENDEZVOUS_VARIABLE, buffer_text(&rendezvous), true) == 0;

    buffer_free(&rendezvous);
    return ok || error_no_memory(err);
}

bool supervise_program(struct arguments *arguments, struct supervision *supervision, int *code)
{
    const struct record_options *given = supervision->options;
    struct record_options options = *given;
    struct gatherer_ports ports;
    struct words launch = {0};
    struct error err;
    bool ok = !options.launcher || prepare_launch(arguments, &launch, &ports, &err);

    if (options.launcher) {
        options.program = launch.all.items;
        supervision->delivery.gathering = &ports;
    }
    supervision->options = &options;
    ok = ok && supervise(supervision, &err);
    supervision->options = given;
    supervision->delivery.gathering = NULL;
    words_free(&launch);
    if (!ok)
        *code = closing_fail(&err);
    else if (supervision->misplaced)
        say("warning: %s", err.message);
    if (supervision->exec_failure)
        *code = code_of_exec_failure(supervision->exec_failure);
    return ok;
}

int record_on_this_host(struct arguments *arguments, struct supervision *supervision)
{
    bool is_quiet = argument_text(arguments, "quiet") || supervision->delivery.gatherer;
    struct status_line *line = is_quiet ? NULL : status_line_create();
    int code;

    supervision->display = line ? (struct progress_display){status_line_show, line, line->fd}
                                : (struct progress_display){.fd = -1};
    return supervise_program(arguments, supervision, &code)
               ? closing_conclude(supervision, is_quiet, arguments->hooks)
               : code;
}

int run_unrecorded(char *const *program)
{
    unsetenv(RENDEZVOUS_VARIABLE);
    execvp(program[0], program);

    int cause = errno;

    say("cannot run %s: %s", program[0], strerror(cause));
    return code_of_exec_failure(cause);
}

/* A rank that can't connect runs unrecorded, as the other ranks would otherwise wait for it. */
int record_as_rank(struct arguments *arguments, struct supervision *supervision)
{
    const char *text = getenv(RENDEZVOUS_VARIABLE);
    struct output *output = supervision->output;
    struct rendezvous rendezvous;
    struct session_keys keys;
    struct error err;

    if (!text || !rendezvous_parse(&rendezvous, text))
        error_set(&err,
                  "the launcher did not pass on " RENDEZVOUS_VARIABLE "; have it export that");
    else if ((output->fd = handshake_dial(&rendezvous, &keys, &err)) < 0)
        error_append(&err, "; open the firewall, or run `kymoprof record` inside the launcher");
    if (output->fd < 0) {
        say("warning: a rank on %s is not recorded: %s", supervision->job->host, err.message);
        return supervision->options->required_throughout || !supervision->options->program
                   ? EXIT_OUR_FAILURE
                   : run_unrecorded(supervision->options->program);
    }
    unsetenv(RENDEZVOUS_VARIABLE);
    if (!(output->path = strdup("this rank's part of the report"))) {
        error_no_memory(&err);
        return closing_fail(&err);
    }
    supervision->delivery = (struct delivery){true, &rendezvous, &keys};

    int code = record_on_this_host(arguments, supervision);

    supervision->delivery = (struct delivery){0};
    return code;
}
