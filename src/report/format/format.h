/* The headers that frame a report. docs/internals/report-format.md gives the bytes. */
#ifndef KYMOPROF_REPORT_FORMAT_FORMAT_H
#define KYMOPROF_REPORT_FORMAT_FORMAT_H

#include <stdint.h>

#include "base/buffer.h"

#define REPORT_SUFFIX ".kymo"

enum {
    FORMAT_MAJOR = 1,
    FORMAT_MINOR = 5,
    OLDEST_MINOR = 4, /* the first format that was released */
    MARKER_BYTES = 8,
    FILE_HEADER_BYTES = 16,
    CHUNK_HEADER_BYTES = 52,
    MAX_CHUNK_ROWS = 1 << 16,
    /* Bounds a chunk's payload, and its text once decompressed. */
    MAX_CHUNK_BYTES = 32 << 20,
    /* The most rows and text per byte of file that a reader accepts, beyond a fixed allowance. */
    MAX_ROWS_PER_BYTE = 4,
    MAX_TEXT_PER_BYTE = 256,
    MAX_ZOOM_LEVEL = 5,
};

enum chunk_flags {
    CHUNK_KEYED = 1,
    CHUNK_FINAL = 2,    /* its source was complete once this chunk was written */
    CHUNK_RESTATED = 4, /* repeats all keyed rows of its table that have not ended */
};

/* The flags of a chunk of TABLE_ZOOM. */
static inline uint16_t zoom_flags(unsigned summed_table, int level)
{
    return (uint16_t)(summed_table << 8 | (unsigned)level << 4);
}

extern const uint8_t file_marker[MARKER_BYTES], chunk_marker[MARKER_BYTES];

struct chunk_header {
    uint64_t source;
    int64_t lowest, highest; /* raw times, or ids in a table of definitions */
    uint32_t rows;
    uint32_t payload_bytes, payload_checksum;
    uint16_t table, flags;
};

struct format_version {
    unsigned major, minor;
};

/* Whether a file's first bytes look like a report's, even if cut short or with one bad byte. */
bool format_starts_report(const void *bytes, size_t size);

uint32_t format_checksum(const void *bytes, size_t size);

void file_header_encode(struct buffer *out, struct format_version version);
void chunk_header_encode(struct buffer *out, const struct chunk_header *header);
/* These two read a whole header's worth of bytes, and return false unless the header is intact. */
bool file_header_decode(const uint8_t *bytes, struct format_version *version);
bool chunk_header_decode(const uint8_t *bytes, struct chunk_header *header);

#endif
