#include "collectors/toy/reader.h"

#include "collectors/toy/wire.h"
#include "record/rings/clock.h"

static void write_level(struct agent_reader *reader, const struct agent_process *process,
                        const struct toy_record *record)
{
    int64_t time_ns = agent_clock_to_ns(reader->clock, record->header.time);

    if (!window_is_open(&reader->recording->window, time_ns))
        return;
    process->counts[record->level < 0 ? COUNT_NEGATIVE_LEVELS : COUNT_LEVELS]++;
    if (record->level >= 0)
        write_counter(&reader->rows[TABLE_COUNTERS], process->key, VALUE_NULL, time_ns, "toy_level",
                      "count", (double)record->level);
}

static uint32_t read_records(void *reader, void *thread, const uint8_t *bytes, uint32_t size,
                             uint64_t until)
{
    struct toy_record record;
    uint32_t used = 0;

    for (; size - used >= sizeof record; used += sizeof record) {
        memcpy(&record, bytes + used, sizeof record);
        if (record.header.kind != RECORD_TOY_LEVEL || record.header.time > until)
            break;
        write_level(reader, ((struct agent_thread *)thread)->process, &record);
    }
    return used;
}

const struct ring_reader toy_reader = {
    .ring_kind = RING_OF_VENDORS,
    .source = FROM_TOY,
    .count_limit = TOY_COUNT_LIMIT,
    .read = read_records,
};
