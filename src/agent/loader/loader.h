/*
 * The loader, which is part of every preloaded library. It hides our variables from the program,
 * preloads our libraries into the programs that it starts, and watches for seccomp filters.
 */
#ifndef KYMOPROF_AGENT_LOADER_LOADER_H
#define KYMOPROF_AGENT_LOADER_LOADER_H

#include <limits.h>
#include <linux/filter.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>

#include "agent/hooking/next.h"
#include "agent/sandbox.h"
#include "inject/plan.h"

/* The callbacks of a preloaded library that also records. */
struct loader_listener {
    /* `pid` is a spawned child's pid, or 0 just before an exec. */
    void (*note_exec)(int pid, const char *path, uint64_t time);
    void (*note_failed_exec)(void);
    /* Called just before a filter forbids the call groups in `refused`. */
    void (*enter_sandbox)(uint32_t refused);
    /* These two replace the system calls when the program makes them through `syscall`. */
    long (*rt_sigaction)(int number, const void *action, void *before, size_t mask_bytes);
    int (*sigaltstack)(const stack_t *stack, stack_t *before);
};

struct loader {
    bool has_looked, has_plan;
    struct load_plan plan;
    const struct loader_listener *listener; /* or NULL */
};

extern HIDDEN struct loader loader;

/* Reads the plan, once. Returns false if there is none, or libc has not set `environ` yet. */
bool loader_prepare(void);

/* variables.c */

/*
 * For each collector: its preload rule or NULL, its vendor's variable or NULL, and a buffer for
 * getenv's answer. The build links these in from the list of collectors, which is in a higher
 * layer.
 */
extern HIDDEN const struct preload_rule *const preload_rules[MAX_COLLECTORS];
extern HIDDEN const struct tool_variable *const tool_variables[MAX_COLLECTORS];
extern HIDDEN char tool_answers[MAX_COLLECTORS][2 * PATH_MAX];

/* Removes our variables from the environment. `initial` is the array that the kernel made. */
void variables_hide(char **initial);

/* exec.c and shell.c */

/* execve and posix_spawn, which also preload our libraries if the new program needs them. */
int exec_program(const char *path, char *const *arguments, char *const *environment);
int exec_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
               const posix_spawnattr_t *attributes, char *const *arguments,
               char *const *environment);
/* Our implementations of system and pclose. The hooks for waits wrap them. */
int shell_run(const char *command);
int shell_close(FILE *stream);

/* seccomp.c and filter.c */

enum { SET_USER_DISPATCH = 59 }; /* PR_SET_SYSCALL_USER_DISPATCH, of Linux 5.11 */

/* Initialises this process's seccomp state from the plan, which describes the inherited filters. */
void seccomp_inherit(void);
/* Writes what is now known about the filters into the plan for the next program. */
void seccomp_bequeath(struct load_plan *plan);
/* Our implementation of `syscall`. The hook that times futexes wraps it. */
long seccomp_watch_syscall(long number, long a, long b, long c, long d, long e, long f);
/* Makes a system call of our own, which the hook would otherwise treat as the program's. */
long seccomp_unwatched_syscall(long number, long a, long b, long c, long d, long e);
/* Returns the set of `enum call_group` that is unsafe to call under this filter. */
uint32_t filter_refused_calls(const struct sock_fprog *filter);

/* proc_self.c */

/* Returns the number after `label` in /proc/self/status, or -1. `label` begins with a newline. */
long proc_self_status_number(const char *label);
/* Cuts the wiped entries off the end of /proc/PID/environ, if the kernel allows that. */
void proc_self_shorten_environ(void);

#endif
