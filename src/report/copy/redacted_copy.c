/*
 * Only the chunks of strings are encoded again. That changes their sizes, which checkpoints list.
 * So all chunks go through a chunk_writer, which writes new checkpoints.
 */
#include "report/copy/redacted_copy.h"

#include <errno.h>

#include "base/secrets/redaction.h"

static const uint32_t command_columns[TABLE_COUNT] = {
    [TABLE_SOURCES] = COLUMN_BIT(SOURCE_COMMAND),
    [TABLE_PROCESSES] = COLUMN_BIT(PROCESS_COMMAND),
    [TABLE_THREADS] = COLUMN_BIT(THREAD_NAME) | COLUMN_BIT(THREAD_LABEL),
};

static bool read_chunk(struct redacted_copy *copy, size_t index, struct chunk *chunk)
{
    const struct chunk_place *place = &copy->places[index];

    chunk->payload = chunk_file_read(copy->file, place->offset, place->size_bytes, &chunk->header);
    errno = copy->file->failure ? copy->file->failure : EIO;
    return chunk->payload != NULL;
}

/* A malformed chunk yields no rows, just as it does for the reader. */
static bool decode(struct redacted_copy *copy, const struct chunk *chunk, uint32_t wanted)
{
    enum decode_result result =
        codec_decode(copy->codec, chunk->payload, chunk->header.payload_bytes, chunk->header.rows,
                     wanted, &copy->rows);

    if (result != DECODE_OK)
        copy->rows.rows = 0;
    errno = ENOMEM;
    return result != DECODE_NO_MEMORY;
}

static bool find_marked_sources(struct redacted_copy *copy, struct map *marked, bool *are_all)
{
    struct chunk chunk;

    *are_all = true;
    for (size_t i = 0; i < copy->place_count; i++) {
        if (copy->places[i].table != TABLE_SOURCES)
            continue;
        if (!read_chunk(copy, i, &chunk) || !decode(copy, &chunk, COLUMN_BIT(SOURCE_SECRETS_KEPT)))
            return false;
        if (copy->rows.rows == 0 || copy->rows.values[SOURCE_SECRETS_KEPT][0] == VALUE_NULL)
            *are_all = false;
        else if (!map_put(marked, chunk.header.source, 0, 1))
            return false;
    }
    *are_all &= marked->count > 0;
    return true;
}

static bool note_commands(struct redacted_copy *copy, const struct chunk *chunk, uint32_t columns)
{
    bool ok = decode(copy, chunk, columns) && map_put(&copy->commands, chunk->header.source, 0, 1);

    for (int column = 0; column < MAX_COLUMNS; column++) {
        for (size_t i = 0; ok && (columns & COLUMN_BIT(column)) && i < copy->rows.rows; i++)
            ok = map_put(&copy->commands, chunk->header.source,
                         (uint64_t)copy->rows.values[column][i], 1);
    }
    return ok;
}

static bool find_commands(struct redacted_copy *copy, const struct map *marked)
{
    struct chunk chunk;
    bool ok = true;

    for (size_t i = 0; ok && i < copy->place_count; i++) {
        uint32_t columns =
            copy->places[i].table < TABLE_COUNT ? command_columns[copy->places[i].table] : 0;

        ok = !columns || (read_chunk(copy, i, &chunk) && (map_get(marked, chunk.header.source, 0) ||
                                                          note_commands(copy, &chunk, columns)));
    }
    return ok;
}

static bool may_hold_commands(const struct redacted_copy *copy, const struct chunk *chunk)
{
    return chunk->header.table == TABLE_STRINGS &&
           map_get(&copy->commands, chunk->header.source, 0);
}

/* Puts the chunk's redacted strings in `copy->text`, and their ids and sizes in `copy->rows`. */
static bool redact_strings(struct redacted_copy *copy, const struct chunk *chunk)
{
    if (!decode(copy, chunk, schema_column_bits(TABLE_STRINGS)))
        return false;

    struct columns *rows = &copy->rows;
    struct slice rest = {buffer_text(&rows->text), rows->text.size};

    copy->text.size = 0;
    for (size_t i = 0; i < rows->rows; i++) {
        struct slice string = slice_before(rest, (size_t)rows->values[STRING_TEXT][i]);
        size_t start = copy->text.size;

        rest = slice_from(rest, string.size);
        if (map_get(&copy->commands, chunk->header.source, (uint64_t)rows->values[STRING_ID][i]))
            redaction_add_line(&copy->text, string);
        else
            buffer_add(&copy->text, string.bytes, string.size);

        struct slice redacted = {buffer_text(&copy->text) + start, copy->text.size - start};

        if (copy->text.failed)
            break;
        rows->values[STRING_TEXT][i] = (int64_t)redacted.size;
        copy->has_secrets |= !slice_equals(string, redacted);
    }
    errno = ENOMEM;
    return !copy->text.failed;
}

bool redacted_copy_begin(struct redacted_copy *copy, struct chunk_file *file,
                         const struct chunk_place *places, size_t place_count)
{
    struct map marked = {0};
    struct chunk chunk;
    bool are_all_marked = true;

    *copy = (struct redacted_copy){.file = file, .places = places, .place_count = place_count};
    if (redaction_is_off())
        return true;
    errno = ENOMEM;

    bool ok = (copy->codec = codec_create()) &&
              find_marked_sources(copy, &marked, &are_all_marked) &&
              (are_all_marked || find_commands(copy, &marked));

    for (size_t i = 0; ok && !are_all_marked && !copy->has_secrets && i < place_count; i++)
        ok = places[i].table != TABLE_STRINGS ||
             (read_chunk(copy, i, &chunk) &&
              (!may_hold_commands(copy, &chunk) || redact_strings(copy, &chunk)));
    map_free(&marked);
    return ok;
}

static bool write_block(struct redacted_copy *copy, struct block *block, uint64_t source,
                        struct chunk_writer *to)
{
    struct chunk chunk = {{.source = source}};

    errno = ENOMEM;

    bool ok = !block->text.failed && chunk_encode(&chunk, block, copy->codec, &copy->payload) &&
              chunk_writer_add(to, &chunk);

    block->rows = block->text.size = 0;
    return ok;
}

static bool write_strings(struct redacted_copy *copy, const struct chunk *chunk,
                          struct chunk_writer *to)
{
    struct block *block = block_create(TABLE_STRINGS);
    int64_t *const *values = copy->rows.values;

    errno = ENOMEM;

    bool ok = block && redact_strings(copy, chunk);

    for (size_t i = 0, offset = 0; ok && i < copy->rows.rows; i++) {
        int64_t row[] = {[STRING_ID] = values[STRING_ID][i],
                         [STRING_TEXT] = values[STRING_TEXT][i],
                         [STRING_EXPIRES] = values[STRING_EXPIRES][i]};

        block_add(block, 0, row, COUNT_OF(row));
        buffer_add(&block->text, buffer_text(&copy->text) + offset, (size_t)row[STRING_TEXT]);
        offset += (size_t)row[STRING_TEXT];
        if (block_is_full(block) || i + 1 == copy->rows.rows)
            ok = write_block(copy, block, chunk->header.source, to);
    }
    block_free(block);
    return ok;
}

bool redacted_copy_write(struct redacted_copy *copy, struct chunk_writer *to, bool is_whole)
{
    struct chunk chunk;
    bool ok = true;

    for (size_t i = 0; ok && i < copy->place_count; i++) {
        if (!read_chunk(copy, i, &chunk))
            return false;
        if (may_hold_commands(copy, &chunk))
            ok = write_strings(copy, &chunk, to);
        else if (chunk.header.table != TABLE_INDEX)
            ok = chunk_writer_add(to, &chunk);
        else if (is_whole && (chunk.header.flags & CHUNK_FINAL))
            ok = chunk_writer_seal(to, chunk.header.source);
    }
    return ok && chunk_writer_flush(to);
}

void redacted_copy_free(struct redacted_copy *copy)
{
    map_free(&copy->commands);
    codec_free(copy->codec);
    columns_free(&copy->rows);
    buffer_free(&copy->text);
    buffer_free(&copy->payload);
}
