#include "report/write/retained_state.h"

#include <errno.h>

#include "base/group_by.h"
#include "base/name_cache.h"
#include "base/text.h"
#include "report/format/keyed_rows.h"

/* An expired string is kept this much longer, as rows that use it may still arrive. */
#define LATE_USE_NS (3 * NS_PER_SECOND)

enum { LEAST_GROWTH_BYTES = 256 << 10 };

struct retained_source {
    uint64_t id;
    bool is_complete;
    int64_t latest_ns;
    size_t size_bytes, compacted_bytes;
    struct buffer chunks[TABLE_COUNT];
};

struct retained_state {
    enum retention purpose;
    GROUPS(struct retained_source) sources;
    struct codec *codec;
    size_t size_bytes;
};

/* Rewrites one table of a source. */
struct compaction {
    struct retained_state *state;
    struct retained_source *source;
    struct map used_texts; /* the set of (id, TABLE_STRINGS or TABLE_ARGS) that kept rows use */
    bool drops_texts;
    int64_t drop_below; /* unused texts with a lower id are dropped; 0 turns that off */
    struct columns rows;
    struct block *block;
    struct buffer payload, kept;
};

struct retained_state *retained_state_create(enum retention purpose)
{
    struct retained_state *state = calloc(1, sizeof *state);

    if (!state || !(state->codec = codec_create())) {
        free(state);
        return NULL;
    }
    state->purpose = purpose;
    return state;
}

static void end_block(struct compaction *compaction)
{
    struct chunk chunk = {{.source = compaction->source->id}};
    struct block *block = compaction->block;

    if (block->rows == 0)
        return;
    if (chunk_encode(&chunk, block, compaction->state->codec, &compaction->payload))
        chunk_add_to(&compaction->kept, &chunk);
    else
        compaction->kept.failed = true;
    block->rows = block->text.size = 0;
}

static void keep_row(struct compaction *compaction, size_t row)
{
    struct block *block = compaction->block;
    int64_t *const *columns = compaction->rows.values;
    int64_t values[MAX_COLUMNS];

    for (int column = 0; column < block->column_count; column++) {
        enum column_type type = schema_of(block->table)->columns[column].type;

        values[column] = columns[column][row];
        if ((block->keyed || compaction->drops_texts) &&
            (type == TYPE_STRING || type == TYPE_ARG_SET))
            compaction->kept.failed |=
                !map_put(&compaction->used_texts, (uint64_t)values[column],
                         type == TYPE_STRING ? TABLE_STRINGS : TABLE_ARGS, 1);
    }
    /* Store the key here, because block_add does not store a key of 0. */
    block_column(block, block->column_count)[block->rows] = columns[COLUMN_KEY][row];
    block_add(block, 0, values, block->column_count);
    if (block_is_full(block))
        end_block(compaction);
}

static bool holds_texts(enum table table)
{
    return table == TABLE_STRINGS || table == TABLE_ARGS;
}

static void keep_texts(struct compaction *compaction)
{
    struct columns *rows = &compaction->rows;
    int64_t now_ns = compaction->state->purpose != RETAIN_FOR_END_OF_FILE
                         ? compaction->source->latest_ns - LATE_USE_NS
                         : INT64_MAX;

    for (size_t row = 0, offset = 0; row < rows->rows; row++) {
        size_t size = MIN((uint64_t)rows->values[STRING_TEXT][row], rows->text.size - offset);
        int64_t id = rows->values[STRING_ID][row], expires_ns = rows->values[STRING_EXPIRES][row];
        bool is_dropped = compaction->drop_below && id < compaction->drop_below;

        if ((!is_dropped && (expires_ns == VALUE_NULL || expires_ns > now_ns)) ||
            map_get(&compaction->used_texts, (uint64_t)id, compaction->block->table)) {
            buffer_add(&compaction->block->text, buffer_text(&rows->text) + offset, size);
            keep_row(compaction, row);
        }
        offset += size;
    }
}

static void keep_rows(struct compaction *compaction)
{
    int duration = compaction->state->purpose == RETAIN_FOR_NEW_FILE
                       ? schema_of(compaction->block->table)->duration
                       : NO_COLUMN;

    for (size_t row = 0; row < compaction->rows.rows; row++) {
        if (duration == NO_COLUMN || compaction->rows.values[duration][row] == VALUE_NULL)
            keep_row(compaction, row);
    }
}

static bool rewrite(struct compaction *compaction, enum table table)
{
    uint32_t wanted = schema_column_bits(table) | COLUMN_BIT(COLUMN_KEY);
    struct keyed_rows latest = {.wanted = wanted};
    struct chunk chunk;
    bool ok = true;

    for (size_t offset = 0;
         ok && chunk_next(&compaction->source->chunks[table], &offset, &chunk);) {
        const struct chunk_header *header = &chunk.header;
        bool is_keyed = header->flags & CHUNK_KEYED;
        /* Compacting would not change a full chunk of definitions, so copy it as it is. */
        bool is_full = !is_keyed && !holds_texts(table) && header->rows == BLOCK_ROWS &&
                       (!compaction->drops_texts || table == TABLE_STACKS);
        enum decode_result result =
            is_full ? DECODE_OK
                    : codec_decode(compaction->state->codec, chunk.payload, header->payload_bytes,
                                   header->rows, wanted, &compaction->rows);

        /* A malformed chunk is kept too, so that the reader warns of it. */
        if (is_full || result == DECODE_MALFORMED) {
            end_block(compaction);
            chunk_add_to(&compaction->kept, &chunk);
        } else if (result != DECODE_OK) {
            ok = false;
        } else if (is_keyed) {
            ok = keyed_rows_add(&latest, &compaction->rows);
        } else {
            (holds_texts(table) ? keep_texts : keep_rows)(compaction);
        }
    }
    end_block(compaction);
    compaction->block->keyed = true;
    ok = keyed_rows_finish(&latest, &compaction->rows) && ok;
    if (ok)
        keep_rows(compaction);
    end_block(compaction);
    return ok && !compaction->kept.failed;
}

/*
 * Returns an id below which no text can still be in the writer's cache: the id found
 * NAME_CACHE_BYTES before the end of `texts`. That is far enough back, as a text is smaller here,
 * compressed, than in the cache.
 */
static int64_t oldest_cached_id(const struct buffer *texts)
{
    struct chunk chunk = {0};

    for (size_t offset = 0;
         chunk_next(texts, &offset, &chunk) && texts->size - offset > NAME_CACHE_BYTES;)
        continue;
    return chunk.header.lowest;
}

static bool compact_table(struct compaction *compaction, enum table table)
{
    struct buffer *chunks = &compaction->source->chunks[table];
    /* No events will follow, so keep only the sets of arguments that keyed rows use. */
    bool needs_no_sets =
        table == TABLE_ARGS && compaction->state->purpose == RETAIN_FOR_END_OF_FILE;

    compaction->drop_below = needs_no_sets ? INT64_MAX
                             : compaction->drops_texts && holds_texts(table)
                                 ? oldest_cached_id(chunks)
                                 : 0;
    compaction->kept = (struct buffer){0};

    bool ok = (compaction->block = block_create(table)) && rewrite(compaction, table);

    block_free(compaction->block);
    buffer_free(chunks);
    *chunks = compaction->kept;
    compaction->source->size_bytes += chunks->size;
    return ok;
}

/* Compacts strings and sets of arguments last, as the other tables tell which are in use. */
static bool compact(struct retained_state *state, struct retained_source *source, bool drops_texts)
{
    struct compaction compaction = {state, source, .drops_texts = drops_texts};
    bool ok = true;

    state->size_bytes -= source->size_bytes;
    source->size_bytes = 0;
    for (int are_texts = 0; are_texts <= 1; are_texts++) {
        for (enum table table = TABLE_STRINGS; ok && table < TABLE_COUNT; table++) {
            if (holds_texts(table) == are_texts && source->chunks[table].size > 0)
                ok = compact_table(&compaction, table);
        }
    }
    source->compacted_bytes = source->size_bytes;
    state->size_bytes += source->size_bytes;
    map_free(&compaction.used_texts);
    columns_free(&compaction.rows);
    buffer_free(&compaction.payload);
    errno = ENOMEM;
    return ok;
}

static struct retained_source *source_of(struct retained_state *state, uint64_t id)
{
    errno = ENOMEM;
    return GROUP_OF(&state->sources, id, 0, (struct retained_source){id});
}

bool retained_state_keeps(const struct chunk_header *header)
{
    return header->table != TABLE_INDEX && header->table < TABLE_COUNT &&
           (table_precedes_events(header->table) || header->table == TABLE_HEAP_SITES ||
            (header->flags & CHUNK_KEYED));
}

bool retained_state_add(struct retained_state *state, const struct chunk *chunk)
{
    const struct chunk_header *header = &chunk->header;
    struct retained_source *source = source_of(state, header->source);

    if (!source)
        return false;
    source->is_complete = header->flags & CHUNK_FINAL;
    /* Ignore the times in `gaps`, as its rows are written ahead of older events that waited. */
    if (header->table < TABLE_COUNT && !table_precedes_events(header->table) &&
        header->table != TABLE_GAPS)
        source->latest_ns = MAX(source->latest_ns, header->highest);
    if (!retained_state_keeps(header))
        return true;
    chunk_add_to(&source->chunks[header->table], chunk);
    source->size_bytes += chunk_size(chunk);
    state->size_bytes += chunk_size(chunk);
    return !source->chunks[header->table].failed &&
           (source->size_bytes < 2 * source->compacted_bytes + LEAST_GROWTH_BYTES ||
            compact(state, source, false));
}

size_t retained_state_size_bytes(const struct retained_state *state)
{
    return state->size_bytes;
}

bool retained_state_drop_texts(struct retained_state *state)
{
    bool ok = true;

    for (size_t i = 0; ok && i < state->sources.count; i++)
        ok = compact(state, &state->sources.items[i], true);
    return ok;
}

static bool write_source(struct retained_state *state, struct retained_source *source,
                         chunk_output *output, void *context)
{
    bool ok = source->size_bytes == source->compacted_bytes || compact(state, source, false);
    struct chunk chunk;

    for (int are_events = 0; are_events <= 1; are_events++) {
        for (enum table table = 0; table < TABLE_COUNT; table++) {
            for (size_t offset = 0; ok && table_precedes_events(table) != are_events &&
                                    chunk_next(&source->chunks[table], &offset, &chunk);)
                ok = output(context, &chunk);
        }
    }
    chunk = (struct chunk){{.source = source->id, .table = TABLE_INDEX, .flags = CHUNK_FINAL}};
    return ok && (!source->is_complete || output(context, &chunk));
}

bool retained_state_write_all(struct retained_state *state, chunk_output *output, void *context)
{
    bool ok = true;

    for (size_t i = 0; ok && i < state->sources.count; i++)
        ok = write_source(state, &state->sources.items[i], output, context);
    return ok;
}

static void empty(struct retained_source *source)
{
    for (int table = 0; table < TABLE_COUNT; table++)
        buffer_free(&source->chunks[table]);
    *source = (struct retained_source){source->id};
}

bool retained_state_move(struct retained_state *state, uint64_t id, chunk_output *output,
                         void *context)
{
    struct retained_source *source = source_of(state, id);

    if (!source || !write_source(state, source, output, context))
        return false;
    state->size_bytes -= source->size_bytes;
    empty(source);
    return true;
}

void retained_state_free(struct retained_state *state)
{
    if (!state)
        return;
    for (size_t i = 0; i < state->sources.count; i++)
        empty(&state->sources.items[i]);
    GROUPS_FREE(&state->sources);
    codec_free(state->codec);
    free(state);
}
