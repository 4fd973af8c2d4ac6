#include "command/connecting.h"

#include "command/progress_bar.h"
#include "record/hooks.h"

bool connect_by_ssh(struct arguments *arguments, struct installation *installation, struct ssh *ssh,
                    struct error *err)
{
    const char *command = argument_text(arguments, "ssh-command");
    struct buffer folder = {0};

    *ssh = (struct ssh){0};
    installation->host = argument_text(arguments, "ssh");
    installation->step = "ssh";
    if (!*installation->host || *installation->host == '-')
        return error_set(err,
                         "--ssh takes [USER@]HOST, not '%s'; ssh's options go in --ssh-command",
                         installation->host);
    own_library_path(NULL, &folder, err);
    buffer_add_text(&folder, "/targets");
    installation->ssh_command = command ? command : "ssh";
    installation->targets_folder = buffer_text(&folder);
    installation->progress = progress_bar_begin("Uploading the recorder");

    bool ok = install_and_connect(installation, ssh, err);

    progress_bar_hide();
    buffer_free(&folder);
    if (!ok)
        ssh_close(ssh, false);
    return ok;
}
