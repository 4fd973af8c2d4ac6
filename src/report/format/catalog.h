/*
 * Finds the intact chunks of one file, even if the rest is damaged or cut.
 *
 * There are two ways. A scan checks every byte, and resumes at the next sync marker after damage.
 * The index walk trusts checkpoints, so that opening takes the same time for any size; each chunk's
 * checksum is then checked when the chunk is read.
 */
#ifndef KYMOPROF_REPORT_FORMAT_CATALOG_H
#define KYMOPROF_REPORT_FORMAT_CATALOG_H

#include "base/array.h"
#include "report/format/codec.h"
#include "report/format/format.h"

/*
 * A file that is read through one buffer. With mmap, its pages would count towards memory limits.
 */
struct chunk_file {
    int fd;
    uint64_t size_bytes;
    struct buffer window;
    uint64_t window_offset;
    int failure; /* the errno of a read that failed */
};

/* Returns a chunk's payload, which is valid until the next read, or NULL if it is damaged. */
const uint8_t *chunk_file_read(struct chunk_file *file, uint64_t offset, size_t expected_bytes,
                               struct chunk_header *header);

struct chunk_place {
    uint64_t offset;
    int64_t lowest, highest;
    uint32_t size_bytes, rows;
    uint16_t table, flags;
    bool is_loaded; /* set by the reader, which loads each chunk of strings once */
    bool is_weighed;
    /* The largest weight among its samples; valid once `is_weighed`. */
    int64_t heaviest_ns;
};

struct catalog {
    /* The caller's `add` gets each chunk in file order. It returns false if memory runs out. */
    bool (*add)(void *context, uint64_t source, const struct chunk_place *place);
    void *context;
    /* Trust checkpoints instead of checking every chunk, so that a large file opens quickly. */
    bool use_index;

    struct format_version version; /* the highest in any header of the file */
    bool has_unreleased_format;    /* some header has a version before OLDEST_MINOR */
    size_t chunk_count;
    uint64_t damaged_bytes, first_damage_offset;
    uint64_t vainly_checked_bytes;
    bool ends_inside_chunk;
};

bool catalog_build(struct catalog *catalog, struct chunk_file *file, struct codec *codec,
                   const char *path, struct error *err);

#endif
