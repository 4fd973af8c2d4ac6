/*
 * Writes to a disk that the recorded program also needs. The last free bytes are left to the
 * program. A write that fails for lack of space is undone, and tried again later.
 */
#ifndef KYMOPROF_REPORT_WRITE_DISK_SPACE_H
#define KYMOPROF_REPORT_WRITE_DISK_SPACE_H

#include "report/write/chunk_writer.h"

struct disk_space {
    uint64_t reserved_bytes; /* free space kept for the target; 0 if the free space is unknown */
    uint64_t allowed_bytes;  /* may be written before we ask for the free space again */
    int64_t allowed_until_ns, retry_ns, pause_ns;
};

void disk_space_begin(struct disk_space *space, int fd);
/* Whether the disk of `fd` can take `size_bytes` more, beside what is reserved. */
bool disk_space_has_room(const struct disk_space *space, int fd, uint64_t size_bytes);
/*
 * Writes what fits, and leaves the rest pending in `chunks`. The last write of a recording may use
 * the reserve. Returns false and sets errno after a failure that waiting would not cure.
 */
bool disk_space_write(struct disk_space *space, struct chunk_writer *chunks, bool is_last);

#endif
