#include "os/desktop.h"

#include "os/file.h"
#include "os/signals.h"
#include "os/windows/system.h"

#include <shellapi.h>

static const char default_browser[] = "the default browser";
static int interrupts_fd = -1;

const char *desktop_browser(void)
{
    const char *chosen = getenv("BROWSER");

    return chosen && *chosen ? chosen : getenv("SSH_CONNECTION") ? NULL : default_browser;
}

bool desktop_open(const char *browser, const char *url)
{
    enum { LAST_FAILURE = 32 };
    bool is_default = browser == default_browser;
    wchar_t *file = wide_of(is_default ? url : browser),
            *argument = is_default ? NULL : wide_of(url);
    bool ok = system_check(file && (intptr_t)ShellExecuteW(NULL, NULL, file, argument, NULL,
                                                           SW_SHOWNORMAL) > LAST_FAILURE);

    free(file);
    free(argument);
    return ok;
}

bool desktop_add_tunnel_command(struct buffer *out, int port)
{
    const char *user = getenv("USERNAME");
    char host[256] = "";

    if (!getenv("SSH_CONNECTION"))
        return false;
    gethostname(host, sizeof host);
    buffer_printf(out, "ssh -N -L %d:127.0.0.1:%d \"%s%s%s\"", port, port, user ? user : "",
                  user ? "@" : "", host);
    return true;
}

void desktop_hold_interrupts(void)
{
    interrupts_fd = signals_catch(NULL);
}

void desktop_wait_for_interrupt(void)
{
    file_await(interrupts_fd, -1);
}
