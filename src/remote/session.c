#include "remote/session.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/file.h"
#include "os/signals.h"
#include "remote/orders.h"

/* If the host hasn't confirmed a relayed signal after this time, another signal makes us quit. */
#define CONFIRMATION_NS (2 * NS_PER_SECOND)

enum { FOREGROUND_CHECK_MS = 250 };

struct run {
    struct session *session;
    struct link *link;
    struct buffer report; /* the received part of an incomplete chunk */
    int64_t unconfirmed_since_ns;
    bool is_given_up, is_at_limit;
};

static void take_note(void *context, enum link_note note, const char *bytes, size_t size)
{
    struct run *run = context;
    struct session *session = run->session;

    if (note == NOTE_NEWS) {
        session->take_news(session->context, bytes, size);
    } else if (note == NOTE_SIGNAL_SENT) {
        run->unconfirmed_since_ns = 0;
    } else if (note == NOTE_EXIT && size == sizeof session->wait_status) {
        memcpy(&session->wait_status, bytes, size);
        session->has_ended = true;
    }
}

static void pass_order_on(void *context, enum order order)
{
    link_send_note(((struct run *)context)->link, NOTE_ORDER, &(char){(char)order}, 1);
}

static void pass_signal_on(struct run *run, int number)
{
    int64_t now_ns = clock_monotonic_ns();

    if (!run->unconfirmed_since_ns)
        run->unconfirmed_since_ns = now_ns;
    run->is_given_up =
        number != SIGUSR1 && number != SIGUSR2 &&
        (run->session->has_ended || now_ns - run->unconfirmed_since_ns > CONFIRMATION_NS);
    link_send_note(run->link, NOTE_SIGNAL, &(char){(char)number}, 1);
}

static void store_report(struct run *run)
{
    struct buffer *waiting = &run->link->ends[STREAM_REPORT].waiting;
    struct store *store = run->session->store;

    if (waiting->size == 0)
        return;
    buffer_add(&run->report, waiting->bytes, waiting->size);
    link_took(run->link, STREAM_REPORT, waiting->size);
    errno = ENOMEM;
    if (run->report.failed || !store_add_stream(store, &run->report) || !store_flush(store)) {
        run->session->write_failure = errno;
        link_close_stream(run->link, STREAM_REPORT);
    } else if (store_is_full(store) && !run->is_at_limit) {
        run->is_at_limit = true;
        pass_order_on(run, ORDER_END_AT_LIMIT);
    }
}

static void open_streams(const struct session *session, struct link *link)
{
    link->ends[STREAM_INPUT] = (struct link_end){END_SOURCE, file_take_standard(STDIN_FILENO)};
    link->ends[STREAM_OUTPUT] = (struct link_end){END_SINK, file_take_standard(STDOUT_FILENO)};
    link->ends[STREAM_REPORT] = (struct link_end){END_SINK, -1};
    if (session->log_fd >= 0)
        link->ends[STREAM_LOG] = (struct link_end){END_SINK, file_duplicate(session->log_fd)};
}

static void send_command(struct link *link, char *const *words)
{
    struct buffer command = {0};

    for (; *words; words++)
        buffer_add(&command, *words, strlen(*words) + 1);
    link->is_cut = command.failed;
    link_send_note(link, NOTE_COMMAND, command.bytes, command.size);
    buffer_free(&command);
}

/*
 * Pauses reading a terminal while we are in the background, where a read would raise SIGTTIN.
 * Returns true if the input is a terminal.
 */
static bool hold_input(struct link *link)
{
    struct link_end *input = &link->ends[STREAM_INPUT];
    int foreground = input->role == END_SOURCE ? tcgetpgrp(input->fd) : -1;

    input->is_held = foreground > 0 && foreground != getpgrp();
    return foreground > 0;
}

static bool has_output(const struct link *link)
{
    return link->ends[STREAM_OUTPUT].waiting.size > 0 ||
           link->ends[STREAM_ERRORS].waiting.size > 0 || link->ends[STREAM_LOG].waiting.size > 0;
}

void session_run(struct session *session, struct ssh *ssh)
{
    struct link *link = &ssh->link;
    struct run run = {session, link};
    int listener = session->store ? session->orders_fd : -1;

    link->take_note = take_note;
    link->context = &run;
    send_command(link, session->words);
    link->ends[STREAM_ERRORS] = (struct link_end){END_SINK, file_duplicate(STDERR_FILENO)};
    if (session->store)
        open_streams(session, link);
    while (!run.is_given_up && (!link->is_cut || has_output(link))) {
        struct pollfd others[] = {
            {ssh->errors_fd, POLLIN, 0}, {ssh->signals_fd, POLLIN, 0}, {listener, POLLIN, 0}};

        link_step(link, others, COUNT_OF(others), hold_input(link) ? FOREGROUND_CHECK_MS : -1);
        store_report(&run);
        if (others[0].revents || ssh->said.size > 0)
            ssh_pass_errors_on(ssh);
        for (int number; others[1].revents && (number = signals_take(ssh->signals_fd));)
            pass_signal_on(&run, number);
        if (others[2].revents)
            orders_answer(listener, (struct order_taker){pass_order_on, &run});
    }
    link->context = NULL;
    buffer_free(&run.report);
    ssh_close(ssh, !run.is_given_up && session->has_ended);
}
