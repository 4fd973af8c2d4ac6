/* Fuzzes all code that reads a report. report_mutator.c makes the inputs. */
#include <stdlib.h>
#include <unistd.h>

#include "analysis/contents.h"
#include "analysis/cpu/profile.h"
#include "analysis/diff/diff.h"
#include "analysis/summaries.h"
#include "export/export.h"
#include "fuzz.h"
#include "os/file.h"
#include "query/rows.h"
#include "query/sql/query.h"
#include "render/diff_text.h"
#include "render/summary_text.h"
#include "report/copy/copy.h"
#include "report/read/launch_tasks.h"
#include "viewer/description.h"
#include "viewer/table.h"

/*
 * These flags are stored in the header's minor version, which otherwise affects only the reader's
 * limits and warnings.
 */
enum variant {
    BY_CHECKPOINTS = 1,
    FOR_PROGRAMS = 2,
    IN_FULL = 4,
    IN_A_SPAN = 8,
    OF_A_THREAD = 16,
    OF_IDLE_TIME = 32,
    WITH_SQLITE = 64, /* SQLite has no coverage guidance, and takes longer than all the rest */
    FOR_VIEWER = 128,
};

enum { VARIANT_OFFSET = MARKER_BYTES + 2, ROW_LIMIT = 20 };

/*
 * More rows slow an input down without reaching new code. test_reader_limits.py tests large inputs.
 */
enum { MOST_ROWS = 5000 };

static struct error err;
static struct buffer json;

/* A JSON table formats every cell, and so reads every string. */
static struct json_table begin_table(void)
{
    json.size = 0;
    return json_table_begin(&json, SIZE_MAX);
}

#define INTO_TABLE(report, call)                                                                   \
    do {                                                                                           \
        struct json_table table = begin_table();                                                   \
        struct row_sink *sink = &table.sink;                                                       \
        call;                                                                                      \
        json_table_end(&table, report, 0);                                                         \
    } while (0)

static struct report *open_input(const struct fuzz_file *file, unsigned variant)
{
    struct path_list files = {0};

    return report_open("input", &files, file_duplicate(file->fd),
                       variant & BY_CHECKPOINTS ? 0 : REPORT_CHECKED_BYTES, &err);
}

static bool is_small(const struct report *report)
{
    struct launch_tasks launch;
    uint64_t rows = launch_tasks_load(&launch, report) ? (uint64_t)launch.task_count : 0;

    map_free(&launch.present);
    for (enum table table = 0; table < TABLE_COUNT; table++)
        rows += report_row_estimate(report, table);
    return rows <= MOST_ROWS;
}

static void read_tables(struct report *report)
{
    for (const struct public_table *table = public_tables(); table->name; table++) {
        struct rows rows;

        rows_begin(&rows, report, table, UINT64_MAX, NO_ROW_LIMITS);
        for (int count = 0; count < MOST_ROWS && rows_next(&rows); count++) {
            for (int i = 0; i < table->column_count; i++)
                rows_cell(&rows, &table->columns[i], &json);
        }
        rows_end(&rows);
    }
}

static void summarize(struct report *report, struct filter filter, unsigned variant)
{
    struct profile profile = {0};
    bool is_for_people = !(variant & FOR_PROGRAMS), ok = true;

    for (size_t i = 0; ok && summaries[i]; i++)
        INTO_TABLE(report,
                   ok = (variant & FOR_VIEWER ? summary_write : summary_write_text)(
                       summaries[i],
                       &(struct summary_request){report, filter, sink, &profile, .limit = ROW_LIMIT,
                                                 .brief = is_for_people && !(variant & IN_FULL),
                                                 .for_people = is_for_people,
                                                 .is_interactive = variant & FOR_VIEWER},
                       &err));
    profile_free(&profile);
    INTO_TABLE(report, (contents_begin(sink), contents_add(sink, report, "input", &err)));
}

static void compare(struct report *before, struct report *after, struct filter filter,
                    unsigned variant)
{
    struct diff_request request = {.reports = {{&before, 1}, {&after, 1}},
                                   .filter = filter,
                                   .limit = ROW_LIMIT,
                                   .topics = ALL_TOPICS,
                                   .is_per_iteration = variant & FOR_VIEWER,
                                   .layout = variant & FOR_PROGRAMS ? NULL : &diff_text_layout,
                                   .iterations = {VALUE_NULL, VALUE_NULL}};
    struct diff_outcome outcome = {0};

    INTO_TABLE(after, (request.sink = sink, diff_quantities(&request, &outcome, &err)));
    INTO_TABLE(after, (request.sink = sink, diff_tree(&request, &err)));
    INTO_TABLE(after, (request.sink = sink, diff_iteration(&request, &err)));
    buffer_free(&outcome.failures);
    buffer_free(&outcome.defects);
}

/* Usually compares the report with a part of itself, because the whole would show no change. */
static void compare_with_part(struct report *report, const uint8_t *bytes, size_t size,
                              struct filter filter, unsigned variant)
{
    struct fuzz_file file = fuzz_file_of(bytes, variant & IN_FULL ? size : size - size / 4);
    struct report *earlier = open_input(&file, variant);

    if (earlier && is_small(earlier))
        compare(earlier, report, filter, variant);
    report_close(earlier);
    close(file.fd);
}

static void view(struct report *report, struct filter filter, unsigned variant)
{
    struct lanes_view view = {filter.from_ns,
                              filter.to_ns - 1,
                              .bucket_ns = variant & IN_FULL ? 1 : 1 << 30,
                              .most_rows_read = 1000,
                              .most_cells = variant & FOR_PROGRAMS ? 0 : 50,
                              .counts_first = variant & FOR_VIEWER,
                              .wants_details = true};
    struct lanes lanes;
    struct match match;

    if (lanes_load(&lanes, report, &filter, &err) && json_add_cells(&json, &lanes, &view, &err))
        json_add_description(&json, &lanes, "input", NULL, 1, &err);
    lanes_free(&lanes);
    if (search_next(report, (struct search){"d", 1000000, 0, variant & IN_FULL}, &match, &err))
        json_add_match(&json, report, &match);
}

static void export(struct report *report, struct filter filter, unsigned variant)
{
    struct export_request request = {report, "input", filter, fopen("/dev/null", "wb")};

    (variant & IN_FULL ? export_chrome : export_perfetto)(&request, &err);
    (variant & FOR_PROGRAMS ? export_folded : export_pprof)(&request, &err);
    /*
     * The HTML export repeats the summaries and the view, so run it as rarely as the SQLite export.
     */
    if (variant == WITH_SQLITE) {
        export_html(&request, &err);
        export_sqlite(&request, &err);
    }
    fclose(request.out);
}

static void query(struct report *report)
{
    const char *text = "SELECT count(*) FROM kernels JOIN calls USING (process, correlation) "
                       "WHERE kernels.start_ns > 0 UNION ALL "
                       "SELECT count(*) FROM heap_sites JOIN frames USING (stack_id)";

    INTO_TABLE(report, sql_query(report, text, sink, NO_SQL_LIMITS, &err));
}

static void merge(const struct fuzz_file *file)
{
    struct fuzz_file merged = fuzz_file_of("", 0);
    struct merge_counts counts = {0};

    if (report_copy(&(struct report_copy){file->fd, merged.fd, "input", "merged", NULL, &counts},
                    &err) &&
        !merge_counts_is_one_whole_job(&counts))
        report_close(open_input(&merged, BY_CHECKPOINTS));
    merge_counts_free(&counts);
    close(merged.fd);
}

static struct filter filter_of(const struct report *report, unsigned variant)
{
    struct filter filter = FILTER_ALL;

    if (variant & IN_A_SPAN) {
        filter.from_ns = 5000000;
        filter.to_ns = 95000000;
    }
    if ((variant & OF_A_THREAD) && report_thread_count(report) > 0)
        filter.tid = report_thread(report, 1)->tid;
    if ((variant & OF_IDLE_TIME) && report_row_estimate(report, TABLE_KERNELS) > 0)
        filter.kind = KIND_DEVICE_IDLE;
    return filter;
}

void fuzz_one(const uint8_t *bytes, size_t size)
{
    unsigned variant = size > VARIANT_OFFSET ? bytes[VARIANT_OFFSET] : 0;
    struct fuzz_file file = fuzz_file_of(bytes, size);
    struct report *report = open_input(&file, variant);

    if (report && is_small(report)) {
        struct filter filter = filter_of(report, variant);

        summarize(report, filter, variant);
        read_tables(report);
        compare_with_part(report, bytes, size, filter, variant);
        view(report, filter, variant);
        export(report, filter, variant);
        if (variant & WITH_SQLITE)
            query(report);
    }
    report_close(report);
    merge(&file);
    buffer_free(&json);
    close(file.fd);
}
