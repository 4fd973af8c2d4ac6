/*
 * A chunk of a few bytes can stand for 65,536 rows or megabytes of text. To keep a small file from
 * taking gigabytes or minutes, a report may expand only in proportion to its size. The writer pads
 * the rare chunk that would be denser.
 */
#include <stdlib.h>

#include "base/text.h"
#include "report/read/reader_internal.h"

/* The allowance that every report gets, whatever its size. */
enum { FREE_ROWS = 1 << 20, FREE_TEXT_BYTES = 16 << 20, FREE_FRAMES = 1 << 25 };
enum { FRAMES_PER_BYTE = 1024 };

void report_apply_limits(struct report *report)
{
    uint64_t size_bytes = getenv(NO_LIMITS) ? UINT64_C(1) << 48 : report->size_bytes, rows = 0;

    report->allowance = (struct allowance){
        .rows = FREE_ROWS + MAX_ROWS_PER_BYTE * size_bytes,
        .text_bytes = FREE_TEXT_BYTES + MAX_TEXT_PER_BYTE * size_bytes,
        .frames = FREE_FRAMES + FRAMES_PER_BYTE * size_bytes,
    };
    for (enum table table = 0; table < TABLE_COUNT; table++)
        rows += report_row_estimate(report, table);
    report_affords(report, rows, "many rows");
}

bool report_is_within(struct report *report, uint64_t amount, uint64_t allowed, const char *what)
{
    if (amount > allowed && !report->failed) {
        report->failed = true;
        error_set(&report->failure,
                  "%s has too %s for a report of %s; if you trust it, set " NO_LIMITS "=1",
                  report->files.paths.count == 1 ? report->files.paths.items[0] : "the job", what,
                  text_bytes((double)report->size_bytes).text);
    }
    return amount <= allowed;
}

bool report_affords(struct report *report, uint64_t rows, const char *what)
{
    return report_is_within(report, rows, report->allowance.rows, what);
}
