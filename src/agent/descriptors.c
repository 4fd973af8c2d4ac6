#include "agent/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Old versions of glibc have these only under other names. */
#ifdef __i386__
#undef SYS_newfstatat
#undef SYS_fstat
#undef SYS_fcntl
#define SYS_newfstatat SYS_fstatat64
#define SYS_fstat SYS_fstat64
#define SYS_fcntl SYS_fcntl64
#endif

enum {
    /* Within the 64 that a process starts with, as enlarging a shared table takes milliseconds. */
    OUT_OF_THE_WAY = 56,
    OPEN_ATTEMPTS = 4,
};

int descriptor_secure(int fd, bool (*is_ours)(int fd, const void *context), const void *context)
{
    int moved = fd < 0 ? -1 : (int)syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, OUT_OF_THE_WAY);

    /* No number is free up there, or the kernel is older than 2.6.24. */
    if (moved < 0)
        return fd >= 0 && is_ours(fd, context) ? fd : -1;

    bool is_secured = is_ours(moved, context);

    close(is_secured ? fd : moved);
    return is_secured ? moved : -1;
}

static bool is_file_at(int fd, const void *path)
{
    struct stat opened, named;

    /* Where it can't be told, it is taken for ours, which must not stay open. */
    if (syscall(SYS_fstat, fd, &opened) != 0)
        return errno != EBADF;
    /* An emulator answers for /proc with a file that has no name. */
    return opened.st_nlink == 0 || syscall(SYS_newfstatat, AT_FDCWD, path, &named, 0) != 0 ||
           (opened.st_dev == named.st_dev && opened.st_ino == named.st_ino);
}

int descriptor_open(const char *path, int flags)
{
    for (int attempt = 0; attempt < OPEN_ATTEMPTS; attempt++) {
        int fd = open(path, flags | O_CLOEXEC);

        if (fd < 0 || (fd = descriptor_secure(fd, is_file_at, path)) >= 0)
            return fd;
    }
    return -1;
}
