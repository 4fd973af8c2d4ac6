#include "report/format/codec.h"

#include <zstd.h>

#include "base/array.h"
#include "base/cursor.h"
#include "report/format/format.h"

enum encoding {
    ENCODING_WIDTH = 0x0f,       /* a mask for the number of bytes stored per value */
    ENCODING_DELTA = 0x10,       /* relative to the row before, not to the base */
    ENCODING_NULLS = 0x20,       /* an extra byte for each row follows, which is 1 for NULL */
    ENCODING_WHOLE_REALS = 0x40, /* real numbers stored as integers */
    ENCODING_TEXT = 0x80,        /* raw text; the entry's `base` holds the text's size */
};

enum {
    USUAL_LEVEL = 1,
    HURRIED_LEVEL = -20,
};

struct codec {
    bool hurried;
    ZSTD_CCtx *compressor;
    ZSTD_DCtx *decompressor;
    struct buffer values, differences, planes, compressed;
};

struct codec *codec_create(void)
{
    return calloc(1, sizeof(struct codec));
}

void codec_free(struct codec *codec)
{
    if (!codec)
        return;
    ZSTD_freeCCtx(codec->compressor);
    ZSTD_freeDCtx(codec->decompressor);
    buffer_free(&codec->values);
    buffer_free(&codec->differences);
    buffer_free(&codec->planes);
    buffer_free(&codec->compressed);
    free(codec);
}

void codec_hurry(struct codec *codec, bool hurried)
{
    codec->hurried = hurried;
}

static uint64_t zigzag(int64_t value)
{
    return (uint64_t)value << 1 ^ (0 - ((uint64_t)value >> 63));
}

static int64_t unzigzag(uint64_t value)
{
    return (int64_t)(value >> 1 ^ (0 - (value & 1)));
}

/* Bytes that don't shrink are stored uncompressed. The reader recognises that case by the size. */
static void add_entry(struct codec *codec, struct buffer *payload, int column, unsigned encoding,
                      int64_t base, const void *bytes, size_t size)
{
    if (size > 0) {
        size_t bound = ZSTD_compressBound(size);
        void *room = buffer_reserve(&codec->compressed, bound);

        if (!codec->compressor)
            codec->compressor = ZSTD_createCCtx();

        size_t packed = room && codec->compressor
                            ? ZSTD_compressCCtx(codec->compressor, room, bound, bytes, size,
                                                codec->hurried ? HURRIED_LEVEL : USUAL_LEVEL)
                            : size;

        if (!ZSTD_isError(packed) && packed < size) {
            bytes = room;
            size = packed;
        }
    }
    buffer_add_varint(payload, (uint64_t)column);
    buffer_add_unsigned(payload, encoding, 1);
    buffer_add_varint(payload, zigzag(base));
    buffer_add_varint(payload, size);
    buffer_add(payload, bytes, size);
}

static bool is_constant(const int64_t *values, size_t rows)
{
    return memcmp(values, values + 1, (rows - 1) * sizeof *values) == 0;
}

/*
 * Subtracts from each value the previous one (`delta`) or the first. Returns the size in bytes of
 * the largest difference.
 */
static unsigned take_differences(const int64_t *restrict values, size_t rows, bool delta,
                                 uint64_t *restrict differences)
{
    uint64_t bits = 0;
    unsigned width = 0;

    differences[0] = 0;
    if (delta) {
        for (size_t i = 1; i < rows; i++)
            bits |= differences[i] = zigzag(value_subtract(values[i], values[i - 1]));
    } else {
        for (size_t i = 1; i < rows; i++)
            bits |= differences[i] = zigzag(value_subtract(values[i], values[0]));
    }
    for (; bits; bits >>= 8)
        width++;
    return width;
}

static bool are_whole_reals(const int64_t *values, size_t rows)
{
    for (size_t i = 0; i < rows; i++) {
        double real = value_to_real(values[i]);

        if (!(real > -9e18 && real < 9e18) || (double)(int64_t)real != real)
            return false;
    }
    return true;
}

/* Copies the values, with each NULL replaced by a neighbour. Returns whether there was any NULL. */
static bool fill_nulls(const int64_t *values, size_t rows, int64_t *filled)
{
    int64_t last = VALUE_NULL;
    bool any = false;

    for (size_t i = 0; i < rows && last == VALUE_NULL; i++)
        last = values[i];
    for (size_t i = 0; i < rows; i++) {
        any |= values[i] == VALUE_NULL;
        filled[i] = last = values[i] == VALUE_NULL ? last : values[i];
    }
    return any;
}

static void split_planes(const uint64_t *restrict differences, size_t rows, unsigned width,
                         uint8_t *restrict planes)
{
    for (unsigned plane = 0; plane < width; plane++, planes += rows) {
        for (size_t i = 0; i < rows; i++)
            planes[i] = (uint8_t)(differences[i] >> (8 * plane));
    }
}

void codec_encode_column(struct codec *codec, struct buffer *payload, int column,
                         enum column_type type, const int64_t *values, size_t rows)
{
    if (is_constant(values, rows)) {
        if (values[0] != VALUE_NULL)
            add_entry(codec, payload, column, 0, values[0], NULL, 0);
        return;
    }

    int64_t *filled = buffer_reserve(&codec->values, rows * sizeof *filled);
    uint64_t *differences = buffer_reserve(&codec->differences, rows * sizeof *differences);
    uint8_t *planes = buffer_reserve(&codec->planes, rows * (sizeof *values + 1));

    if (!filled || !differences || !planes) {
        payload->failed = true;
        return;
    }

    bool delta = type == TYPE_SERIAL || type == TYPE_TIME;
    unsigned encoding = delta ? ENCODING_DELTA : 0;
    unsigned width = take_differences(values, rows, delta, differences);
    int64_t base = values[0];

    /* A mix of NULLs and numbers always makes `width` 8, so only then look for NULLs. */
    if (width == sizeof *values || type == TYPE_REAL) {
        if (fill_nulls(values, rows, filled))
            encoding |= ENCODING_NULLS;
        if (type == TYPE_REAL && are_whole_reals(filled, rows)) {
            encoding |= ENCODING_WHOLE_REALS;
            for (size_t i = 0; i < rows; i++)
                filled[i] = (int64_t)value_to_real(filled[i]);
        }
        width = take_differences(filled, rows, delta, differences);
        base = filled[0];
    }
    split_planes(differences, rows, width, planes);

    size_t size = width * rows;

    for (size_t i = 0; (encoding & ENCODING_NULLS) && i < rows; i++)
        planes[size++] = values[i] == VALUE_NULL;
    add_entry(codec, payload, column, encoding | width, base, planes, size);
}

void codec_encode_text(struct codec *codec, struct buffer *payload, int column,
                       const struct buffer *text)
{
    payload->failed |= text->failed;
    add_entry(codec, payload, column, ENCODING_TEXT, (int64_t)text->size, text->bytes, text->size);
}

void codec_encode_padding(struct buffer *payload, size_t size)
{
    buffer_add_varint(payload, MAX_COLUMNS);
    buffer_add_unsigned(payload, 0, 2); /* the entry's encoding and base */
    buffer_add_varint(payload, size);
    if (buffer_reserve(payload, size)) {
        memset(payload->bytes + payload->size, 0, size);
        payload->size += size;
    }
}

bool columns_allocate(struct columns *columns, size_t rows, uint32_t wanted)
{
    size_t count = (size_t)__builtin_popcount(wanted);
    int64_t *next = buffer_reserve(&columns->storage, count * rows * sizeof *next);

    if (!next)
        return false;
    columns->rows = rows;
    columns->text.size = 0;
    for (int column = 0; column < MAX_COLUMNS; column++) {
        columns->values[column] = wanted & COLUMN_BIT(column) ? next : NULL;
        next += columns->values[column] ? rows : 0;
    }
    return true;
}

void columns_free(struct columns *columns)
{
    buffer_free(&columns->text);
    buffer_free(&columns->storage);
    *columns = (struct columns){0};
}

struct entry {
    uint64_t column;
    unsigned encoding;
    int64_t base;
    const uint8_t *bytes;
    size_t size;
};

/* Decompresses the entry's `size` bytes to the start of `out`. */
static enum decode_result unpack(struct codec *codec, const struct entry *entry, size_t size,
                                 struct buffer *out)
{
    out->size = 0;
    if (!codec->decompressor)
        codec->decompressor = ZSTD_createDCtx();
    if (!buffer_reserve(out, size) || !codec->decompressor)
        return DECODE_NO_MEMORY;
    if (entry->size == size)
        memcpy(out->bytes, entry->bytes, size);
    else if (ZSTD_decompressDCtx(codec->decompressor, out->bytes, size, entry->bytes,
                                 entry->size) != size)
        return DECODE_MALFORMED;
    return DECODE_OK;
}

static void fill(int64_t *values, size_t rows, int64_t value)
{
    for (size_t i = 0; i < rows; i++)
        values[i] = value;
}

static inline void join_narrow_planes(const uint8_t *restrict planes, size_t rows, unsigned width,
                                      int64_t base, int64_t *restrict values)
{
    for (size_t i = 0; i < rows; i++) {
        uint32_t bits = 0;

        for (unsigned plane = 0; plane < width; plane++)
            bits |= (uint32_t)planes[plane * rows + i] << (8 * plane);
        values[i] = value_add(base, (int32_t)(bits >> 1 ^ (0 - (bits & 1))));
    }
}

/* Adds each difference to `base`. The common widths have specialised single-pass loops. */
static void join_planes(const uint8_t *restrict planes, size_t rows, unsigned width, int64_t base,
                        int64_t *restrict values)
{
    if (width == 1) {
        join_narrow_planes(planes, rows, 1, base, values);
    } else if (width == 2) {
        join_narrow_planes(planes, rows, 2, base, values);
    } else if (width == 3) {
        join_narrow_planes(planes, rows, 3, base, values);
    } else {
        fill(values, rows, 0);
        for (unsigned plane = 0; plane < width; plane++, planes += rows) {
            for (size_t i = 0; i < rows; i++)
                values[i] |= (int64_t)((uint64_t)planes[i] << (8 * plane));
        }
        for (size_t i = 0; i < rows; i++)
            values[i] = value_add(base, unzigzag((uint64_t)values[i]));
    }
}

static enum decode_result decode_values(struct codec *codec, const struct entry *entry, size_t rows,
                                        int64_t *values)
{
    unsigned width = entry->encoding & ENCODING_WIDTH;
    bool has_nulls = entry->encoding & ENCODING_NULLS, is_delta = entry->encoding & ENCODING_DELTA;
    int64_t base = entry->base;

    if (entry->encoding == 0) {
        fill(values, rows, base);
        return DECODE_OK;
    }
    if (width > sizeof *values)
        return DECODE_MALFORMED;

    enum decode_result result = unpack(codec, entry, (width + has_nulls) * rows, &codec->planes);
    const uint8_t *planes = (const uint8_t *)codec->planes.bytes;

    if (result != DECODE_OK)
        return result;
    join_planes(planes, rows, width, is_delta ? 0 : base, values);
    for (size_t i = 0; is_delta && i < rows; i++)
        values[i] = base = value_add(base, values[i]);
    for (size_t i = 0; (entry->encoding & ENCODING_WHOLE_REALS) && i < rows; i++)
        values[i] = value_from_real((double)values[i]);
    for (size_t i = 0; has_nulls && i < rows; i++)
        values[i] = planes[width * rows + i] ? VALUE_NULL : values[i];
    return DECODE_OK;
}

static enum decode_result decode_text(struct codec *codec, const struct entry *entry,
                                      struct buffer *text)
{
    if (entry->base < 0 || entry->base > MAX_CHUNK_BYTES)
        return DECODE_MALFORMED;

    enum decode_result result = unpack(codec, entry, (size_t)entry->base, text);

    text->size = result == DECODE_OK ? (size_t)entry->base : 0;
    return result;
}

enum decode_result codec_decode(struct codec *codec, const uint8_t *payload, size_t size,
                                size_t rows, uint32_t wanted, struct columns *out)
{
    struct cursor cursor = cursor_over(payload, size);
    uint32_t missing = wanted;
    bool has_text = false;

    if (!columns_allocate(out, rows, wanted))
        return DECODE_NO_MEMORY;
    while (cursor.remaining > 0) {
        struct entry entry;
        enum decode_result result;

        entry.column = cursor_varint(&cursor);
        entry.encoding = (unsigned)cursor_unsigned(&cursor, 1);
        entry.base = unzigzag(cursor_varint(&cursor));
        entry.size = (size_t)cursor_varint(&cursor);
        entry.bytes = cursor_bytes(&cursor, entry.size);
        if (!entry.bytes)
            return DECODE_MALFORMED;
        if (entry.column >= MAX_COLUMNS || !out->values[entry.column])
            continue;
        if (entry.encoding & ENCODING_TEXT ? has_text : !(missing & COLUMN_BIT(entry.column)))
            return DECODE_MALFORMED;
        if (entry.encoding & ENCODING_TEXT) {
            result = decode_text(codec, &entry, &out->text);
            has_text = true;
        } else {
            result = decode_values(codec, &entry, rows, out->values[entry.column]);
            missing &= ~COLUMN_BIT(entry.column);
        }
        if (result != DECODE_OK)
            return result;
    }
    for (int column = 0; column < MAX_COLUMNS; column++) {
        if (missing & COLUMN_BIT(column))
            fill(out->values[column], rows, VALUE_NULL);
    }
    return DECODE_OK;
}
