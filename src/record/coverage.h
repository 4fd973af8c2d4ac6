/* Coverage says what a collector got and missed, in each process and in the whole source. */
#ifndef KYMOPROF_RECORD_COVERAGE_H
#define KYMOPROF_RECORD_COVERAGE_H

#include <stdint.h>

#include "base/error.h"
#include "record/options.h"
#include "report/format/losses.h"

/* From best to worst. */
enum coverage_status {
    COVERAGE_COLLECTED,
    COVERAGE_PARTIAL,
    COVERAGE_UNAVAILABLE,
};

/* Why a `doctor` check did not pass, in a form that scripts can test. */
enum coverage_cause {
    CAUSE_OTHER,
    CAUSE_KERNEL_REFUSED, /* because of a setting, a policy or the kernel's age */
    CAUSE_NO_AGENT,       /* our own libraries or shared memory can't be used */
    CAUSE_COUNT,
};

/* Something that a collector missed. It becomes a row of `losses`. */
struct loss {
    const char *cause; /* a stable name for scripts, such as "size_limit" */
    enum loss_effect effect;
    const char *unit; /* a plural noun; NULL for a loss that can't be counted */
    int64_t count;
};

enum { MAX_LOSSES = 64, MAX_WORDING_BYTES = 640 };

/* The losses that are described in one `struct coverage`. */
struct loss_notes {
    struct loss_note {
        struct loss loss;
        char wording[MAX_WORDING_BYTES];
        size_t start, end; /* where its sentence lies in `detail` */
    } items[MAX_LOSSES];
    int count;
};

/* A zeroed struct means `collected`, with no detail. */
struct coverage {
    enum coverage_status status;
    enum coverage_cause cause;
    /* The process lacks data, and the source's row must say so too. */
    bool concerns_source;
    /* For a process's row: --require ignores it, and checks only the source's row. */
    bool is_about_source;
    /* The collector worked at first and then failed. --require counts that as a failure. */
    bool has_broken_off;
    /* The collector had nothing to record, so its row doesn't mention the capture window. */
    bool is_idle;
    char detail[1536];
    /* Set only while rows are written. _Alignas gives both ends of ssh the same layout. */
    _Alignas(8) struct loss_notes *losses;
};

const char *coverage_status_name(enum coverage_status status);
/* Returns NULL if the status is `collected`. */
const char *coverage_cause_name(const struct coverage *coverage);
/* Appends a sentence to `detail`, and sets `status` if it is worse than the current one. */
void coverage_note(struct coverage *coverage, enum coverage_status status, const char *format, ...)
    PRINTF_LIKE(3);
/*
 * Like coverage_note, for a loss. In the text, "{stack|stacks}" becomes "1 stack" or "5 stacks",
 * using the loss's count. Does nothing if the loss has a unit and its count is 0.
 */
void coverage_note_loss(struct coverage *coverage, enum coverage_status status, struct loss loss,
                        const char *format, ...) PRINTF_LIKE(4);

/* Repairs any invalid fields of a struct that was received from another process. */
void coverage_make_sound(struct coverage *coverage);

/*
 * The coverage rows last written. A row is rewritten at once if its status or its number of losses
 * changes, and otherwise at growing intervals.
 */
struct coverage_history {
    int64_t keys[MAX_COLLECTORS];
    enum coverage_status statuses[MAX_COLLECTORS];
    uint8_t loss_counts[MAX_COLLECTORS];
    int64_t renew_ns;
};

#endif
