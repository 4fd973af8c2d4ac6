#include "export/sqlite_file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "os/file.h"

struct handle {
    sqlite3_file base;
    struct sqlite_file *file;
};

static int fd_of(sqlite3_file *handle)
{
    return ((struct handle *)handle)->file->fd;
}

static int result_of(sqlite3_file *handle, bool ok)
{
    if (!ok)
        ((struct handle *)handle)->file->failure = errno;
    return ok ? SQLITE_OK : SQLITE_IOERR;
}

/* SQLite reads past the end, and expects zeros there. */
static int read_bytes(sqlite3_file *handle, void *bytes, int size, sqlite3_int64 offset)
{
    int64_t rest = (int64_t)file_size_of(fd_of(handle)) - offset;
    size_t present = (size_t)MIN(MAX(rest, 0), size);

    memset((char *)bytes + present, 0, (size_t)size - present);
    if (!file_read_at(fd_of(handle), (uint64_t)offset, bytes, present))
        return result_of(handle, false);
    return rest < size ? SQLITE_IOERR_SHORT_READ : SQLITE_OK;
}

static int write_bytes(sqlite3_file *handle, const void *bytes, int size, sqlite3_int64 offset)
{
    return result_of(handle, file_write_at(fd_of(handle), (uint64_t)offset, bytes, (size_t)size));
}

static int set_size(sqlite3_file *handle, sqlite3_int64 size)
{
    return result_of(handle, file_truncate(fd_of(handle), (uint64_t)size));
}

static int get_size(sqlite3_file *handle, sqlite3_int64 *size)
{
    *size = (sqlite3_int64)file_size_of(fd_of(handle));
    return SQLITE_OK;
}

/* Nobody else can reach the file, so it needs no locks. */
static int ignore_request(sqlite3_file *handle, int level)
{
    (void)handle, (void)level;
    return SQLITE_OK;
}

static int check_lock(sqlite3_file *handle, int *is_locked)
{
    (void)handle;
    *is_locked = false;
    return SQLITE_OK;
}

static int refuse_control(sqlite3_file *handle, int operation, void *argument)
{
    (void)handle, (void)operation, (void)argument;
    return SQLITE_NOTFOUND;
}

/* Serves several VFS methods. Its 0 means SQLITE_OK, the smallest sector size, or no flags. */
static int answer_zero(sqlite3_file *handle)
{
    (void)handle;
    return 0;
}

static const sqlite3_io_methods methods = {
    .iVersion = 1,
    .xClose = answer_zero,
    .xRead = read_bytes,
    .xWrite = write_bytes,
    .xTruncate = set_size,
    .xSync = ignore_request,
    .xFileSize = get_size,
    .xLock = ignore_request,
    .xUnlock = ignore_request,
    .xCheckReservedLock = check_lock,
    .xFileControl = refuse_control,
    .xSectorSize = answer_zero,
    .xDeviceCharacteristics = answer_zero,
};

static int open_handle(sqlite3_vfs *vfs, const char *name, sqlite3_file *handle, int flags,
                       int *granted)
{
    struct sqlite_file *file = (struct sqlite_file *)vfs;

    if (!(flags & SQLITE_OPEN_MAIN_DB))
        return file->standard->xOpen(file->standard, name, handle, flags, granted);
    *(struct handle *)handle = (struct handle){{&methods}, file};
    if (granted)
        *granted = flags;
    return SQLITE_OK;
}

/* Reports that no file exists, so that SQLite can't mistake an unrelated file for its journal. */
static int find_nothing(sqlite3_vfs *vfs, const char *name, int flags, int *exists)
{
    (void)vfs, (void)name, (void)flags;
    *exists = false;
    return SQLITE_OK;
}

static int keep_name(sqlite3_vfs *vfs, const char *name, int room, char *out)
{
    (void)vfs;
    snprintf(out, (size_t)room, "%s", name);
    return SQLITE_OK;
}

bool sqlite_file_open(struct sqlite_file *file, int fd, sqlite3 **database)
{
    *file = (struct sqlite_file){.standard = sqlite3_vfs_find(NULL), .fd = fd};
    if (!file->standard)
        return false;
    snprintf(file->name.text, sizeof file->name.text, "descriptor-%d", fd);
    file->vfs = *file->standard;
    file->vfs.zName = file->name.text;
    file->vfs.szOsFile = MAX(file->vfs.szOsFile, (int)sizeof(struct handle));
    file->vfs.xOpen = open_handle;
    file->vfs.xAccess = find_nothing;
    file->vfs.xFullPathname = keep_name;
    return sqlite3_vfs_register(&file->vfs, false) == SQLITE_OK &&
           sqlite3_open_v2(file->name.text, database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                           file->name.text) == SQLITE_OK;
}

void sqlite_file_close(struct sqlite_file *file, sqlite3 *database)
{
    sqlite3_close(database);
    sqlite3_vfs_unregister(&file->vfs);
}
