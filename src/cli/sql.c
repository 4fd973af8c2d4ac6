#include "command/reading.h"
#include "query/sql/query.h"
#include "query/tables.h"

enum {
    HELP_WIDTH = 96,
    TABLE_NAME_WIDTH = 15,
};

static int run(struct arguments *arguments)
{
    struct printer printer;
    struct error err;

    if (!read_format(arguments, &printer, &err))
        return usage_error(arguments, &err);
    arguments_heed_keep_secrets(arguments);

    struct report *report = open_report(arguments->operands[0], NULL, &err);
    bool ok =
        report && sql_query(report, arguments->operands[1], &printer.sink, NO_SQL_LIMITS, &err);

    ok = printer_finish(&printer, ok, &err);
    close_report(report);
    return conclude(ok, &err);
}

static void add_tables(struct buffer *out)
{
    buffer_add_text(out, "\nTables:\n");
    for (const struct public_table *table = public_tables(); table->name; table++) {
        size_t line_start = out->size;

        buffer_printf(out, "  %-*s", TABLE_NAME_WIDTH, table->name);
        for (int i = 0; i < table->column_count; i++) {
            if (out->size - line_start + strlen(table->columns[i].name) > HELP_WIDTH) {
                line_start = out->size;
                buffer_printf(out, "\n  %*s", TABLE_NAME_WIDTH, "");
            }
            buffer_printf(out, " %s", table->columns[i].name);
        }
        buffer_add_text(out, "\n");
    }
}

const struct command sql_command = {
    .name = "sql",
    .operands = "PATH QUERY",
    .summary = "Run an SQLite query on a report",
    .options = (const struct option[]){FORMAT_OPTION, KEEP_SECRETS_OPTION, {0}},
    .examples =
        "  kymoprof sql run.kymo 'SELECT function, count(*) FROM samples GROUP BY 1 ORDER BY 2 DESC'\n"
        "  kymoprof sql run.kymo 'SELECT name, start_ns FROM ranges WHERE duration_ns IS NULL'\n",
    .add_more_help = add_tables,
    .min_operands = 2,
    .max_operands = 2,
    .run = run,
};
