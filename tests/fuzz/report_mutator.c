/*
 * Mutated bytes would rarely get past the checksums and zstd. This mutator therefore decodes one
 * chunk, changes its values, and encodes the file again. Every input is thus a report that any
 * command can open.
 */
#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "report/format/chunk.h"

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t most_bytes);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t most_bytes, unsigned seed);

enum { MOST_CHUNKS = 1024, MOST_ROWS = 400, SPARE_BYTES = 64 };

static struct codec *codec;
static struct columns rows;
static struct block *blocks[TABLE_COUNT];
static struct buffer payload, listing, file;
static unsigned state;

static size_t below(size_t count)
{
    return count ? (size_t)rand_r(&state) % count : 0;
}

static int64_t odd_real(void)
{
    static const double reals[] = {0, -1, 1e-300, 0.5, 100, 2e9, 1e19, 1e308, INFINITY, NAN};

    return value_from_real(reals[below(COUNT_OF(reals))] * (below(4) ? 1 : -1));
}

static int64_t odd_value(int64_t value, enum column_type type)
{
    static const int bits[] = {16, 24, 31, 32, 59, 60, 60, 61, 62, 63, 63};
    int64_t edge = (int64_t)((UINT64_C(1) << bits[below(COUNT_OF(bits))]) + below(3) - 1);

    if (type == TYPE_REAL && below(4))
        return odd_real();
    switch (below(type >= TYPE_STRING ? 16 : 8)) {
    case 0:
        return VALUE_NULL;
    case 1:
        return edge;
    case 2:
        return value_subtract(0, edge);
    case 3:
        return value_add(value, below(2) ? edge : value_subtract(0, edge));
    case 4:
        return value_add(value, (int64_t)(below(2001) - 1000) * (1 << below(16)));
    case 5:
        return (int64_t)below(4) - 1;
    default:
        return (int64_t)below(type == TYPE_STRING ? 80 : 8);
    }
}

static void change_text(struct block *block)
{
    int column = block->table == TABLE_STRINGS ? STRING_TEXT : SCHEMA_NAME;
    int64_t *sizes = block_column(block, column);
    size_t row = below(block->rows), offset = 0;
    uint8_t changed[512];

    for (size_t i = 0; i < row; i++)
        offset += (size_t)sizes[i];

    size_t size = (size_t)sizes[row];

    if (offset > block->text.size || size > MIN(block->text.size - offset, sizeof changed) ||
        !buffer_reserve(&block->text, sizeof changed))
        return;

    char *text = block->text.bytes + offset;
    size_t new_size = LLVMFuzzerMutate(memcpy(changed, text, size), size, sizeof changed);

    memmove(text + new_size, text + size, block->text.size - offset - size);
    memcpy(text, changed, new_size);
    block->text.size += new_size - size;
    sizes[row] = (int64_t)new_size;
}

static void repeat_rows(struct block *block)
{
    size_t wanted = below(4) ? 1 : block->rows, count = MIN(wanted, MOST_ROWS - block->rows);
    size_t first = below(block->rows - count);

    for (int column = 0; column <= block->column_count; column++) {
        int64_t *values = block_column(block, column);

        memcpy(values + block->rows, values + first, count * sizeof *values);
    }
    block->rows += count;
}

static void change_values(struct block *block)
{
    int column = (int)below((size_t)block->column_count + block->keyed);
    enum column_type type =
        column < block->column_count ? schema_of(block->table)->columns[column].type : TYPE_SERIAL;
    int64_t *values = block_column(block, column);
    size_t first = below(3) ? below(block->rows) : 0, end = below(2) ? first + 1 : block->rows;
    int64_t value = below(6) ? odd_value(values[first], type) : values[below(block->rows)];
    int64_t change = value_subtract(value, values[first]);

    for (size_t row = first, how = below(4); row < end; row++)
        values[row] = how == 0   ? value_add(values[row], change)
                      : how == 1 ? odd_value(values[row], type)
                                 : value;
}

static struct block *decode(const struct chunk *chunk)
{
    const struct chunk_header *header = &chunk->header;

    if (header->table >= TABLE_COUNT || header->rows == 0 || header->rows > MOST_ROWS ||
        codec_decode(codec, chunk->payload, header->payload_bytes, header->rows, ALL_COLUMNS,
                     &rows) != DECODE_OK)
        return NULL;
    if (!blocks[header->table])
        blocks[header->table] = block_create(header->table);

    struct block *block = blocks[header->table];

    block->keyed = header->flags & CHUNK_KEYED;
    block->rows = rows.rows;
    block->text.size = 0;
    buffer_add(&block->text, rows.text.bytes, rows.text.size);
    for (int column = 0; column <= block->column_count; column++)
        memcpy(block_column(block, column),
               rows.values[column < block->column_count ? column : COLUMN_KEY],
               rows.rows * sizeof(int64_t));
    return block;
}

static void change_rows(struct chunk *chunk)
{
    struct block *block = decode(chunk);

    if (!block)
        return;
    do {
        if (block->text.size > 0 && below(2))
            change_text(block);
        else if (below(8))
            change_values(block);
        else if (below(2))
            repeat_rows(block);
        else
            block->rows = 1 + below(block->rows);
    } while (below(2));
    chunk_encode(chunk, block, codec, &payload);
}

static void change_payload(struct chunk *chunk)
{
    struct chunk_header *header = &chunk->header;
    size_t size = header->payload_bytes;
    uint8_t *bytes;

    payload.size = 0;
    chunk->payload = bytes =
        memcpy(buffer_reserve(&payload, size + SPARE_BYTES), chunk->payload, size);
    header->payload_bytes = (uint32_t)LLVMFuzzerMutate(bytes, size, size + SPARE_BYTES);
    header->payload_checksum = format_checksum(bytes, header->payload_bytes);
}

static void change_header(struct chunk_header *header, const struct chunk_header *other)
{
    switch (below(6)) {
    case 0:
        header->source = below(4) ? other->source : below(3);
        break;
    case 1:
        header->table = (uint16_t)below(TABLE_COUNT + 1);
        break;
    case 2:
        header->flags ^= (uint16_t)(1 << below(10));
        break;
    case 3:
        header->rows = (uint32_t)below(below(4) ? 2 * header->rows + 2 : MAX_CHUNK_ROWS + 2);
        break;
    case 4:
        header->lowest = odd_value(header->lowest, TYPE_TIME);
        break;
    default:
        header->highest = odd_value(header->highest, TYPE_TIME);
    }
}

/* Rewrites a checkpoint to list the current sizes of the chunks since the previous checkpoint. */
static void renew_checkpoint(struct chunk *checkpoint, const struct chunk *first)
{
    static struct block *index;

    index = index ? index : block_create(TABLE_INDEX);
    index->rows = 0;
    for (const struct chunk *chunk = first; chunk < checkpoint; chunk++) {
        const struct chunk_header *header = &chunk->header;
        int64_t entry[] = {(int64_t)header->source, header->table,  header->flags,  header->rows,
                           chunk_size(chunk),       header->lowest, header->highest};

        block_add(index, 0, entry, COUNT_OF(entry));
    }
    chunk_encode(checkpoint, index, codec, &listing);
}

static size_t split(const uint8_t *bytes, size_t size, struct chunk *chunks)
{
    size_t count = 0;

    for (size_t offset = 0; offset + CHUNK_HEADER_BYTES <= size && count < MOST_CHUNKS;) {
        struct chunk *chunk = &chunks[count];

        if (memcmp(bytes + offset, chunk_marker, MARKER_BYTES) == 0 &&
            chunk_header_decode(bytes + offset, &chunk->header) &&
            chunk_size(chunk) <= size - offset) {
            chunk->payload = bytes + offset + CHUNK_HEADER_BYTES;
            offset += chunk_size(&chunks[count++]);
        } else {
            offset++;
        }
    }
    return count;
}

/* Each table is as likely as any other, however many chunks it has. */
static struct chunk *choose(struct chunk *chunks, size_t count)
{
    size_t table = below(TABLE_COUNT), first = below(count);

    for (size_t i = 0; i < count; i++) {
        if (chunks[(first + i) % count].header.table == table)
            return &chunks[(first + i) % count];
    }
    return &chunks[first];
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t most_bytes, unsigned seed)
{
    static struct chunk chunks[MOST_CHUNKS + 1];
    struct format_version version = {FORMAT_MAJOR};
    size_t count = split(bytes, size, chunks);

    state = seed;
    codec = codec ? codec : codec_create();
    if (count == 0 || below(30) == 0)
        return LLVMFuzzerMutate(bytes, size, most_bytes);
    file_header_decode(bytes, &version);
    version.major = FORMAT_MAJOR;
    if (below(3) == 0)
        version.minor = (below(8) ? OLDEST_MINOR : 0) + (unsigned)below(below(4) ? 4 : 256);

    struct chunk *chosen = choose(chunks, count);
    size_t how = below(20), after = count - (size_t)(chosen - chunks);

    if (how == 0) {
        memmove(chosen, chosen + 1, (after - 1) * sizeof *chosen);
        count--;
    } else if (how == 1) {
        memmove(chosen + 1, chosen, after * sizeof *chosen);
        *chosen = chunks[below(++count)];
    } else if (how == 2) {
        change_payload(chosen);
    } else if (how <= 4) {
        change_header(&chosen->header, &chunks[below(count)].header);
    } else {
        change_rows(chosen);
    }
    file.size = 0;
    file_header_encode(&file, version);
    for (struct chunk *chunk = chunks, *first = chunks; chunk < chunks + count; chunk++) {
        if (chunk->header.table == TABLE_INDEX && chunk != chosen)
            renew_checkpoint(chunk, first);
        first = chunk->header.table == TABLE_INDEX ? chunk + 1 : first;
        chunk_add_to(&file, chunk);
    }
    size = MIN(file.size, most_bytes);
    memcpy(bytes, file.bytes, size);
    return size;
}

/*
 * Disables libFuzzer's comparison tracing. This mutator doesn't use it, and it took a third of the
 * time.
 */
void ignore_comparison(void);

void ignore_comparison(void)
{
}
