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

/* Returns a random hidden name in the folder of `path`. The caller frees it. */
static char *make_hidden_name(const char *path)
{
    struct buffer name = {0};

    buffer_add(&name, path, (size_t)(text_base_name(path) - path));
    buffer_printf(&name, ".kymoprof-%016" PRIx64, file_random_id());
    buffer_add(&name, "", 1);
    if (!name.failed)
        return name.bytes;
    buffer_free(&name);
    errno = ENOMEM;
    return NULL;
}

static bool create_unnamed(struct output *output, const char *hidden_name)
{
    output->unnamed_fd = file_create_unnamed(hidden_name);
    output->fd = output->unnamed_fd >= 0 ? file_duplicate(output->unnamed_fd) : -1;
    output->is_unnamed = output->fd >= 0;
    if (!output->is_unnamed)
        file_close(output->unnamed_fd);
    return output->is_unnamed;
}

static bool may_take_name(const struct output *output)
{
    if (!file_exists(output->path))
        return errno == ENOENT && *text_base_name(output->path);
    if (!output->overwrites || file_is_folder(output->path)) {
        errno = output->overwrites ? EISDIR : EEXIST;
        return false;
    }
    /* Refuse a read-only file here, because rename would replace it regardless. */
    return file_is_writable(output->path) || errno == ENOENT;
}

static bool create_hidden(struct output *output, bool needs_name)
{
    char *name = may_take_name(output) ? make_hidden_name(output->path) : NULL;
    bool created =
        name && ((!needs_name && create_unnamed(output, name)) || create_draft(output, name));

    free(name);
    return created;
}

static bool refuse_existing(const char *path, struct error *err)
{
    error_set_kind(err, ERROR_PATH_TAKEN, "%s exists", path);
    error_set_cure(err, "add -f to replace it, or choose another name with -o");
    errno = EEXIST;
    return false;
}

static bool create(struct output *output, const char *path, bool overwrite, bool is_live,
                   struct error *err)
{
    *output = (struct output){
        .fd = -1, .path = strdup(path), .overwrites = overwrite, .is_live = is_live};
    if (!output->path)
        return error_no_memory(err);
    if (output_is_stream(path))
        output->fd = output_open_stream(path);
    else if (!is_live || (!create_draft(output, path) && errno == EEXIST && overwrite))
        create_hidden(output, is_live);
    if (output->fd >= 0)
        return true;

    int cause = errno;

    if (cause == EEXIST && !file_is_folder(path)) {
        refuse_existing(path, err);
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

bool output_create(struct output *output, const char *path, bool overwrite, struct error *err)
{
    return create(output, path, overwrite, false, err);
}

bool output_create_live(struct output *output, const char *path, bool overwrite, struct error *err)
{
    return create(output, path, overwrite, true, err);
}

bool output_set_path(struct output *output, const char *path)
{
    char *copy = strdup(path);

    if (!copy)
        return false;
    free(output->path);
    output->path = copy;
    return true;
}

bool output_create_successor(struct output *output, const char *path)
{
    *output = (struct output){.fd = -1, .path = strdup(path), .overwrites = true};
    return output->path && create_hidden(output, false);
}

bool output_take_over(struct output *output, int fd)
{
    struct error ignored;

    return output_commit(output, &ignored) && dup2(output->fd, fd) >= 0;
}

/* Names an unnamed draft. If it must replace a file, it gets a hidden name for rename_draft. */
static bool name_unnamed(struct output *output)
{
    if (!file_name_unnamed(output->unnamed_fd, output->path)) {
        char *name = errno == EEXIST && output->overwrites ? make_hidden_name(output->path) : NULL;

        if (!name || !file_name_unnamed(output->unnamed_fd, name)) {
            free(name);
            return false;
        }
        output->draft_path = name;
    }
    file_close(output->unnamed_fd);
    output->is_unnamed = false;
    return true;
}

static bool rename_draft(const struct output *output)
{
    return !output->draft_path || strcmp(output->draft_path, output->path) == 0 ||
           (output->overwrites ? file_rename : file_rename_to_new)(output->draft_path,
                                                                   output->path);
}

bool output_commit(struct output *output, struct error *err)
{
    bool placed = (!output->is_unnamed || name_unnamed(output)) && rename_draft(output);

    /* If the target deleted the draft, that is no error: the report's writer will restore it. */
    placed |= !placed && errno == ENOENT && output->is_live;
    if (!placed && errno == EEXIST && !output->overwrites)
        return refuse_existing(output->path, err);
    if (!placed && (!output->draft_path || errno == ENOENT))
        error_from_errno(err, "cannot create %s", output->path);
    else if (!placed)
        error_from_errno(err, "the data is in %s, because it cannot replace %s", output->draft_path,
                         output->path);
    output_keep_if_interrupted();
    free(output->draft_path);
    output->draft_path = NULL;
    return placed;
}

bool output_check_folder(const char *folder, struct error *err)
{
    size_t size = strlen(folder);

    /* Drop trailing slashes. With them, lstat would follow a symbolic link. */
    while (size > 1 && strchr(PATH_SEPARATORS, folder[size - 1]))
        size--;

    char *name = strndup(folder, size);
    bool ok = name || error_no_memory(err);

    if (ok && file_is_link(name) && file_is_planted(name))
        ok = error_set(
            err,
            "%s is another user's link, in a folder that others can write to; choose another name",
            name);
    free(name);
    return ok;
}

void output_free(struct output *output)
{
    output_keep_if_interrupted();
    if (output->draft_path)
        file_remove(output->draft_path);
    if (output->is_unnamed)
        file_close(output->unnamed_fd);
    free(output->draft_path);
    free(output->path);
    *output = (struct output){.fd = -1};
}
