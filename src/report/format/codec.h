/*
 * Turns a chunk's columns into its payload and back.
 *
 * Each column is compressed alone, so that a query pays only for those it reads. Values become
 * small differences, whose bytes are regrouped by significance: the high bytes then form long runs,
 * and a constant column takes no room at all.
 */
#ifndef KYMOPROF_REPORT_FORMAT_CODEC_H
#define KYMOPROF_REPORT_FORMAT_CODEC_H

#include "base/buffer.h"
#include "report/format/schema.h"

/* Scratch space for one thread. */
struct codec;

struct codec *codec_create(void);
void codec_free(struct codec *codec);

/* While `hurried`, compresses faster and less well. */
void codec_hurry(struct codec *codec, bool hurried);
/* Appends one column to `payload`. Sets `payload->failed` on failure. */
void codec_encode_column(struct codec *codec, struct buffer *payload, int column,
                         enum column_type type, const int64_t *values, size_t rows);
void codec_encode_text(struct codec *codec, struct buffer *payload, int column,
                       const struct buffer *text);
/* Appends an entry of at least this size, which readers skip. */
void codec_encode_padding(struct buffer *payload, size_t size);

/* A chunk's rows. A zeroed struct is empty. One struct can be reused for many chunks. */
struct columns {
    size_t rows;
    int64_t *values[MAX_COLUMNS]; /* NULL for a column that was not asked for */
    struct buffer text;           /* the bytes of the TYPE_TEXT column */
    struct buffer storage;
};

/* Makes room for `rows` rows of the columns in `wanted`, with no contents yet. */
bool columns_allocate(struct columns *columns, size_t rows, uint32_t wanted);
void columns_free(struct columns *columns);

enum decode_result {
    DECODE_OK,
    DECODE_MALFORMED,
    DECODE_NO_MEMORY,
};

/* A wanted column that the payload lacks is all VALUE_NULL. */
enum decode_result codec_decode(struct codec *codec, const uint8_t *payload, size_t size,
                                size_t rows, uint32_t wanted, struct columns *out);

#endif
