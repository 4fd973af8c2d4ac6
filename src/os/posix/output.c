#include "os/output.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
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

static bool was_given_for(int fd, const struct stat *file)
{
    struct stat given;

    /* Descriptors that we opened ourselves have FD_CLOEXEC, and inherited ones do not. */
    return fstat(fd, &given) == 0 && !(fcntl(fd, F_GETFD) & FD_CLOEXEC) &&
           given.st_dev == file->st_dev && given.st_ino == file->st_ino;
}

/*
 * If `path` is a link such as /dev/fd/3 that leads to a regular file, returns its descriptor;
 * otherwise -1. Replacing such a link would fail or, as root, break the link for the whole host.
 */
static int descriptor_behind(const char *path)
{
    long number = strtol(text_base_name(path), NULL, 10);
    int candidates[] = {STDOUT_FILENO, STDERR_FILENO,
                        number > 0 && number <= INT_MAX ? (int)number : -1};
    struct stat linked;

    if (!file_is_link(path) || stat(path, &linked) != 0 || !S_ISREG(linked.st_mode))
        return -1;
    for (size_t i = 0; i < COUNT_OF(candidates); i++) {
        if (was_given_for(candidates[i], &linked))
            return candidates[i];
    }
    return -1;
}

bool output_is_stream(const char *path)
{
    struct stat status;

    return ((stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) ||
            descriptor_behind(path) >= 0) &&
           !file_is_planted(path);
}

int output_open_stream(const char *path)
{
    int fd = descriptor_behind(path);

    return fd >= 0 ? file_duplicate(fd) : file_open_unless_planted(path, 0);
}

void output_keep_if_interrupted(void)
{
    unfinished_path = NULL;
}
