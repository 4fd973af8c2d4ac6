/*
 * Sets of arguments are decoded a chunk at a time, when one is asked for. A trace may have a
 * distinct set for each of millions of events, and events mostly use the sets that were written
 * just before them. So only the last few chunks stay in memory. A chunk that has been decoded many
 * times stays for good, so that no order of events can make us decode a chunk for each event.
 */
#include "report/read/args.h"

#include "report/read/reader_internal.h"

enum { RECENT_CHUNKS = 8, MOST_DECODINGS = 8 };

struct arg_chunk {
    int decoding_count;
    bool is_decoded;
    struct columns rows; /* its column STRING_TEXT holds each set's end offset, not its size */
};

struct arg_cache {
    struct map chunks; /* to struct arg_chunk, from the address of its chunk_place */
    struct arg_chunk *recent[RECENT_CHUNKS];
    size_t next_recent;
};

static void evict_oldest(struct arg_cache *cache, struct arg_chunk *newest)
{
    struct arg_chunk **slot = &cache->recent[cache->next_recent++ % RECENT_CHUNKS];

    if (*slot) {
        columns_free(&(*slot)->rows);
        (*slot)->is_decoded = false;
    }
    *slot = newest;
}

static void decode(struct report *report, size_t source, const struct chunk_place *place,
                   struct arg_chunk *chunk)
{
    struct columns *rows = &chunk->rows;
    uint64_t end = 0;

    if (!report_read_chunk(report, source, place, COLUMN_BITS(STRING_ID, STRING_TEXT), rows))
        rows->rows = 0;
    else if (chunk->decoding_count > 0)
        report->decoded_text_bytes -= rows->text.size; /* don't count a chunk's text twice */
    for (size_t row = 0; row < rows->rows; row++) {
        end += MIN((uint64_t)rows->values[STRING_TEXT][row], rows->text.size - end);
        rows->values[STRING_TEXT][row] = (int64_t)end;
    }
    chunk->is_decoded = true;
    if (++chunk->decoding_count < MOST_DECODINGS)
        evict_oldest(report->args, chunk);
}

/* Returns NULL if memory runs out. */
static const struct columns *load(struct report *report, size_t source,
                                  const struct chunk_place *place)
{
    if (!report->args)
        report->args = calloc(1, sizeof *report->args);
    if (!report_allocated(report, report->args != NULL))
        return NULL;

    struct arg_chunk *chunk = map_get_pointer(&report->args->chunks, (uintptr_t)place, 0);

    if (!chunk) {
        chunk = calloc(1, sizeof *chunk);
        if (!chunk || !map_put_pointer(&report->args->chunks, (uintptr_t)place, 0, chunk)) {
            free(chunk);
            report_allocated(report, false);
            return NULL;
        }
    }
    if (!chunk->is_decoded)
        decode(report, source, place, chunk);
    return &chunk->rows;
}

/* Finds a source's first set whose id is at least `stored`. Returns its report-wide id, or 0. */
static int64_t find_in_source(struct report *report, size_t source, int64_t stored,
                              size_t most_chunks, struct slice *bytes)
{
    const struct chunk_list *chunks = &report->sources.items[source].chunks[TABLE_ARGS];

    for (size_t i = chunk_list_find(chunks, stored); i < chunks->places.count && most_chunks > 0;
         i++, most_chunks--) {
        const struct columns *rows = load(report, source, &chunks->places.items[i]);
        size_t row = rows ? array_count_up_to(rows->values[STRING_ID], rows->rows, sizeof stored, 0,
                                              (uint64_t)stored - 1)
                          : 0;

        if (rows && row < rows->rows) {
            const int64_t *ends = rows->values[STRING_TEXT];
            struct slice text = {rows->text.bytes, (size_t)ends[row]};

            *bytes = slice_from(text, row ? (size_t)ends[row - 1] : 0);
            return arg_set_id(source, rows->values[STRING_ID][row]);
        }
    }
    return 0;
}

struct slice report_args(struct report *report, int64_t arg_set)
{
    static const char lost[] = LOST_NAME "\0"; /* a key and its NUL, then the type ARG_NULL (0) */
    uint64_t source = arg_set_source(arg_set);
    struct slice bytes = {"", 0};

    if (arg_set == 0 ||
        (source < report->sources.count &&
         find_in_source(report, (size_t)source, (uint32_t)arg_set, 1, &bytes) == arg_set))
        return bytes;
    return (struct slice){lost, sizeof lost};
}

int64_t report_find_arg_set(struct report *report, int64_t lowest)
{
    int64_t stored = MAX((uint32_t)lowest, 1), found = 0;
    struct slice bytes;

    for (uint64_t source = arg_set_source(lowest); !found && source < report->sources.count;
         source++, stored = 1)
        found = find_in_source(report, (size_t)source, stored, SIZE_MAX, &bytes);
    return found;
}

void arg_cache_free(struct arg_cache *cache)
{
    struct arg_chunk *chunk;

    if (!cache)
        return;
    for (size_t position = 0; (chunk = map_next_pointer(&cache->chunks, &position)); free(chunk))
        columns_free(&chunk->rows);
    map_free(&cache->chunks);
    free(cache);
}
