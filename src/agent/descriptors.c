/*
 * Opens the agent's short-lived descriptors. open returns the lowest free number, which another
 * thread may close or dup2 onto, and we would then write to the program's file. So each descriptor
 * is moved to a higher number, and then checked to be our file.
 */
#include "agent/agent.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/processor.h"

enum {
    /* We move descriptors to here. Reaching 64 grows the table, which can take milliseconds. */
    OUT_OF_THE_WAY = 56,
    OPEN_ATTEMPTS = 4,
};

void descriptor_close(int fd)
{
    syscall(SYS_close, fd);
}

/* Old versions of glibc have fstat and fstatat only under other names, so we call the kernel. */
static bool is_file_at(int fd, const char *path)
{
    struct stat opened, named;

    /* If we can't tell, assume that the descriptor is ours, so that we never leak one. */
    if (syscall(SYS_fstat, fd, &opened) != 0)
        return errno != EBADF;
    /* An emulator such as qemu serves /proc from unlinked files, so accept those. */
    return opened.st_nlink == 0 || syscall(SYS_newfstatat, AT_FDCWD, path, &named, 0) != 0 ||
           (opened.st_dev == named.st_dev && opened.st_ino == named.st_ino);
}

/* Moves `fd` to a high number, and returns it. Returns -1 if `fd` no longer refers to `path`. */
static int secure(int fd, const char *path)
{
    int moved = (int)syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, OUT_OF_THE_WAY);

    /* Either no higher number is free, or the kernel is older than 2.6.24. */
    if (moved < 0)
        return is_file_at(fd, path) ? fd : -1;

    bool is_secured = is_file_at(moved, path);

    descriptor_close(is_secured ? fd : moved);
    return is_secured ? moved : -1;
}

int descriptor_open(const char *path, int flags)
{
    for (int attempt = 0; attempt < OPEN_ATTEMPTS; attempt++) {
        int fd = (int)syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC | O_LARGEFILE);

        if (fd < 0 || (fd = secure(fd, path)) >= 0)
            return fd;
    }
    return -1;
}
