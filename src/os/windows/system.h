/* Between our UTF-8, descriptors and errno, and Windows' UTF-16, handles and last error. */
#ifndef KYMOPROF_OS_WINDOWS_SYSTEM_H
#define KYMOPROF_OS_WINDOWS_SYSTEM_H

#include <unistd.h>
#include <wchar.h>
#include <windows.h>

#include "base/buffer.h"

/* These two are to be freed; NULL, with the last error, on a failure. */
wchar_t *wide_of(const char *text);
/* Absolute, and with the prefix that lifts the limit of 260 characters. */
wchar_t *wide_path_of(const char *path);
void wide_add(struct buffer *out, const wchar_t *text, size_t count);
/* Without that prefix. */
void wide_add_path(struct buffer *out, const wchar_t *path);

/* Passes `ok` on, after setting errno from the last error if it is false. */
bool system_check(bool ok);
HANDLE handle_of(int fd);
/* Takes the handle over. -1, with errno, for an invalid one. */
int descriptor_of(HANDLE handle);
/* Others may read, write, rename and remove it meanwhile. Or INVALID_HANDLE_VALUE, with errno. */
HANDLE handle_open(const char *path, DWORD access, DWORD disposition, DWORD flags);

/* The handle that we were given for a standard stream, whatever its descriptor now is. */
HANDLE console_original(int fd);
/* Has the standard output streams take UTF-8 where they are consoles, until console_end. */
void console_begin(void);
void console_end(void);
/* A pipe that gives what standard input does, and can be waited for. Or -1. */
int console_pipe_of_input(void);
/* Takes `fd` over, and gives a pipe to it that never blocks. Call it once, and close that before
 * the end. */
int console_pipe_to(int fd);

/* `streams` are all that it inherits; with NULL, it gets what we got. False, with errno, on a
 * failure. */
bool process_start(char *const *words, const int streams[3], DWORD flags,
                   PROCESS_INFORMATION *process);

#endif
