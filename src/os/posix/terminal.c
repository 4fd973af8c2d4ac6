#include "os/terminal.h"

#include <fcntl.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>
#include <wchar.h>

struct terminal_size terminal_size(int fd)
{
    struct winsize size = {0};

    ioctl(fd, TIOCGWINSZ, &size);
    return (struct terminal_size){size.ws_row, size.ws_col};
}

size_t terminal_character_width(uint32_t code_point)
{
    static locale_t utf8;

    if (code_point < 0x80 || (!utf8 && !(utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL))))
        return 1;

    locale_t previous = uselocale(utf8);
    int width = wcwidth((wchar_t)code_point);

    uselocale(previous);
    return width < 0 ? 1 : (size_t)width;
}

int terminal_open_for_status(void)
{
    const char *kind = getenv("TERM");
    const int flags = O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;

    if (!isatty(STDERR_FILENO) || (kind && strcmp(kind, "dumb") == 0))
        return -1;

    int fd = open("/proc/self/fd/2", flags);

    /* After su, the terminal still belongs to the first user, and only /dev/tty can be opened. */
    return fd >= 0 ? fd : open("/dev/tty", flags);
}

bool terminal_is_plain(int fd)
{
    struct termios modes;
    pid_t foreground = tcgetpgrp(fd);

    return (foreground < 0 || foreground == getpgrp()) && tcgetattr(fd, &modes) == 0 &&
           (modes.c_lflag & ICANON);
}
