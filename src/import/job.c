#include "import/job.h"

#include <ctype.h>

#include "base/decimal.h"
#include "base/text.h"
#include "import/core/format.h"
#include "report/copy/copy.h"
#include "report/format/format.h"

struct job {
    int fd;
    const char *name;
    const struct import_listener *listener;
    struct merge_counts *counts;
    struct error *err;
    bool has_several;
    size_t readable_count;
    struct error first_fault;
};

enum outcome {
    OUTCOME_READ,
    OUTCOME_FAULTY,      /* the input is faulty, and nothing of it was written */
    OUTCOME_KEPT_FAULTY, /* the input is faulty, and became an incomplete source */
    OUTCOME_FATAL,
};

/* Finds the rank in "rank-3.json" and "trace_rank3.sqlite", but not in "frank3". */
static int64_t rank_in_name(const char *path)
{
    const char *name = text_base_name(path);
    int64_t rank = VALUE_NULL;

    for (const char *word = name; rank == VALUE_NULL && (word = strstr(word, "rank")); word++) {
        struct slice rest = slice_from(slice_of(word), strlen("rank"));

        if (rest.size > 0 && strchr("-_.=", rest.bytes[0]))
            rest = slice_from(rest, 1);
        if (word == name || !isalpha((unsigned char)word[-1]))
            decimal_integer(slice_leading_digits(rest), &rank);
    }
    return rank;
}

/* Copies the report in `from`, and closes it. If `from` is negative, `job->err` has the cause. */
static enum outcome copy_report(struct job *job, const struct plan_item *item, int from,
                                const char *path)
{
    struct report_copy copy = {.from = from,
                               .path = path,
                               .to = job->fd,
                               .name = job->name,
                               .progress = job->listener->progress,
                               .counts = job->counts};
    bool ok = from >= 0 && report_copy(&copy, job->err);

    file_close(from);
    if (!ok) {
        resources_note_if_memory(job->err);
        return copy.cannot_write || item->is_named ? OUTCOME_FATAL : OUTCOME_FAULTY;
    }
    if (copy.is_damaged)
        import_warn(job->listener, "%s is cut or damaged; what is intact was taken", path);
    return OUTCOME_READ;
}

static enum outcome add_report(struct job *job, const struct plan_item *item)
{
    uint64_t size_bytes;
    int fd = file_open_regular(item->path, &size_bytes);

    if (fd < 0)
        error_from_errno(job->err, "cannot open %s", item->path);
    return copy_report(job, item, fd, item->path);
}

/* If one of several files is faulty, it is kept as an incomplete source, so the user sees it. */
static enum outcome add_source(struct job *job, const struct plan_item *item, struct input *input)
{
    struct importer *importer =
        importer_create(job->fd, job->name, text_base_name(input ? input->path : item->path),
                        job->listener->progress, job->err);

    job->counts->is_unusual = true;
    if (!importer)
        return OUTCOME_FATAL;

    if (!input) {
        importer->path = item->path;
        importer->coverage.format = item->format->name;
        item->format->read_folder(importer, item->path);
    }

    bool is_read = input ? !input->failed && import_input(importer, input) : !importer->failed;
    /* Checks for a write error first, because the reader may have reported it as bad input. */
    bool is_kept =
        importer_check_output(importer) && !is_read && !item->is_named && job->has_several;

    if (is_kept)
        import_keep_faulty(importer);
    if (importer->rank == VALUE_NULL && job->has_several)
        importer->rank = rank_in_name(item->path);

    bool is_written = (is_read || is_kept) && importer_finish(importer);

    importer_free(importer);
    return !is_written ? OUTCOME_FATAL : is_read ? OUTCOME_READ : OUTCOME_KEPT_FAULTY;
}

static enum outcome add_item(struct job *job, const struct plan_item *item)
{
    struct input input;

    if (item->kind == ITEM_REPORT)
        return add_report(job, item);
    if (item->format)
        return add_source(job, item, NULL);

    bool is_report = input_open(&input, item->path, job->listener->progress, job->err) &&
                     format_starts_report(input.rest.bytes, input.rest.size);
    /* A report that gets here is compressed or piped, so it is first saved to a temporary file. */
    enum outcome outcome =
        is_report ? copy_report(job, item, input_to_temporary(&input, NULL), input.path)
                  : add_source(job, item, &input);

    input_close(&input);
    return outcome;
}

static bool add_items(struct job *job, const struct plan_item *items, size_t count,
                      bool with_reports)
{
    job->has_several = count > 1;
    for (size_t i = 0; i < count; i++) {
        if (!with_reports && items[i].kind == ITEM_REPORT)
            job->readable_count++;
        else if (job->listener->progress)
            job->listener->progress->total += items[i].size_bytes;
    }
    for (size_t i = 0; i < count; i++) {
        if (!with_reports && items[i].kind == ITEM_REPORT)
            continue;

        enum outcome outcome = add_item(job, &items[i]);

        if (!resources_check(job->err))
            return job->err->kind == ERROR_NO_MEMORY &&
                   error_prepend(job->err, "cannot import %s: ", items[i].path);
        if (outcome == OUTCOME_FATAL)
            return false;
        if (outcome == OUTCOME_FAULTY && job->has_several)
            import_warn(job->listener, "skipped a file: %s", job->err->message);
        if (outcome != OUTCOME_READ && !job->first_fault.message[0])
            job->first_fault = *job->err;
        job->readable_count += outcome == OUTCOME_READ;
    }
    if (job->readable_count == 0)
        *job->err = job->first_fault;
    return job->readable_count > 0;
}

bool job_write(const struct plan_item *items, size_t count, int fd, const char *name,
               const struct import_listener *listener, struct merge_counts *counts,
               struct error *err)
{
    return add_items(&(struct job){fd, name, listener, counts, err}, items, count, true);
}

struct report *job_open(const struct plan_item *items, size_t count, const char *name,
                        const struct import_listener *listener, struct error *err)
{
    struct merge_counts unused = {0};
    struct job job = {-1, "a temporary file (set TMPDIR to move it)", listener, &unused, err};
    struct path_list reports = {0};
    bool ok = true;

    for (size_t i = 0; ok && i < count; i++) {
        if (items[i].kind == ITEM_REPORT)
            ok = path_list_add(&reports, items[i].path, err);
    }
    if (ok && reports.paths.count < count) {
        job.fd = file_create_temporary(NULL);
        ok = job.fd >= 0 ? add_items(&job, items, count, false) : file_temporary_failed(err);
    }
    merge_counts_free(&unused);
    if (ok)
        return report_open(name, &reports, job.fd, REPORT_CHECKED_BYTES, err);
    path_list_free(&reports);
    file_close(job.fd);
    return NULL;
}
