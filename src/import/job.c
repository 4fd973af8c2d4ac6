#include "import/job.h"

#include <ctype.h>

#include "base/decimal.h"
#include "base/text.h"
#include "import/ascend/ascend.h"
#include "import/formats.h"
#include "report/copy.h"
#include "report/format.h"

#define TEMPORARY "a temporary file (set TMPDIR to move it)"

struct job {
    int fd;
    const char *name;
    const struct import_listener *listener;
    struct census *census;
    struct error *err;
    bool has_several;
    size_t readable_count;
    struct error first_fault;
};

enum outcome {
    OUTCOME_READ,
    OUTCOME_FAULTY,      /* the input is, and nothing of it was written */
    OUTCOME_KEPT_FAULTY, /* its source tells of the fault */
    OUTCOME_FATAL,
};

/* "rank-3.json" and "trace_rank3.sqlite", but not "frank3". */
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

static enum outcome copy_report(struct job *job, const struct plan_item *item, int from,
                                const char *path)
{
    struct report_copy copy = {.from = from,
                               .path = path,
                               .to = job->fd,
                               .name = job->name,
                               .progress = job->listener->progress,
                               .census = job->census};

    if (!report_copy(&copy, job->err))
        return copy.cannot_write || item->is_named ? OUTCOME_FATAL : OUTCOME_FAULTY;
    if (copy.is_damaged)
        import_warn(job->listener, "%s is cut or damaged; what is intact was taken", path);
    return OUTCOME_READ;
}

static enum outcome add_report(struct job *job, const struct plan_item *item)
{
    uint64_t size_bytes;
    int fd = file_open_regular(item->path, &size_bytes);
    enum outcome outcome = item->is_named ? OUTCOME_FATAL : OUTCOME_FAULTY;

    if (fd >= 0)
        outcome = copy_report(job, item, fd, item->path);
    else
        error_from_errno(job->err, "cannot open %s", item->path);
    file_close(fd);
    return outcome;
}

/* A report that is compressed, or comes through a pipe. */
static enum outcome add_streamed_report(struct job *job, const struct plan_item *item,
                                        struct input *input)
{
    int fd = file_create_temporary(NULL);
    bool is_copied = fd >= 0 ? input_copy(input, fd, TEMPORARY) : file_temporary_failed(job->err);
    enum outcome outcome = is_copied ? copy_report(job, item, fd, input->path) : OUTCOME_FATAL;

    file_close(fd);
    return outcome;
}

/* A faulty file among several still becomes a source, so that the report shows what it lacks. */
static enum outcome add_source(struct job *job, const struct plan_item *item, struct input *input)
{
    struct importer *importer =
        importer_create(job->fd, job->name, text_base_name(input ? input->path : item->path),
                        job->listener->progress, job->err);

    job->census->is_unusual = true;
    if (!importer)
        return OUTCOME_FATAL;

    bool is_read = input ? !input->failed && import_input(importer, input)
                         : ascend_import_capture(importer, item->path);
    bool is_kept = !is_read && !item->is_named && job->has_several;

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
    if (item->kind == ITEM_CAPTURE)
        return add_source(job, item, NULL);

    bool is_report = input_open(&input, item->path, job->listener->progress, job->err) &&
                     format_starts_report(input.rest.bytes, input.rest.size);
    enum outcome outcome =
        is_report ? add_streamed_report(job, item, &input) : add_source(job, item, &input);

    input_close(&input);
    return outcome;
}

static void expect_bytes(const struct plan_item *item, struct progress *progress)
{
    if (progress)
        progress->total += item->kind == ITEM_CAPTURE ? ascend_capture_bytes(item->path)
                                                      : file_size_bytes(item->path);
}

static bool add_items(struct job *job, const struct plan_item *items, size_t count,
                      bool with_reports)
{
    bool has_fault = false;

    job->has_several = count > 1;
    for (size_t i = 0; i < count; i++) {
        if (with_reports || items[i].kind != ITEM_REPORT)
            expect_bytes(&items[i], job->listener->progress);
        else
            job->readable_count++;
    }
    for (size_t i = 0; i < count; i++) {
        if (!with_reports && items[i].kind == ITEM_REPORT)
            continue;

        enum outcome outcome = add_item(job, &items[i]);

        if (outcome == OUTCOME_FATAL)
            return false;
        if (outcome == OUTCOME_FAULTY && job->has_several)
            import_warn(job->listener, "skipped a file: %s", job->err->message);
        if (outcome != OUTCOME_READ && !has_fault)
            job->first_fault = *job->err;
        has_fault |= outcome != OUTCOME_READ;
        job->readable_count += outcome == OUTCOME_READ;
    }
    if (job->readable_count == 0)
        *job->err = job->first_fault;
    return job->readable_count > 0;
}

bool job_write(const struct plan_item *items, size_t count, int fd, const char *name,
               const struct import_listener *listener, struct census *census, struct error *err)
{
    return add_items(&(struct job){fd, name, listener, census, err}, items, count, true);
}

struct report *job_open(const struct plan_item *items, size_t count, const char *name,
                        const struct import_listener *listener, struct error *err)
{
    struct census unused = {0};
    struct job job = {-1, TEMPORARY, listener, &unused, err};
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
    census_free(&unused);
    if (ok)
        return report_open(name, &reports, job.fd, REPORT_CHECKED_BYTES, err);
    path_list_free(&reports);
    file_close(job.fd);
    return NULL;
}
