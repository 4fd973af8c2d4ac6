#ifndef KYMOPROF_OS_MAPPING_H
#define KYMOPROF_OS_MAPPING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A whole file in memory. It is writable, as libelf edits headers, but the file never changes. */
struct mapping {
    uint8_t *bytes;
    size_t size;
};

/* The descriptor may be closed afterwards. */
bool mapping_open(struct mapping *mapping, int fd, uint64_t size_bytes);
/* Maps zeroed memory, in huge pages if possible. Use it only if every page will be written. */
bool mapping_reserve(struct mapping *mapping, size_t size);
bool mapping_copy(struct mapping *mapping, const void *bytes, size_t size);
/* Maps zeroed memory that our child processes share. */
bool mapping_share(struct mapping *mapping, size_t size);
/* Frees the memory of unmodified pages. They are read from the file again if needed. */
void mapping_forget(const void *bytes, size_t size);
void mapping_close(struct mapping *mapping);

/* From now on, a mapped file that someone truncates reads as zeros instead of raising SIGBUS. */
void mapping_survive_truncation(void);

#endif
