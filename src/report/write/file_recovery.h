/*
 * Keeps a growing report under its name, in a folder that the recorded program may clean out.
 *
 * The open descriptor keeps a deleted report alive. A deleted file can't be linked again, so it is
 * copied. While the program runs we create no folder for the copy, because the program's own mkdir
 * would then fail. Nor do we add to a folder that `rm -r` may be removing. A file that belongs to
 * the program is never replaced: the report then gets "-recovered" in its name.
 */
#ifndef KYMOPROF_REPORT_WRITE_FILE_RECOVERY_H
#define KYMOPROF_REPORT_WRITE_FILE_RECOVERY_H

#include "os/file.h"
#include "report/write/disk_space.h"

struct file_recovery {
    int fd;                       /* owned by the caller; redirected to each new copy */
    char *folder, *wanted_path;   /* absolute */
    char *path;                   /* where the report is, or last was */
    struct file_identity earlier; /* the file that -f is about to replace */
    struct file_identity left;    /* the last file that we left to the program */
    /* Set if `folder` is the working directory or its ancestor, and so unlikely to be removed. */
    bool is_in_working_folder;
    bool was_put_back;
    /* These track the folder while the report is missing, to tell when it has settled. */
    int64_t look_due_ns, settled_since_ns, folder_written_ns;
    size_t entry_count;
};

/* All these functions set errno when they fail. Call file_recovery_free even if this one fails. */
bool file_recovery_begin(struct file_recovery *recovery, int fd, const char *path);
bool file_recovery_is_in_place(const struct file_recovery *recovery);
/*
 * Puts a deleted report back once that is harmless. Call this often. A report that was only moved
 * stays where it is, unless `needs_name`.
 */
void file_recovery_poll(struct file_recovery *recovery, const struct disk_space *space,
                        bool needs_name);
/*
 * Leaves the current file to the program. Continues in an unnamed file, which starts with a copy of
 * the first `kept_bytes`.
 */
bool file_recovery_leave_file(struct file_recovery *recovery, uint64_t kept_bytes);
/* Puts the report back at once, in TMPDIR if need be. Call this after the program has ended. */
bool file_recovery_finish(struct file_recovery *recovery);
/* Continues in a copy in TMPDIR, if TMPDIR has ample room. */
bool file_recovery_move_to_temporary(struct file_recovery *recovery);
void file_recovery_free(struct file_recovery *recovery);

#endif
