/* Rows of one table on their way to becoming a chunk, held column by column. */
#ifndef KYMOPROF_REPORT_FORMAT_BLOCK_H
#define KYMOPROF_REPORT_FORMAT_BLOCK_H

#include "base/buffer.h"
#include "report/format/schema.h"

enum {
    BLOCK_ROWS = 16384,
    /* The extra 8 keeps columns from being a power of two apart, which causes cache conflicts. */
    BLOCK_STRIDE = BLOCK_ROWS + 8,
    BLOCK_TEXT_BYTES = 1 << 20,
};

struct block {
    struct block *next;
    enum table table;
    int column_count;   /* from the schema; the keys are in one extra column */
    int filled_columns; /* the columns from this one on are NULL, and are not stored */
    bool keyed;
    size_t rows;
    struct buffer text;
    int64_t values[];
};

struct block *block_create(enum table table);
void block_free(struct block *block);

static inline int64_t *block_column(struct block *block, int column)
{
    return block->values + (size_t)column * BLOCK_STRIDE;
}

static inline bool block_is_full(const struct block *block)
{
    return block->rows == BLOCK_ROWS || block->text.size >= BLOCK_TEXT_BYTES;
}

/* Fills in NULLs where the next row has more or fewer columns than the rows so far. */
void block_fit_row(struct block *block, int column_count);

/* The columns from `column_count` on are NULL. `key` is 0 in a block that is not keyed. */
static inline void block_add(struct block *block, int64_t key, const int64_t *row, int column_count)
{
    if (column_count != block->filled_columns)
        block_fit_row(block, column_count);

    int64_t *cells = block->values + block->rows++;

#pragma GCC unroll 8
    for (int column = 0; column < column_count; column++)
        cells[(size_t)column * BLOCK_STRIDE] = row[column];
    if (key)
        cells[(size_t)block->column_count * BLOCK_STRIDE] = key;
}

#endif
