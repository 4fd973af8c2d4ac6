#include "os/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_MINOR_FAULTS = 10,
    STAT_MAJOR_FAULTS = 12,
    STAT_USER_TICKS = 14,
    STAT_SYSTEM_TICKS = 15,
    STAT_THREADS = 20,
    STAT_START_TICKS = 22,
    STAT_RESIDENT_PAGES = 24,
};

enum { TASK_FLAG_EXITING = 4 };

bool proc_read(int pid, const char *name, struct buffer *out)
{
    char path[128];

    /* A short-lived process has often ended already, and getpgid detects that faster than /proc. */
    if (getpgid(pid) < 0 && errno == ESRCH) {
        out->size = 0;
        return false;
    }
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return file_read_whole(path, out);
}

/* With a `tid` of 0, reads the file of the whole process. */
static bool read_task_file(int pid, int tid, const char *name, struct buffer *out)
{
    char path[128];

    if (!tid)
        return proc_read(pid, name, out);
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", pid, tid, name);
    return file_read_whole(path, out);
}

static bool parse_stat(const char *contents, struct proc_stat *stat)
{
    /* The name may hold anything, parentheses included. */
    const char *open = strchr(contents, '('), *close = strrchr(contents, ')');
    int64_t fields[STAT_RESIDENT_PAGES + 1], tick_ns = NS_PER_SECOND / sysconf(_SC_CLK_TCK);

    if (!open || !close || close < open || strlen(close) < 4)
        return false;

    const char *next = close + 3;

    for (size_t i = STAT_PARENT; i < COUNT_OF(fields); i++) {
        char *end;

        fields[i] = strtoll(next, &end, 10);
        next = end;
    }
    *stat = (struct proc_stat){
        .state = close[2],
        .exiting = fields[STAT_FLAGS] & TASK_FLAG_EXITING,
        .parent_pid = (int)fields[STAT_PARENT],
        .thread_count = fields[STAT_THREADS],
        .minor_faults = fields[STAT_MINOR_FAULTS],
        .major_faults = fields[STAT_MAJOR_FAULTS],
        .user_ns = fields[STAT_USER_TICKS] * tick_ns,
        .system_ns = fields[STAT_SYSTEM_TICKS] * tick_ns,
        .resident_bytes = fields[STAT_RESIDENT_PAGES] * sysconf(_SC_PAGESIZE),
        .start_ticks = (uint64_t)fields[STAT_START_TICKS],
    };
    snprintf(stat->name, sizeof stat->name, "%.*s", (int)(close - open - 1), open + 1);
    return true;
}

bool proc_read_memory(int pid, uint64_t address, void *bytes, size_t size)
{
    char path[32];

    snprintf(path, sizeof path, "/proc/%d/mem", pid);

    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool ok = fd >= 0 && file_read_at(fd, address, bytes, size);

    file_close(fd);
    return ok;
}

bool proc_stat(int pid, int tid, struct proc_stat *stat)
{
    struct buffer contents = {0};
    bool found =
        read_task_file(pid, tid, "stat", &contents) && parse_stat(buffer_text(&contents), stat);

    buffer_free(&contents);
    return found;
}

bool proc_exists(int pid)
{
    return kill(pid, 0) == 0 || errno != ESRCH;
}

bool proc_cpu_time(int pid, int64_t *cpu_ns)
{
    clockid_t clock;
    struct timespec used;

    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) != 0)
        return false;
    *cpu_ns = timespec_to_ns(used);
    return true;
}

struct proc_totals proc_totals(int pid, struct buffer *scratch)
{
    struct proc_totals totals = {-1, -1, -1, -1, -1};
    int64_t peak_kb;

    if (proc_read(pid, "status", scratch) && proc_field(buffer_text(scratch), "VmHWM:", &peak_kb))
        totals.peak_resident = peak_kb * 1024;
    if (proc_read(pid, "io", scratch)) {
        proc_field(buffer_text(scratch), "rchar:", &totals.read);
        proc_field(buffer_text(scratch), "wchar:", &totals.written);
        proc_field(buffer_text(scratch), "read_bytes:", &totals.disk_read);
        proc_field(buffer_text(scratch), "write_bytes:", &totals.disk_written);
    }
    return totals;
}

void proc_add_argument(struct buffer *out, const char *word)
{
    text_add_shell_word(out, word);
}

int64_t proc_status_field(int pid, int tid, const char *label, int64_t fallback)
{
    struct buffer status = {0};
    int64_t value = fallback;

    if (read_task_file(pid, tid, "status", &status))
        proc_field(buffer_text(&status), label, &value);
    buffer_free(&status);
    return value;
}

int proc_filter_count(void)
{
    if (prctl(PR_GET_SECCOMP, 0, 0, 0, 0) <= 0)
        return 0;
    return (int)proc_status_field(getpid(), 0, "Seccomp_filters:", 1);
}

bool proc_own_path(struct buffer *out)
{
    return file_read_link("/proc/self/exe", out);
}

bool proc_thread_cpu_time(int pid, int tid, int64_t *cpu_ns)
{
    struct buffer contents = {0};
    bool ok = read_task_file(pid, tid, "schedstat", &contents);

    *cpu_ns = ok ? strtoll(buffer_text(&contents), NULL, 10) : 0;
    buffer_free(&contents);
    return ok;
}

bool proc_field(const char *contents, const char *label, int64_t *value)
{
    const char *next = contents;
    bool found = false;

    while (!text_starts_with(next, label)) {
        next = strchr(next, '\n');
        if (!next)
            return false;
        next++;
    }
    for (next += strlen(label); *next != '\n';) {
        char *end;
        int64_t number = strtoll(next, &end, 10);

        if (end == next)
            break;
        *value = number;
        found = true;
        next = end;
    }
    return found;
}

bool proc_command_line(int pid, struct buffer *out)
{
    struct buffer words = {0};

    out->size = 0;
    if (proc_read(pid, "cmdline", &words)) {
        const char *text = buffer_text(&words);

        for (size_t i = 0; i < words.size; i += strlen(text + i) + 1)
            text_add_shell_word(out, text + i);
    }
    buffer_free(&words);
    return out->size > 0;
}

bool proc_set_variable(const char *name, const char *value)
{
    return setenv(name, value, true) == 0;
}

bool proc_environment(int pid, struct buffer *out)
{
    /* Fail if the file is empty, as it also is while a process is starting or exiting. */
    return proc_read(pid, "environ", out) && out->size > 0;
}

static bool list_numbers(const char *folder, struct pid_list *list)
{
    DIR *entries = opendir(folder);
    bool ok = entries != NULL;

    for (struct dirent *entry; ok && (entry = readdir(entries));) {
        int64_t number;

        if (text_to_integer(entry->d_name, &number))
            ok = ARRAY_PUSH(&list->pids, (int)number);
    }
    if (entries)
        closedir(entries);
    return ok;
}

bool proc_threads(int pid, struct pid_list *list)
{
    char path[64];

    snprintf(path, sizeof path, "/proc/%d/task", pid);
    return list_numbers(path, list);
}

/* Scans all of /proc, for kernels built without the `children` file. */
static bool search_for_children(int pid, struct pid_list *list)
{
    struct pid_list all = {0};
    bool ok = list_numbers("/proc", &all);

    for (size_t i = 0; ok && i < all.pids.count; i++) {
        struct proc_stat stat;

        if (proc_stat(all.pids.items[i], 0, &stat) && stat.parent_pid == pid)
            ok = ARRAY_PUSH(&list->pids, all.pids.items[i]);
    }
    free(all.pids.items);
    return ok;
}

bool proc_children(int pid, struct pid_list *list)
{
    if (access("/proc/thread-self/children", R_OK) != 0)
        return search_for_children(pid, list);

    struct pid_list threads = {0};
    struct buffer contents = {0};
    bool ok = proc_threads(pid, &threads);

    for (size_t i = 0; ok && i < threads.pids.count; i++) {
        if (!read_task_file(pid, threads.pids.items[i], "children", &contents))
            continue;

        char *end;
        long child = strtol(buffer_text(&contents), &end, 10);

        for (; ok && child > 0; child = strtol(end, &end, 10))
            ok = ARRAY_PUSH(&list->pids, (int)child);
    }
    buffer_free(&contents);
    free(threads.pids.items);
    return ok;
}

uint64_t proc_pid_namespace(int pid)
{
    char path[64];
    struct stat status;

    snprintf(path, sizeof path, "/proc/%d/ns/pid", pid);
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

int proc_inner_pid(int pid)
{
    return (int)proc_status_field(pid, pid, "NSpid:", pid);
}

bool proc_outer_ids(uint64_t pid_namespace, int *pid, int *tid)
{
    struct pid_list all = {0}, threads = {0};
    bool found = false;

    list_numbers("/proc", &all);
    for (size_t i = 0; !found && i < all.pids.count; i++) {
        int candidate = all.pids.items[i];

        found = proc_pid_namespace(candidate) == pid_namespace && proc_inner_pid(candidate) == *pid;
        if (found)
            *pid = candidate;
    }
    if (found)
        proc_threads(*pid, &threads);
    for (size_t i = 0; i < threads.pids.count; i++) {
        int candidate = threads.pids.items[i];

        if (proc_status_field(*pid, candidate, "NSpid:", candidate) == *tid) {
            *tid = candidate;
            break;
        }
    }
    free(all.pids.items);
    free(threads.pids.items);
    return found;
}

int64_t proc_monotonic_offset_ns(void)
{
    struct buffer contents = {0};
    int64_t offset_ns = 0;

    if (file_read_whole("/proc/self/timens_offsets", &contents) &&
        text_starts_with(buffer_text(&contents), "monotonic")) {
        char *end;

        offset_ns = strtoll(contents.bytes + strlen("monotonic"), &end, 10) * NS_PER_SECOND;
        offset_ns += strtoll(end, NULL, 10);
    }
    buffer_free(&contents);
    return offset_ns;
}

/* A line is "START-END rwxp OFFSET MAJOR:MINOR INODE PATH". */
static bool parse_code_map(char *line, struct proc_map *map)
{
    map->start = strtoull(line, &line, 16);
    if (*line != '-')
        return false;
    map->end = strtoull(line + 1, &line, 16);
    if (strlen(line) < 6 || line[3] != 'x')
        return false;
    map->file_offset = strtoull(line + 5, &line, 16);
    line = *line ? strchr(line + 1, ' ') : NULL;
    if (!line)
        return false;
    map->inode = strtoull(line, &line, 10);
    map->path = line + strspn(line, " ");
    return true;
}

bool proc_code_maps(int pid, void (*visit)(void *context, const struct proc_map *map),
                    void *context)
{
    struct buffer contents = {0};
    bool found = proc_read(pid, "maps", &contents) && *buffer_text(&contents);
    char *rest = found ? contents.bytes : NULL;

    for (char *line; (line = strsep(&rest, "\n"));) {
        struct proc_map map;

        if (parse_code_map(line, &map))
            visit(context, &map);
    }
    buffer_free(&contents);
    return found;
}

void proc_close_descriptors(int first, const int *kept, size_t kept_count)
{
    struct pid_list open = {0};

    list_numbers("/proc/self/fd", &open);
    for (size_t i = 0; i < open.pids.count; i++) {
        bool keep = open.pids.items[i] < first;

        for (size_t k = 0; k < kept_count; k++)
            keep |= kept[k] == open.pids.items[i];
        if (!keep)
            close(open.pids.items[i]);
    }
    free(open.pids.items);
}

/* Since Linux 6.12, any thread can ask for a short time slice, and then runs sooner. */
void proc_ask_for_prompt_wakeups(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } scheduling;

    if (syscall(SYS_sched_getattr, 0, &scheduling, sizeof scheduling, 0) == 0 &&
        (scheduling.policy == SCHED_OTHER || scheduling.policy == SCHED_BATCH)) {
        scheduling.policy = SCHED_OTHER;
        scheduling.runtime_ns = 200000;
        syscall(SYS_sched_setattr, 0, &scheduling, 0);
    }
}
