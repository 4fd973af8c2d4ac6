/* The judged change of one quantity, which is one row of the table of `diff`. */
#ifndef KYMOPROF_ANALYSIS_DIFF_CHANGE_H
#define KYMOPROF_ANALYSIS_DIFF_CHANGE_H

#include "analysis/diff/comparison.h"
#include "base/text.h"

enum verdict {
    VERDICT_SAME,
    VERDICT_UNSURE,
    VERDICT_WORSE,
    VERDICT_BETTER,
    VERDICT_NEW,
    VERDICT_GONE,
    VERDICT_UNPAIRED,
    VERDICT_DIFFERS, /* beyond the noise, but for a reason other than the program's speed */
};

struct change {
    const struct quantity *quantity;
    double amount, noise, percent;
    enum verdict verdict;
    bool fails;
};

extern const char *const verdict_names[];

/* The columns of the table, and how a change fills them. */
struct diff_layout {
    const struct column *columns;
    size_t column_count;
    void (*write_row)(const struct diff_request *request, const struct change *change);
};

/* Formats a value with its unit. `sign` goes before a positive value. */
struct short_text quantity_text(double value, enum unit unit, const char *sign);

#endif
