#include "collectors/power/nvml.h"

#include <inttypes.h>
#include <stdio.h>

#include "os/file.h"
#include "os/windows/system.h"

enum { PIPE_BYTES = 256 << 10 };

const char helper_file_name[] = "kymoprof-nvml.exe";

/* The helper gets a process group of its own, so that Ctrl-C leaves it running. */
bool helper_spawn(struct nvml_helper *helper, const char *path)
{
    PROCESS_INFORMATION process;
    char name[64];

    snprintf(name, sizeof name, "\\\\.\\pipe\\kymoprof-%016" PRIx64, file_random_id());

    int ours = descriptor_of(
        CreateNamedPipeA(name, PIPE_ACCESS_DUPLEX | FILE_FLAG_FIRST_PIPE_INSTANCE,
                         PIPE_TYPE_MESSAGE | PIPE_READMODE_MESSAGE | PIPE_REJECT_REMOTE_CLIENTS, 1,
                         PIPE_BYTES, PIPE_BYTES, 0, NULL));
    int theirs =
        ours < 0 ? -1
                 : descriptor_of(handle_open(name, GENERIC_READ | GENERIC_WRITE, OPEN_EXISTING, 0));
    int nothing = file_open_discard();
    bool ok = theirs >= 0 &&
              process_start((char *[]){(char *)path, NULL}, (int[]){theirs, nothing, nothing},
                            CREATE_NEW_PROCESS_GROUP | DETACHED_PROCESS, &process);

    file_close(theirs);
    file_close(nothing);
    if (!ok) {
        file_close(ours);
        return false;
    }
    CloseHandle(process.hThread);
    *helper = (struct nvml_helper){HandleToLong(process.hProcess), ours};
    return true;
}

void helper_prompt(const struct nvml_helper *helper)
{
    file_write_some(helper->fd, "", 1);
}

void helper_kill(const struct nvml_helper *helper)
{
    TerminateProcess(LongToHandle(helper->process), 1);
    CloseHandle(LongToHandle(helper->process));
}
