/* Inspects a program's file before it runs, to tell which of our libraries it may need. */
#ifndef KYMOPROF_INJECT_PROGRAM_H
#define KYMOPROF_INJECT_PROGRAM_H

#include "inject/plan.h"

enum program_trait {
    /* glibc's loader starts the program, and so heeds LD_PRELOAD. */
    PROGRAM_IS_DYNAMIC = 1 << 0,
    PROGRAM_IS_32_BIT = 1 << 1,
    PROGRAM_STARTS_PROGRAMS = 1 << 2,
    /* The program is static or written in Go, so its execs bypass our hooks. */
    PROGRAM_EXECS_UNSEEN = 1 << 3,
    PROGRAM_OPENS_LIBRARIES = 1 << 4,
    /* An unknown library could do anything, or load other libraries that do. */
    PROGRAM_HAS_UNKNOWN_LIBRARIES = 1 << 5,
    PROGRAM_HAS_ASAN = 1 << 6,
    PROGRAM_TRACES = 1 << 7, /* it calls ptrace, as a debugger does */
    PROGRAM_IS_ABSENT = 1 << 8,
};

/* The traits that we assume if a program's file can't be read. */
#define PROGRAM_UNKNOWN (PROGRAM_IS_DYNAMIC | PROGRAM_EXECS_UNSEEN | PROGRAM_HAS_UNKNOWN_LIBRARIES)

/*
 * Returns a set of `enum program_trait`, plus PLAN_COLLECTOR for each rule that the program
 * matches. A script has the traits of its interpreter. The set is empty for a program that must be
 * left alone, such as a set-uid one, or one for another C library or processor.
 */
unsigned program_inspect(const struct load_plan *plan, const char *path, char *const *arguments);

/* Returns how many bytes program_find needs. `search_path` is the value of PATH, or NULL. */
size_t program_path_bytes(const char *name, const char *search_path);
/* Writes the path of the file that execvp would run. False if there is none. */
bool program_find(const char *name, const char *search_path, char *path);
/* Whether a program that we start, which may lack our capabilities, could read `path`. */
bool program_could_read(const char *path);

#endif
