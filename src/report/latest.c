#include "report/latest.h"

#include <assert.h>

bool latest_rows_add(struct latest_rows *latest, const struct columns *chunk)
{
    size_t width = (size_t)__builtin_popcount(latest->wanted);

    for (size_t i = 0; i < chunk->rows; i++) {
        uint64_t key = (uint64_t)chunk->values[COLUMN_KEY][i];
        size_t number = map_get(&latest->row_by_key, key, 0);

        if (!number) {
            number = latest->rows + 1;
            if (!ARRAY_RESERVE(&latest->cells, number * width) ||
                !map_put(&latest->row_by_key, key, 0, number))
                return false;
            latest->rows++;
        }
        assert(latest->cells.items);
        for (size_t column = 0, cell = (number - 1) * width; column < MAX_COLUMNS; column++) {
            if (latest->wanted & COLUMN_BIT(column))
                latest->cells.items[cell++] = chunk->values[column][i];
        }
    }
    return true;
}

bool latest_rows_finish(struct latest_rows *latest, struct columns *out)
{
    bool ok = columns_allocate(out, latest->rows, latest->wanted);

    for (size_t row = 0, cell = 0; ok && row < latest->rows; row++) {
        for (int column = 0; column < MAX_COLUMNS; column++) {
            if (latest->wanted & COLUMN_BIT(column))
                out->values[column][row] = latest->cells.items[cell++];
        }
    }
    map_free(&latest->row_by_key);
    free(latest->cells.items);
    return ok;
}
