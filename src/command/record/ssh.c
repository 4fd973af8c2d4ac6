/* The local side of `record --ssh`. */
#include "command/record/places.h"

#include <errno.h>
#include <unistd.h>

#include "collectors/all.h"
#include "command/connecting.h"
#include "command/record/closing.h"
#include "command/record/news.h"
#include "command/record/status_line.h"
#include "os/clock.h"
#include "os/file.h"
#include "record/log.h"
#include "remote/session.h"

struct local_end {
    struct supervision *supervision;
    struct session session;
    struct status_line *line; /* or NULL */
    int64_t started_ns;       /* 0 until the program runs */
    bool has_outcome;
};

static void log_step(void *context, const char *step, const char *detail)
{
    (void)context;
    log_line("%s: %s", step, detail);
}

static void note_start(struct local_end *local)
{
    struct error err;

    if (local->started_ns)
        return;
    local->started_ns = clock_monotonic_ns();
    local->supervision->misplaced = !output_commit(local->supervision->output, &err);
    if (local->supervision->misplaced)
        say("warning: %s", err.message);
}

static void take_news(void *context, const char *bytes, size_t size)
{
    struct local_end *local = context;
    struct recorder_status *status = &local->supervision->status;
    struct outcome_news outcome;

    note_start(local);
    if (size == sizeof outcome) {
        memcpy(&outcome, bytes, size);
        memcpy(status, &outcome.status, sizeof *status);
        local->supervision->recorder_wait_status = outcome.recorder_wait_status;
        local->supervision->abandoned = outcome.is_abandoned;
        for (int id = 0; id < all_collectors.count; id++)
            coverage_make_sound(&status->coverage[id]);
        local->has_outcome = true;
    } else if (size == PROGRESS_NEWS_BYTES && !local->has_outcome) {
        memcpy(status, bytes, size);
        status->start_ns = local->started_ns;
        status->written_bytes = (int64_t)store_written_bytes(local->session.store);
        status->awaits_space = store_awaits_space(local->session.store);
        /* Flush here, as status messages keep arriving even while no chunks do. */
        if (!local->session.write_failure && !store_flush(local->session.store))
            local->session.write_failure = errno;
        if (local->line)
            status_line_show(local->line, status);
    }
}

static int finish_session(struct local_end *local, const char *host, bool is_quiet,
                          struct record_hooks *hooks)
{
    struct supervision *supervision = local->supervision;
    const struct session *session = &local->session;

    if (session->write_failure)
        supervision->status.write_failure = session->write_failure;
    supervision->target_wait_status = session->wait_status;
    if (local->has_outcome && session->has_ended)
        return closing_conclude(supervision, is_quiet, hooks);
    if (!local->started_ns && session->has_ended)
        return closing_end_as(session->wait_status); /* the remote recorder has printed why */
    if (!local->started_ns) {
        say("the connection to %s was lost before the program ran; `kymoprof doctor --ssh` may "
            "tell why",
            host);
        return EXIT_OUR_FAILURE;
    }
    say("%s %s %s; %s holds the run until then, and the program may still be running there",
        session->has_ended ? "kymoprof on" : "the connection to", host,
        session->has_ended ? "was killed" : "was lost", closing_report_path(supervision));
    return session->has_ended ? closing_end_as(session->wait_status) : EXIT_CONNECTION_LOST;
}

int record_over_ssh(struct arguments *arguments, struct supervision *supervision)
{
    struct output *output = supervision->output;
    bool is_quiet = argument_text(arguments, "quiet");
    struct installation installation = {.tell = log_step};
    struct local_end local = {supervision};
    struct words words = {0};
    struct ssh ssh = {0};
    struct error err;
    int code;

    words_add(&words, record_syntax.name);
    record_options_pass_on(arguments, "ssh ssh-command output force", &words);
    local.session = (struct session){
        words.all.items,  store_create_live(output->fd, output->path, supervision->options->limits),
        log_descriptor(), take_news,
        &local,           orders_listen(getpid())};
    if ((local.session.store && !words.failed)
            ? connect_by_ssh(arguments, &installation, &ssh, &err)
            : error_no_memory(&err)) {
        local.line = is_quiet ? NULL : status_line_create();
        session_run(&local.session, &ssh);
        if (local.line)
            status_line_show(local.line, NULL);
        if (local.started_ns && !store_finish(local.session.store, &supervision->status.file) &&
            !local.session.write_failure)
            local.session.write_failure = errno;
        if (close(output->fd) != 0 && !local.session.write_failure)
            local.session.write_failure = errno;
        supervision->status.written_bytes = (int64_t)store_written_bytes(local.session.store);
        /* Free the store now, as finish_session may end us with the target's signal. */
        store_free(local.session.store);
        local.session.store = NULL;
        code = finish_session(&local, installation.host, is_quiet, arguments->hooks);
    } else if (ssh.interruption) {
        output_free(output);
        code = closing_end_as(ssh.interruption);
    } else {
        code = closing_fail(&err);
    }
    store_free(local.session.store);
    file_close(local.session.orders_fd);
    words_free(&words);
    return code;
}
