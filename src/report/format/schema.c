#include "report/format/schema.h"

#include "base/array.h"

#define COLUMN_SCHEMA(constant, name, type) {name, type},
#define COLUMN_ARRAY(list) ((const struct column_schema[]){list(COLUMN_SCHEMA)})
#define COLUMNS_OF(list) COLUMN_ARRAY(list), (int)COUNT_OF(COLUMN_ARRAY(list))

static const struct table_schema tables[TABLE_COUNT] = {
    [TABLE_SCHEMA] = {"schema", COLUMNS_OF(SCHEMA_COLUMN_LIST), NO_COLUMN, NO_COLUMN, ROLE_FRAMING},
    [TABLE_INDEX] = {"index", COLUMNS_OF(INDEX_COLUMN_LIST), NO_COLUMN, NO_COLUMN, ROLE_FRAMING},
    [TABLE_STRINGS] = {"strings", COLUMNS_OF(STRINGS_COLUMN_LIST), STRING_ID, NO_COLUMN,
                       ROLE_DEFINITION},
    [TABLE_MODULES] = {"modules", COLUMNS_OF(MODULES_COLUMN_LIST), MODULE_ID, NO_COLUMN,
                       ROLE_DEFINITION},
    [TABLE_LOCATIONS] = {"locations", COLUMNS_OF(LOCATIONS_COLUMN_LIST), LOCATION_ID, NO_COLUMN,
                         ROLE_DEFINITION},
    [TABLE_LINES] = {"lines", COLUMNS_OF(LINES_COLUMN_LIST), NO_COLUMN, NO_COLUMN, ROLE_DEFINITION},
    [TABLE_STACKS] = {"stacks", COLUMNS_OF(STACKS_COLUMN_LIST), STACK_ID, NO_COLUMN,
                      ROLE_DEFINITION},
    [TABLE_SOURCES] = {"sources", COLUMNS_OF(SOURCES_COLUMN_LIST), NO_COLUMN, NO_COLUMN,
                       ROLE_ENTITY},
    [TABLE_CLOCKS] = {"clocks", COLUMNS_OF(CLOCKS_COLUMN_LIST), CLOCK_SNAPSHOT_TIME, NO_COLUMN,
                      ROLE_ENTITY},
    [TABLE_PROCESSES] = {"processes", COLUMNS_OF(PROCESSES_COLUMN_LIST), NO_COLUMN, NO_COLUMN,
                         ROLE_ENTITY},
    [TABLE_THREADS] = {"threads", COLUMNS_OF(THREADS_COLUMN_LIST), NO_COLUMN, NO_COLUMN,
                       ROLE_ENTITY},
    [TABLE_DEVICES] = {"devices", COLUMNS_OF(DEVICES_COLUMN_LIST), NO_COLUMN, NO_COLUMN,
                       ROLE_ENTITY},
    [TABLE_COVERAGE] = {"coverage", COLUMNS_OF(COVERAGE_COLUMN_LIST), NO_COLUMN, NO_COLUMN,
                        ROLE_ENTITY},
    [TABLE_SAMPLES] = {"samples", COLUMNS_OF(SAMPLES_COLUMN_LIST), SAMPLE_TIME, NO_COLUMN,
                       ROLE_EVENT},
    [TABLE_THREAD_STATES] = {"thread_states", COLUMNS_OF(THREAD_STATES_COLUMN_LIST), STATE_START,
                             STATE_DURATION, ROLE_EVENT},
    [TABLE_RANGES] = {"ranges", COLUMNS_OF(RANGES_COLUMN_LIST), RANGE_START, RANGE_DURATION,
                      ROLE_EVENT},
    [TABLE_CALLS] = {"calls", COLUMNS_OF(CALLS_COLUMN_LIST), CALL_START, CALL_DURATION, ROLE_EVENT},
    [TABLE_KERNELS] = {"kernels", COLUMNS_OF(KERNELS_COLUMN_LIST), KERNEL_START, KERNEL_DURATION,
                       ROLE_EVENT},
    [TABLE_TRANSFERS] = {"transfers", COLUMNS_OF(TRANSFERS_COLUMN_LIST), TRANSFER_START,
                         TRANSFER_DURATION, ROLE_EVENT},
    [TABLE_KERNEL_METRICS] = {"kernel_metrics", COLUMNS_OF(KERNEL_METRICS_COLUMN_LIST), NO_COLUMN,
                              NO_COLUMN, ROLE_EVENT},
    [TABLE_COUNTERS] = {"counters", COLUMNS_OF(COUNTERS_COLUMN_LIST), COUNTER_TIME, NO_COLUMN,
                        ROLE_EVENT},
    [TABLE_ITERATIONS] = {"iterations", COLUMNS_OF(ITERATIONS_COLUMN_LIST), ITERATION_START,
                          ITERATION_DURATION, ROLE_EVENT},
    [TABLE_HEAP_SITES] = {"heap_sites", COLUMNS_OF(HEAP_SITES_COLUMN_LIST), NO_COLUMN, NO_COLUMN,
                          ROLE_EVENT},
    [TABLE_SYNCS] = {"syncs", COLUMNS_OF(SYNCS_COLUMN_LIST), SYNC_START, SYNC_DURATION, ROLE_EVENT},
    [TABLE_ZOOM] = {"zoom", COLUMNS_OF(ZOOM_COLUMN_LIST), ZOOM_START, ZOOM_SPAN, ROLE_ABOUT_EVENTS},
    [TABLE_MESSAGES] = {"messages", COLUMNS_OF(MESSAGES_COLUMN_LIST), MESSAGE_TIME, NO_COLUMN,
                        ROLE_EVENT},
    [TABLE_GAPS] = {"gaps", COLUMNS_OF(GAPS_COLUMN_LIST), GAP_START, GAP_DURATION,
                    ROLE_ABOUT_EVENTS},
    [TABLE_ARGS] = {"args", COLUMNS_OF(STRINGS_COLUMN_LIST), STRING_ID, NO_COLUMN, ROLE_DEFINITION},
    [TABLE_LOSSES] = {"losses", COLUMNS_OF(LOSSES_COLUMN_LIST), NO_COLUMN, NO_COLUMN, ROLE_ENTITY},
};

const struct table_schema *schema_of(enum table table)
{
    return &tables[table];
}

uint32_t schema_column_bits(enum table table)
{
    return COLUMN_BIT(tables[table].column_count) - 1;
}

int schema_find_type(enum table table, enum column_type type)
{
    for (int column = 0; column < tables[table].column_count; column++) {
        if (tables[table].columns[column].type == type)
            return column;
    }
    return NO_COLUMN;
}

const char *gap_cause_name(enum gap_cause cause)
{
    return cause == GAP_OVERWRITTEN ? "overwritten" : "no_space";
}
