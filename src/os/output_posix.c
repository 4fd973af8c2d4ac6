#include "os/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "os/file.h"

static const char *_Atomic unfinished_path;

static void remove_and_end(int number)
{
    const char *path = unfinished_path;

    if (path)
        unlink(path);
    raise(number);
}

void output_remove_if_interrupted(const char *path)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction action = {.sa_handler = remove_and_end, .sa_flags = (int)SA_RESETHAND},
                     earlier;

    unfinished_path = path;
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (sigaction(numbers[i], NULL, &earlier) == 0 && earlier.sa_handler == SIG_DFL)
            sigaction(numbers[i], &action, NULL);
    }
    signal(SIGXFSZ, SIG_IGN);
}

/* As /dev/fd/1 is, when that is redirected to a file. */
static bool is_link_to_output(const char *path)
{
    struct stat linked, output;

    return file_is_link(path) && stat(path, &linked) == 0 && fstat(STDOUT_FILENO, &output) == 0 &&
           S_ISREG(linked.st_mode) && linked.st_dev == output.st_dev &&
           linked.st_ino == output.st_ino;
}

bool output_is_stream(const char *path)
{
    struct stat status;

    return (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) ||
           is_link_to_output(path);
}

static bool create_draft(struct output *output, const char *path)
{
    char *copy = strdup(path);

    /* Private, as reports hold command lines. O_EXCL also refuses a planted link. */
    output->fd = copy ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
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
    if (access(output->path, W_OK) != 0 && errno != ENOENT)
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
    if (is_link_to_output(path))
        output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    else if (output_is_stream(path))
        output->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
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

    return output_commit(output, &ignored) && dup2(output->fd, fd) == fd;
}

bool output_commit(struct output *output, struct error *err)
{
    unfinished_path = NULL;
    bool placed = !output->draft_path || strcmp(output->draft_path, output->path) == 0 ||
                  rename(output->draft_path, output->path) == 0;

    if (!placed)
        error_from_errno(err, "the data is in %s, because it cannot replace %s", output->draft_path,
                         output->path);
    free(output->draft_path);
    output->draft_path = NULL;
    return placed;
}

void output_free(struct output *output)
{
    unfinished_path = NULL;
    if (output->draft_path)
        unlink(output->draft_path);
    free(output->draft_path);
    free(output->path);
    *output = (struct output){.fd = -1};
}
