/* Converts between our UTF-8, descriptors and errno, and Windows' UTF-16, handles and errors. */
#ifndef KYMOPROF_OS_WINDOWS_SYSTEM_H
#define KYMOPROF_OS_WINDOWS_SYSTEM_H

#include <unistd.h>
#include <wchar.h>
#include <windows.h>

#include "base/buffer.h"

/* These two return text that the caller frees, or NULL with the cause in GetLastError(). */
wchar_t *wide_of(const char *text);
/* Makes the path absolute, and adds the prefix that lifts the limit of 260 characters. */
wchar_t *wide_path_of(const char *path);
void wide_add(struct buffer *out, const wchar_t *text, size_t count);
/* Adds a path without the prefix for long paths. */
void wide_add_path(struct buffer *out, const wchar_t *path);

/* Returns `ok`. If `ok` is false, sets errno from GetLastError(). */
bool system_check(bool ok);
HANDLE handle_of(int fd);
/* The descriptor owns the handle. Returns -1, with errno, for an invalid handle. */
int descriptor_of(HANDLE handle);
/* Opens a file that others may still read, write, rename and remove. Sets errno on a failure. */
HANDLE handle_open(const char *path, DWORD access, DWORD disposition, DWORD flags);

/* Returns the handle that a standard stream had at startup, even if `fd` was redirected since. */
HANDLE console_original(int fd);
/* Makes standard output and error accept UTF-8 if they are consoles, until console_end. */
void console_begin(void);
void console_end(void);
/* Returns a pipe that delivers standard input and can be polled; or -1. */
int console_pipe_of_input(void);
/*
 * Returns a non-blocking pipe whose contents go to `fd`, and takes ownership of `fd`. Call it only
 * once, and close the pipe before console_end.
 */
int console_pipe_to(int fd);

/*
 * Starts a program, which inherits only `streams` or, if that is NULL, the handles that we
 * inherited. Returns false, with errno, on a failure.
 */
bool process_start(char *const *words, const int streams[3], DWORD flags,
                   PROCESS_INFORMATION *process);

#endif
