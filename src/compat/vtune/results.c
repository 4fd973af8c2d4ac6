/*
 * The ranks of one launch must agree on a numbered result folder. They start at any time on any
 * host, and share only the file system. So the first rank creates a temporary folder, puts a marker
 * file that names the launch in it, and renames the folder to the next number. Only one rank's
 * rename can succeed, and the other ranks look for the marker. With a plain mkdir, a rank could
 * find the folder before the marker was in it.
 */
#include "compat/vtune/results.h"

#include <inttypes.h>

#include "base/text.h"
#include "record/job.h"
#include "report/format/format.h"
#include "report/format/schema.h"

#define TYPE_PATTERN "{at}"

enum { RESULT_NUMBERS = 1000 };

/* The values of {at}: the abbreviations of the analyses in command.c. */
static const char *const types[] = {"hs", "mc", "tr"};

/* Counts the @ signs at `rest`, which stand for digits. Returns 0 for the @ of user@host. */
static size_t digits_at(const char *rest)
{
    size_t count = strspn(rest, "@");

    return count == 1 && rest[1] && !text_starts_with(rest + 1, TYPE_PATTERN) ? 0 : count;
}

static bool is_numbered(const char *pattern)
{
    while (*pattern && digits_at(pattern) == 0)
        pattern++;
    return *pattern;
}

static const char *expand(const char *pattern, int number, const char *type, struct buffer *out)
{
    out->size = 0;
    while (*pattern) {
        size_t digits = digits_at(pattern);

        if (digits > 0) {
            buffer_printf(out, "%0*d", (int)digits, number);
            pattern += digits;
        } else if (text_starts_with(pattern, TYPE_PATTERN)) {
            buffer_add_text(out, type);
            pattern += strlen(TYPE_PATTERN);
        } else {
            buffer_add(out, pattern++, 1);
        }
    }
    while (out->size > 1 && !*text_base_name(buffer_text(out)))
        out->size--;
    return buffer_text(out);
}

/* Returns the highest number among existing results, or -1. Leaves that result's name in `out`. */
static int find_last(const char *pattern, bool skips_empty, struct buffer *out)
{
    for (int number = is_numbered(pattern) ? RESULT_NUMBERS : 1; number-- > 0;) {
        for (size_t i = 0; i < COUNT_OF(types); i++) {
            const char *path = expand(pattern, number, types[i], out);

            if (name_exists(path) && !(skips_empty && folder_is_empty(path)))
                return number;
        }
    }
    return -1;
}

const char *vtune_result_find(const char *pattern, struct buffer *scratch)
{
    if (!is_numbered(pattern) && !strstr(pattern, TYPE_PATTERN))
        return name_find_report(pattern, true, scratch);
    return find_last(pattern, true, scratch) >= 0 ? buffer_text(scratch) : NULL;
}

static const char *marker_in(struct vtune_result *result, const char *folder, struct buffer *path)
{
    path->size = 0;
    buffer_printf(path, "%s/%s", folder, buffer_text(&result->marker));
    return buffer_text(path);
}

/*
 * Whether the folder belongs to this launch and lacks this rank's report. If the report is there,
 * the folder is from an earlier run of vtune in the same launch.
 */
static bool awaits_rank(struct vtune_result *result, const char *folder, int64_t rank)
{
    struct buffer path = {0};
    bool is_marked = name_exists(marker_in(result, folder, &path));

    path.size = 0;
    buffer_printf(&path, "%s/rank-%" PRId64 REPORT_SUFFIX, folder, rank);

    bool awaits = is_marked && !name_exists(buffer_text(&path));

    buffer_free(&path);
    return awaits;
}

/* Creates the folder with the marker in it. Also succeeds if another rank created it first. */
static bool claim(struct vtune_result *result, const char *folder, struct error *err)
{
    struct buffer draft = {0}, marker = {0};

    buffer_printf(&draft, "%s.%016" PRIx64, folder, file_random_id());

    bool ok = folders_create(&result->created_folders, buffer_text(&draft), err);
    int fd = ok ? file_create_new(marker_in(result, buffer_text(&draft), &marker)) : -1;

    file_close(fd);
    if (ok && (fd < 0 || !file_rename(buffer_text(&draft), folder))) {
        error_from_errno(err, "cannot create the folder %s", folder);
        ok = name_exists(folder);
        file_remove(buffer_text(&marker));
        file_remove_folder(buffer_text(&draft));
    }
    buffer_free(&draft);
    buffer_free(&marker);
    return ok;
}

static bool choose_as_rank(struct vtune_result *result, const char *pattern, const char *type,
                           const struct job *job, struct error *err)
{
    buffer_printf(&result->marker, ".launch-%" PRIx64 "-%" PRIx64, (uint64_t)job->run,
                  (uint64_t)job->rank.count);
    for (int attempt = 0; attempt < RESULT_NUMBERS; attempt++) {
        int last = find_last(pattern, false, &result->path);

        /* Launches without an id share one marker name, so check only the last result for them. */
        for (int number = job->run == VALUE_NULL ? MAX(last, 0) : 0; number <= last; number++) {
            if (awaits_rank(result, expand(pattern, number, type, &result->path), job->rank.number))
                return true;
        }
        if (last + 1 == RESULT_NUMBERS)
            break;
        if (!claim(result, expand(pattern, last + 1, type, &result->path), err))
            return false;
    }
    return error_set(err, "no number is left for %s; give another name to -r", pattern);
}

bool vtune_result_choose(struct vtune_result *result, const char *pattern, const char *type,
                         struct error *err)
{
    struct job job = job_from_environment();
    struct buffer expanded = {0};
    bool ok = name_expand(pattern, 1, &expanded, NULL, err);

    pattern = buffer_text(&expanded);
    if (ok && job.rank.number != VALUE_NULL && is_numbered(pattern))
        ok = choose_as_rank(result, pattern, type, &job, err);
    else if (ok)
        expand(pattern, find_last(pattern, false, &result->path) + 1, type, &result->path);
    buffer_free(&expanded);
    return ok && folders_create(&result->created_folders, buffer_text(&result->path), err);
}

bool vtune_result_make_absolute(struct vtune_result *result, struct error *err)
{
    char *real = file_real_path(buffer_text(&result->path));

    if (!real)
        return error_from_errno(err, "cannot find %s", buffer_text(&result->path));
    result->path.size = 0;
    buffer_add_text(&result->path, real);
    free(real);
    return !result->path.failed || error_no_memory(err);
}

void vtune_result_release(struct vtune_result *result)
{
    const char *folder = buffer_text(&result->path);
    struct buffer marker = {0};

    if (result->marker.size > 0 && folder_is_empty(folder)) {
        file_remove(marker_in(result, folder, &marker));
        file_remove_folder(folder);
    }
    folders_remove_empty(&result->created_folders);
    buffer_free(&marker);
    buffer_free(&result->marker);
    buffer_free(&result->path);
}
