/* A stream of bytes, which is either read from a file or decoded from another such stream. */
#ifndef KYMOPROF_IMPORT_READ_DECODER_H
#define KYMOPROF_IMPORT_READ_DECODER_H

#include "base/error.h"
#include "base/progress.h"
#include "base/slice.h"

enum coding {
    CODING_NONE,
    CODING_GZIP,
    CODING_ZSTD,
    CODING_UTF16_LITTLE,
    CODING_UTF16_BIG,
};

struct decoder;

/* The coding of a stream that begins with `head`. */
enum coding coding_of(struct slice head);

struct decoder *decoder_open(const char *path, struct progress *progress, struct error *err);
/* Takes over `below`, and decodes `head` followed by the rest of `below`. NULL if out of memory. */
struct decoder *decoder_wrap(struct decoder *below, struct slice head, enum coding coding);
/* Sets `*size` to 0 only at the end of the stream. */
bool decoder_read(struct decoder *decoder, char *bytes, size_t capacity, size_t *size,
                  struct error *err);
/* Whether the compressed data turned out to be truncated. */
bool decoder_was_cut(const struct decoder *decoder);
void decoder_close(struct decoder *decoder);

#endif
