/* The tables of `vtune -report`. */
#ifndef KYMOPROF_COMPAT_VTUNE_SUMMARIES_H
#define KYMOPROF_COMPAT_VTUNE_SUMMARIES_H

#include <stdio.h>

#include "report/read/reader.h"

struct vtune_choice {
    enum { VTUNE_SUMMARY, VTUNE_FUNCTIONS, VTUNE_MODULES, VTUNE_LINES, VTUNE_TOP_DOWN } table;
    char separator; /* CSV's separator; 0 for text */
    size_t limit;
};

/* Shows the heap if the heap was recorded, and otherwise CPU time. */
bool vtune_summary_print(struct report *report, const struct vtune_choice *choice, FILE *out,
                         struct error *err);

#endif
