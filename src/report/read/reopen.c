/* Opens a report a second time, to see what was written since the first. */
#include "report/format/format.h"
#include "report/read/reader_internal.h"

/* Lists the files that `report` has, then any new ones, so that its sources keep their numbers. */
static bool list_files(const struct report *report, const char *path, struct path_list *files,
                       struct error *err)
{
    struct path_list found = {0};
    struct interner known = {0};
    size_t own_count = report->files.paths.count - (report->last_fd >= 0);
    bool ok = !file_is_folder(path) || path_list_add_folder(&found, path, REPORT_SUFFIX, err);

    for (size_t i = 0; ok && i < own_count + found.paths.count; i++) {
        const char *file =
            i < own_count ? report->files.paths.items[i] : found.paths.items[i - own_count];
        uint32_t number = interner_add(&known, file, strlen(file));

        ok = number ? number <= files->paths.count || path_list_add(files, file, err)
                    : error_no_memory(err);
    }
    interner_free(&known);
    path_list_free(&found);
    return ok;
}

struct report *report_reopen(const struct report *report, const char *path, uint64_t checked_bytes,
                             struct error *err)
{
    struct path_list files = {0};
    int fd = -1;

    if (list_files(report, path, &files, err) &&
        (report->last_fd < 0 || (fd = file_duplicate(report->last_fd)) >= 0 ||
         error_from_errno(err, "cannot open %s", path)))
        return report_open(path, &files, fd, checked_bytes, err);
    path_list_free(&files);
    return NULL;
}

uint64_t report_size_on_disk(const struct report *report, const char *path)
{
    struct path_list files = {0};
    struct error ignored; /* report_reopen will return the error */
    uint64_t size_bytes = 0;

    list_files(report, path, &files, &ignored);
    for (size_t i = 0; i < files.paths.count; i++)
        size_bytes += file_size_bytes(files.paths.items[i]);
    path_list_free(&files);
    return size_bytes;
}
