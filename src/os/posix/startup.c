#include "os/startup.h"

#include <fcntl.h>
#include <unistd.h>

/*
 * Opens /dev/null in place of each closed standard stream. Otherwise a report could be opened on
 * that descriptor, and our messages would go into it. The substitute is read-only, and the target
 * doesn't inherit it.
 */
char **startup_begin(char **argv)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDONLY | O_CLOEXEC);
    }
    return argv;
}

bool startup_has_lost_reader(void)
{
    return false;
}

int startup_end(int code)
{
    return code;
}
