#include "os/output.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/file.h"

static const char *_Atomic unfinished_path;

static void remove_and_end(int number)
{
    const char *path = unfinished_path;

    if (path)
        unlink(path);
    raise(number);
}

void output_remove_if_interrupted(const char *path)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction action = {.sa_handler = remove_and_end, .sa_flags = (int)SA_RESETHAND},
                     earlier;

    unfinished_path = path;
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (sigaction(numbers[i], NULL, &earlier) == 0 && earlier.sa_handler == SIG_DFL)
            sigaction(numbers[i], &action, NULL);
    }
    signal(SIGXFSZ, SIG_IGN);
}

/* As /dev/fd/1 is, when that is redirected to a file. */
static bool is_link_to_output(const char *path)
{
    struct stat linked, output;

    return file_is_link(path) && stat(path, &linked) == 0 && fstat(STDOUT_FILENO, &output) == 0 &&
           S_ISREG(linked.st_mode) && linked.st_dev == output.st_dev &&
           linked.st_ino == output.st_ino;
}

bool output_is_stream(const char *path)
{
    struct stat status;

    return ((stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) ||
            is_link_to_output(path)) &&
           !file_is_planted(path);
}

int output_open_stream(const char *path)
{
    return is_link_to_output(path) ? file_duplicate(STDOUT_FILENO)
                                   : file_open_unless_planted(path, 0);
}

void output_keep_if_interrupted(void)
{
    unfinished_path = NULL;
}
