#include "report/write/backlog.h"

#include <errno.h>

#include "base/group_by.h"
#include "os/file.h"

/* Each source adds this much to the limit on definitions, so that thousands of ranks fit. */
enum { DEFINITION_BYTES_PER_SOURCE = 32 << 10 };

/* A count of one source's events, and the time that they span on that source's clock. */
struct event_span {
    int64_t rows, start_ns, end_ns;
};

struct waiting_source {
    uint64_t id;
    struct event_span kept, lost;
};

struct backlog {
    struct backlog_limits limits;
    enum gap_cause cause;
    struct buffer chunks;
    bool drops_events;
    /* With `limits.compacts`, this receives the chunks once events are being dropped. */
    struct retained_state *later;
    GROUPS(struct waiting_source) sources;
    int64_t lost_rows;
    int failure;
};

struct backlog *backlog_create(struct backlog_limits limits, enum gap_cause cause)
{
    struct backlog *backlog = malloc(sizeof *backlog);

    if (backlog)
        *backlog = (struct backlog){limits, cause};
    return backlog;
}

bool backlog_count(struct backlog *backlog, const struct chunk_header *header)
{
    if (header->table >= TABLE_COUNT || !table_holds_events(header->table) ||
        retained_state_keeps(header))
        return true;

    const struct event_span none = {0, INT64_MAX, INT64_MIN};
    struct waiting_source *source = GROUP_OF(&backlog->sources, header->source, 0,
                                             (struct waiting_source){header->source, none, none});

    if (!source)
        return false;

    struct event_span *span = backlog->drops_events ? &source->lost : &source->kept;

    span->rows += header->rows;
    backlog->lost_rows += backlog->drops_events ? header->rows : 0;
    if (schema_of(header->table)->start != NO_COLUMN && header->lowest != VALUE_NULL) {
        span->start_ns = MIN(span->start_ns, header->lowest);
        span->end_ns = MAX(span->end_ns, header->highest);
    }
    return true;
}

static size_t definition_limit_bytes(const struct backlog *backlog)
{
    return backlog->limits.definition_bytes + backlog->sources.count * DEFINITION_BYTES_PER_SOURCE;
}

static bool add_to_later(struct backlog *backlog, const struct chunk *chunk)
{
    size_t limit_bytes = definition_limit_bytes(backlog);

    if (!retained_state_add(backlog->later, chunk))
        return false;
    if (retained_state_size_bytes(backlog->later) <= limit_bytes)
        return true;
    if (!retained_state_drop_texts(backlog->later))
        return false;
    /* Give up unless a quarter of the limit is now free, or we would compact again and again. */
    errno = ENOSPC;
    return retained_state_size_bytes(backlog->later) <= limit_bytes - limit_bytes / 4;
}

static bool add(struct backlog *backlog, const struct chunk *chunk)
{
    const struct chunk_header *header = &chunk->header;
    size_t size_bytes = backlog->chunks.size + chunk_size(chunk);

    errno = ENOMEM;
    backlog->drops_events |= size_bytes > backlog->limits.chunk_bytes;
    if (backlog->drops_events && backlog->limits.compacts && !backlog->later &&
        !(backlog->later = retained_state_create(RETAIN_OVER_GAP)))
        return false;
    if (!backlog_count(backlog, header))
        return false;
    if (backlog->later)
        return add_to_later(backlog, chunk);
    if (backlog->drops_events && !retained_state_keeps(header) && !(header->flags & CHUNK_FINAL))
        return true;
    if (size_bytes > backlog->limits.chunk_bytes + definition_limit_bytes(backlog)) {
        errno = ENOSPC;
        return false;
    }
    /* Reserve first, so that a failure cannot leave half a chunk in the buffer. */
    if (!buffer_reserve(&backlog->chunks, chunk_size(chunk)))
        return false;
    chunk_add_to(&backlog->chunks, chunk);
    return true;
}

bool backlog_add(struct backlog *backlog, const struct chunk *chunk)
{
    if (!backlog->failure && !add(backlog, chunk))
        backlog->failure = errno;
    errno = backlog->failure;
    return !backlog->failure;
}

static void add_gap(struct block *block, const struct waiting_source *source, enum gap_cause cause)
{
    const struct event_span *span = source->lost.rows > 0 ? &source->lost : &source->kept;
    bool is_timed = span->start_ns <= span->end_ns;
    int64_t row[] = {
        [GAP_START] = is_timed ? span->start_ns : VALUE_NULL,
        [GAP_DURATION] = is_timed ? value_subtract(span->end_ns, span->start_ns) : 0,
        [GAP_CAUSE] = cause,
        [GAP_LOST_ROWS] = source->lost.rows,
    };

    /* Use a key, because --keep-last and --max-size keep keyed rows but may drop plain ones. */
    block->keyed = true;
    block->rows = 0;
    block_add(block, (int64_t)(file_random_id() >> 1 | 1), row, COUNT_OF(row));
}

/* Gaps are written first, because a source is complete only if nothing follows its final chunk. */
static bool write_gaps(struct backlog *backlog, chunk_output *output, void *context)
{
    struct block *block = block_create(TABLE_GAPS);
    struct codec *codec = codec_create();
    struct buffer payload = {0};
    bool ok = block && codec;

    errno = ENOMEM;
    for (size_t i = 0; ok && i < backlog->sources.count; i++) {
        struct chunk chunk = {{.source = backlog->sources.items[i].id}};

        add_gap(block, &backlog->sources.items[i], backlog->cause);
        ok = chunk_encode(&chunk, block, codec, &payload) && output(context, &chunk);
    }
    buffer_free(&payload);
    codec_free(codec);
    block_free(block);
    return ok;
}

bool backlog_write(struct backlog *backlog, chunk_output *output, void *context)
{
    bool ok = write_gaps(backlog, output, context);
    struct chunk chunk;

    for (size_t offset = 0; ok && chunk_next(&backlog->chunks, &offset, &chunk);)
        ok = output(context, &chunk);
    /* Skip `later` if memory ran out, as some of its rows may be missing or cut. */
    return ok && (!backlog->later || backlog->failure == ENOMEM ||
                  retained_state_write_all(backlog->later, output, context));
}

int64_t backlog_lost_rows(const struct backlog *backlog)
{
    return backlog->lost_rows;
}

int backlog_failure(const struct backlog *backlog)
{
    return backlog->failure;
}

void backlog_free(struct backlog *backlog)
{
    if (!backlog)
        return;
    buffer_free(&backlog->chunks);
    retained_state_free(backlog->later);
    GROUPS_FREE(&backlog->sources);
    free(backlog);
}
