#include "os/windows/system.h"

#include <errno.h>
#include <fcntl.h>

#include "base/array.h"

#define LONG_PREFIX L"\\\\?\\"
#define NETWORK_PREFIX LONG_PREFIX L"UNC"

/* mingw-w64 has no names for these errors. */
enum { NEEDS_ADMINISTRATOR = 740, OVER_QUOTA = 1295 };

wchar_t *wide_of(const char *text)
{
    int count = MultiByteToWideChar(CP_UTF8, 0, text, -1, NULL, 0);
    wchar_t *wide = count > 0 ? malloc((size_t)count * sizeof *wide) : NULL;

    if (wide)
        MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, count);
    else
        SetLastError(ERROR_NOT_ENOUGH_MEMORY);
    return wide;
}

static bool starts_with(const wchar_t *text, const wchar_t *prefix)
{
    return wcsncmp(text, prefix, wcslen(prefix)) == 0;
}

wchar_t *wide_path_of(const char *path)
{
    wchar_t *given = wide_of(path);
    DWORD room = given ? GetFullPathNameW(given, 0, NULL, NULL) : 0;
    wchar_t *result = room ? calloc(room + COUNT_OF(NETWORK_PREFIX), sizeof *result) : NULL;

    if (result) {
        wchar_t *full = result + COUNT_OF(NETWORK_PREFIX);

        GetFullPathNameW(given, room, full, NULL);

        bool is_raw = starts_with(full, LONG_PREFIX) || starts_with(full, L"\\\\.\\");
        bool is_remote = !is_raw && starts_with(full, L"\\\\");
        const wchar_t *prefix = is_raw ? L"" : is_remote ? NETWORK_PREFIX : LONG_PREFIX;

        wcscpy(result, prefix);
        wmemmove(result + wcslen(prefix), full + is_remote, wcslen(full + is_remote) + 1);
    }
    free(given);
    return result;
}

void wide_add(struct buffer *out, const wchar_t *text, size_t count)
{
    enum { MOST_BYTES_OF_A_UNIT = 3 };
    char *room = count > 0 ? buffer_reserve(out, MOST_BYTES_OF_A_UNIT * count) : NULL;

    if (room)
        out->size += (size_t)WideCharToMultiByte(CP_UTF8, 0, text, (int)count, room,
                                                 (int)(MOST_BYTES_OF_A_UNIT * count), NULL, NULL);
}

void wide_add_path(struct buffer *out, const wchar_t *path)
{
    bool is_remote = starts_with(path, NETWORK_PREFIX L"\\");

    buffer_add_text(out, is_remote ? "\\" : "");
    path += is_remote                        ? wcslen(NETWORK_PREFIX)
            : starts_with(path, LONG_PREFIX) ? wcslen(LONG_PREFIX)
                                             : 0;
    wide_add(out, path, wcslen(path));
}

bool system_check(bool ok)
{
    static const struct {
        int cause;
        DWORD errors[6];
    } known[] = {
        {ENOENT,
         {ERROR_FILE_NOT_FOUND, ERROR_PATH_NOT_FOUND, ERROR_INVALID_DRIVE, ERROR_BAD_NETPATH,
          ERROR_BAD_NET_NAME, ERROR_MOD_NOT_FOUND}},
        {EACCES, {ERROR_ACCESS_DENIED, NEEDS_ADMINISTRATOR, ERROR_NETWORK_ACCESS_DENIED}},
        {EEXIST, {ERROR_FILE_EXISTS, ERROR_ALREADY_EXISTS}},
        {EBUSY, {ERROR_SHARING_VIOLATION, ERROR_LOCK_VIOLATION, ERROR_USER_MAPPED_FILE}},
        {ENOSPC, {ERROR_DISK_FULL, ERROR_HANDLE_DISK_FULL, OVER_QUOTA}},
        {ENOMEM, {ERROR_NOT_ENOUGH_MEMORY, ERROR_OUTOFMEMORY, ERROR_COMMITMENT_LIMIT}},
        {EINVAL, {ERROR_INVALID_NAME, ERROR_INVALID_PARAMETER, ERROR_BAD_PATHNAME}},
        {EPIPE, {ERROR_BROKEN_PIPE, ERROR_NO_DATA, ERROR_PIPE_NOT_CONNECTED}},
        {ENOEXEC, {ERROR_BAD_EXE_FORMAT, ERROR_EXE_MACHINE_TYPE_MISMATCH}},
        {ENAMETOOLONG, {ERROR_FILENAME_EXCED_RANGE}},
        {ENOTDIR, {ERROR_DIRECTORY}},
        {EROFS, {ERROR_WRITE_PROTECT}},
        {EFBIG, {ERROR_FILE_TOO_LARGE}},
        {EBADF, {ERROR_INVALID_HANDLE}},
    };
    DWORD error = GetLastError();

    if (ok)
        return true;
    errno = EIO;
    for (size_t i = 0; error && i < COUNT_OF(known); i++) {
        for (size_t j = 0; j < COUNT_OF(known[i].errors); j++)
            errno = known[i].errors[j] == error ? known[i].cause : errno;
    }
    return false;
}

HANDLE handle_of(int fd)
{
    return fd < 0 ? INVALID_HANDLE_VALUE : (HANDLE)_get_osfhandle(fd);
}

int descriptor_of(HANDLE handle)
{
    int fd = handle == INVALID_HANDLE_VALUE ? -1 : _open_osfhandle((intptr_t)handle, _O_NOINHERIT);

    if (fd < 0 && handle != INVALID_HANDLE_VALUE)
        CloseHandle(handle);
    return fd;
}

HANDLE handle_open(const char *path, DWORD access, DWORD disposition, DWORD flags)
{
    wchar_t *wide = wide_path_of(path);
    HANDLE handle =
        wide ? CreateFileW(wide, access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                           NULL, disposition, flags, NULL)
             : INVALID_HANDLE_VALUE;

    system_check(handle != INVALID_HANDLE_VALUE);
    free(wide);
    return handle;
}
