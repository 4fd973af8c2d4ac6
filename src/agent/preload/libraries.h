/*
 * Lists the loaded files by reading ld.so's own list. dl_iterate_phdr takes a lock that a signal
 * handler could find held. /proc needs system calls, and is slow in a large process.
 */
#ifndef KYMOPROF_AGENT_PRELOAD_LIBRARIES_H
#define KYMOPROF_AGENT_PRELOAD_LIBRARIES_H

#include <link.h>
#include <stdbool.h>

struct library {
    uintptr_t bias, dynamic; /* `dynamic` identifies the library while it is loaded */
    const char *path;        /* valid while the library is loaded */
};

/* Finds the program's own path and ELF header, which ld.so's list lacks. */
void libraries_init(void);
/* Visits each library. Returns false if it stopped early because the list was being changed. */
bool libraries_list(void (*visit)(const struct library *library));
/* Returns the library's ELF header, whose program headers are readable too; or NULL. */
const ElfW(Ehdr) * library_header(const struct library *library);

static inline const ElfW(Phdr) * library_segments(const ElfW(Ehdr) * header)
{
    return (const void *)((const char *)header + header->e_phoff);
}

#endif
