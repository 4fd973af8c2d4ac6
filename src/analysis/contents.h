/* What a report holds, in the eight columns of msprof's query. */
#ifndef KYMOPROF_ANALYSIS_CONTENTS_H
#define KYMOPROF_ANALYSIS_CONTENTS_H

#include "query/row_sink.h"
#include "report/read/reader.h"

void contents_begin(struct row_sink *sink);
/*
 * Adds a row for each source, device and model. `place` is the report's name. A source that was
 * imported from an msprof folder shows that folder's name, and follows the rules of msprof's query.
 */
bool contents_add(struct row_sink *sink, struct report *report, const char *place,
                  struct error *err);

#endif
