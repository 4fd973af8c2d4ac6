/* Folded stacks, as flame graph tools read them: "outer;inner COUNT", a line for each stack. */
#ifndef KYMOPROF_EXPORT_FOLDED_H
#define KYMOPROF_EXPORT_FOLDED_H

#include <stdio.h>

#include "analysis/filter.h"

/* The caller checks `out` for errors. */
bool export_folded(struct report *report, const struct filter *filter, FILE *out,
                   struct error *err);

#endif
