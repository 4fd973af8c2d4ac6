#include "report/write/disk_space.h"

#include <errno.h>

#include "os/clock.h"
#include "os/file.h"

#define SHORTEST_PAUSE_NS (250 * NS_PER_MS)
#define LONGEST_PAUSE_NS (4 * NS_PER_SECOND)
/* With AMPLE_BYTES free, we check again only this often: a check may query every file server. */
#define AMPLE_SPACE_LASTS_NS (30 * NS_PER_SECOND)

enum {
    MOST_RESERVED_BYTES = 16 << 20,
    AMPLE_BYTES = 1 << 30,
    STEP_BYTES = 256 << 10,
};

void disk_space_begin(struct disk_space *space, int fd)
{
    struct file_space disk;

    *space = (struct disk_space){.pause_ns = SHORTEST_PAUSE_NS};
    /* Reserve at most half of the free space, so that we can still write to a nearly full disk. */
    if (file_space_of(fd, &disk))
        space->reserved_bytes =
            MIN(MIN(disk.total_bytes / 16, disk.free_bytes / 2), MOST_RESERVED_BYTES);
}

static uint64_t usable_bytes(const struct disk_space *space, int fd)
{
    struct file_space disk;

    if (!space->reserved_bytes || !file_space_of(fd, &disk))
        return UINT64_MAX;
    return disk.free_bytes - MIN(disk.free_bytes, space->reserved_bytes);
}

bool disk_space_has_room(const struct disk_space *space, int fd, uint64_t size_bytes)
{
    return usable_bytes(space, fd) >= size_bytes;
}

/* Returns how many of `wanted_bytes` may be written now. */
static size_t allow(struct disk_space *space, int fd, size_t wanted_bytes, int64_t now_ns)
{
    if (space->allowed_bytes < wanted_bytes || now_ns >= space->allowed_until_ns) {
        uint64_t usable = usable_bytes(space, fd);

        /* Other processes write meanwhile, so we count on only a part of the free space. */
        space->allowed_bytes = MIN(MAX(usable / 8, wanted_bytes), usable);
        space->allowed_until_ns = now_ns + (usable >= AMPLE_BYTES ? AMPLE_SPACE_LASTS_NS : 0);
    }

    size_t granted = (size_t)MIN(wanted_bytes, space->allowed_bytes);

    space->allowed_bytes -= granted;
    return granted;
}

/* Schedules a retry, and doubles the pause. Only a write reveals whether a quota is still full. */
static void back_off(struct disk_space *space, int64_t now_ns)
{
    space->retry_ns = now_ns + space->pause_ns;
    space->pause_ns = MIN(2 * space->pause_ns, LONGEST_PAUSE_NS);
    space->allowed_bytes = 0;
}

bool disk_space_write(struct disk_space *space, struct chunk_writer *chunks, bool is_last)
{
    struct buffer *pending = &chunks->pending;
    int64_t now_ns = clock_monotonic_ns();
    size_t done = 0;
    int failure = 0;

    while (done < pending->size && !failure && (is_last || now_ns >= space->retry_ns)) {
        size_t step = MIN(pending->size - done, STEP_BYTES);

        if (!is_last && !(step = allow(space, chunks->fd, step, now_ns)))
            space->retry_ns = now_ns + SHORTEST_PAUSE_NS;
        else if (file_write_at(chunks->fd, chunks->written_bytes + done, pending->bytes + done,
                               step))
            done += step;
        else
            failure = errno;
    }
    chunks->written_bytes += done;
    buffer_remove_start(pending, done);
    if (done > 0 && !failure)
        space->pause_ns = SHORTEST_PAUSE_NS;
    if (!failure)
        return true;

    /* Part of the failed write may be in the file. Truncate it, unless this is the last write. */
    uint64_t size_bytes = file_size_of(chunks->fd);
    size_t part = (size_t)MIN(size_bytes - MIN(size_bytes, chunks->written_bytes), pending->size);

    if (part > 0 && (is_last || !file_truncate(chunks->fd, chunks->written_bytes))) {
        chunks->written_bytes += part;
        buffer_remove_start(pending, part);
    }
    back_off(space, now_ns);
    errno = failure;
    return !is_last && file_is_lack_of_space(failure);
}
