#include "export/sqlite_rows.h"

#include "base/array.h"
#include "base/text.h"

bool sqlite_rows_run(struct sqlite_rows *out, const char *statements)
{
    return sqlite3_exec(out->database, statements, NULL, NULL, NULL) == SQLITE_OK;
}

bool sqlite_rows_begin(struct sqlite_rows *out, const char *table, int column_count)
{
    out->text.size = 0;
    buffer_printf(&out->text, "INSERT INTO %s VALUES (?", table);
    for (int i = 1; i < column_count; i++)
        buffer_add_text(&out->text, ", ?");
    buffer_add_text(&out->text, ")");
    return !out->text.failed && sqlite3_prepare_v2(out->database, buffer_text(&out->text), -1,
                                                   &out->insert, NULL) == SQLITE_OK;
}

bool sqlite_rows_set(struct sqlite_rows *out, int column, struct cell cell)
{
    struct buffer *text = &out->texts[column];

    if (cell.type == CELL_INTEGER)
        return sqlite3_bind_int64(out->insert, column + 1, cell.integer) == SQLITE_OK;
    if (cell.type == CELL_REAL)
        return sqlite3_bind_double(out->insert, column + 1, cell.real) == SQLITE_OK;
    if (cell.type == CELL_NULL)
        return sqlite3_bind_null(out->insert, column + 1) == SQLITE_OK;
    text->size = 0;
    /* Many readers fail on text that is not UTF-8. */
    text_add_valid(text, cell.text);
    out->text.failed |= text->failed;
    return sqlite3_bind_text64(out->insert, column + 1, buffer_text(text), text->size,
                               SQLITE_STATIC, SQLITE_UTF8) == SQLITE_OK;
}

bool sqlite_rows_add(struct sqlite_rows *out, const struct cell *cells)
{
    for (int i = 0; cells && i < sqlite3_bind_parameter_count(out->insert); i++) {
        if (!sqlite_rows_set(out, i, cells[i]))
            return false;
    }
    return sqlite3_step(out->insert) == SQLITE_DONE && sqlite3_reset(out->insert) == SQLITE_OK;
}

bool sqlite_rows_end(struct sqlite_rows *out, bool ok)
{
    ok = sqlite3_finalize(out->insert) == SQLITE_OK && ok;
    out->insert = NULL;
    for (size_t i = 0; i < COUNT_OF(out->texts); i++)
        buffer_free(&out->texts[i]);
    return ok;
}
