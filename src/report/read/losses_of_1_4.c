/*
 * Format 1.4 has no table `losses`, and mentions losses only in the text of `coverage`. This file
 * finds the sentences that matter to `diff`, and turns them into losses. It matches the words that
 * format 1.4's release wrote, so the list never changes.
 */
#include "base/text.h"
#include "report/read/reader_internal.h"
#include "report/read/scan.h"

static const struct {
    const char *words, *cause;
    enum loss_effect effect;
} sentences[] = {
    {"Recording ended early", "size_limit", LOSS_RECORDING},
    {"and only about its last", CAUSE_KEEP_LAST, LOSS_RECORDING},
    {"Nothing was captured", "nothing_captured", LOSS_RECORDING},
    {"The recorder ran out of memory", "out_of_memory", LOSS_RECORDING},
    {"ranks were seen", "ranks_unseen", LOSS_RECORDING},
    {"Slurm starts the tasks out of our sight", "ranks_unseen", LOSS_RECORDING},
    {"Only the capture window was recorded", CAUSE_CAPTURE_WINDOW, LOSS_RECORDING},
    {"lost, as the kernel's", "kernel_ring_full", LOSS_EVENTS},
    {"dropped, as the recorder", "dropped", LOSS_EVENTS},
    {"dropped by CUPTI", "dropped_by_cupti", LOSS_EVENTS},
    {"while the program's own profiler ran", "paused", LOSS_EVENTS},
    {"the rest of the run is missing", "tracing_ended", LOSS_EVENTS},
    {"The kernel paused sampling", "throttled", LOSS_EVENTS},
    {"records were skipped", "overwritten", LOSS_EVENTS},
    {"no ring, so their records are missing", "no_ring", LOSS_EVENTS},
    {"left out for want of sound times", "untimed", LOSS_EVENTS},
    {"while CUPTI held", "held_at_exit", LOSS_BLIND_SPOT},
    {"no timer, as a sandbox", "no_timer", LOSS_BLIND_SPOT},
    {"a seccomp sandbox that forbids", "sandbox", LOSS_BLIND_SPOT},
    {"left out, being over 1 TiB", "too_large", LOSS_BLIND_SPOT},
    {"was not sampled; ", "kernel_time", LOSS_BLIND_SPOT},
    {"For process ", "process_missed", LOSS_BLIND_SPOT},
    {"records of lost samples", "lost", LOSS_RECORDING},
    {"notices of lost or skipped samples", "lost", LOSS_RECORDING},
};

static void add_sentence_around(struct buffer *out, const char *text, const char *found)
{
    const char *start = found, *end = strstr(found, ". ");

    while (start > text && !(start - text >= 2 && text_starts_with(start - 2, ". ")))
        start--;
    buffer_add(out, start, end ? (size_t)(end + 1 - start) : strlen(start));
}

static void migrate_row(struct report *report, size_t source, uint32_t collector,
                        const char *detail)
{
    for (size_t i = 0; i < COUNT_OF(sentences); i++) {
        const char *found = strstr(detail, sentences[i].words);
        struct buffer sentence = {0};

        if (!found)
            continue;
        add_sentence_around(&sentence, detail, found);
        report_add_loss(report,
                        (struct report_loss){.source = source,
                                             .collector = collector,
                                             .cause = report_name(report, sentences[i].cause),
                                             .count = VALUE_NULL,
                                             .effect = sentences[i].effect,
                                             .coverage_key = VALUE_NULL},
                        buffer_text(&sentence));
        report_free_text(report, &sentence);
    }
}

void report_migrate_losses_of_1_4(struct report *report)
{
    struct scan scan;

    scan_begin(&scan, report, TABLE_COVERAGE, ALL_COLUMNS);
    scan.as_stored = true;
    while (scan_next(&scan)) {
        int64_t *const *values = scan.batch.values;

        for (size_t i = 0; i < scan.batch.rows && !report->failed; i++) {
            if (values[COVERAGE_FORM][i] != VALUE_NULL || values[COVERAGE_PROCESS][i] > 0)
                continue;

            uint32_t detail = report_resolve_name(report, scan.source, values[COVERAGE_DETAIL][i]);

            if (detail)
                migrate_row(report, scan.source,
                            report_resolve_name(report, scan.source, values[COVERAGE_COLLECTOR][i]),
                            report_text(report, detail));
        }
    }
    scan_end(&scan);
}
