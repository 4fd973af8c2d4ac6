#include "report/appender.h"

#include <errno.h>

#include "base/array.h"
#include "os/file.h"
#include "report/codec.h"
#include "report/format.h"
#include "report/zoom/builder.h"

/* These bound what a reader has to scan after a crash. */
enum {
    CHECKPOINT_CHUNKS = 4096,
    CHECKPOINT_BYTES = 8 << 20,
};

enum { WRITE_BYTES = 256 << 10 };

struct appender {
    int fd;
    uint64_t source;
    struct codec *codec;
    struct buffer payload, pending;
    struct block *index;
    struct zoom_builder *zoom;
    uint32_t last_chunk_bytes; /* of the last that is no checkpoint */
    uint64_t unindexed_bytes, written_bytes;
};

static void find_bounds(struct block *block, struct chunk_header *header)
{
    const struct table_schema *schema = schema_of(block->table);
    int64_t lowest = INT64_MAX, highest = INT64_MIN;

    if (schema->start == NO_COLUMN)
        return;

    const int64_t *starts = block_column(block, schema->start);
    const int64_t *durations =
        schema->duration == NO_COLUMN ? NULL : block_column(block, schema->duration);

    for (size_t i = 0; i < block->rows; i++) {
        int64_t end = value_add(starts[i], durations ? MAX(durations[i], 0) : 0);

        lowest = MIN(lowest, starts[i]);
        highest = MAX(highest, end);
    }
    header->lowest = lowest;
    header->highest = highest;
}

static bool encode(struct appender *appender, struct block *block, struct chunk_header *header)
{
    const struct table_schema *schema = schema_of(block->table);
    struct buffer *payload = &appender->payload;

    payload->size = 0;
    for (int column = 0; block->rows > 0 && column < block->filled_columns; column++) {
        enum column_type type = schema->columns[column].type;

        codec_encode_column(appender->codec, payload, column, type, block_column(block, column),
                            block->rows);
        if (type == TYPE_TEXT)
            codec_encode_text(appender->codec, payload, column, &block->text);
    }
    header->flags |= block->keyed ? CHUNK_KEYED : 0;
    if (block->keyed && block->rows > 0)
        codec_encode_column(appender->codec, payload, COLUMN_KEY, TYPE_SERIAL,
                            block_column(block, block->column_count), block->rows);
    header->source = appender->source;
    header->table = (uint16_t)block->table;
    header->rows = (uint32_t)block->rows;
    header->payload_bytes = (uint32_t)payload->size;
    header->payload_checksum = format_checksum(buffer_text(payload), payload->size);
    find_bounds(block, header);
    chunk_header_encode(&appender->pending, header);
    buffer_add(&appender->pending, payload->bytes, payload->size);
    if (payload->failed || appender->pending.failed) {
        errno = ENOMEM;
        return false;
    }
    return appender->pending.size < WRITE_BYTES || appender_flush(appender);
}

/* Lists the chunks since the last checkpoint. */
static bool add_checkpoint(struct appender *appender, uint16_t flags)
{
    struct chunk_header header = {.flags = flags};
    bool ok = encode(appender, appender->index, &header);

    appender->index->rows = 0;
    appender->unindexed_bytes = 0;
    return ok;
}

static bool add_chunk(void *context, struct block *block, uint16_t flags)
{
    struct appender *appender = context;
    struct chunk_header header = {.flags = flags};

    if (!encode(appender, block, &header))
        return false;
    appender->last_chunk_bytes = CHUNK_HEADER_BYTES + header.payload_bytes;

    int64_t entry[] = {
        [INDEX_SOURCE] = (int64_t)header.source,
        [INDEX_TABLE] = header.table,
        [INDEX_FLAGS] = header.flags,
        [INDEX_ROWS] = header.rows,
        [INDEX_SIZE] = appender->last_chunk_bytes,
        [INDEX_LOWEST] = header.lowest,
        [INDEX_HIGHEST] = header.highest,
    };

    block_add(appender->index, 0, entry, COUNT_OF(entry));
    appender->unindexed_bytes += (uint64_t)entry[INDEX_SIZE];
    if (appender->index->rows < CHECKPOINT_CHUNKS && appender->unindexed_bytes < CHECKPOINT_BYTES)
        return true;
    return add_checkpoint(appender, 0);
}

bool appender_add(struct appender *appender, struct block *block, bool hurried)
{
    codec_hurry(appender->codec, hurried);
    return zoom_builder_prepare(appender->zoom, block) && add_chunk(appender, block, 0) &&
           zoom_builder_add(appender->zoom, block, appender->last_chunk_bytes);
}

bool appender_seal(struct appender *appender)
{
    return zoom_builder_finish(appender->zoom) && add_checkpoint(appender, CHUNK_FINAL);
}

bool appender_flush(struct appender *appender)
{
    if (!file_write_all(appender->fd, appender->pending.bytes, appender->pending.size))
        return false;
    appender->written_bytes += appender->pending.size;
    appender->pending.size = 0;
    return true;
}

static bool add_schema(struct appender *appender)
{
    struct block *block = block_create(TABLE_SCHEMA);

    for (int table = 0; block && table < TABLE_COUNT; table++) {
        const struct table_schema *schema = schema_of((enum table)table);

        for (int column = 0; column < schema->column_count; column++) {
            size_t text_before = block->text.size;

            buffer_printf(&block->text, "%s.%s", schema->name, schema->columns[column].name);

            int64_t row[] = {
                [SCHEMA_TABLE] = table,
                [SCHEMA_COLUMN] = column,
                [SCHEMA_TYPE] = schema->columns[column].type,
                [SCHEMA_NAME] = (int64_t)(block->text.size - text_before),
            };

            block_add(block, 0, row, COUNT_OF(row));
        }
    }

    bool ok = block && appender_add(appender, block, false);

    block_free(block);
    return ok;
}

struct appender *appender_create(int fd, uint64_t source)
{
    struct appender *appender = calloc(1, sizeof *appender);

    if (!appender)
        return NULL;
    appender->fd = fd;
    appender->source = source;
    appender->codec = codec_create();
    appender->index = block_create(TABLE_INDEX);
    appender->zoom = zoom_builder_create(add_chunk, appender);
    file_header_encode(&appender->pending, (struct format_version){FORMAT_MAJOR, FORMAT_MINOR});
    if (!appender->codec || !appender->index || !appender->zoom || !add_schema(appender) ||
        !appender_flush(appender)) {
        appender_free(appender);
        return NULL;
    }
    return appender;
}

uint64_t appender_written_bytes(const struct appender *appender)
{
    return appender->written_bytes;
}

void appender_free(struct appender *appender)
{
    if (!appender)
        return;
    codec_free(appender->codec);
    block_free(appender->index);
    zoom_builder_free(appender->zoom);
    buffer_free(&appender->payload);
    buffer_free(&appender->pending);
    free(appender);
}
