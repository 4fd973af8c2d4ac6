#include "record/area.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "os/file.h"
#include "os/proc.h"
#include "wire/record.h"

#define FILE_PREFIX "kymoprof-area-"

/* Take at most 1/4 of /dev/shm's free space, as the target may need it. Containers have 64 MB. */
enum { SHARE_OF_FREE_SPACE = 4 };

const char *area_path(const struct area *area)
{
    const struct buffer *setting = &area->path_setting;
    const char *equals = setting->size > 0 ? strchr(setting->bytes, '=') : NULL;

    return equals ? equals + 1 : "";
}

/* Removes our unlocked files. Skips an empty file, as its creator may be about to lock it. */
static void remove_abandoned(const char *folder)
{
    DIR *entries = opendir(folder);

    for (struct dirent *entry; entries && (entry = readdir(entries));) {
        int fd = text_starts_with(entry->d_name, FILE_PREFIX)
                     ? openat(dirfd(entries), entry->d_name,
                              O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
                     : -1;
        struct stat status;

        if (fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
            status.st_size > 0 && flock(fd, LOCK_SH | LOCK_NB) == 0)
            unlinkat(dirfd(entries), entry->d_name, 0);
        file_close(fd);
    }
    if (entries)
        closedir(entries);
}

/* The file is sparse, but its length still counts against `ulimit -f`. */
static uint32_t allowed_slots(void)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};

    getrlimit(RLIMIT_FSIZE, &limit);
    return (uint32_t)MIN((MAX(limit.rlim_cur, AREA_HEADER_BYTES) - AREA_HEADER_BYTES) / SLOT_BYTES,
                         AREA_MAX_SLOTS);
}

static bool create_in(struct area *area, const char *folder)
{
    static char zeros[AREA_HEADER_BYTES]; /* old kernels can allocate pages only by writing */

    remove_abandoned(folder);
    area->path_setting.size = 0;
    buffer_printf(&area->path_setting, AREA_VARIABLE "=%s/" FILE_PREFIX "%016" PRIx64, folder,
                  file_random_id());

    const char *path = area_path(area);
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    void *header = MAP_FAILED;

    if (fd >= 0 && flock(fd, LOCK_EX) == 0 &&
        ftruncate(fd, (off_t)area_slot_offset(area->slot_count)) == 0 &&
        file_write_all(fd, zeros, sizeof zeros))
        header = mmap(NULL, AREA_HEADER_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (header != MAP_FAILED) {
        area->fd = fd;
        area->header = header;
        return true;
    }
    error_from_errno(&area->problem, "Cannot create shared memory in /dev/shm or %s", folder);
    error_append(&area->problem, "; make room there, or set TMPDIR to a local folder");
    if (fd >= 0)
        unlink(path);
    file_close(fd);
    return false;
}

/* Trusts the TSC if it is the kernel's clock source, as the kernel checks it across CPUs. */
static bool cycles_are_reliable(void)
{
    struct buffer source = {0};
    bool reliable =
        record_cycles() != 0 &&
        file_read_whole("/sys/devices/system/clocksource/clocksource0/current_clocksource",
                        &source) &&
        strcmp(buffer_text(&source), "tsc\n") == 0;

    buffer_free(&source);
    return reliable;
}

static void renew_spare_bytes(struct area *area)
{
    struct statvfs space;
    struct stat status;
    int64_t spare_bytes = INT32_MAX;

    if (fstatvfs(area->fd, &space) == 0 && space.f_blocks > 0 && fstat(area->fd, &status) == 0) {
        int64_t used_bytes = status.st_blocks * 512;
        int64_t free_bytes = (int64_t)(space.f_bavail * space.f_frsize);

        spare_bytes = (free_bytes + used_bytes) / SHARE_OF_FREE_SPACE - used_bytes;
    }
    area->header->spare_bytes = (int32_t)MAX(MIN(spare_bytes, INT32_MAX), 0);
}

static uint32_t tick_ns(void)
{
    struct timespec tick = {.tv_nsec = 4 * NS_PER_MS};

    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    return (uint32_t)tick.tv_nsec;
}

bool area_create(struct area *area, const struct collector_list *list, unsigned collectors)
{
    const char *temporary = getenv("TMPDIR");

    if (!hooks_prepare(&area->hooks, list, collectors))
        return false;
    area->slot_count = allowed_slots();
    if (area->slot_count == 0)
        return error_set(&area->problem,
                         "The limit on file sizes leaves no room for shared memory; "
                         "raise `ulimit -f` above 5 MB");
    if (!create_in(area, "/dev/shm") &&
        !create_in(area, temporary && *temporary == '/' ? temporary : "/tmp"))
        return false;
    area->uses_cycles = cycles_are_reliable();
    area->header->slot_count = area->slot_count;
    area->header->clock = area->uses_cycles ? AREA_CLOCK_CYCLES : AREA_CLOCK_MONOTONIC;
    area->header->monotonic_offset_ns = proc_monotonic_offset_ns();
    area->header->tick_ns = tick_ns();
    area->header->cpu_count = (uint32_t)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
    renew_spare_bytes(area);
    area->header->magic = AREA_MAGIC;
    return true;
}

void area_stop(struct area *area)
{
    if (area->header) {
        area->header->stopped = true;
        unlink(area_path(area));
    }
}

void area_free(struct area *area)
{
    if (area->header)
        munmap(area->header, AREA_HEADER_BYTES);
    file_close(area->fd);
    hooks_free(&area->hooks);
    buffer_free(&area->path_setting);
}

struct ring_header *area_map_ring(struct area *area, uint32_t slot)
{
    void *ring = mmap(NULL, SLOT_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, area->fd,
                      (off_t)area_slot_offset(slot));

    return ring == MAP_FAILED ? NULL : ring;
}

void area_grant(struct area *area, uint32_t slot, struct ring_header *ring)
{
    uint32_t wanted_bytes = ring->wanted_bytes, granted_bytes = ring->granted_bytes;

    if (wanted_bytes <= granted_bytes || wanted_bytes > SLOT_BYTES ||
        area->header->spare_bytes < (int32_t)wanted_bytes ||
        fallocate(area->fd, 0, (off_t)area_slot_offset(slot), wanted_bytes) != 0)
        return;
    area->header->spare_bytes -= (int32_t)(wanted_bytes - granted_bytes);
    ring->granted_bytes = wanted_bytes;
}

bool area_free_ring(struct area *area, uint32_t slot, struct ring_header *ring)
{
    munmap(ring, SLOT_BYTES);
    /* After area_stop, don't reuse the slot: its thread may still be writing a record. */
    if (area->header->stopped)
        return false;
    fallocate(area->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
              (off_t)(area_slot_offset(slot) + SLOT_FIRST_BYTES), SLOT_BYTES - SLOT_FIRST_BYTES);
    area->header->slot_states[slot] = SLOT_FREE;
    return true;
}

void area_wait(struct area *area, uint32_t seen, int64_t timeout_ns)
{
    struct timespec timeout = {timeout_ns / NS_PER_SECOND, timeout_ns % NS_PER_SECOND};

    syscall(SYS_futex, &area->header->doorbell, FUTEX_WAIT, seen, &timeout, NULL, 0);
    renew_spare_bytes(area);
}

void area_ring_doorbell(struct area *area)
{
    area->header->doorbell++;
    syscall(SYS_futex, &area->header->doorbell, FUTEX_WAKE, 1, NULL, NULL, 0);
}
