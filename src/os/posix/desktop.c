#include "os/desktop.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <pwd.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/slice.h"
#include "base/text.h"

static const char *variable(const char *name)
{
    const char *value = getenv(name);

    return value && *value ? value : NULL;
}

/* An editor's remote terminal sets BROWSER to a program that opens URLs on the user's machine. */
const char *desktop_browser(void)
{
    bool has_screen = variable("DISPLAY") || variable("WAYLAND_DISPLAY");

    if (variable("BROWSER"))
        return variable("BROWSER");
    return has_screen && !variable("SSH_CONNECTION") ? "xdg-open" : NULL;
}

/* The browser gets a session of its own, so that Ctrl-C here does not close it. */
bool desktop_open(const char *browser, const char *url)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t signals;
    pid_t pid;

    posix_spawn_file_actions_init(&actions);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigaddset(&signals, SIGPIPE);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    int failure = posix_spawnp(&pid, browser, &actions, &attributes,
                               (char *[]){(char *)browser, (char *)url, NULL}, environ);

    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    errno = failure;
    return failure == 0;
}

bool desktop_add_tunnel_command(struct buffer *out, int port)
{
    struct slice connection = slice_of(variable("SSH_CONNECTION")), ssh_port = {0};
    const struct passwd *user = getpwuid(getuid());
    struct buffer destination = {0};
    char host[256] = "";

    if (connection.size == 0)
        return false;
    /* SSH_CONNECTION holds the client's address and port, and then the server's. */
    for (int word = 0; word < 4; word++)
        ssh_port = slice_take_word(&connection);
    gethostname(host, sizeof host - 1);
    buffer_printf(out, "ssh -N -L %d:127.0.0.1:%d", port, port);
    if (slice_is_digits(ssh_port) && !slice_is(ssh_port, "22"))
        buffer_printf(out, " -p %.*s", SLICE_SHOWN(ssh_port));
    buffer_printf(&destination, "%s%s%s", user ? user->pw_name : "", user ? "@" : "", host);
    text_add_shell_word(out, buffer_text(&destination));
    buffer_free(&destination);
    return true;
}

/* A signal that is ignored, as under nohup, stays ignored. */
static sigset_t interrupts(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    sigset_t signals;

    sigemptyset(&signals);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        struct sigaction action;

        if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&signals, numbers[i]);
    }
    return signals;
}

void desktop_hold_interrupts(void)
{
    sigset_t signals = interrupts();

    pthread_sigmask(SIG_BLOCK, &signals, NULL);
}

void desktop_wait_for_interrupt(void)
{
    sigset_t signals = interrupts();
    int number;

    sigwait(&signals, &number);
}
