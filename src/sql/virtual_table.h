/* The public tables as SQLite virtual tables, read straight from the report's chunks. */
#ifndef KYMOPROF_SQL_VIRTUAL_TABLE_H
#define KYMOPROF_SQL_VIRTUAL_TABLE_H

#include <sqlite3.h>

#include "report/reader.h"

/* Returns an SQLite result code. The report must outlive the database. */
int virtual_tables_create(sqlite3 *database, struct report *report);

#endif
