/*
 * What the writers and the reader of the table `losses` agree on.
 *
 * A row of `losses` belongs to a row of `coverage`, whose stored `detail` lacks the sentence about
 * that loss. The loss's row has a count, a wording, and the offset in `detail` where the sentence
 * goes. The reader builds the sentence from those, and so needs to know nothing about the
 * collector. Commands such as `diff` use a loss's cause and effect, never its wording.
 */
#ifndef KYMOPROF_REPORT_FORMAT_LOSSES_H
#define KYMOPROF_REPORT_FORMAT_LOSSES_H

#include <stddef.h>
#include <stdint.h>

/* What a loss does to the sums of a report. */
enum loss_effect {
    LOSS_MINOR,      /* the sums can still be compared, as when stacks are cut */
    LOSS_EVENTS,     /* the sums of the collector are too small */
    LOSS_BLIND_SPOT, /* the sums are too small, but every run misses the same events */
    LOSS_RECORDING,  /* the sums of all collectors are too small */
};

/* The causes that `diff` treats specially. */
#define CAUSE_CAPTURE_WINDOW "capture_window"
#define CAUSE_KEEP_LAST "keep_last"

/* The values of the column COVERAGE_FORM. Format 1.4 has neither that column nor `losses`. */
enum coverage_form {
    FORM_WITHOUT_LOSSES, /* the reader must add the sentences about losses and gaps */
    FORM_WORDED,         /* `detail` has those sentences already, as in a re-imported export */
};

enum { MAX_LOSS_SENTENCE_BYTES = 2048 };

const char *loss_effect_name(enum loss_effect effect);
/* An unknown name counts as LOSS_EVENTS, so that no comparison trusts the sums. */
enum loss_effect loss_effect_named(const char *name);
/*
 * Makes a sentence by replacing the first "{one|several}" in `wording` with the count and the
 * singular or plural, as in "3 stacks". "{|}" gives the count alone. With a count of VALUE_NULL,
 * nothing is replaced.
 */
void loss_word(char sentence[MAX_LOSS_SENTENCE_BYTES], const char *wording, int64_t count);

#endif
