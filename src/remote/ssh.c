#include "remote/ssh.h"

#include <errno.h>
#include <unistd.h>

#include "base/slice.h"
#include "base/words.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/signals.h"
#include "remote/ssh_options.h"
#include "remote/ssh_process.h"

/* Show ssh's output after this delay, as it is probably a prompt, such as for a second factor. */
#define HOLDING_NS NS_PER_SECOND
/* How long the host may be silent after the login. Before it, the user may be typing a password. */
#define SILENCE_NS (60 * NS_PER_SECOND)

enum {
    READ_BYTES = 64 << 10,
    STEP_MS = 250,
    MAX_LINE_BYTES = 1 << 20,
};

static bool read_more(int fd, struct buffer *into)
{
    void *room = buffer_reserve(into, READ_BYTES);
    ssize_t size = room ? file_read_some(fd, room, READ_BYTES) : 0;

    into->size += (size_t)MAX(size, 0);
    return size > 0 || (size < 0 && (errno == EAGAIN || errno == EINTR));
}

static bool start_with_pipes(struct ssh *ssh, char *const *words)
{
    int input[2], output[2], errors[2];

    if (!file_make_pipe(input) || !file_make_pipe(output) || !file_make_pipe(errors))
        return false;
    ssh->process = ssh_process_start(words, (int[]){input[0], output[1], errors[1]});
    file_close(input[0]);
    file_close(output[1]);
    file_close(errors[1]);
    ssh->link.out_fd = input[1];
    ssh->link.in_fd = output[0];
    ssh->errors_fd = errors[0];
    if (ssh->process < 0)
        return false;
    file_never_block(input[1]);
    file_never_block(output[0]);
    file_never_block(errors[0]);
    return (ssh->signals_fd = ssh_process_catch_signals()) >= 0;
}

bool ssh_start(struct ssh *ssh, const char *command, const char *host, const char *remote_command,
               struct error *err)
{
    struct words words = {0};
    bool ok = words_add_split(&words, command) && words.all.count > 0;

    *ssh = (struct ssh){host, .errors_fd = -1, .signals_fd = -1, .link = {-1, -1}};
    if (!ok)
        error_set(err,
                  "--ssh-command takes a command such as 'ssh -p 2222', with every quote closed");
    if (ok)
        ssh_options_add(&words, host);
    words_add(&words, host);
    words_add(&words, remote_command);
    ok = ok && (!words.failed || error_no_memory(err));
    if (ok && !(ok = start_with_pipes(ssh, words.all.items))) {
        error_from_errno(err, "cannot run %s", words.all.items[0]);
        error_append(err, "; install OpenSSH's client, or name yours with --ssh-command");
    }
    words_free(&words);
    return ok;
}

static void read_errors(struct ssh *ssh)
{
    /* A login script may print without end, so forget what has been shown. */
    if (ssh->said.size > MAX_LINE_BYTES && ssh->said.size == ssh->shown_bytes)
        ssh->said.size = ssh->shown_bytes = 0;

    size_t size_before = ssh->said.size;

    if (ssh->errors_fd >= 0 && !read_more(ssh->errors_fd, &ssh->said)) {
        close(ssh->errors_fd);
        ssh->errors_fd = -1;
    }
    if (size_before == ssh->shown_bytes)
        ssh->said_ns = clock_monotonic_ns();
}

/* Escapes control characters other than line ends, as the host controls much of this text. */
static void show_errors(struct ssh *ssh)
{
    struct slice rest =
        slice_from((struct slice){ssh->said.bytes, ssh->said.size}, ssh->shown_bytes);
    struct buffer line = {0}, shown = {0};

    while (rest.size > 0) {
        bool is_whole = slice_contains(rest, "\n");
        struct slice piece = slice_take_until(&rest, '\n');

        line.size = 0;
        buffer_add(&line, piece.bytes, piece.size - slice_ends_with(piece, "\r"));
        text_add_printable(&shown, buffer_text(&line));
        buffer_add_text(&shown, is_whole ? "\n" : "");
    }
    file_write_all(STDERR_FILENO, shown.bytes, shown.size);
    ssh->shown_bytes = ssh->said.size;
    buffer_free(&line);
    buffer_free(&shown);
}

void ssh_pass_errors_on(struct ssh *ssh)
{
    read_errors(ssh);
    show_errors(ssh);
    ssh->said.size = ssh->shown_bytes = 0;
}

/* The last line of ssh's output that gives a cause, rather than just repeating that it failed. */
static const char *find_cause(struct buffer *said)
{
    static const char *const echoes[] = {"Connection closed by", "Connection to ",
                                         "stdio forwarding failed", "Disconnected from"};
    char *rest = (char *)buffer_text(said);
    const char *cause = NULL;

    for (const char *line; said->size > 0 && (line = strsep(&rest, "\r\n"));) {
        bool is_echo = strstr(line, "kex_exchange_identification") ||
                       SLICE_STARTS_WITH_ANY(slice_of(line), echoes);

        if (*line && (!is_echo || !cause))
            cause = line;
    }
    return cause ? cause : "it ended without a word";
}

static bool explain_end(struct ssh *ssh, struct error *err)
{
    for (int64_t until_ns = clock_monotonic_ns() + NS_PER_SECOND;
         ssh->errors_fd >= 0 && clock_monotonic_ns() < until_ns &&
         file_await(ssh->errors_fd, STEP_MS);)
        read_errors(ssh);

    const char *cause = find_cause(&ssh->said);

    error_set(err, "ssh to %s failed: %.*s", ssh->host,
              (int)strlen(cause) - text_ends_with(cause, "."), cause);
    if (strstr(cause, "Permission denied ("))
        return error_append(err, "; check the user, and that your key is in its authorized_keys");
    if (strstr(cause, "command-line and remote command"))
        return error_append(err, "; add -oRemoteCommand=none to --ssh-command");
    return error_append(err, "; check that `ssh %s true` works", ssh->host);
}

static bool take_line(struct buffer *received, const char *mark, struct buffer *line)
{
    for (const char *end;
         received->bytes && (end = memchr(received->bytes, '\n', received->size));) {
        size_t size = (size_t)(end - received->bytes), skipped = strlen(mark) + 1;
        bool is_ours = size >= skipped && memcmp(received->bytes, mark, skipped - 1) == 0;

        line->size = 0;
        if (is_ours)
            buffer_add(line, received->bytes + skipped, size - skipped);
        buffer_remove_start(received, size + 1);
        if (is_ours)
            return true;
    }
    if (received->size > MAX_LINE_BYTES)
        received->size = 0;
    return false;
}

bool ssh_await_line(struct ssh *ssh, const char *mark, struct buffer *line,
                    struct progress *progress, struct error *err)
{
    struct link *link = &ssh->link;
    int64_t active_ns = link->received.bytes ? clock_monotonic_ns() : 0;

    while (!take_line(&link->received, mark, line)) {
        struct pollfd waits[] = {{link->in_fd, POLLIN, 0},
                                 {link->unsent.size > 0 ? link->out_fd : -1, POLLOUT, 0},
                                 {ssh->errors_fd, POLLIN, 0},
                                 {ssh->signals_fd, POLLIN, 0}};

        poll(waits, COUNT_OF(waits), STEP_MS);
        if ((ssh->interruption = signals_take(ssh->signals_fd)))
            return error_set(err, "interrupted");
        read_errors(ssh);
        if (waits[0].revents && !read_more(link->in_fd, &link->received))
            return explain_end(ssh, err);
        if (waits[1].revents) {
            ssize_t size = file_write_some(link->out_fd, link->unsent.bytes, link->unsent.size);

            buffer_remove_start(&link->unsent, size < 0 && errno == EPIPE ? link->unsent.size
                                                                          : (size_t)MAX(size, 0));
            progress_advance(progress, (uint64_t)MAX(size, 0));
        }

        int64_t now_ns = clock_monotonic_ns();

        if (now_ns - ssh->said_ns > HOLDING_NS)
            show_errors(ssh);
        active_ns = waits[0].revents || waits[1].revents ? now_ns : active_ns;
        if (active_ns && now_ns - active_ns > SILENCE_NS)
            return error_set(
                err,
                "%s let us in, but its shell has not answered for a minute; check "
                "that its start-up files neither wait for input nor start another shell",
                ssh->host);
    }
    return true;
}

static bool has_ended(struct ssh *ssh, int patience_ms)
{
    for (int64_t until_ns = clock_monotonic_ns() + patience_ms * NS_PER_MS;
         !ssh_process_reap(ssh->process, false); poll(NULL, 0, 1)) {
        if (clock_monotonic_ns() > until_ns)
            return false;
    }
    return true;
}

void ssh_close(struct ssh *ssh, bool has_patience)
{
    file_close(ssh->link.out_fd);
    /* As with plain ssh, this waits while any remote process keeps its standard error open. */
    while (has_patience && ssh->errors_fd >= 0 && !signals_take(ssh->signals_fd)) {
        bool is_last_look = ssh_process_reap(ssh->process, false);

        ssh->process = is_last_look ? 0 : ssh->process;
        while (ssh->errors_fd >= 0 && file_await(ssh->errors_fd, is_last_look ? 0 : STEP_MS / 10))
            ssh_pass_errors_on(ssh);
        has_patience = !is_last_look;
    }
    if (ssh->process > 0 && !has_ended(ssh, has_patience ? STEP_MS : 0) &&
        ssh_process_end(ssh->process, false) && !has_ended(ssh, 4 * STEP_MS) &&
        ssh_process_end(ssh->process, true))
        ssh_process_reap(ssh->process, true);
    file_close(ssh->link.in_fd);
    file_close(ssh->errors_fd);
    link_free(&ssh->link);
    buffer_free(&ssh->said);
}
