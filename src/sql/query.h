#ifndef KYMOPROF_SQL_QUERY_H
#define KYMOPROF_SQL_QUERY_H

#include "analysis/sink.h"
#include "report/reader.h"

/* Runs one statement, which can read the report and touch nothing else. It ends early once
 * `*has_enough`, which may be NULL, is set. */
bool sql_query(struct report *report, const char *text, struct sink *sink, const bool *has_enough,
               struct error *err);
/* From now on, queries that together need more memory than this fail. */
void sql_limit_memory(int64_t size_bytes);

#endif
