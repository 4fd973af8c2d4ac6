#include "record/coverage.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "report/format/schema.h"

const char *coverage_status_name(enum coverage_status status)
{
    static const char *const names[] = {"collected", "partial", "unavailable"};

    return names[status];
}

const char *coverage_cause_name(const struct coverage *coverage)
{
    static const char *const names[CAUSE_COUNT] = {"other", "kernel_refused", "no_agent"};

    return coverage->status == COVERAGE_COLLECTED ? NULL : names[coverage->cause];
}

void coverage_note(struct coverage *coverage, enum coverage_status status, const char *format, ...)
{
    size_t used = strlen(coverage->detail);
    va_list arguments;

    coverage->status = MAX(coverage->status, status);
    if (used > 0 && used + 1 < sizeof coverage->detail)
        coverage->detail[used++] = ' ';
    va_start(arguments, format);
    vsnprintf(coverage->detail + used, sizeof coverage->detail - used, format, arguments);
    va_end(arguments);
}

void coverage_note_loss(struct coverage *coverage, enum coverage_status status, struct loss loss,
                        const char *format, ...)
{
    if (loss.unit && loss.count <= 0)
        return;

    struct loss_note note = {loss};
    size_t used = strlen(coverage->detail);
    char sentence[MAX_LOSS_SENTENCE_BYTES];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(note.wording, sizeof note.wording, format, arguments);
    va_end(arguments);
    note.loss.count = loss.unit ? loss.count : VALUE_NULL;
    loss_word(sentence, note.wording, note.loss.count);
    coverage_note(coverage, status, "%s", sentence);
    note.end = strlen(coverage->detail);
    note.start = MIN(used + (used > 0), note.end);
    if (coverage->losses && coverage->losses->count < MAX_LOSSES)
        coverage->losses->items[coverage->losses->count++] = note;
}

void coverage_make_sound(struct coverage *coverage)
{
    coverage->losses = NULL;
    if ((unsigned)coverage->status > COVERAGE_UNAVAILABLE)
        coverage->status = COVERAGE_UNAVAILABLE;
    if ((unsigned)coverage->cause >= CAUSE_COUNT)
        coverage->cause = CAUSE_OTHER;
    coverage->detail[sizeof coverage->detail - 1] = '\0';
}
