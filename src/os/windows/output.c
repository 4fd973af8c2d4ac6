#include "os/output.h"

#include "os/file.h"
#include "os/windows/system.h"

static SRWLOCK lock = SRWLOCK_INIT;
static const char *unfinished_path;

/* Windows calls this on a thread of its own, and then ends the process. */
static BOOL WINAPI remove_unfinished(DWORD event)
{
    (void)event;
    AcquireSRWLockExclusive(&lock);
    if (unfinished_path)
        file_remove(unfinished_path);
    ReleaseSRWLockExclusive(&lock);
    return FALSE;
}

void output_remove_if_interrupted(const char *path)
{
    AcquireSRWLockExclusive(&lock);
    unfinished_path = path;
    ReleaseSRWLockExclusive(&lock);
    SetConsoleCtrlHandler(remove_unfinished, FALSE);
    if (path)
        SetConsoleCtrlHandler(remove_unfinished, TRUE);
}

void output_keep_if_interrupted(void)
{
    output_remove_if_interrupted(NULL);
}

/* True for devices such as NUL, and for named pipes. */
bool output_is_stream(const char *path)
{
    wchar_t *wide = wide_path_of(path);
    bool is_device = wide && wcsncmp(wide, L"\\\\.\\", 4) == 0;

    free(wide);
    return is_device;
}

int output_open_stream(const char *path)
{
    return descriptor_of(handle_open(path, GENERIC_WRITE, OPEN_EXISTING, 0));
}
