#include "report/write/live_file.h"

#include <errno.h>
#include <stdio.h>

#include "base/array.h"
#include "report/write/file_recovery.h"

enum {
    COPIED_START_BYTES = 2 << 20,
    COPIED_DEFINITION_BYTES = 2 << 20,
    FEWEST_WAITING_BYTES = 128 << 10,
    MOST_WAITING_BYTES = 8 << 20,
    WAITING_DEFINITION_BYTES = 20 << 20,
    TAIL_BYTES = 32,
};

struct live_file {
    const char *given_path;
    bool needs_name; /* set with --keep-last, whose rotation needs the report at its path */
    struct file_recovery recovery;
    struct disk_space space;
    struct backlog *copy;
    /* The headers of the chunks added since `pending` was last written in full. */
    ARRAY(struct chunk_header) unwritten;
    /* The last bytes we wrote. If the file grew but still has these, the target only appended. */
    char tail[TAIL_BYTES];
    uint64_t tail_end;
    int64_t lost_rows;
    int failure; /* an errno value; after a failure, only the final write is tried */
    bool was_overwritten;
};

struct live_file *live_file_create(int fd, const char *path, struct store_limits limits)
{
    struct live_file *live = calloc(1, sizeof *live);
    /* With --keep-last, copy only definitions, as the earliest events would be dropped anyway. */
    struct backlog_limits copied = {limits.keep_ns ? 0 : COPIED_START_BYTES,
                                    COPIED_DEFINITION_BYTES};

    if (!live)
        return NULL;
    live->given_path = path;
    live->needs_name = limits.keep_ns != 0;
    disk_space_begin(&live->space, fd);
    if (file_recovery_begin(&live->recovery, fd, path) &&
        (live->copy = backlog_create(copied, GAP_OVERWRITTEN)))
        return live;
    live_file_free(live);
    return NULL;
}

/* Drops a completed source from `unwritten`, so that no `gaps` row follows its final chunk. */
static void forget_unwritten(struct live_file *live, uint64_t source)
{
    size_t kept = 0;

    for (size_t i = 0; i < live->unwritten.count; i++) {
        if (live->unwritten.items[i].source != source)
            live->unwritten.items[kept++] = live->unwritten.items[i];
    }
    live->unwritten.count = kept;
}

void live_file_note(struct live_file *live, const struct chunk *chunk)
{
    /* If ARRAY_PUSH fails, we lose only this chunk's share of a later row of `gaps`. */
    if (chunk->header.flags & CHUNK_FINAL)
        forget_unwritten(live, chunk->header.source);
    else
        (void)ARRAY_PUSH(&live->unwritten, chunk->header);
    /* Ignore a failure: `copy` is needed only if the target overwrites the file. */
    backlog_add(live->copy, chunk);
}

static bool read_tail(const struct chunk_writer *chunks, char *tail)
{
    size_t size = (size_t)MIN(chunks->written_bytes, TAIL_BYTES);

    memset(tail, 0, TAIL_BYTES);
    return file_read_at(chunks->fd, chunks->written_bytes - size, tail, size);
}

static bool begin_again(struct live_file *live, struct chunk_writer *chunks)
{
    int fd = chunks->fd;

    live->was_overwritten = true;
    live->lost_rows = backlog_lost_rows(live->copy);
    if (!file_recovery_leave_file(&live->recovery, 0))
        return false;
    chunk_writer_free(chunks);

    bool ok = chunk_writer_begin(chunks, fd);

    chunks->is_held = true;
    if (!ok || !backlog_write(live->copy, chunk_writer_take, chunks))
        return false;
    /* If `live->copy` failed earlier, it lacks definitions that later events need, so fail. */
    errno = ENODATA;
    return !backlog_failure(live->copy);
}

/* If the target has written to our file, abandons that file and continues in a new one. */
static bool leave_if_changed(struct live_file *live, struct chunk_writer *chunks)
{
    uint64_t size_bytes = file_size_of(chunks->fd);
    char tail[TAIL_BYTES];

    if (size_bytes == chunks->written_bytes)
        return true;
    /*
     * A size mismatch or a failed read needn't mean an overwrite: some file systems return an
     * outdated size, or can't read a file that is being written.
     */
    if (!read_tail(chunks, tail))
        return errno != ENODATA || begin_again(live, chunks);
    if (size_bytes < chunks->written_bytes)
        return true;
    if (live->tail_end != chunks->written_bytes || memcmp(tail, live->tail, TAIL_BYTES) != 0)
        return begin_again(live, chunks);
    return file_recovery_leave_file(&live->recovery, chunks->written_bytes);
}

bool live_file_write(struct live_file *live, struct chunk_writer *chunks, bool is_last)
{
    if (live->failure && !is_last) {
        errno = live->failure;
        return false;
    }

    bool ok = leave_if_changed(live, chunks) && disk_space_write(&live->space, chunks, is_last);

    live->failure = ok ? 0 : errno;
    if (chunks->pending.size == 0)
        live->unwritten.count = 0;
    if (live->tail_end != chunks->written_bytes && read_tail(chunks, live->tail))
        live->tail_end = chunks->written_bytes;
    if (!is_last)
        file_recovery_poll(&live->recovery, &live->space, live->needs_name);
    errno = live->failure;
    return ok;
}

/* The backlog is smaller on a small disk, so that writing it leaves room for later events. */
struct backlog *live_file_create_backlog(const struct live_file *live)
{
    uint64_t fitting_bytes =
        live->space.reserved_bytes ? live->space.reserved_bytes : MOST_WAITING_BYTES;
    struct backlog_limits limits = {
        (size_t)MIN(MAX(fitting_bytes, FEWEST_WAITING_BYTES), MOST_WAITING_BYTES),
        WAITING_DEFINITION_BYTES,
        .compacts = true,
    };
    struct backlog *backlog = backlog_create(limits, GAP_NO_SPACE);

    /* Count the events pending in the chunk_writer too, as they also wait for disk space. */
    for (size_t i = 0; backlog && i < live->unwritten.count; i++) {
        if (!backlog_count(backlog, &live->unwritten.items[i])) {
            backlog_free(backlog);
            errno = ENOMEM;
            return NULL;
        }
    }
    return backlog;
}

const char *live_file_path(const struct live_file *live)
{
    return file_recovery_is_in_place(&live->recovery) ? live->recovery.path : NULL;
}

bool live_file_finish(struct live_file *live, struct store_outcome *outcome)
{
    struct file_recovery *recovery = &live->recovery;

    outcome->is_lost = !file_recovery_finish(recovery);

    int cause = errno;

    outcome->was_put_back = recovery->was_put_back;
    outcome->was_overwritten = live->was_overwritten;
    outcome->overwritten_rows = live->lost_rows;
    if (live_file_path(live) && !file_is_same(recovery->path, live->given_path))
        snprintf(outcome->other_path, sizeof outcome->other_path, "%s", recovery->path);
    errno = cause;
    return !outcome->is_lost;
}

bool live_file_move_to_temporary(struct live_file *live, struct store_outcome *outcome)
{
    if (!file_recovery_move_to_temporary(&live->recovery))
        return false;
    outcome->has_left_full_disk = true;
    snprintf(outcome->other_path, sizeof outcome->other_path, "%s", live->recovery.path);
    return true;
}

void live_file_free(struct live_file *live)
{
    if (!live)
        return;
    file_recovery_free(&live->recovery);
    backlog_free(live->copy);
    free(live->unwritten.items);
    free(live);
}
