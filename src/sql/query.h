#ifndef KYMOPROF_SQL_QUERY_H
#define KYMOPROF_SQL_QUERY_H

#include "analysis/sink.h"
#include "report/reader.h"

/* Runs one statement, which can read the report and touch nothing else. */
bool sql_query(struct report *report, const char *text, struct sink *sink, struct error *err);

#endif
