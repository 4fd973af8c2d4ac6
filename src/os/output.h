/*
 * A file being created. An existing one is refused, or with `overwrite` kept until output_commit,
 * so that work which never starts destroys nothing.
 */
#ifndef KYMOPROF_OS_OUTPUT_H
#define KYMOPROF_OS_OUTPUT_H

#include "base/error.h"

struct output {
    int fd;           /* the caller closes it */
    char *path;       /* where the file ends up */
    char *draft_path; /* where it is until committed; NULL for a device or pipe */
};

/* On failure errno is EEXIST if the file's being there was the reason. */
bool output_create(struct output *output, const char *path, bool overwrite, struct error *err);
bool output_commit(struct output *output, struct error *err);
/* A hidden file beside `path`, to take its place later. These two leave the cause in errno. */
bool output_create_successor(struct output *output, const char *path);
/* Commits it, and makes `fd` one more descriptor for it. */
bool output_take_over(struct output *output, int fd);
/* Removes the file unless it was committed. */
void output_free(struct output *output);

/* False, with a message, where the name of a folder to write in is a planted link. */
bool output_check_folder(const char *folder, struct error *err);

/*
 * Has Ctrl-C and other signals to end remove this file, until it is committed or freed, or this is
 * called again. It may be NULL. A limit on file size also becomes an error, in place of a signal.
 */
void output_remove_if_interrupted(const char *path);
void output_keep_if_interrupted(void);

/* Whether `path` is standard output, a device or a pipe, which is written as it is unless planted.
 */
bool output_is_stream(const char *path);
int output_open_stream(const char *path);

#endif
