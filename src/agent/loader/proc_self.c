/* Reads /proc/self without allocating. */
#include "agent/loader/loader.h"

#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The fields of /proc/PID/stat, as proc(5) counts them. */
enum {
    FIRST_AFTER_NAME = 3,
    THREAD_COUNT = 20,
    CODE_START = 26,
    CODE_END,
    STACK_START,
    DATA_START = 45,
    DATA_END,
    HEAP_START,
    ARGUMENTS_START,
    ARGUMENTS_END,
    ENVIRONMENT_START,
    ENVIRONMENT_END,
    FIELD_LIMIT,
};

static long open_file(const char *path)
{
    return syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
}

long proc_self_status_number(const char *label)
{
    long fd = open_file("/proc/self/status"), number = -1, size;
    const char *wanted = label;
    char text[512];

    while (fd >= 0 && (size = syscall(SYS_read, fd, text, sizeof text)) > 0) {
        for (long i = 0; i < size; i++) {
            if (*wanted)
                wanted = text[i] == *wanted ? wanted + 1 : label + (text[i] == '\n');
            else if (text[i] >= '0' && text[i] <= '9')
                number = (number < 0 ? 0 : number * 10) + text[i] - '0';
            else
                wanted = label + 1;
        }
    }
    if (fd >= 0)
        syscall(SYS_close, fd);
    return number;
}

static bool read_fields(uint64_t fields[FIELD_LIMIT])
{
    char text[1200] = "";
    long fd = open_file("/proc/self/stat");
    size_t field = FIRST_AFTER_NAME - 1;

    if (fd < 0)
        return false;
    syscall(SYS_read, fd, text, sizeof text - 1);
    syscall(SYS_close, fd);
    for (const char *next = strrchr(text, ')'); next && *next && field < FIELD_LIMIT; next++) {
        if (*next == ' ')
            field++;
        else if (*next >= '0' && *next <= '9')
            fields[field] = fields[field] * 10 + (uint64_t)(*next - '0');
    }
    return field == FIELD_LIMIT;
}

/* Does nothing if there are other threads: PR_SET_MM_MAP also sets the brk, which they may move. */
void proc_self_shorten_environ(void)
{
    uint64_t fields[FIELD_LIMIT] = {0};

    if (!sandbox_allows(ALL_CALL_GROUPS) || !read_fields(fields) || fields[THREAD_COUNT] != 1)
        return;

    const char *start = (const char *)(uintptr_t)fields[ENVIRONMENT_START];
    const char *end = (const char *)(uintptr_t)fields[ENVIRONMENT_END];

    while (end > start && !end[-1] && (end - 1 == start || !end[-2]))
        end--;

    struct prctl_mm_map bounds = {
        .start_code = fields[CODE_START],
        .end_code = fields[CODE_END],
        .start_data = fields[DATA_START],
        .end_data = fields[DATA_END],
        .start_brk = fields[HEAP_START],
        .brk = (uintptr_t)syscall(SYS_brk, NULL),
        .start_stack = fields[STACK_START],
        .arg_start = fields[ARGUMENTS_START],
        .arg_end = fields[ARGUMENTS_END],
        .env_start = fields[ENVIRONMENT_START],
        .env_end = (uintptr_t)end,
        .exe_fd = UINT32_MAX,
    };

    prctl(PR_SET_MM, (long)PR_SET_MM_MAP, &bounds, sizeof bounds, 0L);
}
