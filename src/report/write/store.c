#include "report/write/store.h"

#include <errno.h>

#include "os/clock.h"
#include "os/file.h"
#include "os/output.h"
#include "report/write/chunk_writer.h"
#include "report/write/live_file.h"
#include "report/write/retained_state.h"

/*
 * For --keep-last, a pause counts as at most this long, so that it doesn't age out earlier events.
 */
#define LONGEST_SILENCE_NS NS_PER_SECOND

enum { LEAST_RESERVE_BYTES = 32000 };

struct store {
    struct store_limits limits;
    struct chunk_writer current;
    /* The next fields are for `limits.keep_ns` (--keep-last). */
    const char *path;
    struct output next_file;
    struct chunk_writer next;
    struct retained_state *state;
    /* How long events have been arriving since the last rotation. */
    int64_t held_ns, last_event_ns;
    uint64_t retained_bytes;
    bool cannot_rotate; /* two files would not fit in `max_bytes` */
    /* The next two are for `limits.max_bytes` (--max-size). */
    struct retained_state *tail; /* the rows to write last; NULL until the file is full */
    bool has_overflowed;         /* not even the rows of `tail` fit in `max_bytes` */
    /* The rest is for a store from store_create_live. */
    struct live_file *live;
    struct backlog *backlog; /* NULL unless `current` waits for space */
    int64_t unwritten_rows;
};

struct store *store_create(int fd, const char *path, struct store_limits limits)
{
    struct store *store = calloc(1, sizeof *store);

    if (!store)
        return NULL;
    *store = (struct store){limits, .path = path, .next_file.fd = -1,
                            .last_event_ns = clock_monotonic_ns()};
    if (chunk_writer_begin(&store->current, fd) &&
        (!limits.keep_ns || (store->state = retained_state_create(RETAIN_FOR_NEW_FILE))))
        return store;
    store_free(store);
    return NULL;
}

struct store *store_create_live(int fd, const char *path, struct store_limits limits)
{
    struct store *store = store_create(fd, path, limits);

    if (!store || !file_identity_of(fd).exists || output_is_stream(path))
        return store;
    store->current.is_held = true;
    if ((store->live = live_file_create(fd, path, limits)))
        return store;
    store_free(store);
    return NULL;
}

static bool has_next(const struct store *store)
{
    return store->next_file.fd >= 0;
}

static void drop_next(struct store *store)
{
    file_close(store->next_file.fd);
    output_free(&store->next_file);
    chunk_writer_free(&store->next);
}

/*
 * Handles a failure of `next`: a live recording drops that file and continues in `current`. Returns
 * false if the failure is fatal.
 */
static bool do_without_next(struct store *store)
{
    if (!store->live || errno == ENOMEM)
        return false;
    drop_next(store);
    store->held_ns = 0;
    return true;
}

static bool write_to_current(struct store *store, const struct chunk *chunk)
{
    if (store->live)
        live_file_note(store->live, chunk);
    return chunk_writer_take(&store->current, chunk);
}

/* Returns the bytes that events may fill. The rest is reserved for a recording's last rows. */
static uint64_t budget_bytes(const struct store *store)
{
    int64_t max_bytes = store->limits.max_bytes;

    return max_bytes ? (uint64_t)(max_bytes - MAX(max_bytes / 10, LEAST_RESERVE_BYTES))
                     : UINT64_MAX;
}

static bool is_time_to_rotate(struct store *store, const struct chunk_header *header)
{
    const struct chunk_writer *youngest = has_next(store) ? &store->next : &store->current;
    uint64_t budget = budget_bytes(store), spare = budget - MIN(2 * store->retained_bytes, budget);
    int64_t now_ns = clock_monotonic_ns();

    if ((header->table < TABLE_COUNT && table_precedes_events(header->table)) ||
        header->table == TABLE_ZOOM || header->table == TABLE_HEAP_SITES ||
        (header->flags & CHUNK_KEYED))
        return false;
    store->held_ns += MIN(now_ns - store->last_event_ns, LONGEST_SILENCE_NS);
    store->last_event_ns = now_ns;
    /*
     * Rotate once the younger file's events fill 1/4 of `spare`. The older file has twice as many,
     * so together they stay within 3/4 of `spare`.
     */
    return store->held_ns >= store->limits.keep_ns ||
           chunk_writer_sealed_size(youngest) > store->retained_bytes + spare / 4;
}

static bool promote_next(struct store *store)
{
    struct chunk_writer older = store->current;

    if (!chunk_writer_flush(&store->next) || !output_take_over(&store->next_file, older.fd))
        return false;
    store->current = store->next;
    store->current.fd = older.fd;
    store->current.is_held = older.is_held;
    store->next = older;
    drop_next(store);
    return true;
}

static bool add_size(void *size_bytes, const struct chunk *chunk)
{
    *(uint64_t *)size_bytes += chunk_size(chunk);
    return true;
}

static bool rotate(struct store *store)
{
    uint64_t retained_bytes = 0, budget = budget_bytes(store);

    /* Write first, as that detects whether the program has overwritten the file. */
    if (store->live && !live_file_write(store->live, &store->current, false))
        return false;

    const char *path = store->live ? live_file_path(store->live) : store->path;

    /* Drop `next` if the report was moved or deleted, as the target may now use its old path. */
    if (!path || (has_next(store) && strcmp(path, store->next_file.path) != 0))
        drop_next(store);
    if (!path)
        return true;
    if (!retained_state_write_all(store->state, add_size, &retained_bytes))
        return false;
    /* If two files won't fit, stop rotating, and record until the current file is full. */
    store->cannot_rotate = retained_bytes > budget / 3;
    if (store->cannot_rotate)
        drop_next(store);
    if (has_next(store) && !promote_next(store))
        return do_without_next(store);
    store->cannot_rotate |=
        chunk_writer_sealed_size(&store->current) + retained_bytes > budget - budget / 8;
    if (store->cannot_rotate)
        return true;
    if (!output_create_successor(&store->next_file, path) ||
        !chunk_writer_begin(&store->next, store->next_file.fd) ||
        !retained_state_write_all(store->state, chunk_writer_take, &store->next))
        return do_without_next(store);
    store->held_ns = 0;
    store->retained_bytes = chunk_writer_sealed_size(&store->next);
    return true;
}

static bool fits(const struct store *store, const struct chunk *chunk)
{
    uint64_t size = chunk_writer_sealed_size(&store->current) + chunk_size(chunk);

    if (has_next(store))
        size += chunk_writer_sealed_size(&store->next) + chunk_size(chunk);
    return size <= budget_bytes(store);
}

/* Writes a chunk of `tail` if it fits. After one that doesn't, skips all, as they may need it. */
static bool write_into_reserve(void *context, const struct chunk *chunk)
{
    struct store *store = context;

    store->has_overflowed |= chunk_writer_sealed_size(&store->current) + chunk_size(chunk) >
                             (uint64_t)store->limits.max_bytes;
    return store->has_overflowed || write_to_current(store, chunk);
}

static bool close_source(struct store *store, uint64_t source)
{
    if (!retained_state_move(store->tail, source, write_into_reserve, store) ||
        (!store->live && !store_flush(store)))
        return false;
    errno = EFBIG;
    return !store->has_overflowed;
}

static bool add_to_file(void *context, const struct chunk *chunk)
{
    struct store *store = context;
    bool is_final = chunk->header.flags & CHUNK_FINAL;

    if (store->state && !store->tail && !store->cannot_rotate &&
        (is_time_to_rotate(store, &chunk->header) || (has_next(store) && !fits(store, chunk))) &&
        !rotate(store))
        return false;
    if (has_next(store) && !fits(store, chunk))
        drop_next(store);
    if (!store->tail && !fits(store, chunk) &&
        !(store->tail = retained_state_create(RETAIN_FOR_END_OF_FILE)))
        return false;
    if (store->tail)
        return retained_state_add(store->tail, chunk) &&
               (!is_final || close_source(store, chunk->header.source));
    return write_to_current(store, chunk) &&
           (!has_next(store) || chunk_writer_take(&store->next, chunk) || do_without_next(store)) &&
           (!store->state || retained_state_add(store->state, chunk));
}

static bool take_backlog(struct store *store)
{
    struct backlog *backlog = store->backlog;
    bool ok = backlog_write(backlog, add_to_file, store);
    int cause = errno;

    store->unwritten_rows += backlog_lost_rows(backlog);
    store->backlog = NULL;
    backlog_free(backlog);
    errno = cause;
    return ok;
}

static bool write_live(struct store *store, bool is_last)
{
    struct chunk_writer *chunks = &store->current;

    if (!live_file_write(store->live, chunks, is_last))
        return false;
    if (store->backlog && chunks->pending.size == 0 &&
        !(take_backlog(store) && live_file_write(store->live, chunks, is_last)))
        return false;
    if (chunks->pending.size == 0 && chunks->pending.capacity > 8 * WRITE_BATCH_BYTES)
        buffer_free(&chunks->pending);
    if (chunks->pending.size == 0 || store->backlog)
        return true;
    drop_next(store); /* this frees some space for the program */
    return (store->backlog = live_file_create_backlog(store->live)) != NULL;
}

bool store_add(struct store *store, const struct chunk *chunk)
{
    if (chunk->header.table == TABLE_INDEX && !(chunk->header.flags & CHUNK_FINAL))
        return true;
    if (store->backlog)
        return backlog_add(store->backlog, chunk) && store_flush(store);
    return add_to_file(store, chunk) &&
           (store->current.pending.size < WRITE_BATCH_BYTES || store_flush(store));
}

/* Check chunks on arrival, as compaction would give damaged rows a new, valid checksum. */
static bool is_intact(const struct chunk *chunk)
{
    return format_checksum(chunk->payload, chunk->header.payload_bytes) ==
           chunk->header.payload_checksum;
}

bool store_add_stream(struct store *store, struct buffer *stream)
{
    size_t used = 0;
    bool ok = true;

    while (ok && stream->size - used >= CHUNK_HEADER_BYTES) {
        const uint8_t *bytes = (const uint8_t *)stream->bytes + used;
        struct chunk chunk = {.payload = bytes + CHUNK_HEADER_BYTES};
        struct format_version version;

        errno = EBADMSG;
        if (file_header_decode(bytes, &version))
            used += FILE_HEADER_BYTES;
        else if (!chunk_header_decode(bytes, &chunk.header))
            ok = false;
        else if (chunk_size(&chunk) > stream->size - used)
            break;
        else if ((ok = is_intact(&chunk) && store_add(store, &chunk)))
            used += chunk_size(&chunk);
    }
    buffer_remove_start(stream, used);
    return ok;
}

bool store_flush(struct store *store)
{
    return store->live ? write_live(store, false) : chunk_writer_flush(&store->current);
}

bool store_awaits_space(const struct store *store)
{
    return store->backlog != NULL;
}

bool store_finish(struct store *store, struct store_outcome *outcome)
{
    *outcome = (struct store_outcome){0};
    if (!store->live)
        return true;
    drop_next(store);

    int failure = write_live(store, true) ? 0 : errno;

    if (!live_file_finish(store->live, outcome))
        return false;
    /* Retry, as live_file_finish may have freed space or moved the report to another disk. */
    if (failure && write_live(store, true) && file_is_lack_of_space(failure))
        failure = 0;
    if (file_is_lack_of_space(failure) && live_file_move_to_temporary(store->live, outcome) &&
        write_live(store, true))
        failure = 0;
    outcome->unwritten_rows = store->unwritten_rows;
    errno = failure;
    return !failure;
}

bool store_is_full(const struct store *store)
{
    return store->tail != NULL;
}

uint64_t store_written_bytes(const struct store *store)
{
    return store->current.written_bytes;
}

void store_free(struct store *store)
{
    if (!store)
        return;
    drop_next(store);
    chunk_writer_free(&store->current);
    retained_state_free(store->state);
    retained_state_free(store->tail);
    backlog_free(store->backlog);
    live_file_free(store->live);
    free(store);
}
