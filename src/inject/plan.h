/*
 * The plan tells a process how to preload our libraries into the programs that it starts. It
 * travels in two variables, which the library takes out of the environment before `main` runs.
 *
 * This layer runs in the recorder and inside targets, also between vfork and exec. So it uses no
 * heap, no lock and little stack.
 */
#ifndef KYMOPROF_INJECT_PLAN_H
#define KYMOPROF_INJECT_PLAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PLAN_VARIABLE "KYMOPROF_LOAD"
#define SANITIZER_VARIABLE "ASAN_OPTIONS"
#define SANITIZER_OPTION "verify_asan_link_order=0,:"

#define LIBRARY_PREFIX "libkymoprof-"
#define AGENT_FILE_NAME LIBRARY_PREFIX "agent.so"
/* The name of a collector's own preloaded library, which is built from its `inside` folder. */
#define OWN_FILE_NAME(collector) LIBRARY_PREFIX #collector ".so"
#define LOADER_FILE_NAME LIBRARY_PREFIX "loader.so"
#define SAMPLER_FILE_NAME LIBRARY_PREFIX "sampler.so"
#define WAITS_FILE_NAME LIBRARY_PREFIX "waits.so"
#define TRACER_FILE_NAME LIBRARY_PREFIX "tracer.so"

/* Each of these libraries contains the one before it. A process gets at most one of them. */
enum base_library { BASE_NONE, BASE_LOADER, BASE_SAMPLER, BASE_WAITS, BASE_TRACER };

enum plan_flag {
    PLAN_SAMPLE_ALL = 1 << 0,
    PLAN_HOOKS_LIBC = 1 << 1, /* this program gets BASE_WAITS or BASE_TRACER */
    PLAN_32_BIT = 1 << 8,     /* the 32-bit libraries were built */
    PLAN_WAKES_PERF = 1 << 9, /* an exec may have to wake the recorder's paused perf timers */
    PLAN_PASSED_ON = 1 << 10, /* keep our variables, as this program's execs bypass our hooks */
    PLAN_MAY_BE_FILTERED = 1 << 11, /* a seccomp filter may have been added that no hook saw */
    PLAN_OPENS_LIBRARIES = 1 << 12, /* this program may load plug-ins */
    PLAN_TRACES = 1 << 13,          /* this program may debug the programs that it starts */
};

enum { MAX_COLLECTORS = 16 };

/* The flag for a traced collector. `id` is the collector's place in its list. */
#define PLAN_COLLECTOR(id) (UINT32_C(1) << (32 - MAX_COLLECTORS + (id)))

/*
 * Chooses the programs that a collector is preloaded into: those that have `library` or `symbol`. A
 * program with unknown libraries always matches, as those libraries may load others. A rule with
 * neither field matches every program.
 */
struct preload_rule {
    const char *library; /* the start of the name of a library that the program is linked with */
    const char *symbol;  /* one of the program's dynamic symbols, or a suffix of one */
    /* Whether a program that opens plug-ins, and has this environment, may load `library` later. */
    bool (*may_load_later)(char *const *environment);
    enum base_library base; /* the smallest base library that the collector needs */
    const char *file_name;  /* of a library to preload after the base library; or NULL */
};

struct load_plan {
    uint32_t flags;
    uint32_t filter_count;  /* how many seccomp filters we know of */
    uint32_t refused_calls; /* the set of `enum call_group` that those filters refuse */
    const char *area_path;
    /* The path of lib/kymoprof, in a form that LD_PRELOAD accepts. */
    const char *folder;
    const struct preload_rule *const *rules; /* MAX_COLLECTORS of them; each may be NULL */
};

/* A variable through which a vendor's library looks for a tool. */
struct tool_variable {
    const char *name;
    const char *name_in_32_bit; /* NULL where 32-bit programs can't use the collector */
    /* If the variable can name only one tool: who reads it, such as "NVTX". Otherwise NULL. */
    const char *sole_reader;
};

enum { PLAN_NUMBERS_BYTES = 27 };

/* Writes the start of PLAN_VARIABLE's value. The folder follows it. */
void plan_write_numbers(const struct load_plan *plan, char text[PLAN_NUMBERS_BYTES + 1]);
/* Parses PLAN_VARIABLE. `folder` will point into `value`. `area_path` and `rules` don't change. */
bool plan_parse(struct load_plan *plan, const char *value);
/* Whether the path of `size` bytes names one of kymoprof's libraries, in any installation. */
bool plan_is_own_library(const char *path, size_t size);
/* Returns the value of an environment entry NAME=VALUE, or NULL if the entry has another name. */
const char *environment_entry_value(const char *entry, const char *name);
/* Returns the variable's first value, or NULL. `environment` may be NULL. */
const char *environment_value(char *const *environment, const char *name);
/* Whether any of these variables is set and not empty. `names` ends with NULL. */
bool environment_has_any(char *const *environment, const char *const *names);
/* Whether an MPI launcher made this environment. */
bool environment_is_rank(char *const *environment);

#endif
