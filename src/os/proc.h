/* Information about other processes. Any call can fail, as a process may end at any time. */
#ifndef KYMOPROF_OS_PROC_H
#define KYMOPROF_OS_PROC_H

#include <stdint.h>

#include "base/array.h"
#include "base/buffer.h"

/* Reads /proc/PID/NAME. */
bool proc_read(int pid, const char *name, struct buffer *out);
/* Needs the right to trace the process. */
bool proc_read_memory(int pid, uint64_t address, void *bytes, size_t size);

struct proc_stat {
    char name[64];
    char state;
    bool exiting;
    int parent_pid;
    int64_t thread_count;
    int64_t minor_faults, major_faults; /* on Windows, all are minor and `major_faults` is -1 */
    int64_t user_ns, system_ns;
    int64_t resident_bytes;
    uint64_t start_ticks; /* distinguishes two processes that had the same pid */
};

/* `tid` is 0 for the whole process. */
bool proc_stat(int pid, int tid, struct proc_stat *stat);
/* False for a process whose threads have all ended, even if nobody has reaped it yet. */
bool proc_stat_is_alive(const struct proc_stat *stat);
/* Works even where proc_stat fails because /proc is absent or hides the process. */
bool proc_exists(int pid);
bool proc_cpu_time(int pid, int64_t *cpu_ns);
bool proc_thread_cpu_time(int pid, int tid, int64_t *cpu_ns);

/* A shell shows exit status 128 + N for a process that was killed by signal N. */
enum { SHELL_SIGNAL_BASE = 128 };

/* Opens a descriptor for proc_exit_status, or returns -1. The process need not be our child. */
int proc_watch_exit(int pid);
/* False until the process is reaped. `*status` is as a shell shows it; -1 before Linux 6.15. */
bool proc_exit_status(int watch, int64_t *status);

/* All are in bytes, and -1 if unknown. */
struct proc_totals {
    int64_t peak_resident, read, written, disk_read, disk_written;
};

struct proc_totals proc_totals(int pid, struct buffer *scratch);
/* Parses the last number on the line that begins with `label`. */
bool proc_field(const char *contents, const char *label, int64_t *value);
/* Reads a field of the file `status`, or returns `fallback`. `tid` is 0 for the whole process. */
int64_t proc_status_field(int pid, int tid, const char *label, int64_t fallback);
/* Reads the process's arguments, quoted as for a shell. */
bool proc_command_line(int pid, struct buffer *out);
/* Adds a word to a command line, quoted as this system needs it. */
void proc_add_argument(struct buffer *out, const char *word);
/* Appends the path of our own executable to `out`. */
bool proc_own_path(struct buffer *out);
/* Sets a variable in our environment, which the programs that we start inherit. */
bool proc_set_variable(const char *name, const char *value);

/* Reads the environment that the process started with. False if that can't be read. */
bool proc_environment(int pid, struct buffer *out);
/* `assignment` is NAME=VALUE. */
bool proc_environment_has(struct buffer *environment, const char *assignment);
/* Returns NULL if the variable is not set. */
const char *proc_environment_value(struct buffer *environment, const char *name);

struct pid_list {
    ARRAY(int) pids;
};

/* These two append to `list` without clearing it. */
bool proc_threads(int pid, struct pid_list *list);
bool proc_children(int pid, struct pid_list *list);

/* How many seccomp filters we run under. Before Linux 5.9, the result is at most 1. */
int proc_filter_count(void);
/* Identifies a process's PID namespace; 0 where that is unknown. */
uint64_t proc_pid_namespace(int pid);
/* The pid that a process has in its own namespace. */
int proc_inner_pid(int pid);
/* Translates `*pid` and `*tid` from `pid_namespace` to our own PID namespace. */
bool proc_outer_ids(uint64_t pid_namespace, int *pid, int *tid);
/* Returns the offset that our time namespace adds to the kernel's monotonic clock. */
int64_t proc_monotonic_offset_ns(void);

struct proc_map {
    uint64_t start, end, file_offset, inode;
    const char *path; /* empty for anonymous memory */
};

/* Calls `visit` for each executable mapping. */
bool proc_code_maps(int pid, void (*visit)(void *context, const struct proc_map *map),
                    void *context);

/* Asks the scheduler to run this thread soon after it wakes. For threads that drain rings. */
void proc_ask_for_prompt_wakeups(void);
/* Closes every descriptor from `first` on, except the `kept_count` in `kept`. */
void proc_close_descriptors(int first, const int *kept, size_t kept_count);

#endif
