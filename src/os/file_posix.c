#include "os/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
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

/* A named pipe that nobody opens to write reads as empty, instead of holding us for ever. */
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

int file_open_discard(void)
{
    return open("/dev/null", O_WRONLY | O_CLOEXEC);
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

bool file_write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)bytes + done, size - done);

        if (written < 0 && errno != EINTR)
            return false;
        done += (size_t)MAX(written, 0);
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

bool file_await(int fd, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms) > 0;
}

int file_duplicate(int fd)
{
    return fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

void file_close(int fd)
{
    int cause = errno;

    if (fd >= 0)
        close(fd);
    errno = cause;
}

bool file_read_whole(const char *path, struct buffer *out)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = -1;

    out->size = 0;
    while (fd >= 0) {
        size_t wanted = MAX(out->size, 4000);
        void *room = buffer_reserve(out, wanted);

        got = room ? read(fd, room, wanted) : -1;
        if (got <= 0)
            break;
        out->size += (size_t)got;
    }
    file_close(fd);
    return got == 0;
}

bool file_read_integer(const char *path, int64_t *value)
{
    struct buffer contents = {0};
    bool found = file_read_whole(path, &contents) && contents.size > 0;

    if (found) {
        contents.size -= contents.bytes[contents.size - 1] == '\n';
        found = text_to_integer(buffer_text(&contents), value);
    }
    buffer_free(&contents);
    return found;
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

static const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");

    return folder && *folder ? folder : "/tmp";
}

int file_create_temporary(struct buffer *path)
{
    struct buffer own = {0}, *name = path ? path : &own;

    buffer_printf(name, "%s/kymoprof-XXXXXX", temporary_folder());
    errno = ENOMEM;

    int fd = *buffer_text(name) && !name->failed ? mkostemp(name->bytes, O_CLOEXEC) : -1;

    if (fd >= 0 && !path)
        unlink(own.bytes);
    buffer_free(&own);
    return fd;
}

bool file_temporary_failed(struct error *err)
{
    error_from_errno(err, "cannot use a temporary file in %s", temporary_folder());
    return error_append(err, "; set TMPDIR to a writable folder with room");
}

bool file_truncate(int fd, uint64_t size_bytes)
{
    return ftruncate(fd, (off_t)size_bytes) == 0;
}

void file_remove(const char *path)
{
    unlink(path);
}

bool file_random_bytes(void *bytes, size_t size)
{
    int fd = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
    bool ok = fd >= 0 && read(fd, bytes, size) == (ssize_t)size;

    file_close(fd);
    return ok;
}

uint64_t file_random_id(void)
{
    uint64_t id = 0;

    if (!file_random_bytes(&id, sizeof id))
        id = hash_pair((uint64_t)clock_realtime_ns(), (uint64_t)getpid());
    return id;
}

bool path_list_add(struct path_list *list, const char *path, struct error *err)
{
    char *copy = strdup(path);

    if (copy && ARRAY_PUSH(&list->paths, copy))
        return true;
    free(copy);
    return error_no_memory(err);
}

bool path_list_add_folder(struct path_list *list, const char *folder, const char *suffix,
                          struct error *err)
{
    struct dirent **entries;
    struct buffer path = {0};
    int count = scandir(folder, &entries, NULL, versionsort);
    bool ok = true;

    if (count < 0)
        return error_from_errno(err, "cannot list %s", folder);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;

        path.size = 0;
        buffer_printf(&path, "%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/", name);
        if (ok && name[0] != '.' && text_ends_with(name, suffix))
            ok = path_list_add(list, buffer_text(&path), err);
        free(entries[i]);
    }
    ok = ok && (!path.failed || error_no_memory(err));
    free(entries);
    buffer_free(&path);
    return ok;
}

void path_list_free(struct path_list *list)
{
    for (size_t i = 0; i < list->paths.count; i++)
        free(list->paths.items[i]);
    free(list->paths.items);
    *list = (struct path_list){0};
}
