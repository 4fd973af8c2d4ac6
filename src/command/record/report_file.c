#include "command/record/report_file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "os/file.h"
#include "report/format/format.h"
#include "report/format/schema.h"

enum { MAX_REPORT_NUMBER = 1000000 };

static bool create_in_job_folder(struct output *output, const char *folder, const struct job *job,
                                 bool overwrite, struct error *err)
{
    struct buffer path = {0};

    if (!file_create_folder(folder) && !file_is_folder(folder)) {
        error_from_errno(err, "cannot create the folder %s, for a report of each rank", folder);
        return error_append(err, "; choose another name with -o");
    }
    if (!output_check_folder(folder, err))
        return false;
    buffer_printf(&path, "%s/rank-%" PRId64 REPORT_SUFFIX, folder, job->rank.number);

    bool created = path.failed ? error_no_memory(err)
                               : output_create_live(output, buffer_text(&path), overwrite, err);

    buffer_free(&path);
    return created;
}

static bool create_from_pattern(struct output *output, const char *pattern, const struct job *job,
                                bool overwrite, struct error *err)
{
    struct buffer path = {0};
    bool created = false, numbered = true;

    errno = EEXIST;
    for (int number = 1; !created && numbered && errno == EEXIST && number <= MAX_REPORT_NUMBER;
         number++) {
        if (!job_expand_name(job, pattern, number, &path, &numbered, err))
            break;
        if (!*text_base_name(buffer_text(&path))) {
            error_set(err, "-o needs the name of a file, such as %srun", buffer_text(&path));
            break;
        }
        if (!strchr(text_base_name(buffer_text(&path)), '.') &&
            !output_is_stream(buffer_text(&path)))
            buffer_add_text(&path, REPORT_SUFFIX);
        created = output_create_live(output, buffer_text(&path), overwrite && !numbered, err);
    }
    buffer_free(&path);
    return created;
}

const char *report_file_job_folder(const char *pattern, const struct job *job)
{
    static char restarted[5120]; /* longer than any valid path */
    const char *name = pattern ? pattern : "report";

    /* A restarted job gets a new name, so that the failed attempt's reports are kept. */
    if (job->restarts > 0 && !output_is_stream(name)) {
        snprintf(restarted, sizeof restarted, "%s-restart-%" PRId64, name, job->restarts);
        name = restarted;
    }
    return job->rank.number != VALUE_NULL && !strchr(name, '%') && !output_is_stream(name) ? name
                                                                                           : NULL;
}

bool report_file_create(struct output *output, const char *pattern, const struct job *job,
                        bool overwrite, struct error *err)
{
    const char *folder = report_file_job_folder(pattern, job);

    pattern = pattern ? pattern : "report%n";
    if (strcmp(pattern, "-") == 0)
        return error_set(err, "standard output belongs to the program; give -o the name of a file");
    if (folder)
        return create_in_job_folder(output, folder, job, overwrite, err);
    return create_from_pattern(output, pattern, job, overwrite, err);
}
