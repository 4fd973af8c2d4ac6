/*
 * The SQLite files of Nsight Systems, nvprof, msprof and our own export. Changing a file's bytes
 * would mostly test SQLite, so the input is a script of lines from which the file is made:
 *
 *     #TABLE(COLUMNS)    creates a table; all after the # is SQL
 *     1,2.5,,text,x00ff  adds a row to it: numbers, NULL, text and a blob
 *     !1000              cuts this many bytes off the file's end
 */
#include <assert.h>

#include "base/decimal.h"
#include "importing.h"

enum { MOST_VALUE_BYTES = 4096 };

static sqlite3_stmt *prepare(sqlite3 *connection, struct buffer *text)
{
    sqlite3_stmt *statement = NULL;

    sqlite3_prepare_v2(connection, buffer_text(text), -1, &statement, NULL);
    buffer_free(text);
    return statement;
}

/* Returns the statement that adds a row, or NULL. */
static sqlite3_stmt *create_table(sqlite3 *connection, struct slice line)
{
    struct slice name = slice_take_until(&line, '(');
    struct buffer text = {0};

    if (slice_contains(name, "\""))
        return NULL;
    buffer_printf(&text, "CREATE TABLE \"%.*s\"(%.*s", (int)name.size, name.bytes, (int)line.size,
                  line.bytes);

    sqlite3_stmt *creation = prepare(connection, &text);

    sqlite3_step(creation);
    sqlite3_finalize(creation);
    buffer_printf(&text, "INSERT INTO \"%.*s\" VALUES (?", (int)name.size, name.bytes);
    for (size_t i = 0; i < line.size; i++)
        buffer_add_text(&text, line.bytes[i] == ',' ? ",?" : "");
    buffer_add_text(&text, ")");
    return prepare(connection, &text);
}

static void bind_cell(sqlite3_stmt *insertion, int place, struct slice cell)
{
    uint8_t blob[32];
    uint64_t byte;
    int64_t integer;
    double real;
    int size = 0;

    if (decimal_integer(cell, &integer)) {
        sqlite3_bind_int64(insertion, place, integer);
    } else if (decimal_real(cell, &real)) {
        sqlite3_bind_double(insertion, place, real);
    } else if (slice_skip(&cell, "x")) {
        for (; size < (int)sizeof blob && hexadecimal_integer(slice_before(cell, 2), &byte);
             cell = slice_from(cell, 2))
            blob[size++] = (uint8_t)byte;
        sqlite3_bind_blob(insertion, place, blob, size, SQLITE_TRANSIENT);
    } else if (cell.size > 0) {
        sqlite3_bind_text(insertion, place, cell.bytes, (int)cell.size, SQLITE_STATIC);
    }
}

static void add_row(sqlite3_stmt *insertion, struct slice line)
{
    for (int place = 1; line.size > 0; place++)
        bind_cell(insertion, place, slice_take_until(&line, ','));
    sqlite3_step(insertion);
    sqlite3_reset(insertion);
    sqlite3_clear_bindings(insertion);
}

static void write_database(int fd, struct slice script)
{
    sqlite3 *connection;
    sqlite3_stmt *insertion = NULL;
    sqlite3_int64 size = 0;
    int64_t cut_bytes = 0;

    assert(sqlite3_open(":memory:", &connection) == SQLITE_OK);
    sqlite3_limit(connection, SQLITE_LIMIT_LENGTH, MOST_VALUE_BYTES);
    sqlite3_exec(connection, "PRAGMA page_size = 512; BEGIN", NULL, NULL, NULL);
    while (script.size > 0) {
        struct slice line = slice_take_until(&script, '\n');

        if (slice_skip(&line, "#")) {
            sqlite3_finalize(insertion);
            insertion = create_table(connection, line);
        } else if (slice_skip(&line, "!")) {
            decimal_integer(line, &cut_bytes);
        } else if (insertion) {
            add_row(insertion, line);
        }
    }
    sqlite3_finalize(insertion);
    sqlite3_exec(connection, "COMMIT", NULL, NULL, NULL);

    unsigned char *bytes = sqlite3_serialize(connection, "main", &size, 0);

    if (cut_bytes >= 0 && cut_bytes < size)
        assert(file_write_all(fd, bytes, (size_t)(size - cut_bytes)));
    sqlite3_free(bytes);
    sqlite3_close(connection);
}

/* Uses a real file. SQLite would resolve the /proc link of a memory file, and find no such path. */
void fuzz_one(const uint8_t *bytes, size_t size)
{
    struct buffer path = {0};
    struct error err;
    struct input input;
    int fd = file_create_temporary(&path);

    assert(fd >= 0);
    write_database(fd, (struct slice){(const char *)bytes, size});
    if (input_open_sized(&input, path.bytes, LARGE_HEAD_BYTES, NULL, &err) &&
        database_is_in(input.rest))
        import_and_check(&input);
    input_close(&input);
    file_remove(path.bytes);
    file_close(fd);
    buffer_free(&path);
}
