/* The kinds of rows that several parts of a recording write. */
#ifndef KYMOPROF_RECORD_ROWS_H
#define KYMOPROF_RECORD_ROWS_H

#include <math.h>

#include "report/write/writer.h"

/* `process_key` may be 0, and `device` VALUE_NULL. A `value` of NAN is stored as NULL. */
static inline void write_counter(struct event_stream *rows, int64_t process_key, int64_t device,
                                 int64_t time_ns, const char *name, const char *unit, double value)
{
    int64_t row[] = {
        [COUNTER_PROCESS] = process_key,
        [COUNTER_DEVICE] = device,
        [COUNTER_TIME] = time_ns,
        [COUNTER_NAME] = writer_string(rows->writer, name),
        [COUNTER_UNIT] = writer_string(rows->writer, unit),
        [COUNTER_VALUE] = isnan(value) ? VALUE_NULL : value_from_real(value),
    };

    EVENT_STREAM_ADD(rows, 0, row);
}

/* `name` is a string's id, or 0. */
static inline void write_thread(struct writer *writer, int64_t key, int64_t process_key, int tid,
                                uint32_t name)
{
    int64_t row[] = {[THREAD_PROCESS] = process_key, [THREAD_TID] = tid, [THREAD_NAME] = name};

    writer_entity(writer, TABLE_THREADS, key, row);
}

#endif
