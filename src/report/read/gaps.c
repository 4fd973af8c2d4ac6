/*
 * Describes the times when a report could not be written.
 *
 * The process that writes the file adds the rows of `gaps`. With --ssh or --launcher it is not the
 * recorder, so it can't define strings in the recorder's source. The reader therefore makes the
 * sentences, for a warning and for that source's coverage.
 */
#include "base/text.h"
#include "report/read/reader_internal.h"
#include "report/read/scan.h"

struct gap_sum {
    int64_t count, lost_rows, start_ns, end_ns;
};

static void add_to_sum(struct gap_sum *sum, struct report_gap gap)
{
    if (sum->count++ == 0)
        sum->start_ns = sum->end_ns = VALUE_NULL;
    sum->lost_rows = value_add(sum->lost_rows, gap.lost_rows);
    if (gap.start_ns == VALUE_NULL)
        return;
    sum->start_ns = sum->start_ns == VALUE_NULL ? gap.start_ns : MIN(sum->start_ns, gap.start_ns);
    sum->end_ns = MAX(sum->end_ns, gap.end_ns);
}

static void add_times(struct buffer *text, const struct gap_sum *sum)
{
    if (sum->count > 1)
        buffer_printf(text, " in %s", text_quantity(sum->count, "stretch", "stretches").text);
    if (sum->start_ns != VALUE_NULL)
        buffer_printf(text, " between %s and %s", text_duration(MAX(sum->start_ns, 0)).text,
                      text_duration(MAX(sum->end_ns, 0)).text);
}

static void describe_loss(struct buffer *text, const struct gap_sum *sum, enum gap_cause cause)
{
    if (sum->count == 0)
        return;
    buffer_printf(text, " The report has a gap: %s",
                  text_quantity(sum->lost_rows, "event", "events").text);
    add_times(text, sum);
    buffer_printf(text, " %s lost, as %s.", sum->lost_rows == 1 ? "was" : "were",
                  cause == GAP_OVERWRITTEN
                      ? "the program overwrote the file; give -o a name that it leaves alone"
                      : "the disk or its quota was full; give -o a place with more space");
}

static void describe(struct report *report, size_t source, const struct gap_sum *losses,
                     const struct gap_sum *waits)
{
    struct source_state *state = &report->sources.items[source];
    struct buffer text = {0};

    for (enum gap_cause cause = 0; cause < GAP_CAUSE_COUNT; cause++)
        describe_loss(&text, &losses[cause], cause);
    state->has_lost_rows = text.size > 0;
    if (!state->has_lost_rows && waits->count > 0) {
        buffer_add_text(&text, " The disk was full");
        add_times(&text, waits);
        buffer_add_text(&text, ", but that left no gap: the events waited in memory for space.");
    }
    if (text.size > 0 && !text.failed)
        state->gap_note = report_name(report, buffer_text(&text) + 1);
    report_free_text(report, &text);
}

static void load_source(struct report *report, size_t source)
{
    struct source_state *state = &report->sources.items[source];
    struct gap_sum losses[GAP_CAUSE_COUNT] = {0}, all_losses = {0}, waits = {0};
    struct scan scan;

    scan_begin(&scan, report, TABLE_GAPS, ALL_COLUMNS);
    scan_limit_to_source(&scan, source);
    while (scan_next(&scan)) {
        int64_t *const *values = scan.batch.values;

        for (size_t i = 0; i < scan.batch.rows; i++) {
            int64_t start_ns = values[GAP_START][i], lost_rows = values[GAP_LOST_ROWS][i];
            enum gap_cause cause =
                values[GAP_CAUSE][i] == GAP_OVERWRITTEN ? GAP_OVERWRITTEN : GAP_NO_SPACE;
            struct report_gap gap = {source, start_ns,
                                     value_add(start_ns, MAX(values[GAP_DURATION][i], 0)), cause,
                                     lost_rows};

            if (lost_rows > 0) {
                add_to_sum(&losses[cause], gap);
                add_to_sum(&all_losses, gap);
            } else if (cause == GAP_NO_SPACE) {
                add_to_sum(&waits, gap);
            }
            if (lost_rows > 0 && start_ns != VALUE_NULL && start_ns < gap.end_ns)
                report_allocated(report, ARRAY_PUSH(&report->gaps, gap));
        }
    }
    scan_end(&scan);
    describe(report, source, losses, &waits);
    state->gaps_start_ns = all_losses.start_ns;
    state->gaps_end_ns = all_losses.end_ns;
    state->facts.complete &= !state->has_lost_rows;
}

void report_load_gaps(struct report *report)
{
    const struct source_state *first = NULL;
    int64_t count = 0;

    for (size_t source = 0; source < report->sources.count; source++) {
        const struct source_state *state = &report->sources.items[source];

        if (state->chunks[TABLE_GAPS].places.count > 0)
            load_source(report, source);
        if (state->has_lost_rows && state->gap_note && count++ == 0)
            first = state;
    }
    /* A full disk usually hits all ranks, so one warning covers them all. */
    if (count > 1)
        report_warn_of_defect(report, "%s is incomplete, and %s gaps too. %s", first->facts.path,
                              text_quantity(count - 1, "more source has", "more sources have").text,
                              report_text(report, first->gap_note));
    else if (count == 1)
        report_warn_of_defect(report, "%s is incomplete. %s", first->facts.path,
                              report_text(report, first->gap_note));
}

const struct report_gap *report_gap(const struct report *report, size_t index)
{
    return index < report->gaps.count ? &report->gaps.items[index] : NULL;
}

static bool lived_in_gap(const struct report *report, const struct report_process *process)
{
    const struct source_state *state = &report->sources.items[process->source];

    return process->start_ns <= state->gaps_end_ns &&
           (process->end_ns == VALUE_NULL || process->end_ns >= state->gaps_start_ns);
}

void report_add_gaps_to_coverage(struct report *report, size_t source, struct columns *rows)
{
    const struct source_state *state = &report->sources.items[source];
    int64_t *processes = rows->values[COVERAGE_PROCESS], *statuses = rows->values[COVERAGE_STATUS],
            *details = rows->values[COVERAGE_DETAIL];
    uint32_t partial = report_name(report, "partial");
    uint32_t unavailable = report_name(report, "unavailable");
    struct buffer text = {0};

    for (size_t i = 0; state->gap_note && i < rows->rows; i++) {
        if (statuses[i] == unavailable || rows->values[COVERAGE_FORM][i] == FORM_WORDED ||
            (processes[i] &&
             !(state->has_lost_rows &&
               lived_in_gap(report, report_process(report, (uint32_t)processes[i])))))
            continue;
        statuses[i] = state->has_lost_rows ? partial : statuses[i];
        if (!details)
            continue;

        const char *detail = report_text(report, (uint32_t)details[i]);

        text.size = 0;
        buffer_printf(&text, "%s%s%s", detail ? detail : "", detail ? " " : "",
                      report_text(report, state->gap_note));
        details[i] = report_name(report, buffer_text(&text));
    }
    report_free_text(report, &text);
}
