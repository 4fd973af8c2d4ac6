#include "report/format/chunk.h"

#include <errno.h>

#include "base/array.h"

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

/* Pads a chunk that compresses so well that readers would refuse it as a decompression bomb. */
static void pad(const struct block *block, struct buffer *payload)
{
    size_t least_bytes = MAX(block->rows / MAX_ROWS_PER_BYTE, block->text.size / MAX_TEXT_PER_BYTE);

    if (CHUNK_HEADER_BYTES + payload->size <= least_bytes)
        codec_encode_padding(payload, least_bytes - CHUNK_HEADER_BYTES - payload->size);
}

bool chunk_encode(struct chunk *chunk, struct block *block, struct codec *codec,
                  struct buffer *room)
{
    const struct table_schema *schema = schema_of(block->table);
    struct chunk_header *header = &chunk->header;

    room->size = 0;
    for (int column = 0; block->rows > 0 && column < block->filled_columns; column++) {
        enum column_type type = schema->columns[column].type;

        codec_encode_column(codec, room, column, type, block_column(block, column), block->rows);
        if (type == TYPE_TEXT)
            codec_encode_text(codec, room, column, &block->text);
    }
    header->flags |= block->keyed ? CHUNK_KEYED : 0;
    if (block->keyed && block->rows > 0)
        codec_encode_column(codec, room, COLUMN_KEY, TYPE_SERIAL,
                            block_column(block, block->column_count), block->rows);
    pad(block, room);
    chunk->payload = buffer_text(room);
    header->table = (uint16_t)block->table;
    header->rows = (uint32_t)block->rows;
    header->payload_bytes = (uint32_t)room->size;
    header->payload_checksum = format_checksum(chunk->payload, room->size);
    find_bounds(block, header);
    if (room->failed)
        errno = ENOMEM;
    return !room->failed;
}

void chunk_add_to(struct buffer *out, const struct chunk *chunk)
{
    chunk_header_encode(out, &chunk->header);
    buffer_add(out, chunk->payload, chunk->header.payload_bytes);
}

bool chunk_next(const struct buffer *chunks, size_t *offset, struct chunk *chunk)
{
    if (*offset == chunks->size)
        return false;
    chunk_header_decode((const uint8_t *)chunks->bytes + *offset, &chunk->header);
    chunk->payload = chunks->bytes + *offset + CHUNK_HEADER_BYTES;
    *offset += chunk_size(chunk);
    return true;
}
