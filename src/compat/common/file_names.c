/* Translates the file names in a vendor's command line to the names of our reports. */
#include "compat/common/files.h"

#include "base/text.h"
#include "os/output.h"
#include "record/job.h"
#include "report/format/format.h"

#define DATABASE_SUFFIX ".sqlite"

struct slice name_stem(const char *name)
{
    static const char *const suffixes[] = {
        REPORT_SUFFIX,           DATABASE_SUFFIX, ".nsys-rep", ".qdrep", ".ncu-rep",
        ".nsight-cuprof-report", ".nvvp",         ".nvprof",   "/",
    };
    struct slice whole = slice_of(name);

    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        if (text_ends_with(name, suffixes[i]) && whole.size > strlen(suffixes[i]))
            return slice_before(whole, whole.size - strlen(suffixes[i]));
    }
    return whole;
}

void name_add_for_recording(struct buffer *out, const char *name)
{
    struct slice stem = text_ends_with(name, "/") ? slice_of(name) : name_stem(name);

    buffer_add(out, stem.bytes, stem.size);
    /* Without .kymo, `record` would take a dot in "v1.5" or in a host name for an extension. */
    if (strpbrk(text_base_name(buffer_text(out)), ".%") && !output_is_stream(name))
        buffer_add_text(out, REPORT_SUFFIX);
}

bool name_expand(const char *pattern, int number, struct buffer *out, bool *numbered,
                 struct error *err)
{
    struct job job = job_from_environment();

    return job_expand_name(&job, pattern, number, out, numbered ? numbered : &(bool){0}, err);
}

bool name_exists(const char *path)
{
    char *real = file_real_path(path);

    free(real);
    return real != NULL;
}

/*
 * Sets `out` to the file STEM.kymo or to the folder STEM (a job's report), whichever is newer.
 * Returns its modification time, or -1 if neither exists.
 */
static int64_t find_newest(struct slice stem, struct buffer *out)
{
    buffer_printf(out, "%.*s/rank-0" REPORT_SUFFIX, (int)stem.size, stem.bytes);

    int64_t folder_ns = file_written_ns(buffer_text(out));

    out->size = MIN(out->size, stem.size);
    buffer_add_text(out, REPORT_SUFFIX);

    int64_t report_ns = file_written_ns(buffer_text(out));

    if (folder_ns >= 0 && report_ns >= 0)
        say("warning: both %s and the folder %.*s are there; reading the %s, which is newer",
            buffer_text(out), SLICE_SHOWN(stem), folder_ns > report_ns ? "folder" : "file");
    if (report_ns < 0 || folder_ns > report_ns)
        out->size = MIN(out->size, stem.size);
    return MAX(folder_ns, report_ns);
}

const char *name_find_report(const char *name, bool takes_database, struct buffer *scratch)
{
    struct slice stem = name_stem(name);
    bool exists = name_exists(name), is_database = text_ends_with(name, DATABASE_SUFFIX);

    if (exists && (file_is_folder(name) || text_ends_with(name, REPORT_SUFFIX)))
        return name;

    int64_t ours_ns = find_newest(stem, scratch);

    if (ours_ns < 0)
        return !exists && file_is_folder(buffer_text(scratch)) ? buffer_text(scratch) : name;
    if (is_database && takes_database && file_written_ns(name) >= ours_ns)
        return name;
    /* Prefers our report, as the vendor's file may be left from a run of the vendor's tool. */
    if (exists && stem.size < strlen(name))
        say("warning: reading %s in place of %s%s", buffer_text(scratch), name,
            is_database && takes_database ? ", which is older" : "");
    return buffer_text(scratch);
}
