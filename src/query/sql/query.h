#ifndef KYMOPROF_QUERY_SQL_QUERY_H
#define KYMOPROF_QUERY_SQL_QUERY_H

#include "query/row_sink.h"
#include "report/read/reader.h"

struct sql_limits {
    int64_t from_ns, to_ns; /* tables show only the events that start in this span, both included */
    const bool *has_enough; /* the query stops when this becomes true; may be NULL */
};

#define NO_SQL_LIMITS ((struct sql_limits){INT64_MIN, INT64_MAX, NULL})

/* Runs one statement, which can read the report and touch nothing else. */
bool sql_query(struct report *report, const char *text, struct row_sink *sink,
               struct sql_limits limits, struct error *err);
/* Limits the total memory of all later queries. A query that exceeds it fails. */
void sql_limit_memory(int64_t size_bytes);

#endif
