/*
 * Constraints only narrow what is read: SQLite still tests every row, so its own rules for
 * comparing values always hold.
 */
#include "query/sql/virtual_table.h"

#include "base/group_by.h"
#include "query/sql/join_index.h"

enum {
    /* After this many look-ups by key, assume that a join is probing the table, and index it. */
    SCANS_BEFORE_INDEX = 3,
    MAX_INDEXED_ROWS = 50000000,
    TYPICAL_STACK_DEPTH = 20,
    TYPICAL_ARG_COUNT = 5,
};

/* idxStr holds the used columns' mask in hex, a space, and one of these characters per argument. */
enum argument {
    ARGUMENT_KEY = '=', /* one for each column whose bit is set in idxNum, in order */
    ARGUMENT_ID = 'i',  /* the id of a stack, or of a set of arguments */
    ARGUMENT_FROM = '>',
    ARGUMENT_TO = '<',
};

struct lookup {
    int scans;
    struct join_index *index;
};

struct virtual_table {
    sqlite3_vtab base;
    struct report *report;
    const struct public_table *table;
    struct row_limits limits;
    double row_estimate;
    /* Set if an index did not fit in memory. The query then fails, rather than join too slowly. */
    bool is_over_limit;
    GROUPS(struct lookup) lookups; /* by key columns and used columns */
};

struct virtual_cursor {
    sqlite3_vtab_cursor base;
    struct virtual_table *table;
    struct rows rows;
    const struct join_index *index; /* or NULL, to scan */
    size_t next_indexed;
    bool ended;
    struct buffer scratch;
};

static int rows_per_id(const struct public_table *table)
{
    if (table->stored == TABLE_ARGS)
        return TYPICAL_ARG_COUNT;
    return table->stored == TABLE_STACKS && !table->is_tree ? TYPICAL_STACK_DEPTH : 1;
}

static int connect_table(sqlite3 *database, void *context, int argument_count,
                         const char *const *arguments, sqlite3_vtab **connected, char **message)
{
    const struct virtual_scope *scope = context;
    const struct public_table *table = public_tables();
    struct buffer declaration = {0};

    (void)argument_count;
    (void)message;
    while (table->name && strcmp(table->name, arguments[2]) != 0)
        table++;
    if (!table->name)
        return SQLITE_ERROR;
    for (int i = 0; i < table->column_count; i++)
        buffer_printf(&declaration, "%s\"%s\" %s", i ? ", " : "CREATE TABLE x(",
                      table->columns[i].name, public_column_type(&table->columns[i]));
    buffer_add_text(&declaration, ")");

    int result = declaration.failed ? SQLITE_NOMEM
                                    : sqlite3_declare_vtab(database, buffer_text(&declaration));
    struct virtual_table *self = result == SQLITE_OK ? calloc(1, sizeof *self) : NULL;

    buffer_free(&declaration);
    if (!self)
        return result == SQLITE_OK ? SQLITE_NOMEM : result;
    self->report = scope->report;
    self->limits = table_holds_events(table->stored) && schema_of(table->stored)->start != NO_COLUMN
                       ? scope->limits
                       : NO_ROW_LIMITS;
    self->table = table;
    self->row_estimate =
        (double)(report_row_estimate(self->report, table->stored) + 1) * rows_per_id(table);
    *connected = &self->base;
    return SQLITE_OK;
}

/* If xCreate were the same function as xConnect, SQLite would list the module itself as a table. */
static int create_table(sqlite3 *database, void *context, int argument_count,
                        const char *const *arguments, sqlite3_vtab **connected, char **message)
{
    return connect_table(database, context, argument_count, arguments, connected, message);
}

static int disconnect_table(sqlite3_vtab *base)
{
    struct virtual_table *self = (struct virtual_table *)base;

    for (size_t i = 0; i < self->lookups.count; i++)
        join_index_free(self->lookups.items[i].index);
    GROUPS_FREE(&self->lookups);
    free(self);
    return SQLITE_OK;
}

static bool is_time_column(const struct public_table *table, int column)
{
    return !table_precedes_events(table->stored) && table->columns[column].value != NO_COLUMN &&
           table->columns[column].value == schema_of(table->stored)->start;
}

/* Returns 0 for a constraint that we can't use. */
static enum argument role_of(const struct public_table *table, sqlite3_index_info *info, int index)
{
    int column = info->aConstraint[index].iColumn, operation = info->aConstraint[index].op;
    bool is_time = is_time_column(table, column);

    if (operation == SQLITE_INDEX_CONSTRAINT_GT || operation == SQLITE_INDEX_CONSTRAINT_GE)
        return is_time ? ARGUMENT_FROM : 0;
    if (operation == SQLITE_INDEX_CONSTRAINT_LT || operation == SQLITE_INDEX_CONSTRAINT_LE)
        return is_time ? ARGUMENT_TO : 0;
    if (operation != SQLITE_INDEX_CONSTRAINT_EQ ||
        strcmp(sqlite3_vtab_collation(info, index), "BINARY") != 0)
        return 0;
    return (table->stored == TABLE_STACKS && table->columns[column].value == FRAME_STACK) ||
                   (table->stored == TABLE_ARGS && table->columns[column].value == ARG_ROW_SET)
               ? ARGUMENT_ID
               : ARGUMENT_KEY;
}

static int choose_plan(sqlite3_vtab *base, sqlite3_index_info *info)
{
    const struct virtual_table *self = (const struct virtual_table *)base;
    struct buffer roles = {0};
    double rows = self->row_estimate;

    for (int column = 0; column < self->table->column_count; column++) {
        for (int i = 0; i < info->nConstraint; i++) {
            bool applies = info->aConstraint[i].usable && info->aConstraint[i].iColumn == column;
            char role = (char)(applies ? role_of(self->table, info, i) : 0);

            if (!role || (role == ARGUMENT_KEY && (info->idxNum >> column & 1)))
                continue;
            if (role == ARGUMENT_KEY)
                info->idxNum |= 1 << column;
            buffer_add(&roles, &role, 1);
            info->aConstraintUsage[i].argvIndex = (int)roles.size;
            if (role == ARGUMENT_ID)
                rows = MIN(rows, rows_per_id(self->table));
            else
                rows /= self->table->columns[column].derivation == AS_SOURCE ? 1.5 : 10;
        }
    }
    info->estimatedRows = (sqlite3_int64)rows + 1;
    info->estimatedCost = rows + 1;
    info->idxStr =
        roles.failed ? NULL : sqlite3_mprintf("%llx %s", info->colUsed, buffer_text(&roles));
    info->needToFreeIdxStr = true;
    buffer_free(&roles);
    return info->idxStr ? SQLITE_OK : SQLITE_NOMEM;
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **opened)
{
    struct virtual_cursor *cursor = calloc(1, sizeof *cursor);

    if (!cursor)
        return SQLITE_NOMEM;
    cursor->table = (struct virtual_table *)base;
    *opened = &cursor->base;
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *base)
{
    struct virtual_cursor *cursor = (struct virtual_cursor *)base;

    rows_end(&cursor->rows);
    buffer_free(&cursor->scratch);
    free(cursor);
    return SQLITE_OK;
}

static int step(sqlite3_vtab_cursor *base)
{
    struct virtual_cursor *cursor = (struct virtual_cursor *)base;

    cursor->ended = cursor->index ? !cursor->next_indexed : !rows_next(&cursor->rows);
    if (cursor->index && !cursor->ended)
        cursor->next_indexed = join_index_read(cursor->index, cursor->next_indexed, &cursor->rows);
    return SQLITE_OK; /* a read error stays in the report until the query ends */
}

static const struct join_index *find_index(struct virtual_table *self, uint64_t key_columns,
                                           uint64_t used_columns)
{
    struct lookup *lookup = GROUP_OF(&self->lookups, key_columns, used_columns, (struct lookup){0});

    if (lookup && lookup->scans <= SCANS_BEFORE_INDEX && lookup->scans++ == SCANS_BEFORE_INDEX &&
        self->row_estimate <= MAX_INDEXED_ROWS) {
        size_t limit_bytes = (size_t)sqlite3_hard_heap_limit64(-1);

        lookup->index = join_index_build(self->report, self->table, key_columns, used_columns,
                                         self->limits, limit_bytes ? limit_bytes / 2 : SIZE_MAX);
        self->is_over_limit = !lookup->index && limit_bytes;
    }
    return lookup ? lookup->index : NULL;
}

static bool is_number(sqlite3_value *value)
{
    return sqlite3_value_type(value) == SQLITE_INTEGER || sqlite3_value_type(value) == SQLITE_FLOAT;
}

/* Adds `value` to the hash. Returns false if SQLite would convert its type before comparing. */
static bool hash_key(const struct public_column *column, sqlite3_value *value, uint64_t *hash)
{
    bool is_text = strcmp(public_column_type(column), "TEXT") == 0;

    if (is_text && sqlite3_value_type(value) == SQLITE_TEXT)
        *hash = join_hash(*hash, cell_text((const char *)sqlite3_value_text(value)));
    else if (!is_text && is_number(value))
        *hash = join_hash(*hash, cell_real(sqlite3_value_double(value)));
    else
        return false;
    return true;
}

static void apply_limit(struct row_limits *limits, enum argument role, sqlite3_value *value)
{
    /* This truncates a real number, so the limits below are widened by 1 to lose no row. */
    int64_t whole = sqlite3_value_int64(value);

    if (role == ARGUMENT_ID)
        limits->id = whole;
    else if (role == ARGUMENT_FROM && whole > INT64_MIN)
        limits->from_ns = MAX(limits->from_ns, whole - 1);
    else if (role == ARGUMENT_TO && whole < INT64_MAX)
        limits->to_ns = MIN(limits->to_ns, whole + 1);
}

static int start_rows(sqlite3_vtab_cursor *base, int key_columns, const char *plan,
                      int argument_count, sqlite3_value **arguments)
{
    struct virtual_cursor *cursor = (struct virtual_cursor *)base;
    struct virtual_table *self = cursor->table;
    struct row_limits limits = NO_ROW_LIMITS;
    char *roles;
    uint64_t used_columns = strtoull(plan, &roles, 16), hash = 0;
    unsigned keys_left = (unsigned)key_columns;
    bool is_hashed = key_columns != 0;

    for (int i = 0; i < argument_count; i++) {
        enum argument role = (enum argument)roles[i + 1];

        if (sqlite3_value_type(arguments[i]) == SQLITE_NULL) {
            cursor->ended = true;
            return SQLITE_OK;
        }
        if (role == ARGUMENT_KEY) {
            is_hashed &=
                hash_key(&self->table->columns[__builtin_ctz(keys_left)], arguments[i], &hash);
            keys_left &= keys_left - 1;
        } else if (is_number(arguments[i])) {
            apply_limit(&limits, role, arguments[i]);
        }
    }
    /* Looking up a span of time or an id directly is faster than going through an index. */
    is_hashed &=
        limits.id == VALUE_NULL && (limits.from_ns == INT64_MIN || limits.to_ns == INT64_MAX);
    limits.from_ns = MAX(limits.from_ns, self->limits.from_ns);
    limits.to_ns = MIN(limits.to_ns, self->limits.to_ns);
    rows_end(&cursor->rows);
    rows_begin(&cursor->rows, self->report, self->table, used_columns, limits);
    cursor->index = is_hashed ? find_index(self, (uint64_t)key_columns, used_columns) : NULL;
    if (self->is_over_limit)
        return SQLITE_NOMEM;
    if (cursor->index)
        cursor->next_indexed = join_index_first(cursor->index, hash);
    return step(base);
}

static int has_ended(sqlite3_vtab_cursor *base)
{
    return ((struct virtual_cursor *)base)->ended;
}

static int read_column(sqlite3_vtab_cursor *base, sqlite3_context *result, int column)
{
    struct virtual_cursor *cursor = (struct virtual_cursor *)base;
    struct cell cell =
        rows_cell(&cursor->rows, &cursor->table->table->columns[column], &cursor->scratch);

    if (cell.type == CELL_INTEGER)
        sqlite3_result_int64(result, cell.integer);
    else if (cell.type == CELL_REAL)
        sqlite3_result_double(result, cell.real);
    else if (cell.type == CELL_TEXT)
        sqlite3_result_text(result, cell.text, -1,
                            cell.text == cursor->scratch.bytes ? SQLITE_TRANSIENT : SQLITE_STATIC);
    return cursor->scratch.failed ? SQLITE_NOMEM : SQLITE_OK;
}

static int read_row_id(sqlite3_vtab_cursor *base, sqlite3_int64 *id)
{
    *id = ((struct virtual_cursor *)base)->rows.id;
    return SQLITE_OK;
}

int virtual_tables_create(sqlite3 *database, struct virtual_scope *scope)
{
    static const sqlite3_module module = {
        .xCreate = create_table,
        .xConnect = connect_table,
        .xBestIndex = choose_plan,
        .xDisconnect = disconnect_table,
        .xDestroy = disconnect_table,
        .xOpen = open_cursor,
        .xClose = close_cursor,
        .xFilter = start_rows,
        .xNext = step,
        .xEof = has_ended,
        .xColumn = read_column,
        .xRowid = read_row_id,
    };
    int result = sqlite3_create_module(database, "kymoprof", &module, scope);

    for (const struct public_table *table = public_tables(); result == SQLITE_OK && table->name;
         table++) {
        char *statement = sqlite3_mprintf("CREATE VIRTUAL TABLE %s USING kymoprof", table->name);

        result = statement ? sqlite3_exec(database, statement, NULL, NULL, NULL) : SQLITE_NOMEM;
        sqlite3_free(statement);
    }
    return result;
}
