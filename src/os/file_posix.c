#include "os/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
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

uint64_t file_random_id(void)
{
    uint64_t id = 0;
    int fd = open("/dev/urandom", O_RDONLY | O_CLOEXEC);

    if (fd < 0 || read(fd, &id, sizeof id) != sizeof id)
        id = hash_pair((uint64_t)clock_realtime_ns(), (uint64_t)getpid());
    file_close(fd);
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
                          bool recursive, struct error *err)
{
    struct dirent **entries;
    struct buffer path = {0};
    int count = scandir(folder, &entries, NULL, versionsort);
    bool ok = true;

    if (count < 0)
        return error_from_errno(err, "cannot list %s", folder);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        struct stat status;

        path.size = 0;
        buffer_printf(&path, "%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/", name);
        /* Links to folders are not followed: they could loop. */
        if (ok && name[0] != '.' && lstat(buffer_text(&path), &status) == 0) {
            if (S_ISDIR(status.st_mode))
                ok = !recursive || path_list_add_folder(list, path.bytes, suffix, true, err);
            else if (text_ends_with(name, suffix))
                ok = path_list_add(list, path.bytes, err);
        }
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
