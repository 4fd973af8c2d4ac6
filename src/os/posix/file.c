#include "os/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "os/clock.h"

int file_open_regular(const char *path, uint64_t *size_bytes)
{
    struct stat status;

    if (stat(path, &status) != 0)
        return -1;
    if (!S_ISREG(status.st_mode)) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : ESPIPE;
        return -1;
    }

    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

    if (fd >= 0 && fstat(fd, &status) == 0)
        *size_bytes = (uint64_t)status.st_size;
    else
        *size_bytes = 0;
    return fd;
}

static bool is_ours(const struct stat *status)
{
    return status->st_uid == geteuid() || status->st_uid == 0;
}

int file_open_trusted(const char *path, int64_t user, uint64_t *size_bytes)
{
    struct stat name, file;

    if (lstat(path, &name) != 0)
        return -1;

    int fd = is_ours(&name) || name.st_uid == user ? file_open_regular(path, size_bytes) : -1;

    if (fd >= 0 && fstat(fd, &file) == 0 && (is_ours(&file) || file.st_uid == user))
        return fd;
    file_close(fd);
    errno = EACCES;
    return -1;
}

struct folder_path {
    char path[PATH_MAX + 1];
};

static struct folder_path folder_of(const char *path)
{
    struct folder_path folder;

    snprintf(folder.path, sizeof folder.path, "%.*s.", (int)(text_base_name(path) - path), path);
    return folder;
}

/* The kernel's protected_symlinks is not enough: it covers only sticky folders, and may be off. */
static bool is_planted(const char *path, const struct stat *entry)
{
    struct stat status;

    if (is_ours(entry) && !(S_ISREG(entry->st_mode) && entry->st_nlink > 1))
        return false;
    return stat(folder_of(path).path, &status) != 0 || (status.st_mode & (S_IWGRP | S_IWOTH));
}

bool file_is_planted(const char *path)
{
    struct stat entry;

    return lstat(path, &entry) == 0 && is_planted(path, &entry);
}

int file_open_unless_planted(const char *path, int flags)
{
    struct stat entry;

    if (lstat(path, &entry) != 0)
        return -1;
    if (!is_planted(path, &entry))
        return open(path, flags | O_WRONLY | O_CLOEXEC | O_NOCTTY, 0600);
    errno = EACCES;
    return -1;
}

/* Waits up to 2 seconds for a writer. If none comes, reading the pipe gives EOF at once. */
static int open_pipe(const char *path)
{
    enum { WAIT_MS = 2000 };
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (fd >= 0) {
        poll(&(struct pollfd){fd, POLLIN}, 1, WAIT_MS);
        fcntl(fd, F_SETFL, 0);
    }
    return fd;
}

int file_open_stream(const char *path)
{
    struct stat status;
    uint64_t size_bytes;

    if (strcmp(path, "-") == 0)
        return fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    if (stat(path, &status) == 0 && S_ISFIFO(status.st_mode))
        return open_pipe(path);
    return file_open_regular(path, &size_bytes);
}

int file_open_any(const char *path)
{
    return open(path, O_RDONLY | O_CLOEXEC);
}

int file_open_discard(void)
{
    return open("/dev/null", O_RDWR | O_CLOEXEC);
}

int file_open_log(const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);

    return fd < 0 && errno == EEXIST ? file_open_unless_planted(path, O_CREAT | O_APPEND) : fd;
}

/* The file is private, as reports hold command lines. O_EXCL also refuses a planted link. */
int file_create_new(const char *path)
{
    return open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

static struct short_text path_in_proc(int fd)
{
    struct short_text path;

    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}

int file_create_unnamed(const char *unused_path)
{
    int fd = open(folder_of(unused_path).path, O_RDWR | O_TMPFILE | O_CLOEXEC, 0600);

    /* Without /proc, file_name_unnamed could never give the file a name. */
    if (fd < 0 || file_is_link(path_in_proc(fd).text))
        return fd;
    file_close(fd);
    return -1;
}

bool file_name_unnamed(int fd, const char *path)
{
    return linkat(AT_FDCWD, path_in_proc(fd).text, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

bool file_create_folder(const char *path)
{
    return mkdir(path, 0700) == 0;
}

bool file_enter_folder(const char *path)
{
    return chdir(path) == 0;
}

int file_take_standard(int fd)
{
    int copy = file_duplicate(fd), nothing = file_open_discard();

    dup2(nothing, fd);
    file_close(nothing);
    return copy;
}

ptrdiff_t file_read_some(int fd, void *bytes, size_t size)
{
    ssize_t got;

    do {
        got = read(fd, bytes, size);
    } while (got < 0 && errno == EINTR);
    return got;
}

bool file_read_at(int fd, uint64_t offset, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, (char *)bytes + done, size - done, (off_t)(offset + done));

        if (got == 0)
            errno = ENODATA;
        if (got <= 0 && errno != EINTR)
            return false;
        done += (size_t)MAX(got, 0);
    }
    return true;
}

ptrdiff_t file_write_some(int fd, const void *bytes, size_t size)
{
    return write(fd, bytes, size);
}

bool file_write_at(int fd, uint64_t offset, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = pwrite(fd, (const char *)bytes + done, size - done, (off_t)(offset + done));

        if (put < 0 && errno != EINTR)
            return false;
        done += (size_t)MAX(put, 0);
    }
    return true;
}

bool file_make_pipe(int ends[2])
{
    return pipe2(ends, O_CLOEXEC) == 0;
}

void file_never_block(int fd)
{
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
}

int file_duplicate(int fd)
{
    return fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

bool file_exists(const char *path)
{
    struct stat status;

    return lstat(path, &status) == 0;
}

bool file_is_folder(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool file_is_link(const char *path)
{
    struct stat status;

    return lstat(path, &status) == 0 && S_ISLNK(status.st_mode);
}

bool file_read_link(const char *path, struct buffer *out)
{
    char target[PATH_MAX];
    ssize_t size = readlink(path, target, sizeof target);

    buffer_add(out, target, (size_t)MAX(size, 0));
    return size >= 0;
}

bool file_is_readable(const char *path)
{
    return access(path, R_OK) == 0;
}

bool file_is_writable(const char *path)
{
    return access(path, W_OK) == 0;
}

void file_add_unambiguous_path(struct buffer *out, const char *path)
{
    buffer_printf(out, "%s%s", path[0] == '/' ? "" : "./", path);
}

char *file_real_path(const char *path)
{
    return realpath(path, NULL);
}

bool file_is_same(const char *path, const char *other)
{
    struct stat first, second;

    return (strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &first) : stat(path, &first)) == 0 &&
           stat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

uint64_t file_size_bytes(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
}

uint64_t file_size_of(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
}

int64_t file_written_ns(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 ? timespec_to_ns(status.st_mtim) : -1;
}

static struct file_identity identity_from(const struct stat *status)
{
    return (struct file_identity){status->st_dev, status->st_ino, true, status->st_nlink > 0};
}

struct file_identity file_identity_of(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? identity_from(&status)
                                                              : (struct file_identity){0};
}

struct file_identity file_identity_at(const char *path)
{
    struct stat status;

    return lstat(path, &status) == 0 ? identity_from(&status) : (struct file_identity){0};
}

bool file_space_of(int fd, struct file_space *space)
{
    struct statvfs status;

    if (fstatvfs(fd, &status) != 0)
        return false;
    *space = (struct file_space){(uint64_t)status.f_blocks * status.f_frsize,
                                 (uint64_t)status.f_bavail * status.f_frsize};
    return true;
}

bool file_is_lack_of_space(int cause)
{
    return cause == ENOSPC || cause == EDQUOT;
}

const char *file_temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");

    return folder && *folder ? folder : "/tmp";
}

int file_create_temporary(struct buffer *path)
{
    struct buffer own = {0}, *name = path ? path : &own;

    buffer_printf(name, "%s/kymoprof-XXXXXX", file_temporary_folder());
    errno = ENOMEM;

    int fd = *buffer_text(name) && !name->failed ? mkostemp(name->bytes, O_CLOEXEC) : -1;

    if (fd >= 0 && !path)
        unlink(own.bytes);
    buffer_free(&own);
    return fd;
}

bool file_truncate(int fd, uint64_t size_bytes)
{
    return ftruncate(fd, (off_t)size_bytes) == 0;
}

bool file_rename(const char *from, const char *to)
{
    return rename(from, to) == 0;
}

/* Uses link, as NFS lacks RENAME_NOREPLACE. Without hard links, checks first and then renames. */
bool file_rename_to_new(const char *from, const char *to)
{
    if (link(from, to) == 0) {
        unlink(from);
        return true;
    }
    if (!file_exists(to))
        return file_rename(from, to);
    errno = EEXIST;
    return false;
}

void file_remove(const char *path)
{
    unlink(path);
}

void file_remove_folder(const char *path)
{
    rmdir(path);
}

bool file_random_bytes(void *bytes, size_t size)
{
    int fd = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
    bool ok = fd >= 0 && read(fd, bytes, size) == (ssize_t)size;

    file_close(fd);
    return ok;
}

bool file_list_names(const char *folder, struct path_list *names)
{
    DIR *entries = opendir(folder);
    struct error ignored;
    bool ok = entries != NULL;

    for (const struct dirent *entry; ok && (errno = 0, entry = readdir(entries));)
        ok = path_list_add(names, entry->d_name, &ignored);

    int cause = errno;

    if (entries)
        closedir(entries);
    errno = cause;
    return ok && !cause;
}
