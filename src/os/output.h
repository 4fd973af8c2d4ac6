/*
 * An output file. It gets its name only in output_commit, so nobody sees it half-written, and a
 * file that it replaces stays until then. Before the commit it is a "draft". A draft has no name,
 * and so vanishes however we exit. On a file system without unnamed files, a draft has a hidden
 * name.
 */
#ifndef KYMOPROF_OS_OUTPUT_H
#define KYMOPROF_OS_OUTPUT_H

#include "base/error.h"

struct output {
    int fd;           /* the caller closes it, and may do so before the commit */
    char *path;       /* where the file ends up */
    char *draft_path; /* its path until the commit; NULL for an unnamed file, device or pipe */
    bool is_unnamed, overwrites, is_live;
    int unnamed_fd; /* keeps an unnamed draft alive */
};

/* If it fails because the file exists, errno is EEXIST. */
bool output_create(struct output *output, const char *path, bool overwrite, struct error *err);
/*
 * Like output_create, for a recording's file, which is valid even while incomplete. If `path`
 * doesn't exist, the file gets that name at once. Otherwise the draft has a hidden name.
 */
bool output_create_live(struct output *output, const char *path, bool overwrite, struct error *err);
/*
 * Gives the draft its name. Fails with EEXIST if the name was taken meanwhile and may not be
 * overwritten. The draft is then kept, and can be committed under another name.
 */
bool output_commit(struct output *output, struct error *err);
/* Changes the file's final name. This function and the next two set errno on a failure. */
bool output_set_path(struct output *output, const char *path);
/* Creates a draft that will replace `path`. */
bool output_create_successor(struct output *output, const char *path);
/* Commits the draft, and makes `fd` refer to the new file. */
bool output_take_over(struct output *output, int fd);
/* Removes the file unless it was committed. */
void output_free(struct output *output);

static inline bool output_is_draft(const struct output *output)
{
    return output->is_unnamed || output->draft_path;
}

/* Fails if the folder to write in is a planted link (see file_is_planted). */
bool output_check_folder(const char *folder, struct error *err);

/*
 * Makes SIGINT, SIGTERM and SIGHUP remove `path`, until the output is committed or freed, or this
 * is called again. `path` may be NULL. Also ignores SIGXFSZ, so that a write beyond `ulimit -f`
 * fails with an error.
 */
void output_remove_if_interrupted(const char *path);
void output_keep_if_interrupted(void);

/*
 * Whether `path` is a device, a pipe or an inherited descriptor, such as standard output. Such a
 * path is written directly, without a draft. Returns false if file_is_planted(path).
 */
bool output_is_stream(const char *path);
int output_open_stream(const char *path);

#endif
