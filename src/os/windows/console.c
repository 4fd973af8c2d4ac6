/*
 * A console uses UTF-16, so a thread converts between the console and a pipe. Setting the code page
 * instead would also affect the target, and the user's shell if we were killed.
 */
#include <fcntl.h>

#include "base/array.h"
#include "os/file.h"
#include "os/windows/system.h"

enum { STEP_BYTES = 4096, LAST_OUTPUT_MS = 5000, END_OF_INPUT = 0x1a };

static HANDLE originals[3], consoles[3], writer, copier;

HANDLE console_original(int fd)
{
    return originals[fd];
}

int console_is_at(int fd)
{
    return fd >= 0 && fd <= STDERR_FILENO && consoles[fd];
}

/* Returns the size without any incomplete character at the end. */
static size_t whole_characters(const unsigned char *bytes, size_t size)
{
    for (size_t back = 1; back <= MIN(size, 3); back++) {
        unsigned char byte = bytes[size - back];

        if (byte >= 0xc0)
            return back < (byte >= 0xf0 ? 4u : byte >= 0xe0 ? 3u : 2u) ? size - back : size;
    }
    return size;
}

static DWORD WINAPI write_to_console(void *pipe)
{
    HANDLE console = consoles[STDOUT_FILENO] ? consoles[STDOUT_FILENO] : consoles[STDERR_FILENO];
    unsigned char bytes[STEP_BYTES];
    wchar_t wide[STEP_BYTES];
    size_t held = 0;

    for (DWORD got; ReadFile(pipe, bytes + held, (DWORD)(sizeof bytes - held), &got, NULL);) {
        size_t size = whole_characters(bytes, held += got);
        int count =
            size ? MultiByteToWideChar(CP_UTF8, 0, (char *)bytes, (int)size, wide, COUNT_OF(wide))
                 : 0;

        WriteConsoleW(console, wide, (DWORD)count, &got, NULL);
        memmove(bytes, bytes + size, held -= size);
    }
    return 0;
}

void console_begin(void)
{
    HANDLE self = GetCurrentProcess(), reading, writing;
    DWORD mode;

    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        originals[fd] = handle_of(fd);
        _setmode(fd, _O_BINARY);
        if (GetConsoleMode(originals[fd], &mode) &&
            DuplicateHandle(self, originals[fd], self, &consoles[fd], 0, TRUE,
                            DUPLICATE_SAME_ACCESS))
            originals[fd] = consoles[fd];
    }
    if ((!consoles[STDOUT_FILENO] && !consoles[STDERR_FILENO]) ||
        !CreatePipe(&reading, &writing, NULL, 0) ||
        !(writer = CreateThread(NULL, 0, write_to_console, reading, 0, NULL)))
        return;

    int pipe = descriptor_of(writing);

    /* Both streams share one pipe, so that their output stays in order. */
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        if (consoles[fd] && dup2(pipe, fd) == 0)
            SetHandleInformation(handle_of(fd), HANDLE_FLAG_INHERIT, 0);
    }
    file_close(pipe);
}

void console_end(void)
{
    if (copier)
        WaitForSingleObject(copier, INFINITE);
    for (int fd = STDOUT_FILENO; writer && fd <= STDERR_FILENO; fd++) {
        if (consoles[fd])
            close(fd);
    }
    if (writer)
        WaitForSingleObject(writer, LAST_OUTPUT_MS);
}

/* From a console, CRLF becomes LF, and a line that starts with Ctrl-Z ends the input. */
static bool read_input(struct buffer *text)
{
    wchar_t wide[STEP_BYTES];
    DWORD count = 0;

    if (!consoles[STDIN_FILENO]) {
        ptrdiff_t size = buffer_reserve(text, sizeof wide)
                             ? file_read_some(STDIN_FILENO, text->bytes, sizeof wide)
                             : 0;

        text->size = (size_t)MAX(size, 0);
        return size > 0;
    }
    if (!ReadConsoleW(consoles[STDIN_FILENO], wide, COUNT_OF(wide), &count, NULL) ||
        (count > 0 && wide[0] == END_OF_INPUT))
        return false;
    if (count >= 2 && wide[count - 2] == L'\r')
        wide[--count - 1] = L'\n';
    wide_add(text, wide, count);
    return true;
}

static DWORD WINAPI copy_input(void *descriptor)
{
    int fd = (int)(intptr_t)descriptor;
    struct buffer text = {0};

    while (read_input(&text) && file_write_all(fd, text.bytes, text.size))
        text.size = 0;
    file_close(fd);
    buffer_free(&text);
    return 0;
}

int console_pipe_of_input(void)
{
    int ends[2];

    if (!file_make_pipe(ends))
        return -1;

    HANDLE thread = CreateThread(NULL, 0, copy_input, (void *)(intptr_t)ends[1], 0, NULL);

    if (thread)
        CloseHandle(thread);
    else
        file_close(ends[1]);
    return ends[0];
}

static DWORD WINAPI copy_output(void *descriptors)
{
    const int *fds = descriptors;
    char bytes[16 * STEP_BYTES];

    for (ptrdiff_t size; (size = file_read_some(fds[0], bytes, sizeof bytes)) > 0 &&
                         file_write_all(fds[1], bytes, (size_t)size);)
        continue;
    file_close(fds[0]);
    file_close(fds[1]);
    return 0;
}

int console_pipe_to(int fd)
{
    static int fds[2];
    int ends[2];

    if (!file_make_pipe(ends))
        return fd;
    fds[0] = ends[0];
    fds[1] = fd;
    file_never_block(ends[1]);
    return (copier = CreateThread(NULL, 0, copy_output, fds, 0, NULL)) ? ends[1] : fd;
}
