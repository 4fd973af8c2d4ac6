#include "agent/preload/maps_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/descriptors.h"
#include "agent/preload/memory.h"

/* Holds any line: a path is at most 4,096 bytes, and a newline in it takes four. */
static char text[20 << 10];

/* Also steps over the separator that follows. */
static uint64_t take_number(const char **next, unsigned base)
{
    uint64_t number = 0;

    for (; (**next >= '0' && **next <= '9') || (**next >= 'a' && **next <= 'f'); ++*next)
        number = number * base + (uint64_t)(**next <= '9' ? **next - '0' : **next - 'a' + 10);
    *next += **next != '\0';
    return number;
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE PATH" */
static struct maps_line parse(const char *next)
{
    struct maps_line line = {.wire.start = take_number(&next, 16)};

    line.wire.size = take_number(&next, 16) - line.wire.start;
    line.is_code = strnlen(next, 5) == 5 && next[2] == 'x';
    next += strnlen(next, 5);
    line.wire.file_offset = take_number(&next, 16);
    take_number(&next, 16);
    take_number(&next, 16);
    line.wire.inode = take_number(&next, 10);
    line.path = next + strspn(next, " ");
    return line;
}

static bool read_file(const char *path, void (*visit)(const struct maps_line *line))
{
    int fd = descriptor_open(path, O_RDONLY);
    size_t kept = 0;
    long size;
    bool has_lines = false;

    if (fd < 0)
        return false;
    while ((size = syscall(SYS_read, fd, text + kept, sizeof text - kept)) > 0 ||
           (size < 0 && errno == EINTR)) {
        char *start = text, *end = text + kept + (size > 0 ? size : 0);

        for (char *next = start; next < end; next++) {
            if (*next != '\n')
                continue;
            *next = '\0';

            struct maps_line line = parse(start);

            visit(&line);
            has_lines = true;
            start = next + 1;
        }
        kept = (size_t)(end - start);
        memory_copy_unseen(text, start, kept);
    }
    syscall(SYS_close, fd);
    return has_lines && size == 0 && kept == 0;
}

/* The first is empty once the first thread has ended; but it is the one that emulators keep true.
 */
bool maps_file_read(void (*visit)(const struct maps_line *line))
{
    return read_file("/proc/self/maps", visit) || read_file("/proc/thread-self/maps", visit);
}
