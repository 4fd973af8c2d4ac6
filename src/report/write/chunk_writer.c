#include "report/write/chunk_writer.h"

#include <errno.h>

#include "base/array.h"
#include "os/file.h"

/* Write a checkpoint after this many chunks or bytes, so a reader scans little after a crash. */
enum {
    CHECKPOINT_CHUNKS = 4096,
    CHECKPOINT_BYTES = 8 << 20,
};

enum {
    /* An uncompressed checkpoint takes at most BASE_BYTES, plus ROW_BYTES for each row. */
    CHECKPOINT_BASE_BYTES = 256,
    CHECKPOINT_ROW_BYTES = 40,
};

bool chunk_writer_begin(struct chunk_writer *chunks, int fd)
{
    *chunks = (struct chunk_writer){fd, codec_create(), block_create(TABLE_INDEX)};
    file_header_encode(&chunks->pending, (struct format_version){FORMAT_MAJOR, FORMAT_MINOR});
    errno = ENOMEM;
    return chunks->codec && chunks->index && !chunks->pending.failed;
}

static bool append(struct chunk_writer *chunks, const struct chunk *chunk)
{
    chunk_add_to(&chunks->pending, chunk);
    errno = ENOMEM;
    return !chunks->pending.failed &&
           (chunks->is_held || chunks->pending.size < WRITE_BATCH_BYTES ||
            chunk_writer_flush(chunks));
}

/* Lists the chunks since the last checkpoint. */
static bool add_checkpoint(struct chunk_writer *chunks, uint64_t source, uint16_t flags)
{
    struct chunk checkpoint = {{.source = source, .flags = flags}};
    bool ok = chunk_encode(&checkpoint, chunks->index, chunks->codec, &chunks->payload) &&
              append(chunks, &checkpoint);

    chunks->index->rows = 0;
    chunks->unindexed_bytes = 0;
    return ok;
}

bool chunk_writer_add(struct chunk_writer *chunks, const struct chunk *chunk)
{
    const struct chunk_header *header = &chunk->header;
    int64_t entry[] = {
        [INDEX_SOURCE] = (int64_t)header->source,
        [INDEX_TABLE] = header->table,
        [INDEX_FLAGS] = header->flags,
        [INDEX_ROWS] = header->rows,
        [INDEX_SIZE] = chunk_size(chunk),
        [INDEX_LOWEST] = header->lowest,
        [INDEX_HIGHEST] = header->highest,
    };

    if (!append(chunks, chunk))
        return false;
    block_add(chunks->index, 0, entry, COUNT_OF(entry));
    chunks->unindexed_bytes += chunk_size(chunk);
    if (chunks->index->rows < CHECKPOINT_CHUNKS && chunks->unindexed_bytes < CHECKPOINT_BYTES)
        return true;
    return add_checkpoint(chunks, header->source, 0);
}

bool chunk_writer_seal(struct chunk_writer *chunks, uint64_t source)
{
    return add_checkpoint(chunks, source, CHUNK_FINAL);
}

bool chunk_writer_take(void *chunks, const struct chunk *chunk)
{
    return chunk->header.flags & CHUNK_FINAL ? chunk_writer_seal(chunks, chunk->header.source)
                                             : chunk_writer_add(chunks, chunk);
}

bool chunk_writer_flush(struct chunk_writer *chunks)
{
    if (!file_write_all(chunks->fd, chunks->pending.bytes, chunks->pending.size))
        return false;
    chunks->written_bytes += chunks->pending.size;
    chunks->pending.size = 0;
    return true;
}

uint64_t chunk_writer_sealed_size(const struct chunk_writer *chunks)
{
    return chunks->written_bytes + chunks->pending.size + CHECKPOINT_BASE_BYTES +
           chunks->index->rows * CHECKPOINT_ROW_BYTES;
}

void chunk_writer_free(struct chunk_writer *chunks)
{
    codec_free(chunks->codec);
    block_free(chunks->index);
    buffer_free(&chunks->payload);
    buffer_free(&chunks->pending);
    *chunks = (struct chunk_writer){.fd = -1};
}
