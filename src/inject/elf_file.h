/*
 * Reads the headers of a 32-bit or 64-bit executable. The file is not mapped, since another process
 * could shorten it and so raise SIGBUS in the target. Instead the caller reserves memory of the
 * file's size, and each part is read to its own offset there. The other pages stay untouched.
 */
#ifndef KYMOPROF_INJECT_ELF_FILE_H
#define KYMOPROF_INJECT_ELF_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { GO_BUILD_ID_NOTE = 4 };

/* A part of a file. An absent part has size 0. */
struct file_span {
    const char *bytes;
    size_t size;
};

struct elf_file {
    int fd;
    char *memory;
    size_t size;
    bool is_32_bit;
    uint16_t machine;
    struct file_span segments, dynamic;
    uint64_t names_offset, names_size; /* of the dynamic string table */
};

/* Reads the headers into `memory`, which has the file's `size`. False if the file is not ELF. */
bool elf_file_open(struct elf_file *file, int fd, char *memory, size_t size);
/* Searches the whole file for `bytes`. This overwrites the parts that were read earlier. */
bool elf_file_holds(const struct elf_file *file, const char *bytes, size_t size);
/* Reads up to `size` bytes, or fewer at the end of the file. */
struct file_span elf_read_at(int fd, char *memory, size_t size, uint64_t offset);
/* Reads the next segment of this type. Start `position` at 0. */
bool elf_file_next_segment(const struct elf_file *file, uint32_t type, size_t *position,
                           struct file_span *segment);
/* Reads the value of the next dynamic entry with this tag. Start `position` at 0. */
bool elf_file_next_dynamic(const struct elf_file *file, int64_t tag, size_t *position,
                           uint64_t *value);
/* Reads up to `size` bytes of the dynamic string table, and drops any bytes after the last zero. */
struct file_span elf_file_read_names(const struct elf_file *file, uint64_t start, size_t size);
/* Finds a note in a PT_NOTE segment, and returns its contents. */
struct file_span elf_find_note(struct file_span notes, const char *owner, uint32_t type);

#endif
