/* What a report holds, in the eight columns of `kymoprof query`. */
#ifndef KYMOPROF_ANALYSIS_INVENTORY_H
#define KYMOPROF_ANALYSIS_INVENTORY_H

#include "analysis/sink.h"
#include "report/reader.h"

void inventory_begin(struct sink *sink);
/* Adds a row for each source, device and model. `place` is how the report is named there. */
bool inventory_add(struct sink *sink, struct report *report, const char *place, struct error *err);

#endif
