#ifndef KYMOPROF_TESTS_FUZZ_H
#define KYMOPROF_TESTS_FUZZ_H

#include <stddef.h>
#include <stdint.h>

/* Each fuzz_*.c defines this function. A crash, a leak, or too much time or memory is a failure. */
void fuzz_one(const uint8_t *bytes, size_t size);

struct fuzz_file {
    int fd;
    char path[32];
};

/* A file in memory with these bytes, open at its start. The caller closes it. */
struct fuzz_file fuzz_file_of(const void *bytes, size_t size);

#endif
