/* Loads the losses, and adds their sentences to coverage. See report/format/losses.h. */
#include "report/read/reader_internal.h"
#include "report/read/scan.h"

/* Charges `size` to the limit on text, as many rows could each expand one long wording. */
static bool may_make_text(struct report *report, size_t size)
{
    return report_is_within(report, report->loss_text_bytes += size, report->allowance.text_bytes,
                            "much text about losses");
}

void report_add_loss(struct report *report, struct report_loss loss, const char *wording)
{
    char sentence[MAX_LOSS_SENTENCE_BYTES];

    /* A row with no cause is not a loss. It only cancels the earlier row that had the same key. */
    if (!loss.cause || !may_make_text(report, strlen(wording)))
        return;
    loss_word(sentence, wording, loss.count);
    loss.detail = report_name(report, sentence);
    loss.order = report->losses.count;
    report_allocated(report, ARRAY_PUSH(&report->losses, loss));
}

static void add_batch(struct report *report, size_t source, const struct columns *batch)
{
    int64_t *const *values = batch->values;

    for (size_t i = 0; i < batch->rows; i++) {
        const char *wording = report_text(report, (uint32_t)values[LOSS_WORDING][i]);
        struct report_loss loss = {
            .source = source,
            .process = (uint32_t)values[LOSS_PROCESS][i],
            .collector = (uint32_t)values[LOSS_COLLECTOR][i],
            .cause = (uint32_t)values[LOSS_CAUSE][i],
            .count = values[LOSS_COUNT][i],
            .unit = (uint32_t)values[LOSS_UNIT][i],
            .effect = loss_effect_named(report_text(report, (uint32_t)values[LOSS_EFFECT][i])),
            .coverage_key = values[LOSS_COVERAGE_KEY][i],
            .place = values[LOSS_PLACE][i],
        };

        report_add_loss(report, loss, wording ? wording : "");
    }
}

static int compare_losses(const void *left, const void *right)
{
    const struct report_loss *a = left, *b = right;
    int order = COMPARE(a->source, b->source);

    order = order ? order : COMPARE(a->coverage_key, b->coverage_key);
    order = order ? order : COMPARE(a->place, b->place);
    return order ? order : COMPARE(a->order, b->order);
}

static void load(struct report *report)
{
    struct scan scan;

    if (report->has_loaded_losses)
        return;
    report->has_loaded_losses = true;
    scan_begin(&scan, report, TABLE_LOSSES, ALL_COLUMNS);
    while (scan_next(&scan))
        add_batch(report, scan.source, &scan.batch);
    scan_end(&scan);
    report_migrate_losses_of_1_4(report);
    ARRAY_SORT(&report->losses, compare_losses);
    for (size_t i = report->losses.count; i > 0; i--) {
        const struct report_loss *loss = &report->losses.items[i - 1];

        if (loss->coverage_key != VALUE_NULL)
            report_allocated(report, map_put(&report->first_losses, loss->source,
                                             (uint64_t)loss->coverage_key, i));
    }
}

const struct report_loss *report_loss(struct report *report, size_t index)
{
    load(report);
    return index < report->losses.count ? &report->losses.items[index] : NULL;
}

bool report_loss_has_cause(const struct report *report, const struct report_loss *loss,
                           const char *cause)
{
    return strcmp(report_text(report, loss->cause), cause) == 0;
}

/* Returns a coverage row's `stored` detail, with the sentences of all its losses inserted. */
static uint32_t word_detail(struct report *report, const char *stored,
                            const struct report_loss *first)
{
    const struct report_loss *end = report->losses.items + report->losses.count;
    struct buffer text = {0};
    size_t size = strlen(stored), copied = 0;

    may_make_text(report, size);
    for (const struct report_loss *loss = first;
         loss < end && loss->source == first->source && loss->coverage_key == first->coverage_key;
         loss++) {
        size_t place = MAX(MIN((uint64_t)loss->place, size), copied);

        /*
         * Don't split a word. After a crash, `place` may refer to an earlier version of `stored`.
         */
        place += strcspn(stored + place, " ,.");
        buffer_add(&text, stored + copied, place - copied);
        copied = place;
        if (text.size > 0 && text.bytes[text.size - 1] != ' ')
            buffer_add_text(&text, " ");
        buffer_add_text(&text, loss->detail ? report_text(report, loss->detail) : "");
    }
    buffer_add_text(&text, stored + copied);

    uint32_t detail = report_name(report, buffer_text(&text));

    report_free_text(report, &text);
    return detail;
}

void report_add_losses_to_coverage(struct report *report, size_t source, struct columns *rows)
{
    int64_t *details = rows->values[COVERAGE_DETAIL], *keys = rows->values[COLUMN_KEY];

    if (!details || !keys || report->sources.items[source].chunks[TABLE_LOSSES].places.count == 0)
        return;
    load(report);
    for (size_t i = 0; i < rows->rows && !report->failed; i++) {
        size_t number = map_get(&report->first_losses, source, (uint64_t)keys[i]);
        const char *stored = report_text(report, (uint32_t)details[i]);

        if (!number)
            continue;

        struct report_loss *first = &report->losses.items[number - 1];

        if (!first->worded_coverage)
            first->worded_coverage = word_detail(report, stored ? stored : "", first);
        details[i] = first->worded_coverage;
    }
}
