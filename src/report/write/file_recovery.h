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
    int fd;                       /* owned by the caller; dup2 points it at each new copy */
    char *folder, *wanted_path;   /* absolute */
    char *path;                   /* where the report is, or last was */
    struct file_identity earlier; /* the existing file that the report will replace, with -f */
    struct file_identity left;    /* the file that file_recovery_leave_file last abandoned */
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
 * If the report was deleted, restores it once its folder has stopped changing. Call this often. A
 * report that was only moved stays where it is, unless `needs_name`.
 */
void file_recovery_poll(struct file_recovery *recovery, const struct disk_space *space,
                        bool needs_name);
/*
 * Abandons the current file, to which the target has written. `fd` then refers to an unnamed file,
 * which starts with a copy of the first `kept_bytes`.
 */
bool file_recovery_leave_file(struct file_recovery *recovery, uint64_t kept_bytes);
/* Restores a deleted report now, in TMPDIR if need be. Call this after the target has ended. */
bool file_recovery_finish(struct file_recovery *recovery);
/* Copies the report to TMPDIR and points `fd` there. Fails unless TMPDIR has ample room. */
bool file_recovery_move_to_temporary(struct file_recovery *recovery);
void file_recovery_free(struct file_recovery *recovery);

#endif
