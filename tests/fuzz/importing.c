#include "importing.h"

#include <assert.h>

#include "base/text.h"
#include "import/core/format.h"
#include "report/read/scan.h"

enum {
    SMALL_HEAD_BYTES = 512,
    /* Larger inputs only take longer. test_import_limits.py tests them. */
    MOST_DECODED_BYTES = 32 << 10,
};

/* No warning that quotes the input can begin with this. */
#define WRITTEN "\nreport"

static void check_rows(struct report *report, enum table table, int64_t least_rows)
{
    struct scan scan;
    int64_t rows = 0;

    if (report_row_estimate(report, table) > 0) {
        scan_begin(&scan, report, table, schema_column_bits(table));
        while (scan_next(&scan))
            rows += (int64_t)scan.batch.rows;
        scan_end(&scan);
    }
    assert(rows == least_rows || (rows > least_rows && report_source_count(report) > 1));
}

/*
 * True for the warning about imported gaps. For a truncated report, a colon follows "incomplete".
 */
static bool tells_of_imported_gaps(struct report *report, const char *warning)
{
    return report_row_estimate(report, TABLE_GAPS) > 0 &&
           (text_starts_with(warning, WRITTEN " is incomplete.") ||
            text_starts_with(warning, WRITTEN " is incomplete,"));
}

/* Takes ownership of `fd`. `row_counts` describes the last source. */
static void check_report(int fd, const int64_t *row_counts)
{
    struct error err;
    struct report *report =
        report_open(WRITTEN, &(struct path_list){0}, fd, REPORT_CHECKED_BYTES, &err);

    assert(report);
    for (enum table table = TABLE_SAMPLES; table < TABLE_COUNT; table++) {
        if (table_holds_events(table))
            check_rows(report, table, row_counts[table]);
    }
    for (size_t i = 0; report_warning(report, i); i++)
        assert(!text_starts_with(report_warning(report, i), WRITTEN " is ") ||
               tells_of_imported_gaps(report, report_warning(report, i)));
    assert(report_check(report, &err));
    report_close(report);
}

void import_and_check(struct input *input)
{
    struct fuzz_file output = fuzz_file_of("", 0);
    struct importer *importer = importer_create(output.fd, WRITTEN, "input", NULL, input->err);

    assert(importer);
    if (!import_input(importer, input)) {
        assert(strstr(input->err->message, input->path));
        import_keep_faulty(importer);
    }
    assert(importer_finish(importer));
    check_report(output.fd, importer->row_counts);
    importer_free(importer);
}

static bool decodes_to_little(const char *path)
{
    struct error err;
    struct input input;
    bool is_little =
        !input_open_sized(&input, path, MOST_DECODED_BYTES, NULL, &err) || input.at_end;

    input_close(&input);
    return is_little;
}

void fuzz_formats(const struct import_format *const *formats, const uint8_t *bytes, size_t size)
{
    struct fuzz_file file = fuzz_file_of(bytes, size);
    struct error err;
    struct input input;

    if (input_open_sized(&input, file.path, size % 2 ? SMALL_HEAD_BYTES : LARGE_HEAD_BYTES, NULL,
                         &err)) {
        while (*formats && (*formats)->match(input.rest) == MATCH_NONE)
            formats++;
        if (!*formats)
            advice_give(&input, &err);
        else if (input.is_plain || decodes_to_little(file.path))
            import_and_check(&input);
    }
    input_close(&input);
    file_close(file.fd);
}
