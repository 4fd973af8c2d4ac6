#include "report/copy/merge_counts.h"

#include "report/read/launch_tasks.h"

#define TELLING_COLUMNS COLUMN_BITS(SOURCE_COLLECTED_AT, SOURCE_TASK, SOURCE_TASK_COUNT, SOURCE_RUN)

static bool add_source(struct merge_counts *counts, struct chunk_file *file,
                       const struct chunk_place *place)
{
    struct chunk_header header;
    const uint8_t *payload = chunk_file_read(file, place->offset, place->size_bytes, &header);

    counts->codec = counts->codec ? counts->codec : codec_create();
    if (!payload || !counts->codec || header.rows == 0 ||
        codec_decode(counts->codec, payload, header.payload_bytes, header.rows, TELLING_COLUMNS,
                     &counts->source) != DECODE_OK)
        return false;

    int64_t *const *values = counts->source.values;
    size_t last = header.rows - 1;
    int64_t task = values[SOURCE_TASK][last], collected_at_ns = values[SOURCE_COLLECTED_AT][last];

    if (counts->source_count++ == 0) {
        counts->run = values[SOURCE_RUN][last];
        counts->task_count = values[SOURCE_TASK_COUNT][last];
        counts->earliest_ns = counts->latest_ns = collected_at_ns;
    }
    counts->earliest_ns = MIN(counts->earliest_ns, collected_at_ns);
    counts->latest_ns = MAX(counts->latest_ns, collected_at_ns);
    return counts->run != VALUE_NULL && values[SOURCE_RUN][last] == counts->run &&
           values[SOURCE_TASK_COUNT][last] == counts->task_count && task >= 0 &&
           task < counts->task_count && map_put(&counts->tasks, (uint64_t)task, 0, 1);
}

void merge_counts_add_file(struct merge_counts *counts, struct chunk_file *file,
                           const struct chunk_place *places, size_t count)
{
    const struct chunk_place *source = NULL;
    size_t schema_count = 0;

    for (size_t i = 0; i < count; i++) {
        if (places[i].table < TABLE_COUNT)
            counts->rows[places[i].table] += places[i].rows;
        source = places[i].table == TABLE_SOURCES ? &places[i] : source;
        schema_count += places[i].table == TABLE_SCHEMA;
    }
    counts->is_unusual = counts->is_unusual || schema_count != 1 || !source ||
                         counts->rows[TABLE_GAPS] > 0 || !(places[count - 1].flags & CHUNK_FINAL) ||
                         !add_source(counts, file, source);
}

bool merge_counts_is_one_whole_job(const struct merge_counts *counts)
{
    return !counts->is_unusual && counts->tasks.count == counts->source_count &&
           (int64_t)counts->source_count == counts->task_count &&
           (uint64_t)value_subtract(counts->latest_ns, counts->earliest_ns) < LONGEST_PAUSE_NS;
}

void merge_counts_free(struct merge_counts *counts)
{
    map_free(&counts->tasks);
    codec_free(counts->codec);
    columns_free(&counts->source);
}
