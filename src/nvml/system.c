#include "nvml/system.h"

#include <dlfcn.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

static void *library;

/* Makes the kernel kill us when the recorder ends, even if we are hanging in the driver. */
void system_prepare(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

const char *system_load_nvml(void)
{
    return (library = dlopen(NVML_LIBRARY, RTLD_LAZY)) ? NULL : dlerror();
}

void *system_find_function(const char *name)
{
    return dlsym(library, name);
}

void system_tell(const struct sensor_message *message)
{
    send(STDIN_FILENO, message, sizeof *message, MSG_NOSIGNAL);
}

bool system_await_request(void)
{
    char request;

    return recv(STDIN_FILENO, &request, 1, 0) == 1;
}
