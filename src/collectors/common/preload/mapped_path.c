#include "collectors/common/preload/state.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Returns the inode of `path` as the process sees it, or else as we see it; 0 if it is missing. */
static uint64_t inode_of(int pid, const char *path)
{
    char inside[PATH_MAX + 32];
    struct stat status;

    snprintf(inside, sizeof inside, "/proc/%d/%s/%s", pid, *path == '/' ? "root" : "cwd", path);
    return stat(inside, &status) == 0 || stat(path, &status) == 0 ? status.st_ino : 0;
}

void mapped_path_resolve(int pid, struct wire_mapping *mapping, char *path, size_t capacity)
{
    char link[80], found[PATH_MAX] = "";
    struct stat status;

    if (text_starts_with(path, "linux-vdso") || text_starts_with(path, "linux-gate"))
        snprintf(path, capacity, "[vdso]");
    if (!*path || *path == '[')
        return;
    snprintf(link, sizeof link, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start,
             mapping->start + mapping->size);

    bool is_mapped = readlink(link, found, sizeof found - 1) > 0;
    uint64_t named = inode_of(pid, path), mapped = is_mapped ? inode_of(pid, found) : 0;

    /* Another library may have been loaded at this address since the record was sent. */
    is_mapped &= !named || !mapped || named == mapped;
    if (is_mapped || realpath(path, found))
        snprintf(path, capacity, "%s", found);
    /* If the file was deleted, get its inode through map_files. That needs privileges. */
    if (is_mapped && !mapped && stat(link, &status) == 0)
        mapped = status.st_ino;
    if (mapping->build_id_bytes == 0)
        mapping->inode = is_mapped ? mapped : named;
}
