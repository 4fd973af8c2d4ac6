/* Copies a report of format 1.4, and removes the secrets from its command lines. */
#ifndef KYMOPROF_REPORT_COPY_REDACTED_COPY_H
#define KYMOPROF_REPORT_COPY_REDACTED_COPY_H

#include "base/map.h"
#include "report/format/catalog.h"
#include "report/write/chunk_writer.h"

struct redacted_copy {
    struct chunk_file *file;
    const struct chunk_place *places;
    size_t place_count;
    bool has_secrets;

    /* The (source, string id) pairs to redact, plus (source, 0) for each source among them. */
    struct map commands;
    struct codec *codec;
    struct columns rows;
    struct buffer text, payload;
};

/*
 * Reads the intact chunks of a file, and sets `has_secrets`. Returns false and sets errno on
 * failure. Call redacted_copy_free either way.
 */
bool redacted_copy_begin(struct redacted_copy *copy, struct chunk_file *file,
                         const struct chunk_place *places, size_t place_count);
/* Writes the copy, and sets errno on failure. Unless `is_whole`, its sources are incomplete. */
bool redacted_copy_write(struct redacted_copy *copy, struct chunk_writer *to, bool is_whole);
void redacted_copy_free(struct redacted_copy *copy);

#endif
