/* An ELF file in memory. It keeps no descriptor open, and stays valid if the file is deleted. */
#ifndef KYMOPROF_SYMBOLS_IMAGE_H
#define KYMOPROF_SYMBOLS_IMAGE_H

#include <gelf.h>

#include "os/mapping.h"

enum { MAX_BUILD_ID_BYTES = 64 };

/* A build id in hexadecimal. The text is empty if the file has no build id. */
struct build_id {
    char text[2 * MAX_BUILD_ID_BYTES + 1];
};

struct build_id build_id_from(const void *bytes, size_t size);

struct image {
    struct mapping mapping;
    Elf *elf;
    GElf_Ehdr header;
    struct build_id build_id;
};

/* These return false unless the file is ELF. The image must be closed either way. */
bool image_open(struct image *image, int fd, uint64_t size_bytes);
bool image_open_path(struct image *image, const char *path);
bool image_open_copy(struct image *image, const void *bytes, size_t size);
/*
 * Makes `plain`, an image with only the debug sections that we read, uncompressed. Returns false if
 * the caller should read `image` itself instead. `plain` must be closed either way.
 */
bool image_open_inflated(struct image *plain, const struct image *image);
/* Fills in the rest of an image whose `mapping` is already set. */
bool image_parse(struct image *image);
void image_close(struct image *image);

struct image_span {
    const uint8_t *bytes; /* NULL where the span is absent */
    size_t size;
    uint64_t address;
};

Elf_Scn *image_find_section(const struct image *image, const char *name, GElf_Shdr *header);
struct image_span image_section(const struct image *image, const char *name);
/* Returns the largest segment of `type` that has all of `flags`. */
struct image_span image_segment(const struct image *image, uint32_t type, uint32_t flags);
/* Returns the bytes from `address` to the end of the loaded segment that holds them. */
struct image_span image_from_address(const struct image *image, uint64_t address);
/* Finds the ELF virtual address at which an executable mapping of the file begins. */
bool image_mapping_address(const struct image *image, uint64_t file_offset, uint64_t size_bytes,
                           uint64_t *address);

/*
 * Finds the separate file with an image's debug information, by build id or by debug link.
 * `root` is put before every path, so that a container's files are found.
 */
bool image_open_debug_file(struct image *debug, const struct image *image, const char *root,
                           const char *path);

#endif
