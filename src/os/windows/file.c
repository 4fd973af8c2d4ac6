#include "os/file.h"

#include <errno.h>
#include <inttypes.h>

#include "os/windows/system.h"

#include <bcrypt.h>
#include <winternl.h>

enum {
    LARGEST_STEP_BYTES = 16 << 20,
    PIPE_BYTES = 1 << 20,
    LONGEST_PATH = 32768,
};

/* Opens a file or a folder only to read its attributes. */
static HANDLE open_to_ask(const char *path)
{
    return handle_open(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS);
}

static bool facts_of(const char *path, WIN32_FILE_ATTRIBUTE_DATA *facts)
{
    wchar_t *wide = wide_path_of(path);
    bool ok = system_check(wide && GetFileAttributesExW(wide, GetFileExInfoStandard, facts));

    free(wide);
    return ok;
}

int file_open_any(const char *path)
{
    int fd = descriptor_of(handle_open(path, GENERIC_READ, OPEN_EXISTING, 0)), cause = errno;

    errno = fd < 0 && file_is_folder(path) ? EISDIR : cause;
    return fd;
}

int file_open_regular(const char *path, uint64_t *size_bytes)
{
    int fd = file_open_any(path);

    if (fd >= 0 && GetFileType(handle_of(fd)) != FILE_TYPE_DISK) {
        file_close(fd);
        errno = ESPIPE;
        return -1;
    }
    *size_bytes = fd >= 0 ? file_size_of(fd) : 0;
    return fd;
}

int file_open_stream(const char *path)
{
    return strcmp(path, "-") == 0 ? file_duplicate(STDIN_FILENO) : file_open_any(path);
}

int file_open_discard(void)
{
    return descriptor_of(handle_open("NUL", GENERIC_READ | GENERIC_WRITE, OPEN_EXISTING, 0));
}

int file_open_log(const char *path)
{
    return descriptor_of(handle_open(path, FILE_APPEND_DATA, OPEN_ALWAYS, 0));
}

int file_create_new(const char *path)
{
    int fd = descriptor_of(handle_open(path, GENERIC_READ | GENERIC_WRITE, CREATE_NEW, 0));
    int cause = errno;

    errno = fd < 0 && file_is_folder(path) ? EEXIST : cause;
    return fd;
}

/* Unlike FILE_FLAG_DELETE_ON_CLOSE, this setting can be undone. */
static bool set_deleted_on_close(int fd, bool is_deleted)
{
    FILE_DISPOSITION_INFO disposition = {is_deleted};

    return system_check(SetFileInformationByHandle(handle_of(fd), FileDispositionInfo, &disposition,
                                                   sizeof disposition));
}

int file_create_unnamed(const char *unused_path)
{
    int fd = descriptor_of(
        handle_open(unused_path, GENERIC_READ | GENERIC_WRITE | DELETE, CREATE_NEW, 0));

    if (fd < 0 || set_deleted_on_close(fd, true))
        return fd;
    file_close(fd);
    file_remove(unused_path);
    return -1;
}

static bool rename_open_file(int fd, const char *path)
{
    wchar_t *wide = wide_path_of(path);
    size_t name_bytes = wide ? wcslen(wide) * sizeof *wide : 0;
    FILE_RENAME_INFO *request = wide ? calloc(1, sizeof *request + name_bytes) : NULL;

    if (request) {
        request->FileNameLength = (DWORD)name_bytes;
        memcpy(request->FileName, wide, name_bytes + sizeof *wide);
    }

    bool ok =
        system_check(request && SetFileInformationByHandle(handle_of(fd), FileRenameInfo, request,
                                                           (DWORD)(sizeof *request + name_bytes)));

    free(request);
    free(wide);
    return ok;
}

bool file_name_unnamed(int fd, const char *path)
{
    if (set_deleted_on_close(fd, false) && rename_open_file(fd, path))
        return true;

    int cause = errno;

    set_deleted_on_close(fd, true);
    errno = file_exists(path) ? EEXIST : cause;
    return false;
}

bool file_create_folder(const char *path)
{
    wchar_t *wide = wide_path_of(path);
    bool ok = system_check(wide && CreateDirectoryW(wide, NULL));

    free(wide);
    return ok;
}

/* Omits the long-path prefix, as no program can be started in a folder that has that prefix. */
bool file_enter_folder(const char *path)
{
    wchar_t *wide = wide_of(path);
    bool ok = system_check(wide && SetCurrentDirectoryW(wide));

    free(wide);
    return ok;
}

int file_take_standard(int fd)
{
    if (fd == STDIN_FILENO)
        return console_pipe_of_input();

    int copy = file_duplicate(fd), nothing = file_open_discard();

    dup2(nothing, fd);
    file_close(nothing);
    return console_pipe_to(copy);
}

ptrdiff_t file_read_some(int fd, void *bytes, size_t size)
{
    DWORD got = 0;

    if (system_check(
            ReadFile(handle_of(fd), bytes, (DWORD)MIN(size, LARGEST_STEP_BYTES), &got, NULL)))
        return got;
    errno = GetLastError() == ERROR_NO_DATA ? EAGAIN : errno;
    return errno == EPIPE ? 0 : -1;
}

/* Unlike pread, ReadFile moves the file's position, so we move it back. */
bool file_read_at(int fd, uint64_t offset, void *bytes, size_t size)
{
    HANDLE handle = handle_of(fd);
    LARGE_INTEGER position;
    bool ok = system_check(SetFilePointerEx(handle, (LARGE_INTEGER){0}, &position, FILE_CURRENT));

    if (!ok)
        return false;
    for (size_t done = 0; ok && done < size;) {
        OVERLAPPED place = {0};
        DWORD got = 0;

        place.Offset = (DWORD)(offset + done);
        place.OffsetHigh = (DWORD)((offset + done) >> 32);
        ok = system_check(ReadFile(handle, (char *)bytes + done,
                                   (DWORD)MIN(size - done, LARGEST_STEP_BYTES), &got, &place));
        if (ok ? got == 0 : GetLastError() == ERROR_HANDLE_EOF) {
            ok = false;
            errno = ENODATA;
        }
        done += got;
    }
    SetFilePointerEx(handle, position, NULL, FILE_BEGIN);
    return ok;
}

/* A non-blocking pipe may accept nothing if the write doesn't fit, so we retry with fewer bytes. */
ptrdiff_t file_write_some(int fd, const void *bytes, size_t size)
{
    DWORD written = 0;

    for (size_t step = MIN(size, LARGEST_STEP_BYTES); step > 0 && written == 0; step /= 4) {
        if (!system_check(WriteFile(handle_of(fd), bytes, (DWORD)step, &written, NULL)))
            return -1;
    }
    if (written > 0 || size == 0)
        return written;
    Sleep(1); /* avoids a busy loop, as our poll always reports a pipe as writable */
    errno = EAGAIN;
    return -1;
}

bool file_write_at(int fd, uint64_t offset, const void *bytes, size_t size)
{
    LARGE_INTEGER position = {.QuadPart = (int64_t)offset};

    return system_check(SetFilePointerEx(handle_of(fd), position, NULL, FILE_BEGIN)) &&
           file_write_all(fd, bytes, size);
}

bool file_make_pipe(int ends[2])
{
    HANDLE reading, writing;

    if (!system_check(CreatePipe(&reading, &writing, NULL, PIPE_BYTES)))
        return false;
    ends[0] = descriptor_of(reading);
    ends[1] = descriptor_of(writing);
    return ends[0] >= 0 && ends[1] >= 0;
}

void file_never_block(int fd)
{
    SetNamedPipeHandleState(handle_of(fd), &(DWORD){PIPE_NOWAIT}, NULL, NULL);
}

int file_duplicate(int fd)
{
    HANDLE self = GetCurrentProcess(), copy;

    return system_check(
               DuplicateHandle(self, handle_of(fd), self, &copy, 0, FALSE, DUPLICATE_SAME_ACCESS))
               ? descriptor_of(copy)
               : -1;
}

bool file_exists(const char *path)
{
    return facts_of(path, &(WIN32_FILE_ATTRIBUTE_DATA){0});
}

bool file_is_folder(const char *path)
{
    WIN32_FILE_ATTRIBUTE_DATA facts = {0};

    return facts_of(path, &facts) && (facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY);
}

/* Not every reparse point is a link: a cloud drive's folders are reparse points too. */
bool file_is_link(const char *path)
{
    wchar_t *wide = wide_path_of(path);
    WIN32_FIND_DATAW entry = {0};
    HANDLE search = wide ? FindFirstFileW(wide, &entry) : INVALID_HANDLE_VALUE;

    free(wide);
    return search != INVALID_HANDLE_VALUE && FindClose(search) &&
           (entry.dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) &&
           IsReparseTagNameSurrogate(entry.dwReserved0);
}

/* On Windows, the folders' access lists protect against other users. */
bool file_is_planted(const char *path)
{
    (void)path;
    return false;
}

bool file_read_link(const char *path, struct buffer *out)
{
    (void)path, (void)out;
    errno = ENOSYS;
    return false;
}

bool file_is_readable(const char *path)
{
    return file_exists(path);
}

bool file_is_writable(const char *path)
{
    int fd = descriptor_of(handle_open(path, GENERIC_WRITE, OPEN_EXISTING, 0));

    file_close(fd);
    return fd >= 0;
}

void file_add_unambiguous_path(struct buffer *out, const char *path)
{
    wchar_t *wide = wide_path_of(path);

    out->failed |= !wide;
    wide_add(out, wide, wide ? wcslen(wide) : 0);
    free(wide);
}

char *file_real_path(const char *path)
{
    HANDLE handle = open_to_ask(path);
    wchar_t wide[LONGEST_PATH];
    struct buffer real = {0};

    if (handle == INVALID_HANDLE_VALUE)
        return NULL;
    if (system_check(GetFinalPathNameByHandleW(handle, wide, COUNT_OF(wide), 0))) {
        wide_add_path(&real, wide);
        buffer_add(&real, "", 1);
    }
    CloseHandle(handle);
    return real.bytes;
}

bool file_is_same(const char *path, const char *other)
{
    int fds[] = {strcmp(path, "-") == 0 ? file_duplicate(STDIN_FILENO)
                                        : descriptor_of(open_to_ask(path)),
                 descriptor_of(open_to_ask(other))};
    BY_HANDLE_FILE_INFORMATION first, second;
    bool is_same = GetFileInformationByHandle(handle_of(fds[0]), &first) &&
                   GetFileInformationByHandle(handle_of(fds[1]), &second) &&
                   first.dwVolumeSerialNumber == second.dwVolumeSerialNumber &&
                   first.nFileIndexHigh == second.nFileIndexHigh &&
                   first.nFileIndexLow == second.nFileIndexLow;

    file_close(fds[0]);
    file_close(fds[1]);
    return is_same;
}

/* Opens the file, as the size in its folder's entry lags while the file is being written. */
uint64_t file_size_bytes(const char *path)
{
    int fd = descriptor_of(handle_open(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING, 0));
    uint64_t size_bytes = fd >= 0 ? file_size_of(fd) : 0;

    file_close(fd);
    return size_bytes;
}

uint64_t file_size_of(int fd)
{
    LARGE_INTEGER size;

    return GetFileType(handle_of(fd)) == FILE_TYPE_DISK && GetFileSizeEx(handle_of(fd), &size)
               ? (uint64_t)size.QuadPart
               : 0;
}

int64_t file_written_ns(const char *path)
{
    static const int64_t ticks_until_1970 = 116444736000000000, ns_per_tick = 100;
    WIN32_FILE_ATTRIBUTE_DATA facts = {0};

    if (!facts_of(path, &facts))
        return -1;

    FILETIME time = facts.ftLastWriteTime;
    int64_t ticks = (int64_t)((uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime);

    return MIN(MAX(ticks - ticks_until_1970, 0), INT64_MAX / ns_per_tick) * ns_per_tick;
}

struct file_identity file_identity_of(int fd)
{
    HANDLE handle = handle_of(fd);
    BY_HANDLE_FILE_INFORMATION facts;
    FILE_STANDARD_INFO state;

    if (GetFileType(handle) != FILE_TYPE_DISK || !GetFileInformationByHandle(handle, &facts) ||
        (facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) ||
        !GetFileInformationByHandleEx(handle, FileStandardInfo, &state, sizeof state))
        return (struct file_identity){0};
    /* The volume is left out, as Wine forgets it for a handle whose file was renamed. */
    return (struct file_identity){0, (uint64_t)facts.nFileIndexHigh << 32 | facts.nFileIndexLow,
                                  true, state.NumberOfLinks > 0 && !state.DeletePending};
}

struct file_identity file_identity_at(const char *path)
{
    int fd = descriptor_of(open_to_ask(path));
    struct file_identity identity = fd >= 0 ? file_identity_of(fd) : (struct file_identity){0};

    file_close(fd);
    return identity;
}

bool file_space_of(int fd, struct file_space *space)
{
    FILE_FS_FULL_SIZE_INFORMATION size;

    if (NtQueryVolumeInformationFile(handle_of(fd), &(IO_STATUS_BLOCK){0}, &size, sizeof size,
                                     FileFsFullSizeInformation) != 0)
        return false;

    uint64_t unit_bytes = (uint64_t)size.SectorsPerAllocationUnit * size.BytesPerSector;

    *space =
        (struct file_space){(uint64_t)size.TotalAllocationUnits.QuadPart * unit_bytes,
                            (uint64_t)size.CallerAvailableAllocationUnits.QuadPart * unit_bytes};
    return true;
}

bool file_is_lack_of_space(int cause)
{
    return cause == ENOSPC;
}

const char *file_temporary_folder(void)
{
    static const char *const variables[] = {"TMPDIR", "TMP", "TEMP", "USERPROFILE"};
    static const char *_Atomic folder;

    for (size_t i = 0; !folder && i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);

        folder = value && *value ? value : NULL;
    }
    return folder ? folder : ".";
}

int file_create_temporary(struct buffer *path)
{
    struct buffer own = {0}, *name = path ? path : &own;

    buffer_printf(name, "%s\\kymoprof-%016" PRIx64, file_temporary_folder(), file_random_id());

    int fd = descriptor_of(
        handle_open(buffer_text(name), GENERIC_READ | GENERIC_WRITE, CREATE_NEW,
                    FILE_ATTRIBUTE_TEMPORARY | (path ? 0 : FILE_FLAG_DELETE_ON_CLOSE)));

    buffer_free(&own);
    return fd;
}

bool file_truncate(int fd, uint64_t size_bytes)
{
    FILE_END_OF_FILE_INFO end = {.EndOfFile.QuadPart = (int64_t)size_bytes};

    return system_check(
        SetFileInformationByHandle(handle_of(fd), FileEndOfFileInfo, &end, sizeof end));
}

static bool move(const char *from, const char *to, DWORD flags)
{
    wchar_t *wide_from = wide_path_of(from), *wide_to = wide_path_of(to);
    bool ok = system_check(wide_from && wide_to && MoveFileExW(wide_from, wide_to, flags));

    free(wide_from);
    free(wide_to);
    return ok;
}

bool file_rename_to_new(const char *from, const char *to)
{
    return move(from, to, 0);
}

/* An open file can't be replaced, but it can be renamed out of the way. */
bool file_rename(const char *from, const char *to)
{
    const DWORD replace = MOVEFILE_REPLACE_EXISTING;
    struct buffer aside = {0};

    if (move(from, to, replace))
        return true;
    buffer_printf(&aside, "%s-old", from);

    bool is_aside = !aside.failed && !file_is_folder(to) && move(to, buffer_text(&aside), replace),
         ok = is_aside && move(from, to, replace);

    if (ok)
        file_remove(buffer_text(&aside));
    else if (is_aside)
        move(buffer_text(&aside), to, replace);
    buffer_free(&aside);
    return ok;
}

void file_remove(const char *path)
{
    wchar_t *wide = wide_path_of(path);

    if (wide)
        DeleteFileW(wide);
    free(wide);
}

void file_remove_folder(const char *path)
{
    wchar_t *wide = wide_path_of(path);

    if (wide)
        RemoveDirectoryW(wide);
    free(wide);
}

bool file_random_bytes(void *bytes, size_t size)
{
    return system_check(
        BCryptGenRandom(NULL, bytes, (ULONG)size, BCRYPT_USE_SYSTEM_PREFERRED_RNG) == 0);
}

bool file_list_names(const char *folder, struct path_list *names)
{
    struct buffer text = {0};
    struct error ignored;
    WIN32_FIND_DATAW entry = {0};

    buffer_printf(&text, "%s\\*", folder);

    wchar_t *pattern = wide_path_of(buffer_text(&text));
    HANDLE search = pattern ? FindFirstFileW(pattern, &entry) : INVALID_HANDLE_VALUE;
    bool ok = system_check(search != INVALID_HANDLE_VALUE);

    for (bool has_entry = ok; ok && has_entry;
         ok = ok && system_check(has_entry || GetLastError() == ERROR_NO_MORE_FILES)) {
        text.size = 0;
        wide_add(&text, entry.cFileName, wcslen(entry.cFileName));
        ok = (entry.dwFileAttributes & FILE_ATTRIBUTE_HIDDEN) ||
             path_list_add(names, buffer_text(&text), &ignored);
        has_entry = FindNextFileW(search, &entry);
    }
    if (search != INVALID_HANDLE_VALUE)
        FindClose(search);
    free(pattern);
    buffer_free(&text);
    return ok;
}
