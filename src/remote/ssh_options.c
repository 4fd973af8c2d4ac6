#include "remote/ssh_options.h"

#include <unistd.h>

#include "base/text.h"
#include "os/file.h"
#include "remote/ssh_process.h"

enum { READ_BYTES = 4096 };

static const struct {
    const char *line_start, *option;
} overrides[] = {
    /* Each of these settings would keep our command from running, or take its streams away. */
    {"\nremotecommand ", "-oRemoteCommand=none"},
    {"\nsessiontype ", "-oSessionType=default"},
    {"\nstdinnull ", "-oStdinNull=no"},
    /* If ssh forked into the background, we could neither end it nor wait for it. */
    {"\nforkafterauthentication ", "-oForkAfterAuthentication=no"},
    /* A LocalCommand would inherit our pipes, and could write into the data. */
    {"\npermitlocalcommand ", "-oPermitLocalCommand=no"},
    /* Don't exit if a port forwarding fails, as another login often holds the port already. */
    {"\nexitonforwardfailure ", "-oExitOnForwardFailure=no"},
    /* A ControlMaster in the foreground would run until every session that joined it ends. */
    {"\ncontrolpersist no\n", "-oControlMaster=no"},
};

static bool is_named(const char *path, const char *name)
{
    return strcmp(text_base_name(path), name) == 0;
}

/* Only OpenSSH is asked for its settings, as -G may mean anything to another program. */
static bool runs_openssh(const struct words *command)
{
    const char *first = command->all.items[0];
    size_t candidates =
        is_named(first, "sshpass") || is_named(first, "env") ? command->all.count : 1;

    for (size_t i = 0; i < candidates; i++) {
        if (is_named(command->all.items[i], "ssh") || is_named(command->all.items[i], "ssh.exe"))
            return true;
    }
    return false;
}

/* Drops carriage returns, which ssh prints on Windows. */
static void read_lines(int fd, struct buffer *text)
{
    char bytes[READ_BYTES];

    for (ptrdiff_t size; (size = file_read_some(fd, bytes, sizeof bytes)) > 0;) {
        for (ptrdiff_t i = 0; i < size; i++)
            buffer_add(text, &bytes[i], bytes[i] != '\r');
    }
}

/* Runs `ssh -G`. OpenSSH before 6.8 has no -G, so `settings` then stays empty. */
static void read_settings(const struct words *command, const char *host, struct buffer *settings)
{
    struct words words = {0};
    int output[2], nothing = file_open_discard();

    words_add_all(&words, command->all.items);
    words_add(&words, "-G");
    /*
     * Even with -G, ssh refuses ForkAfterAuthentication if there is no command, and RemoteCommand
     * if there is one. -N avoids both errors.
     */
    words_add(&words, "-N");
    words_add(&words, host);
    if (!words.failed && file_make_pipe(output)) {
        int process = ssh_process_start(words.all.items, (int[]){nothing, output[1], nothing});

        close(output[1]);
        read_lines(output[0], settings);
        close(output[0]);
        if (process > 0)
            ssh_process_reap(process, true);
    }
    file_close(nothing);
    words_free(&words);
}

/* Whether to set ConnectTimeout. With a proxy, it could expire while the user types a password. */
static bool needs_time_limit(const char *settings)
{
    return strstr(settings, "\nconnecttimeout none") && !strstr(settings, "\nproxyjump ") &&
           !strstr(settings, "\nproxycommand ");
}

void ssh_options_add(struct words *command, const char *host)
{
    struct buffer settings = {0};

    if (!command->failed && runs_openssh(command))
        read_settings(command, host, &settings);
    for (size_t i = 0; i < COUNT_OF(overrides); i++) {
        if (strstr(buffer_text(&settings), overrides[i].line_start))
            words_add(command, overrides[i].option);
    }
    if (needs_time_limit(buffer_text(&settings)))
        words_add(command, "-oConnectTimeout=8");
    words_add(command, "-T");
    buffer_free(&settings);
}
