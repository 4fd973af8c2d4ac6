/* A chunk in memory. */
#ifndef KYMOPROF_REPORT_FORMAT_CHUNK_H
#define KYMOPROF_REPORT_FORMAT_CHUNK_H

#include "report/format/block.h"
#include "report/format/codec.h"
#include "report/format/format.h"

struct chunk {
    struct chunk_header header;
    const void *payload;
};

/* Encodes `block` into `room`. Set the header's source and flags first. False if out of memory. */
bool chunk_encode(struct chunk *chunk, struct block *block, struct codec *codec,
                  struct buffer *room);
/* Appends the chunk's header and payload to `out`. */
void chunk_add_to(struct buffer *out, const struct chunk *chunk);
/* Steps through the chunks from chunk_add_to. Start at *offset = 0. Returns false at the end. */
bool chunk_next(const struct buffer *chunks, size_t *offset, struct chunk *chunk);

static inline uint32_t chunk_size(const struct chunk *chunk)
{
    return CHUNK_HEADER_BYTES + chunk->header.payload_bytes;
}

#endif
