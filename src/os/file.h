#ifndef KYMOPROF_OS_FILE_H
#define KYMOPROF_OS_FILE_H

#include <stdint.h>

#include "base/array.h"
#include "base/buffer.h"

/*
 * Files and folders. Functions without a `struct error` leave the cause of a failure in errno.
 * Functions that return a descriptor return -1 on a failure. For "planted", see file_is_planted.
 */

/* Opens a regular file to read. It never blocks on a pipe or opens a device. */
int file_open_regular(const char *path, uint64_t *size_bytes);
/* Like file_open_regular, but the file and any link to it must belong to us, root or `user`. */
int file_open_trusted(const char *path, int64_t user, uint64_t *size_bytes);
/* Opens a regular file or a pipe to read from start to end. "-" is standard input. */
int file_open_stream(const char *path);
int file_open_any(const char *path);
/* Opens the null device. */
int file_open_discard(void);
/* Opens a file that several processes can append to. Fails if file_is_planted(path). */
int file_open_log(const char *path);
/* These two create a private file or folder. They fail with EEXIST if the name is taken. */
int file_create_new(const char *path);
bool file_create_folder(const char *path);
/*
 * Creates a file that vanishes when it is closed or we are killed, in the folder of `unused_path`.
 * On Windows it shows as `unused_path` until then. Fails if the file system has no unnamed files.
 */
int file_create_unnamed(const char *unused_path);
/* Gives an unnamed file a lasting name. Fails with EEXIST if the name is taken. */
bool file_name_unnamed(int fd, const char *path);
/* Changes our working folder, which the programs that we start inherit. */
bool file_enter_folder(const char *path);
/* Returns a duplicate of the standard stream `fd`, and points `fd` at the null device. */
int file_take_standard(int fd);
/* Returns 0 at the end of the file, and -1 on a failure. */
ptrdiff_t file_read_some(int fd, void *bytes, size_t size);
bool file_read_at(int fd, uint64_t offset, void *bytes, size_t size);
ptrdiff_t file_write_some(int fd, const void *bytes, size_t size);
bool file_write_all(int fd, const void *bytes, size_t size);
/* Leaves the file's position undefined. */
bool file_write_at(int fd, uint64_t offset, const void *bytes, size_t size);
int file_duplicate(int fd);
/* ends[0] is for reading. Programs that we start inherit neither end. */
bool file_make_pipe(int ends[2]);
void file_never_block(int fd);
/* Waits until `fd` is readable or at its end. A negative timeout means no limit. */
bool file_await(int fd, int timeout_ms);
void file_close(int fd);
/* Reads a file into `out`, replacing its contents. Meant for small files, and those in /proc. */
bool file_read_whole(const char *path, struct buffer *out);
bool file_read_integer(const char *path, int64_t *value);
/* Also true for a dangling link. */
bool file_exists(const char *path);
bool file_is_folder(const char *path);
bool file_is_link(const char *path);
/*
 * Returns true if another user may have placed this path to trap us: the path belongs to another
 * user or is a hard link, and others can write to its folder. Root's files count as our own.
 */
bool file_is_planted(const char *path);
/* Adds the link's target to `out`. */
bool file_read_link(const char *path, struct buffer *out);
bool file_is_readable(const char *path);
bool file_is_writable(const char *path);
/* Adds the path in a form that SQLite can't mistake for ":memory:" or a URI. */
void file_add_unambiguous_path(struct buffer *out, const char *path);
/* Returns an absolute path without links, which the caller frees; or NULL. */
char *file_real_path(const char *path);
/* Whether both paths lead to one file. `path` may be "-" for standard input. */
bool file_is_same(const char *path, const char *other);
/* These two return 0 for anything but a regular file. */
uint64_t file_size_bytes(const char *path);
uint64_t file_size_of(int fd);
/* Returns when the file was last written, in ns since 1970; -1 if there is no such file. */
int64_t file_written_ns(const char *path);

/* Identifies a file, whatever its path. All fields are zero if there is no file. */
struct file_identity {
    uint64_t device, number;
    bool exists, has_name;
};

/* Returns a zeroed identity unless `fd` is a regular file. */
struct file_identity file_identity_of(int fd);
/* Does not follow a symbolic link. */
struct file_identity file_identity_at(const char *path);

static inline bool file_identity_equals(struct file_identity a, struct file_identity b)
{
    return a.exists && b.exists && a.device == b.device && a.number == b.number;
}

/* The space on the disk that a file is on. A quota may allow less. */
struct file_space {
    uint64_t total_bytes, free_bytes;
};

bool file_space_of(int fd, struct file_space *space);
/* Whether an errno value stands for a full disk or quota. */
bool file_is_lack_of_space(int cause);

/* The bytes are random enough for a cryptographic key. */
bool file_random_bytes(void *bytes, size_t size);
/* Never fails, but may be predictable. */
uint64_t file_random_id(void);

/*
 * Creates a private file in TMPDIR. If `path` is NULL, the file vanishes when it is closed.
 * Otherwise `path` gets the file's name, and the caller must remove the file.
 */
int file_create_temporary(struct buffer *path);
const char *file_temporary_folder(void);
/* Sets `err` from errno, for a failure of a temporary file. Returns false. */
bool file_temporary_failed(struct error *err);
bool file_truncate(int fd, uint64_t size_bytes);
/* Replaces `to`, even while that file is open. */
bool file_rename(const char *from, const char *to);
/* Fails with EEXIST if `to` exists. */
bool file_rename_to_new(const char *from, const char *to);
void file_remove(const char *path);
/* Removes the folder only if it is empty. */
void file_remove_folder(const char *path);

/* Opens an existing path to write, unless file_is_planted(path). `flags` are as for open. */
int file_open_unless_planted(const char *path, int flags);

struct path_list {
    ARRAY(char *) paths;
};

/* Adds the names in a folder, in no order. */
bool file_list_names(const char *folder, struct path_list *names);
/* Adds the paths in `folder` that end in `suffix` and are not hidden, in natural order. */
bool path_list_add_folder(struct path_list *list, const char *folder, const char *suffix,
                          struct error *err);
bool path_list_add(struct path_list *list, const char *path, struct error *err);
void path_list_free(struct path_list *list);

#endif
