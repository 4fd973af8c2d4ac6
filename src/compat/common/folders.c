/* Creates the folders for results, and removes them again if the recording never starts. */
#include "compat/common/files.h"

#include <errno.h>

#include "base/text.h"
#include "os/output.h"

bool folders_create(struct path_list *created, const char *folder, struct error *err)
{
    struct buffer path = {0};
    int cause = EEXIST;
    bool ok = true;

    for (size_t size = 1; ok && size <= strlen(folder); size++) {
        if (folder[size] && !strchr(PATH_SEPARATORS, folder[size]))
            continue;
        path.size = 0;
        buffer_add(&path, folder, size);
        if (file_create_folder(buffer_text(&path))) {
            char *real = file_real_path(buffer_text(&path)); /* stays valid after a chdir */

            ok = !real || path_list_add(created, real, err);
            free(real);
        } else if (errno != ENOENT || cause == EEXIST) { /* prefer a parent's error to ENOENT */
            cause = errno;
        }
    }
    /* Creating a parent such as "C:" or "//server" fails harmlessly, so check only the result. */
    if (ok && !file_is_folder(folder)) {
        errno = cause;
        ok = error_from_errno(err, "cannot create the folder %s", folder);
    }
    buffer_free(&path);
    return ok && output_check_folder(folder, err);
}

void folders_remove_empty(struct path_list *created)
{
    for (size_t i = created->paths.count; i-- > 0;)
        file_remove_folder(created->paths.items[i]);
    path_list_free(created);
}

bool folder_is_empty(const char *path)
{
    struct path_list entries = {0};
    struct error ignored;
    bool is_empty = path_list_add_folder(&entries, path, "", &ignored) && entries.paths.count == 0;

    path_list_free(&entries);
    return is_empty;
}
