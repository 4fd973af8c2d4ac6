/*
 * Distributions compress their debug information. libdw would inflate all of it with zlib.
 * Inflating only the sections that we need, with libdeflate, takes a third of that time.
 */
#include <libdeflate.h>

#include "base/array.h"
#include "symbols/image.h"

enum {
    MAX_DEFLATE_RATIO = 1032,
    SECTION_ALIGNMENT = 16,
};

static const char *const wanted_names[] = {
    ".shstrtab",   ".gnu_debugaltlink", ".debug_info",     ".debug_abbrev",
    ".debug_line", ".debug_line_str",   ".debug_str",      ".debug_str_offsets",
    ".debug_addr", ".debug_ranges",     ".debug_rnglists",
};

struct part {
    struct image_span stored;
    Elf64_Shdr header; /* in the new image */
    bool is_compressed;
};

/* The sections of the new image. Part 0 is ELF's null section, and part 1 is .shstrtab. */
struct layout {
    struct part parts[1 + COUNT_OF(wanted_names)];
    size_t count, size;
    bool has_compressed;
};

static bool add_part(struct layout *layout, const struct image *image, const char *name)
{
    struct part part = {.stored = image_section(image, name)};
    Elf64_Chdr compression;

    if (!part.stored.bytes || !image_find_section(image, name, &part.header))
        return layout->count > 1;
    part.is_compressed = part.header.sh_flags & SHF_COMPRESSED;
    if (part.is_compressed) {
        if (part.stored.size < sizeof compression)
            return false;
        memcpy(&compression, part.stored.bytes, sizeof compression);
        if (compression.ch_type != ELFCOMPRESS_ZLIB ||
            compression.ch_size / MAX_DEFLATE_RATIO > part.stored.size)
            return false;
        part.stored.bytes += sizeof compression;
        part.stored.size -= sizeof compression;
        part.header.sh_size = compression.ch_size;
    }
    part.header.sh_flags = 0;
    part.header.sh_offset = (layout->size + SECTION_ALIGNMENT - 1) & -(size_t)SECTION_ALIGNMENT;
    layout->size = part.header.sh_offset + part.header.sh_size;
    layout->has_compressed |= part.is_compressed;
    layout->parts[layout->count++] = part;
    return true;
}

static bool write_part(uint8_t *file, const struct part *part,
                       struct libdeflate_decompressor *decompressor)
{
    uint8_t *to = file + part->header.sh_offset;

    if (part->is_compressed)
        return libdeflate_zlib_decompress(decompressor, part->stored.bytes, part->stored.size, to,
                                          part->header.sh_size, NULL) == LIBDEFLATE_SUCCESS;
    memcpy(to, part->stored.bytes, part->stored.size);
    return true;
}

static bool write_file(uint8_t *file, Elf64_Ehdr header, const struct layout *layout)
{
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    bool ok = decompressor != NULL;

    header.e_phoff = header.e_phnum = 0;
    header.e_shoff = sizeof header;
    header.e_shnum = (Elf64_Half)layout->count;
    header.e_shstrndx = 1;
    memcpy(file, &header, sizeof header);
    for (size_t i = 1; ok && i < layout->count; i++) {
        const struct part *part = &layout->parts[i];

        memcpy(file + header.e_shoff + i * sizeof part->header, &part->header, sizeof part->header);
        ok = write_part(file, part, decompressor);
    }
    libdeflate_free_decompressor(decompressor);
    return ok;
}

bool image_open_inflated(struct image *plain, const struct image *image)
{
    struct layout layout = {.count = 1};
    bool ok = image->header.e_ident[EI_CLASS] == ELFCLASS64 &&
              image->header.e_ident[EI_DATA] == ELFDATA2LSB;

    *plain = (struct image){0};
    layout.size = sizeof(Elf64_Ehdr) + COUNT_OF(layout.parts) * sizeof(Elf64_Shdr);
    for (size_t i = 0; ok && i < COUNT_OF(wanted_names); i++)
        ok = add_part(&layout, image, wanted_names[i]);
    return ok && layout.has_compressed && mapping_reserve(&plain->mapping, layout.size) &&
           write_file(plain->mapping.bytes, image->header, &layout) && image_parse(plain);
}
