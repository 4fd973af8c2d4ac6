#include "symbols/jit.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "os/file.h"

/* A line is "START SIZE NAME", in hexadecimal. */
static void add_line(struct jit_names *jit, char *line)
{
    struct interval code = {.start = strtoull(line, &line, 16)};

    code.end = code.start + strtoull(line, &line, 16);
    line += strspn(line, " \t");

    size_t size = strcspn(line, "\r\n");

    code.owner = size > 0 ? arena_copy(&jit->names, line, size) : NULL;
    if (code.owner)
        intervals_put(&jit->code, code);
}

bool jit_names_refresh(struct jit_names *jit, const char *path, int64_t not_before_ns)
{
    uint64_t size_bytes;
    struct stat status;
    int fd = file_open_regular(path, &size_bytes);
    /* An older file was left by an earlier process with the same pid. */
    bool is_current = fd >= 0 && fstat(fd, &status) == 0 &&
                      status.st_mtim.tv_sec >= not_before_ns / NS_PER_SECOND - 1;
    FILE *file = is_current && size_bytes != jit->read_bytes ? fdopen(fd, "r") : NULL;
    char *line = NULL;
    size_t capacity = 0;

    if (!file) {
        file_close(fd);
        return is_current;
    }
    if (size_bytes < jit->read_bytes)
        jit->read_bytes = 0; /* rewritten, as the JVM does */
    fseeko(file, (off_t)jit->read_bytes, SEEK_SET);
    for (ssize_t size; (size = getline(&line, &capacity, file)) > 0 && line[size - 1] == '\n';) {
        add_line(jit, line);
        jit->read_bytes += (uint64_t)size;
    }
    free(line);
    fclose(file);
    return true;
}

void jit_names_free(struct jit_names *jit)
{
    intervals_free(&jit->code);
    arena_free(&jit->names);
    *jit = (struct jit_names){0};
}
