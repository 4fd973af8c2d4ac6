#include "report/format/catalog.h"

#include <errno.h>

#include "os/file.h"

enum {
    READ_AHEAD_BYTES = 256 << 10,
    SEARCH_STEP_BYTES = 32 << 10,
    MOST_CHECKS_OF_A_BYTE = 4,
};

/* Returns the bytes at `offset`, or NULL if they reach past the end of the file. */
static const uint8_t *view(struct chunk_file *file, uint64_t offset, size_t size, size_t ahead)
{
    struct buffer *window = &file->window;

    if (offset > file->size_bytes || size > file->size_bytes - offset)
        return NULL;
    if (offset < file->window_offset || offset + size > file->window_offset + window->size ||
        !window->bytes) {
        size_t wanted = (size_t)MIN(MAX(size, ahead), file->size_bytes - offset);

        window->size = 0;
        errno = ENOMEM;
        if (!buffer_reserve(window, wanted) ||
            !file_read_at(file->fd, offset, window->bytes, wanted)) {
            file->failure = errno;
            return NULL;
        }
        window->size = wanted;
        file->window_offset = offset;
    }
    return (const uint8_t *)window->bytes + (offset - file->window_offset);
}

static bool read_header(struct chunk_file *file, uint64_t offset, size_t ahead,
                        struct chunk_header *header)
{
    const uint8_t *bytes = view(file, offset, CHUNK_HEADER_BYTES, ahead);

    return bytes && chunk_header_decode(bytes, header);
}

const uint8_t *chunk_file_read(struct chunk_file *file, uint64_t offset, size_t expected_bytes,
                               struct chunk_header *header)
{
    if (!read_header(file, offset, expected_bytes, header))
        return NULL;

    const uint8_t *payload =
        view(file, offset + CHUNK_HEADER_BYTES, header->payload_bytes, expected_bytes);

    if (payload && format_checksum(payload, header->payload_bytes) == header->payload_checksum)
        return payload;
    return NULL;
}

/* Returns the offset of the first marker that starts in [from, to), or `to` if there is none. */
static uint64_t next_marker(struct chunk_file *file, uint64_t from, uint64_t to)
{
    for (; from < to; from += SEARCH_STEP_BYTES) {
        size_t size = (size_t)MIN(SEARCH_STEP_BYTES + MARKER_BYTES - 1, to - from);
        const uint8_t *bytes = view(file, from, size, READ_AHEAD_BYTES);
        const uint8_t *found = bytes ? memmem(bytes, size, chunk_marker, MARKER_BYTES) : NULL;

        if (found)
            return from + (uint64_t)(found - bytes);
    }
    return to;
}

static bool add_chunk(struct catalog *catalog, uint64_t offset, const struct chunk_header *header)
{
    struct chunk_place place = {
        .offset = offset,
        .lowest = header->lowest,
        .highest = header->highest,
        .size_bytes = CHUNK_HEADER_BYTES + header->payload_bytes,
        .rows = header->rows,
        .table = header->table,
        .flags = header->flags,
    };

    catalog->chunk_count++;
    return catalog->has_unreleased_format || catalog->add(catalog->context, header->source, &place);
}

static bool is_cut_chunk(struct chunk_file *file, uint64_t offset)
{
    struct chunk_header header;
    uint64_t rest = file->size_bytes - offset;

    return rest < CHUNK_HEADER_BYTES || (read_header(file, offset, 0, &header) &&
                                         header.payload_bytes > rest - CHUNK_HEADER_BYTES);
}

/*
 * Returns where to resume after a damaged chunk. A crafted file could overlap many valid headers
 * with invalid payloads, so that each byte is checksummed countless times. Once that has cost too
 * much, we skip such a payload whole.
 */
static uint64_t next_after_damage(struct catalog *catalog, struct chunk_file *file, uint64_t offset,
                                  uint64_t end)
{
    struct chunk_header header;

    if (read_header(file, offset, 0, &header) && header.payload_bytes < file->size_bytes - offset) {
        catalog->vainly_checked_bytes += header.payload_bytes;
        if (catalog->vainly_checked_bytes > MOST_CHECKS_OF_A_BYTE * file->size_bytes)
            offset += header.payload_bytes;
    }
    return next_marker(file, offset + 1, end);
}

/* Scans every byte of [offset, end). Reports may be concatenated, so file headers can recur. */
static bool scan(struct catalog *catalog, struct chunk_file *file, uint64_t offset, uint64_t end)
{
    while (offset < end && catalog->version.major <= FORMAT_MAJOR) {
        const uint8_t *bytes = view(file, offset, FILE_HEADER_BYTES, 0);
        struct chunk_header header;
        struct format_version version;

        if (bytes && file_header_decode(bytes, &version)) {
            if (version.major > FORMAT_MAJOR || version.minor >= catalog->version.minor)
                catalog->version = version;
            catalog->has_unreleased_format |= version.major == 0 || version.minor < OLDEST_MINOR;
            offset += FILE_HEADER_BYTES;
        } else if (chunk_file_read(file, offset, READ_AHEAD_BYTES, &header)) {
            if (!add_chunk(catalog, offset, &header))
                return false;
            offset += CHUNK_HEADER_BYTES + header.payload_bytes;
        } else {
            uint64_t next = next_after_damage(catalog, file, offset, end);

            if (next == file->size_bytes && is_cut_chunk(file, offset)) {
                catalog->ends_inside_chunk = true;
            } else {
                if (catalog->damaged_bytes == 0)
                    catalog->first_damage_offset = offset;
                catalog->damaged_bytes += next - offset;
            }
            offset = next;
        }
    }
    return true;
}

/* An index chunk at [offset, end). It lists the chunks in [first_listed, offset). */
struct checkpoint {
    uint64_t first_listed, offset, end;
};

struct index_walk {
    struct chunk_file *file;
    struct codec *codec;
    struct chunk_header header;
    struct columns entries;
    uint64_t decoded_bytes; /* summed over the checkpoints tried, to limit work on a crafted file */
};

static bool read_checkpoint(struct index_walk *walk, uint64_t offset, struct checkpoint *checkpoint)
{
    struct chunk_header *header = &walk->header;

    if (!read_header(walk->file, offset, 0, header) || header->table != TABLE_INDEX ||
        walk->decoded_bytes > MOST_CHECKS_OF_A_BYTE * walk->file->size_bytes)
        return false;
    /* Charge each row as a chunk header, since a genuine row stands for at least that much file. */
    walk->decoded_bytes += MAX(header->payload_bytes, (uint64_t)header->rows * CHUNK_HEADER_BYTES);

    const uint8_t *payload = chunk_file_read(walk->file, offset, 0, header);
    uint32_t wanted = schema_column_bits(TABLE_INDEX);

    if (!payload || codec_decode(walk->codec, payload, header->payload_bytes, header->rows, wanted,
                                 &walk->entries) != DECODE_OK)
        return false;
    walk->decoded_bytes += walk->entries.text.size;
    *checkpoint =
        (struct checkpoint){offset, offset, offset + CHUNK_HEADER_BYTES + header->payload_bytes};
    for (size_t i = 0; i < walk->entries.rows; i++) {
        int64_t size = walk->entries.values[INDEX_SIZE][i],
                rows = walk->entries.values[INDEX_ROWS][i];

        if (size < CHUNK_HEADER_BYTES || size > CHUNK_HEADER_BYTES + MAX_CHUNK_BYTES ||
            (uint64_t)size > checkpoint->first_listed || rows < 0 || rows > MAX_CHUNK_ROWS)
            return false;
        checkpoint->first_listed -= (uint64_t)size;
    }
    return true;
}

static bool find_last_checkpoint(struct index_walk *walk, uint64_t end, struct checkpoint *found)
{
    for (uint64_t to = end; to > 0; to -= MIN(to, SEARCH_STEP_BYTES)) {
        uint64_t from = to - MIN(to, SEARCH_STEP_BYTES);
        uint16_t markers[SEARCH_STEP_BYTES / MARKER_BYTES];
        size_t count = 0;
        uint64_t limit = MIN(to + MARKER_BYTES - 1, end);

        /* Load just this range, with no read-ahead. */
        view(walk->file, from, (size_t)(limit - from), 0);
        for (uint64_t at = next_marker(walk->file, from, limit); at < to;
             at = next_marker(walk->file, at + MARKER_BYTES, limit))
            markers[count++] = (uint16_t)(at - from);
        while (count > 0) {
            if (read_checkpoint(walk, from + markers[--count], found) && found->end <= end)
                return true;
        }
    }
    return false;
}

static bool add_listed(struct catalog *catalog, struct index_walk *walk,
                       struct checkpoint checkpoint)
{
    if (!read_checkpoint(walk, checkpoint.offset, &checkpoint))
        return scan(catalog, walk->file, checkpoint.first_listed, checkpoint.end);

    int64_t *const *values = walk->entries.values;
    uint64_t offset = checkpoint.first_listed;

    for (size_t i = 0; i < walk->entries.rows; i++) {
        struct chunk_header listed = {
            .source = (uint64_t)values[INDEX_SOURCE][i],
            .lowest = values[INDEX_LOWEST][i],
            .highest = values[INDEX_HIGHEST][i],
            .rows = (uint32_t)values[INDEX_ROWS][i],
            .payload_bytes = (uint32_t)(values[INDEX_SIZE][i] - CHUNK_HEADER_BYTES),
            .table = (uint16_t)values[INDEX_TABLE][i],
            .flags = (uint16_t)values[INDEX_FLAGS][i],
        };

        if (!add_chunk(catalog, offset, &listed))
            return false;
        offset += (uint64_t)values[INDEX_SIZE][i];
    }
    return add_chunk(catalog, checkpoint.offset, &walk->header);
}

/* Follows the checkpoints back from the file's end, then scans any bytes that they don't cover. */
static bool walk_index(struct catalog *catalog, struct chunk_file *file, struct codec *codec)
{
    struct index_walk walk = {.file = file, .codec = codec};
    ARRAY(struct checkpoint) checkpoints = {0};
    struct checkpoint found = {.first_listed = file->size_bytes};
    uint64_t offset = 0;
    bool ok = true;

    while (ok && find_last_checkpoint(&walk, found.first_listed, &found))
        ok = ARRAY_PUSH(&checkpoints, found);
    while (ok && checkpoints.count > 0) {
        found = checkpoints.items[--checkpoints.count];
        ok = scan(catalog, file, offset, found.first_listed) && add_listed(catalog, &walk, found);
        offset = found.end;
    }
    free(checkpoints.items);
    columns_free(&walk.entries);
    return ok && scan(catalog, file, offset, file->size_bytes);
}

static bool looks_like_report(struct chunk_file *file, size_t ahead)
{
    size_t size = (size_t)MIN(file->size_bytes, FILE_HEADER_BYTES + MARKER_BYTES);
    const uint8_t *start = view(file, 0, size, ahead);

    return start && format_starts_report(start, size);
}

bool catalog_build(struct catalog *catalog, struct chunk_file *file, struct codec *codec,
                   const char *path, struct error *err)
{
    if (file->size_bytes == 0)
        return error_set(err, "%s is empty; copy it again, or record again", path);
    if (!looks_like_report(file, catalog->use_index ? 0 : READ_AHEAD_BYTES) && !file->failure)
        return error_set(err, "%s is not a kymoprof report; `kymoprof record` makes one", path);
    if (!(catalog->use_index ? walk_index(catalog, file, codec)
                             : scan(catalog, file, 0, file->size_bytes)))
        return error_no_memory(err);
    if (file->failure) {
        errno = file->failure;
        return error_from_errno(err, "cannot read %s", path);
    }
    if (catalog->version.major > FORMAT_MAJOR)
        return error_set(err,
                         "%s has report format %u, and this kymoprof reads format %d; "
                         "open it with a newer kymoprof",
                         path, catalog->version.major, FORMAT_MAJOR);
    if (catalog->has_unreleased_format)
        return error_set(err,
                         "%s has a report format before %d.%d, which no released kymoprof wrote "
                         "or reads; record or import it again",
                         path, FORMAT_MAJOR, OLDEST_MINOR);
    if (catalog->chunk_count == 0)
        return error_set(err,
                         "%s holds nothing readable: it is cut or damaged from the start; "
                         "copy it again, or record again",
                         path);
    return true;
}
