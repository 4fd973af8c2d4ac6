/*
 * An external merge sort. Records gather in a batch, of which only the keys are sorted. A full
 * batch is written to the temporary file as a sorted run. Reading merges the runs through a heap,
 * with a small piece of each run in memory. If there is only one batch, no file is made.
 */
#include "os/sorter.h"

#include <errno.h>

#include "os/file.h"

enum {
    WRITE_BYTES = 256 << 10,
    MIN_READ_RECORDS = 64,
    MAX_READ_BYTES = 256 << 10,
};

struct key {
    int64_t start, duration;
    size_t order; /* a record's place in its batch, or its run's number */
};

/* A sorted batch in the file, and the piece of it that is in memory. */
struct run {
    uint64_t offset, end;
    struct buffer piece;
    size_t used_bytes;
};

struct sorter {
    size_t record_bytes, batch_records, piece_bytes;
    struct buffer records;
    ARRAY(struct key) keys, spare; /* during the merge, `keys` is a heap of each run's next key */
    ARRAY(struct run) runs;
    int fd, failure;
    uint64_t file_bytes;
    bool is_reading;
    size_t returned;
};

struct sorter *sorter_create(size_t record_bytes, size_t memory_bytes)
{
    struct sorter *sorter = calloc(1, sizeof *sorter);

    if (sorter) {
        sorter->record_bytes = record_bytes;
        sorter->batch_records = MAX(memory_bytes / (record_bytes + 2 * sizeof(struct key)), 1);
        sorter->fd = -1;
    }
    return sorter;
}

static bool succeeded(struct sorter *sorter, bool ok, int cause)
{
    if (!ok && !sorter->failure)
        sorter->failure = cause;
    return ok;
}

static inline bool precedes(const struct key *a, const struct key *b)
{
    if (a->start != b->start)
        return a->start < b->start;
    return a->duration != b->duration ? a->duration > b->duration : a->order < b->order;
}

static struct key key_of(const void *record, size_t order)
{
    const int64_t *fields = record;

    return (struct key){fields[0], fields[1], order};
}

/* Merge sort needs few moves for input that is nearly in order. */
static void sort_keys(struct key *keys, struct key *spare, size_t count)
{
    size_t half = count / 2, first = 0;

    if (count < 2)
        return;
    sort_keys(keys, spare, half);
    sort_keys(keys + half, spare, count - half);
    if (precedes(&keys[half - 1], &keys[half]))
        return;
    while (precedes(&keys[first], &keys[half]))
        first++;
    memcpy(spare, keys + first, (half - first) * sizeof *keys);
    for (size_t left = 0, right = half, to = first; left < half - first; to++)
        keys[to] =
            right < count && precedes(&keys[right], &spare[left]) ? keys[right++] : spare[left++];
}

static bool sort_batch(struct sorter *sorter)
{
    if (!succeeded(sorter, ARRAY_RESERVE(&sorter->spare, sorter->keys.count / 2 + 1), ENOMEM))
        return false;
    sort_keys(sorter->keys.items, sorter->spare.items, sorter->keys.count);
    return true;
}

static const char *sorted_record(const struct sorter *sorter, size_t place)
{
    return sorter->records.bytes + sorter->keys.items[place].order * sorter->record_bytes;
}

static void spill(struct sorter *sorter)
{
    struct run run = {sorter->file_bytes, sorter->file_bytes + sorter->records.size};
    struct buffer pending = {0};
    bool ok = sort_batch(sorter) && succeeded(sorter, ARRAY_PUSH(&sorter->runs, run), ENOMEM);

    if (ok && sorter->fd < 0)
        sorter->fd = file_create_temporary(NULL);
    ok = ok && sorter->fd >= 0;
    for (size_t i = 0; ok && i < sorter->keys.count; i++) {
        buffer_add(&pending, sorted_record(sorter, i), sorter->record_bytes);
        if (pending.size >= WRITE_BYTES || i + 1 == sorter->keys.count) {
            ok = succeeded(sorter, !pending.failed, ENOMEM) &&
                 file_write_all(sorter->fd, pending.bytes, pending.size);
            pending.size = 0;
        }
    }
    succeeded(sorter, ok, errno);
    buffer_free(&pending);
    sorter->file_bytes = run.end;
    sorter->records.size = sorter->keys.count = 0;
}

void sorter_add(struct sorter *sorter, const void *record)
{
    if (sorter && sorter->keys.count == sorter->batch_records && !sorter->failure)
        spill(sorter);
    if (!sorter || sorter->failure)
        return;

    struct key key = key_of(record, sorter->keys.count);

    buffer_add(&sorter->records, record, sorter->record_bytes);
    succeeded(sorter, !sorter->records.failed && ARRAY_PUSH(&sorter->keys, key), ENOMEM);
}

/* Returns the run's next record, or NULL once the run is used up. */
static const char *head_of(struct sorter *sorter, struct run *run)
{
    if (run->used_bytes == run->piece.size) {
        size_t size = (size_t)MIN(sorter->piece_bytes, run->end - run->offset);

        run->used_bytes = run->piece.size = 0;
        if (size == 0 || !succeeded(sorter, buffer_reserve(&run->piece, size), ENOMEM))
            return NULL;
        if (!file_read_at(sorter->fd, run->offset, run->piece.bytes, size)) {
            succeeded(sorter, false, errno);
            return NULL;
        }
        run->piece.size = size;
        run->offset += size;
    }
    return run->piece.bytes + run->used_bytes;
}

static void sift_down(struct key *heap, size_t count, size_t place)
{
    struct key moved = heap[place];

    for (size_t child; (child = 2 * place + 1) < count; place = child) {
        child += child + 1 < count && precedes(&heap[child + 1], &heap[child]);
        if (!precedes(&heap[child], &moved))
            break;
        heap[place] = heap[child];
    }
    heap[place] = moved;
}

static void begin_merging(struct sorter *sorter)
{
    spill(sorter);
    buffer_free(&sorter->records);
    if (sorter->failure)
        return;

    size_t share = sorter->batch_records / sorter->runs.count / 2;

    sorter->piece_bytes = sorter->record_bytes *
                          MAX(MIN(share, MAX_READ_BYTES / sorter->record_bytes), MIN_READ_RECORDS);
    for (size_t i = 0; i < sorter->runs.count; i++) {
        const char *head = head_of(sorter, &sorter->runs.items[i]);

        if (head)
            succeeded(sorter, ARRAY_PUSH(&sorter->keys, key_of(head, i)), ENOMEM);
    }
    for (size_t place = sorter->keys.count; place > 0; place--)
        sift_down(sorter->keys.items, sorter->keys.count, place - 1);
}

static const void *next_merged(struct sorter *sorter)
{
    struct key *heap = sorter->keys.items;

    if (sorter->keys.count > 0 && sorter->returned++ > 0) {
        struct run *run = &sorter->runs.items[heap->order];

        run->used_bytes += sorter->record_bytes;

        const char *head = head_of(sorter, run);

        *heap = head ? key_of(head, heap->order) : heap[--sorter->keys.count];
        sift_down(heap, sorter->keys.count, 0);
    }
    return sorter->keys.count > 0 ? head_of(sorter, &sorter->runs.items[heap->order]) : NULL;
}

const void *sorter_next(struct sorter *sorter)
{
    if (!sorter->is_reading && !sorter->failure) {
        if (sorter->runs.count > 0)
            begin_merging(sorter);
        else
            sort_batch(sorter);
    }
    sorter->is_reading = true;
    if (sorter->failure)
        return NULL;
    if (sorter->runs.count > 0)
        return next_merged(sorter);
    return sorter->returned < sorter->keys.count ? sorted_record(sorter, sorter->returned++) : NULL;
}

bool sorter_finish(struct sorter *sorter, struct error *err)
{
    if (!sorter)
        return true;

    int failure = sorter->failure;

    for (size_t i = 0; i < sorter->runs.count; i++)
        buffer_free(&sorter->runs.items[i].piece);
    buffer_free(&sorter->records);
    free(sorter->keys.items);
    free(sorter->spare.items);
    free(sorter->runs.items);
    file_close(sorter->fd);
    free(sorter);
    errno = failure;
    return !failure || (failure == ENOMEM ? error_no_memory(err) : file_temporary_failed(err));
}
