#include "report/write/file_recovery.h"

#include <errno.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/output.h"

#define LOOK_NS (250 * NS_PER_MS)
/* How long a folder must stay unchanged before we trust that no `rm -r` is still removing it. */
#define EMPTY_FOLDER_SETTLES_NS (500 * NS_PER_MS)
#define FOLDER_SETTLES_NS (2 * NS_PER_SECOND)
#define UNCOUNTED_FOLDER_SETTLES_NS (60 * NS_PER_SECOND)

enum {
    COPY_BYTES = 256 << 10,
    MOST_COUNTED_ENTRIES = 2048,
    MOST_NAMES = 1000,
};

/* Returns folder/name. `number` 1 turns a.kymo into a-recovered.kymo, 2 into a-recovered-2.kymo. */
static char *join(const char *folder, const char *name, int number)
{
    const char *dot = number > 0 ? strrchr(name, '.') : NULL;
    size_t stem_size = dot ? (size_t)(dot - name) : strlen(name);
    struct buffer path = {0};

    buffer_printf(&path, "%s%.*s%.*s%s", folder, *text_base_name(folder) ? 1 : 0, PATH_SEPARATORS,
                  (int)stem_size, name, number > 0 ? "-recovered" : "");
    if (number > 1)
        buffer_printf(&path, "-%d", number);
    buffer_add(&path, name + stem_size, strlen(name + stem_size) + 1);
    if (path.failed) {
        buffer_free(&path);
        errno = ENOMEM;
    }
    return path.bytes;
}

static bool holds_working_folder(const char *folder)
{
    char *working = file_real_path(".");
    size_t size = strlen(folder);
    bool holds = working && text_starts_with(working, folder) &&
                 (!*text_base_name(folder) || strchr(PATH_SEPARATORS, working[size]));

    free(working);
    return holds;
}

bool file_recovery_begin(struct file_recovery *recovery, int fd, const char *path)
{
    const char *name = text_base_name(path);
    struct buffer folder = {0};

    buffer_printf(&folder, "%.*s.", (int)(name - path), path);
    errno = ENOMEM;
    *recovery =
        (struct file_recovery){fd, folder.failed ? NULL : file_real_path(buffer_text(&folder))};
    buffer_free(&folder);
    if (!recovery->folder || !(recovery->wanted_path = join(recovery->folder, name, 0)) ||
        !(recovery->path = strdup(recovery->wanted_path)))
        return false;
    recovery->is_in_working_folder = holds_working_folder(recovery->folder);
    if (!file_recovery_is_in_place(recovery))
        recovery->earlier = file_identity_at(path);
    return true;
}

bool file_recovery_is_in_place(const struct file_recovery *recovery)
{
    return file_identity_equals(file_identity_of(recovery->fd), file_identity_at(recovery->path));
}

static bool copy(int from, int to, uint64_t size_bytes)
{
    char *bytes = malloc(COPY_BYTES);
    bool ok = bytes != NULL;

    for (uint64_t offset = 0; ok && offset < size_bytes; offset += COPY_BYTES) {
        size_t step = (size_t)MIN(size_bytes - offset, COPY_BYTES);

        ok = file_read_at(from, offset, bytes, step) && file_write_all(to, bytes, step);
    }
    free(bytes);
    return ok;
}

/* Counts the entries under a folder, recursively, up to MOST_COUNTED_ENTRIES. */
static size_t count_entries(const char *top)
{
    struct path_list folders = {0};
    struct error ignored;
    size_t count = 0;

    path_list_add(&folders, top, &ignored);
    for (size_t next = 0; next < folders.paths.count && count < MOST_COUNTED_ENTRIES; next++) {
        struct path_list names = {0};

        file_list_names(folders.paths.items[next], &names);
        for (size_t i = 0; i < names.paths.count && count < MOST_COUNTED_ENTRIES; i++) {
            const char *name = names.paths.items[i];

            if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
                continue;

            char *path = join(folders.paths.items[next], name, 0);

            count++;
            if (path && file_is_folder(path) && !file_is_link(path))
                path_list_add(&folders, path, &ignored);
            free(path);
        }
        path_list_free(&names);
    }
    path_list_free(&folders);
    return count;
}

static size_t count_entries_at_risk(const struct file_recovery *recovery)
{
    return recovery->is_in_working_folder ? 0 : count_entries(recovery->folder);
}

static char *find_free_path(const char *folder, const char *name)
{
    for (int number = 0; number < MOST_NAMES; number++) {
        char *path = join(folder, name, number);

        if (!path || !file_exists(path))
            return path;
        free(path);
    }
    errno = EEXIST;
    return NULL;
}

/* A copy must take less than half of TMPDIR's free space, as TMPDIR is shared and may be in RAM. */
static bool would_take_most_space(int fd, uint64_t size_bytes)
{
    struct file_space disk;

    errno = ENOSPC;
    return file_space_of(fd, &disk) && size_bytes >= disk.free_bytes / 2;
}

static bool put_back(struct file_recovery *recovery, const char *folder, bool is_last)
{
    uint64_t size_bytes = file_size_of(recovery->fd);
    char *path = find_free_path(folder, text_base_name(recovery->wanted_path));
    struct output output = {.fd = -1};
    struct error ignored;
    /* Count the entries again after copying, as the program may have begun to remove the folder. */
    bool ok = path && output_create(&output, path, false, &ignored) &&
              (folder == recovery->folder || !would_take_most_space(output.fd, size_bytes)) &&
              copy(recovery->fd, output.fd, size_bytes) &&
              (is_last || count_entries_at_risk(recovery) >= recovery->entry_count) &&
              output_take_over(&output, recovery->fd);
    int cause = errno;

    file_close(output.fd);
    output_free(&output);
    free(ok ? recovery->path : path);
    if (ok)
        recovery->path = path;
    recovery->was_put_back |= ok;
    errno = cause;
    return ok;
}

/* Whether the folder has stopped changing. Adding a file during `rm -r` would make rm fail. */
static bool has_folder_settled(struct file_recovery *recovery, int64_t now_ns)
{
    int64_t written_ns = file_is_folder(recovery->folder) ? file_written_ns(recovery->folder) : -1;
    size_t count = count_entries_at_risk(recovery);

    if (!recovery->settled_since_ns || written_ns < 0 || count < recovery->entry_count ||
        (written_ns != recovery->folder_written_ns && !recovery->is_in_working_folder))
        recovery->settled_since_ns = now_ns;
    recovery->folder_written_ns = written_ns;
    recovery->entry_count = count;
    return now_ns - recovery->settled_since_ns >= (count == 0 ? EMPTY_FOLDER_SETTLES_NS
                                                   : count < MOST_COUNTED_ENTRIES
                                                       ? FOLDER_SETTLES_NS
                                                       : UNCOUNTED_FOLDER_SETTLES_NS);
}

static bool is_missing(const struct file_recovery *recovery, bool needs_name)
{
    struct file_identity own = file_identity_of(recovery->fd);

    if (!own.exists || (own.has_name && !needs_name))
        return false;

    struct file_identity named = file_identity_at(recovery->path);

    /* A report under its temporary name isn't missing: it will be renamed over `earlier`. */
    return !file_identity_equals(own, named) &&
           !(own.has_name && file_identity_equals(recovery->earlier, named));
}

void file_recovery_poll(struct file_recovery *recovery, const struct disk_space *space,
                        bool needs_name)
{
    int64_t now_ns = clock_monotonic_ns();

    if (now_ns < recovery->look_due_ns)
        return;
    if (!is_missing(recovery, needs_name)) {
        recovery->settled_since_ns = 0;
    } else if (has_folder_settled(recovery, now_ns) &&
               disk_space_has_room(space, recovery->fd, file_size_of(recovery->fd))) {
        recovery->settled_since_ns = 0;
        /* After a failure, wait 20 times as long as the copy took, to limit wasted work. */
        if (!put_back(recovery, recovery->folder, false))
            recovery->look_due_ns =
                clock_monotonic_ns() + FOLDER_SETTLES_NS + 20 * (clock_monotonic_ns() - now_ns);
    }
    recovery->look_due_ns = MAX(recovery->look_due_ns, now_ns + LOOK_NS);
}

bool file_recovery_leave_file(struct file_recovery *recovery, uint64_t kept_bytes)
{
    char *unused_path = find_free_path(recovery->folder, ".kymoprof-draft");
    int fd = unused_path ? file_create_unnamed(unused_path) : -1;

    free(unused_path);
    if (fd < 0)
        fd = file_create_temporary(NULL);
    recovery->left = file_identity_of(recovery->fd);

    bool ok = fd >= 0 && copy(recovery->fd, fd, kept_bytes) && dup2(fd, recovery->fd) >= 0;

    file_close(fd);
    return ok;
}

static void create_folders(char *folder)
{
    for (char *end = folder + 1; end[-1]; end++) {
        char separator = *end;

        if (!strchr(PATH_SEPARATORS, separator))
            continue;
        *end = '\0';
        file_create_folder(folder);
        *end = separator;
    }
}

/* Renames the report to `wanted_path`, if nothing is there, or only the file `left` with size 0. */
static void take_wanted_name(struct file_recovery *recovery)
{
    const char *wanted = recovery->wanted_path;
    bool is_emptied = file_identity_equals(recovery->left, file_identity_at(wanted)) &&
                      file_size_bytes(wanted) == 0;
    char *path = strcmp(recovery->path, wanted) != 0 ? strdup(wanted) : NULL;
    bool is_renamed = path && (is_emptied ? file_rename : file_rename_to_new)(recovery->path, path);

    free(is_renamed ? recovery->path : path);
    if (is_renamed)
        recovery->path = path;
}

bool file_recovery_move_to_temporary(struct file_recovery *recovery)
{
    return put_back(recovery, file_temporary_folder(), true);
}

bool file_recovery_finish(struct file_recovery *recovery)
{
    if (is_missing(recovery, true)) {
        create_folders(recovery->folder);
        if (!put_back(recovery, recovery->folder, true))
            return file_recovery_move_to_temporary(recovery);
    }
    take_wanted_name(recovery);
    return true;
}

void file_recovery_free(struct file_recovery *recovery)
{
    free(recovery->folder);
    free(recovery->wanted_path);
    free(recovery->path);
}
