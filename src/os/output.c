#include "os/output.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "os/file.h"

static bool create_draft(struct output *output, const char *path)
{
    char *copy = strdup(path);

    output->fd = copy ? file_create_new(path) : -1;
    if (output->fd < 0) {
        free(copy);
        return false;
    }
    output->draft_path = copy;
    return true;
}

static bool create_replacement(struct output *output)
{
    struct buffer draft = {0};

    if (file_is_folder(output->path)) {
        errno = EISDIR;
        return false;
    }
    /* Renaming would succeed over a file that its owner made read-only. */
    if (!file_is_writable(output->path) && errno != ENOENT)
        return false;
    buffer_add(&draft, output->path, (size_t)(text_base_name(output->path) - output->path));
    buffer_printf(&draft, ".kymoprof-%016" PRIx64, file_random_id());

    bool created = !draft.failed && create_draft(output, buffer_text(&draft));

    buffer_free(&draft);
    return created;
}

bool output_create(struct output *output, const char *path, bool overwrite, struct error *err)
{
    *output = (struct output){.fd = -1, .path = strdup(path)};
    if (!output->path)
        return error_no_memory(err);
    if (output_is_stream(path))
        output->fd = output_open_stream(path);
    else if (!create_draft(output, path) && errno == EEXIST && overwrite)
        create_replacement(output);
    if (output->fd >= 0)
        return true;

    int cause = errno;

    if (cause == EEXIST && !file_is_folder(path)) {
        error_set(err, "%s exists; add -f to replace it, or choose another name with -o", path);
    } else {
        errno = cause;
        error_from_errno(err, "cannot create %s", path);
        error_append(err, cause == ENOENT ? "; create its folder, or choose another with -o"
                                          : "; choose a writable place with -o");
    }
    output_free(output);
    errno = cause;
    return false;
}

bool output_create_successor(struct output *output, const char *path)
{
    *output = (struct output){.fd = -1, .path = strdup(path)};
    return output->path && create_replacement(output);
}

bool output_take_over(struct output *output, int fd)
{
    struct error ignored;

    return output_commit(output, &ignored) && dup2(output->fd, fd) >= 0;
}

bool output_commit(struct output *output, struct error *err)
{
    output_keep_if_interrupted();

    bool placed = !output->draft_path || strcmp(output->draft_path, output->path) == 0 ||
                  file_rename(output->draft_path, output->path);

    if (!placed)
        error_from_errno(err, "the data is in %s, because it cannot replace %s", output->draft_path,
                         output->path);
    free(output->draft_path);
    output->draft_path = NULL;
    return placed;
}

bool output_check_folder(const char *folder, struct error *err)
{
    size_t size = strlen(folder);

    /* With a closing slash, the system would follow the link. */
    while (size > 1 && strchr(PATH_SEPARATORS, folder[size - 1]))
        size--;

    char *name = strndup(folder, size);
    bool ok =
        name
            ? !file_is_link(name) || !file_is_planted(name) ||
                  error_set(
                      err,
                      "%s is another user's link, in a folder that others can write to; choose another name",
                      name)
            : error_no_memory(err);

    free(name);
    return ok;
}

void output_free(struct output *output)
{
    output_keep_if_interrupted();
    if (output->draft_path)
        file_remove(output->draft_path);
    free(output->draft_path);
    free(output->path);
    *output = (struct output){.fd = -1};
}
