/*
 * The stored tables, whose columns are in columns.h. A table's number is part of the file format:
 * add at the end, and never renumber.
 *
 * Every value is 64 bits. Strings, threads, processes and stacks are ids that count from 1 within
 * a source, with 0 for none; other columns use VALUE_NULL.
 */
#ifndef KYMOPROF_REPORT_FORMAT_SCHEMA_H
#define KYMOPROF_REPORT_FORMAT_SCHEMA_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "report/format/columns.h"

#define VALUE_NULL INT64_MIN

/* With this unit, a row's weight is the number of samples that the row stands for. */
#define UNIT_SAMPLES "samples"
/* The `kind` of samples of running threads. */
#define KIND_CPU "cpu"
/* The `kind` of off-CPU samples, and the `api` of the calls that blocked. */
#define KIND_WAIT "wait"
/* The function name and module name of the frame that replaces the agent's frames in a stack. */
#define OWN_CODE_NAME "[kymoprof]"
/* Devices from this number on are parts of the host that have sensors, such as a CPU package. */
#define FIRST_HOST_DEVICE 1000
#define STATED_HOST "host"
#define STATED_UNKNOWN "unknown"
#define API_MPI "mpi"
/*
 * The domain of the ranges that show a device's collectives. They belong to a process that is named
 * "device N" and has no pid.
 */
#define DOMAIN_COMMUNICATION "communication"
#define MEMORY_PAGEABLE "pageable"
#define MEMORY_PINNED "pinned"
/* A counter that is 1 while the capture window is closed between two openings, and 0 otherwise. */
#define COUNTER_PAUSED "paused"
/* The state of a thread that was not running, if we can't tell whether it was ready or waiting. */
#define STATE_OFF_CPU "off_cpu"

enum table {
    TABLE_SCHEMA,
    TABLE_INDEX,
    TABLE_STRINGS,
    TABLE_MODULES,
    TABLE_LOCATIONS,
    TABLE_LINES,
    TABLE_STACKS,
    TABLE_SOURCES,
    TABLE_CLOCKS,
    TABLE_PROCESSES,
    TABLE_THREADS,
    TABLE_DEVICES,
    TABLE_COVERAGE,
    TABLE_SAMPLES,
    TABLE_THREAD_STATES,
    TABLE_RANGES,
    TABLE_CALLS,
    TABLE_KERNELS,
    TABLE_TRANSFERS,
    TABLE_KERNEL_METRICS,
    TABLE_COUNTERS,
    TABLE_ITERATIONS,
    TABLE_HEAP_SITES,
    TABLE_SYNCS,
    TABLE_ZOOM,
    TABLE_MESSAGES,
    TABLE_GAPS,
    TABLE_ARGS,
    TABLE_LOSSES,
    TABLE_COUNT,
};

enum gap_cause { GAP_NO_SPACE, GAP_OVERWRITTEN, GAP_CAUSE_COUNT };

enum { AXIS_COUNT = 3, DEVICE_LIMIT_COUNT = 7 };

/* The columns that give a kernel launch's size. The enum below indexes `geometry_columns`. */
#define GEOMETRY_COLUMNS                                                                           \
    KERNEL_GRID_X, KERNEL_GRID_Y, KERNEL_GRID_Z, KERNEL_BLOCK_X, KERNEL_BLOCK_Y, KERNEL_BLOCK_Z,   \
        KERNEL_REGISTERS, KERNEL_STATIC_SHARED, KERNEL_DYNAMIC_SHARED
#define GEOMETRY_BITS COLUMN_BITS(GEOMETRY_COLUMNS)
enum {
    GEOMETRY_BLOCK = AXIS_COUNT,
    GEOMETRY_REGISTERS = 2 * AXIS_COUNT,
    GEOMETRY_STATIC_SHARED,
    GEOMETRY_DYNAMIC_SHARED,
    GEOMETRY_COUNT,
};

/* Groups of columns, for code that loops over a group. */
static const int geometry_columns[GEOMETRY_COUNT] = {GEOMETRY_COLUMNS};
static const int grid_columns[AXIS_COUNT] = {KERNEL_GRID_X, KERNEL_GRID_Y, KERNEL_GRID_Z};
static const int block_columns[AXIS_COUNT] = {KERNEL_BLOCK_X, KERNEL_BLOCK_Y, KERNEL_BLOCK_Z};
static const int device_limit_columns[DEVICE_LIMIT_COUNT] = {
    DEVICE_COMPUTE_MAJOR, DEVICE_COMPUTE_MINOR, DEVICE_SM_COUNT,       DEVICE_SM_WARPS,
    DEVICE_SM_BLOCKS,     DEVICE_SM_REGISTERS,  DEVICE_SM_SHARED_BYTES};

enum {
    /* Any table may have this column. Of a source's rows with one key, only the last counts. */
    COLUMN_KEY = 31,
    MAX_COLUMNS = 32,
    NO_COLUMN = -1,
};

#define COLUMN_BIT(column) (UINT32_C(1) << (column))
#define ALL_COLUMNS UINT32_MAX
/* The bit mask of the given columns. */
#define COLUMN_BITS(...) column_bits((const int[]){__VA_ARGS__, NO_COLUMN})

static inline uint32_t column_bits(const int *columns)
{
    uint32_t bits = 0;

    for (; *columns != NO_COLUMN; columns++)
        bits |= COLUMN_BIT(*columns);
    return bits;
}

enum column_type {
    TYPE_INTEGER,
    TYPE_SERIAL, /* an integer that tends to rise from row to row */
    TYPE_TIME,
    TYPE_REAL,
    TYPE_TEXT, /* the value is a text's length; all the texts are stored after the column */
    TYPE_STRING,
    TYPE_THREAD,
    TYPE_PROCESS,
    TYPE_STACK,
    TYPE_ARG_SET,
};

static inline bool column_type_is_id(enum column_type type)
{
    return type >= TYPE_STRING;
}

enum table_role {
    ROLE_FRAMING,    /* describes the file itself */
    ROLE_DEFINITION, /* gives ids their meaning; written ahead of any row that uses the ids */
    ROLE_ENTITY,     /* sources, processes and the like; keyed, and written before events */
    ROLE_EVENT,
    ROLE_ABOUT_EVENTS, /* rows about events: their sums, and the gaps in writing them */
};

struct column_schema {
    const char *name;
    enum column_type type;
};

struct table_schema {
    const char *name;
    const struct column_schema *columns;
    int column_count;
    /* The columns that give a chunk's `lowest` and `highest`. Either may be NO_COLUMN. */
    int start, duration;
    enum table_role role;
};

const struct table_schema *schema_of(enum table table);
/* Returns the bit mask of all columns of a table, except COLUMN_KEY. */
uint32_t schema_column_bits(enum table table);
/* Returns the table's first column of a type, or NO_COLUMN. */
int schema_find_type(enum table table, enum column_type type);

/* The text that the table `gaps` and the exports show for a cause. */
const char *gap_cause_name(enum gap_cause cause);

static inline bool table_holds_events(enum table table)
{
    return schema_of(table)->role == ROLE_EVENT;
}

/* Whether the table's rows must be written before the events that refer to them. */
static inline bool table_precedes_events(enum table table)
{
    return schema_of(table)->role < ROLE_EVENT;
}

static inline int64_t value_from_real(double real)
{
    int64_t value;

    memcpy(&value, &real, sizeof value);
    return value == VALUE_NULL ? 0 : value; /* negative zero has the bits of VALUE_NULL */
}

static inline double value_to_real(int64_t value)
{
    double real;

    memcpy(&real, &value, sizeof real);
    return real;
}

/* Wraps around instead of overflowing, as values read from a file can be anything. */
static inline int64_t value_add(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static inline void value_add_to(int64_t *sum, int64_t amount)
{
    *sum = value_add(*sum, amount);
}

static inline int64_t value_subtract(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a - (uint64_t)b);
}

#endif
