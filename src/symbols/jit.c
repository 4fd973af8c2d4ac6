#include "symbols/jit.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "base/shortage.h"
#include "base/text.h"
#include "os/file.h"

struct entry {
    struct interval code;
    size_t age; /* higher is newer */
};

struct entries {
    ARRAY(struct entry) all;
};

/* A line is "START SIZE NAME", in hexadecimal. */
static void add_line(struct jit_names *jit, struct entries *entries, char *line)
{
    struct interval code = {.start = strtoull(line, &line, 16)};

    code.end = code.start + strtoull(line, &line, 16);
    line += strspn(line, " \t");

    size_t size = strcspn(line, "\r\n");

    code.owner = size > 0 && code.end > code.start ? arena_copy(&jit->names, line, size) : NULL;
    if (code.owner)
        (void)ARRAY_PUSH(&entries->all, (struct entry){code, entries->all.count + 1});
}

static int compare_starts(const void *a, const void *b)
{
    return COMPARE(((const struct entry *)a)->code.start, ((const struct entry *)b)->code.start);
}

/*
 * Merges all entries into `jit->code` at once, as inserting them singly would be quadratic. Of two
 * entries that overlap, the older is dropped entirely.
 */
static void merge(struct jit_names *jit, struct entries *entries)
{
    size_t kept = 0;

    if (entries->all.count == 0 ||
        !ARRAY_RESERVE(&entries->all, entries->all.count + jit->code.sorted.count))
        return;

    struct entry *all = entries->all.items;

    for (size_t i = 0; i < jit->code.sorted.count; i++)
        all[entries->all.count++] = (struct entry){jit->code.sorted.items[i], 0};
    ARRAY_SORT(&entries->all, compare_starts);
    for (size_t i = 0; i < entries->all.count; i++) {
        if (kept == 0 || all[kept - 1].code.end <= all[i].code.start)
            all[kept++] = all[i];
        else if (all[i].age > all[kept - 1].age)
            all[kept - 1] = all[i];
    }
    jit->code.sorted.count = 0;
    for (size_t i = 0; i < kept; i++)
        intervals_put(&jit->code, all[i].code);
}

static void read_new_lines(struct jit_names *jit, FILE *file)
{
    struct entries entries = {0};
    char *line = NULL;
    size_t capacity = 0;
    ssize_t size;

    /* The JVM rewrites its whole map. So start again if the last line that we read has changed. */
    fseeko(file, (off_t)jit->last_line_offset, SEEK_SET);
    size = getline(&line, &capacity, file);
    if (size <= 0 || hash_bytes(line, (size_t)size) != jit->last_line_hash)
        jit->read_bytes = 0;
    fseeko(file, (off_t)jit->read_bytes, SEEK_SET);
    while ((size = getline(&line, &capacity, file)) > 0 && line[size - 1] == '\n') {
        jit->last_line_offset = jit->read_bytes;
        jit->last_line_hash = hash_bytes(line, (size_t)size);
        jit->read_bytes += (uint64_t)size;
        add_line(jit, &entries, line);
    }
    merge(jit, &entries);
    free(entries.all.items);
    free(line);
}

bool jit_names_refresh(struct jit_names *jit, const char *path, int64_t not_before_ns)
{
    uint64_t size_bytes;
    struct stat status = {0};
    int fd = file_open_trusted(path, jit->user, &size_bytes);
    /* A file from before `not_before_ns` was left by an earlier process with the same pid. */
    bool is_current = fd >= 0 && fstat(fd, &status) == 0 &&
                      status.st_mtim.tv_sec >= not_before_ns / NS_PER_SECOND - 1;
    uint64_t version = hash_pair(hash_bytes(&status.st_mtim, sizeof status.st_mtim),
                                 (uint64_t)status.st_size ^ status.st_ino << 32);
    FILE *file = is_current && version != jit->version ? shortage_check(fdopen(fd, "r")) : NULL;

    if (!file) {
        file_close(fd);
        return is_current;
    }
    jit->version = version;
    errno = 0;
    read_new_lines(jit, file);
    shortage_check_errno();
    fclose(file);
    return true;
}

void jit_names_free(struct jit_names *jit)
{
    intervals_free(&jit->code);
    arena_free(&jit->names);
    *jit = (struct jit_names){0};
}
