#include "query/sql/join_index.h"

#include "base/array.h"
#include "base/hash.h"

/* Each row has these fields, and then its values. */
enum {
    FIELD_HASH,
    FIELD_NEXT,
    FIELD_SOURCE,
    FIELD_ID,
    FIELD_COUNT,
};

struct join_index {
    uint32_t values; /* a COLUMN_BIT for each value that the rows hold */
    size_t width;
    ARRAY(int64_t) fields;
    size_t *first_rows; /* by hash; rows count from 1 */
    size_t mask;
};

uint64_t join_hash(uint64_t hash, struct cell cell)
{
    if (cell.type == CELL_TEXT)
        return hash_pair(hash, hash_bytes(cell.text, strlen(cell.text)));
    /* Integers are hashed as real numbers, since 1 = 1.0 in SQL. */
    return hash_pair(
        hash, (uint64_t)value_from_real(cell.type == CELL_REAL ? cell.real : (double)cell.integer));
}

static int64_t *fields_of(const struct join_index *index, size_t row)
{
    return index->fields.items + (row - 1) * index->width;
}

static bool add_row(struct join_index *index, const struct rows *rows, uint64_t key_columns,
                    struct buffer *scratch)
{
    const struct public_table *table = rows->table;
    uint64_t hash = 0;

    for (int i = 0; i < table->column_count; i++) {
        if (!(key_columns >> i & 1))
            continue;

        struct cell cell = rows_cell(rows, &table->columns[i], scratch);

        if (cell.type == CELL_NULL)
            return true; /* NULL equals nothing */
        hash = join_hash(hash, cell);
    }
    if (!ARRAY_RESERVE(&index->fields, index->fields.count + index->width))
        return false;

    int64_t *fields = index->fields.items + index->fields.count, *next = fields + FIELD_COUNT;

    index->fields.count += index->width;
    fields[FIELD_HASH] = (int64_t)hash;
    fields[FIELD_SOURCE] = (int64_t)rows->source;
    fields[FIELD_ID] = rows->id;
    for (uint32_t left = index->values; left; left &= left - 1)
        *next++ = rows->values[__builtin_ctz(left)];
    return true;
}

static bool link_rows(struct join_index *index)
{
    size_t count = index->fields.count / index->width;

    while (index->mask < count)
        index->mask = index->mask * 2 + 1;
    index->first_rows = calloc(index->mask + 1, sizeof *index->first_rows);
    /* Insert the rows last to first, so that each chain lists them in the table's order. */
    for (size_t row = count; index->first_rows && row > 0; row--) {
        int64_t *fields = fields_of(index, row);
        size_t *first = &index->first_rows[(size_t)fields[FIELD_HASH] & index->mask];

        fields[FIELD_NEXT] = (int64_t)*first;
        *first = row;
    }
    return index->first_rows != NULL;
}

struct join_index *join_index_build(struct report *report, const struct public_table *table,
                                    uint64_t key_columns, uint64_t used_columns,
                                    struct row_limits limits, size_t most_bytes)
{
    struct join_index *index = calloc(1, sizeof *index);
    struct buffer scratch = {0};
    struct rows rows;
    bool ok = true;

    if (!index)
        return NULL;
    index->values = public_table_values(table, used_columns);
    index->width = FIELD_COUNT + (size_t)__builtin_popcount(index->values);
    rows_begin(&rows, report, table, used_columns | key_columns, limits);
    for (size_t size = 0; ok && rows_next(&rows); size += index->width * sizeof(int64_t))
        ok = size < most_bytes && add_row(index, &rows, key_columns, &scratch) && !scratch.failed;
    rows_end(&rows);
    buffer_free(&scratch);
    if (ok && link_rows(index))
        return index;
    join_index_free(index);
    return NULL;
}

void join_index_free(struct join_index *index)
{
    if (!index)
        return;
    free(index->fields.items);
    free(index->first_rows);
    free(index);
}

static size_t skip_other_keys(const struct join_index *index, size_t row, int64_t hash)
{
    while (row && fields_of(index, row)[FIELD_HASH] != hash)
        row = (size_t)fields_of(index, row)[FIELD_NEXT];
    return row;
}

size_t join_index_first(const struct join_index *index, uint64_t hash)
{
    return skip_other_keys(index, index->first_rows[hash & index->mask], (int64_t)hash);
}

size_t join_index_read(const struct join_index *index, size_t row, struct rows *rows)
{
    const int64_t *fields = fields_of(index, row), *next = fields + FIELD_COUNT;

    rows->source = (size_t)fields[FIELD_SOURCE];
    rows->id = fields[FIELD_ID];
    for (uint32_t left = index->values; left; left &= left - 1)
        rows->values[__builtin_ctz(left)] = *next++;
    return skip_other_keys(index, (size_t)fields[FIELD_NEXT], fields[FIELD_HASH]);
}
