#ifndef KYMOPROF_OS_FILE_H
#define KYMOPROF_OS_FILE_H

#include <stdint.h>

#include "base/array.h"
#include "base/buffer.h"

/* Unless they take an error, these leave the cause of a failure in errno. */

/* Opens a regular file to read; never blocks on a pipe or touches a device. Or -1. */
int file_open_regular(const char *path, uint64_t *size_bytes);
bool file_read_at(int fd, uint64_t offset, void *bytes, size_t size);
bool file_write_all(int fd, const void *bytes, size_t size);
void file_close(int fd);
/* Replaces the contents of `out`. For small files, and those whose size is unknown. */
bool file_read_whole(const char *path, struct buffer *out);
bool file_read_integer(const char *path, int64_t *value);
bool file_is_folder(const char *path);
uint64_t file_random_id(void);

struct path_list {
    ARRAY(char *) paths;
};

/* Adds the files in `folder` whose names end in `suffix`, in natural order. */
bool path_list_add_folder(struct path_list *list, const char *folder, const char *suffix,
                          bool recursive, struct error *err);
bool path_list_add(struct path_list *list, const char *path, struct error *err);
void path_list_free(struct path_list *list);

#endif
