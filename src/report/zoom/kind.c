#include "report/zoom/kind.h"

#include <stddef.h>

#define NONE NO_COLUMN

/*
 * Changing these entries changes the file format. TABLE_CALLS lacks `ends_are_final`, because
 * CUPTI's activity record may replace the row of a call that has already ended.
 */
const struct zoom_kind zoom_kinds[ZOOM_KIND_COUNT] = {
    {TABLE_SAMPLES, {SAMPLE_THREAD, SAMPLE_KIND, NONE, NONE}, SAMPLE_STACK, SAMPLE_WEIGHT_NS, NONE},
    {TABLE_THREAD_STATES, {STATE_THREAD, STATE_NAME, NONE, NONE}, STATE_CPU, NONE, NONE, true},
    {TABLE_RANGES,
     {RANGE_THREAD, RANGE_DEPTH, RANGE_DOMAIN, RANGE_STYLE},
     RANGE_NAME,
     NONE,
     NONE,
     true},
    {TABLE_CALLS, {CALL_THREAD, CALL_API, NONE, NONE}, CALL_NAME, NONE, CALL_CORRELATION},
    {TABLE_KERNELS,
     {KERNEL_PROCESS, KERNEL_DEVICE, KERNEL_STREAM, NONE},
     KERNEL_NAME,
     NONE,
     KERNEL_CORRELATION,
     true},
    {TABLE_TRANSFERS,
     {TRANSFER_PROCESS, TRANSFER_DEVICE, TRANSFER_STREAM, NONE},
     TRANSFER_KIND,
     NONE,
     TRANSFER_CORRELATION,
     true},
    {TABLE_COUNTERS,
     {COUNTER_PROCESS, COUNTER_DEVICE, COUNTER_NAME, COUNTER_UNIT},
     COUNTER_VALUE,
     NONE,
     NONE},
    {TABLE_ITERATIONS,
     {ITERATION_PROCESS, ITERATION_DEVICE, ITERATION_MODEL, NONE},
     ITERATION_NUMBER,
     NONE,
     NONE,
     true},
};

const struct zoom_kind *zoom_kind_of(enum table table)
{
    for (size_t i = 0; i < ZOOM_KIND_COUNT; i++) {
        if (zoom_kinds[i].table == table)
            return &zoom_kinds[i];
    }
    return NULL;
}

static uint32_t bit_of(int column)
{
    return column == NO_COLUMN ? 0 : COLUMN_BIT(column);
}

uint32_t zoom_kind_columns(const struct zoom_kind *kind, bool wants_details)
{
    const struct table_schema *schema = schema_of(kind->table);
    uint32_t columns = bit_of(schema->start) | bit_of(schema->duration) | bit_of(kind->value) |
                       bit_of(kind->weight);

    for (int i = 0; i < LANE_COLUMNS; i++)
        columns |= bit_of(kind->lane[i]);
    if (wants_details)
        columns |= bit_of(kind->correlation) | bit_of(schema_find_type(kind->table, TYPE_ARG_SET));
    return columns;
}
