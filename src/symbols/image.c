#include "symbols/image.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>

#include "base/shortage.h"
#include "base/text.h"
#include "os/file.h"

#define DEBUG_FOLDER "/usr/lib/debug"

struct build_id build_id_from(const void *bytes, size_t size)
{
    struct build_id id = {{0}};

    for (size_t i = 0; i < MIN(size, MAX_BUILD_ID_BYTES); i++)
        snprintf(id.text + 2 * i, 3, "%02x", ((const uint8_t *)bytes)[i]);
    return id;
}

bool image_parse(struct image *image)
{
    const void *id;

    elf_version(EV_CURRENT);
    errno = 0;
    image->elf = elf_memory((char *)image->mapping.bytes, image->mapping.size);
    shortage_check_errno();
    if (!image->elf || elf_kind(image->elf) != ELF_K_ELF ||
        !gelf_getehdr(image->elf, &image->header))
        return false;

    ssize_t id_size = dwelf_elf_gnu_build_id(image->elf, &id);

    shortage_check_errno();
    if (id_size > 0)
        image->build_id = build_id_from(id, (size_t)id_size);
    return true;
}

bool image_open(struct image *image, int fd, uint64_t size_bytes)
{
    *image = (struct image){0};
    return fd >= 0 && mapping_open(&image->mapping, fd, size_bytes) && image_parse(image);
}

bool image_open_path(struct image *image, const char *path)
{
    uint64_t size_bytes = 0;
    int fd = file_open_regular(path, &size_bytes);
    bool opened = image_open(image, fd, size_bytes);

    file_close(fd);
    return opened;
}

bool image_open_copy(struct image *image, const void *bytes, size_t size)
{
    *image = (struct image){0};
    return mapping_copy(&image->mapping, bytes, size) && image_parse(image);
}

void image_close(struct image *image)
{
    elf_end(image->elf);
    mapping_close(&image->mapping);
    *image = (struct image){0};
}

static struct image_span span_at(const struct image *image, uint64_t offset, uint64_t size,
                                 uint64_t address)
{
    if (offset > image->mapping.size || size > image->mapping.size - offset)
        return (struct image_span){0};
    return (struct image_span){image->mapping.bytes + offset, (size_t)size, address};
}

Elf_Scn *image_find_section(const struct image *image, const char *name, GElf_Shdr *header)
{
    size_t names;

    if (!image->elf || elf_getshdrstrndx(image->elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        const char *found =
            gelf_getshdr(section, header) ? elf_strptr(image->elf, names, header->sh_name) : NULL;

        if (found && strcmp(found, name) == 0 && header->sh_type != SHT_NOBITS)
            return section;
    }
    return NULL;
}

struct image_span image_section(const struct image *image, const char *name)
{
    GElf_Shdr header;

    if (!image_find_section(image, name, &header))
        return (struct image_span){0};
    return span_at(image, header.sh_offset, header.sh_size, header.sh_addr);
}

static bool next_segment(const struct image *image, int *index, uint32_t type, uint32_t flags,
                         GElf_Phdr *segment)
{
    while (*index < image->header.e_phnum && gelf_getphdr(image->elf, (*index)++, segment)) {
        if (segment->p_type == type && (segment->p_flags & flags) == flags)
            return true;
    }
    return false;
}

struct image_span image_segment(const struct image *image, uint32_t type, uint32_t flags)
{
    struct image_span largest = {0};
    GElf_Phdr segment;

    for (int i = 0; next_segment(image, &i, type, flags, &segment);) {
        if (segment.p_filesz > largest.size)
            largest = span_at(image, segment.p_offset, segment.p_filesz, segment.p_vaddr);
    }
    return largest;
}

struct image_span image_from_address(const struct image *image, uint64_t address)
{
    GElf_Phdr segment;

    for (int i = 0; next_segment(image, &i, PT_LOAD, 0, &segment);) {
        uint64_t into = address - segment.p_vaddr;

        if (into < segment.p_filesz)
            return span_at(image, segment.p_offset + into, segment.p_filesz - into, address);
    }
    return (struct image_span){0};
}

bool image_mapping_address(const struct image *image, uint64_t file_offset, uint64_t size_bytes,
                           uint64_t *address)
{
    GElf_Phdr segment;

    /* A mapping is page-aligned, so it may begin before its segment. Any overlap is a match. */
    for (int i = 0; next_segment(image, &i, PT_LOAD, PF_X, &segment);) {
        if (file_offset < segment.p_offset + segment.p_filesz &&
            segment.p_offset < file_offset + size_bytes) {
            *address = segment.p_vaddr + (file_offset - segment.p_offset);
            return true;
        }
    }
    return false;
}

static bool try_debug_file(struct image *debug, const struct image *image, GElf_Word checksum,
                           struct buffer *path)
{
    bool matches =
        image_open_path(debug, buffer_text(path)) &&
        strcmp(debug->build_id.text, image->build_id.text) == 0 &&
        (*image->build_id.text ||
         crc32_z(0, debug->mapping.bytes, debug->mapping.size) == checksum) &&
        (image_section(debug, ".debug_info").bytes || image_section(debug, ".symtab").bytes);

    if (!matches)
        image_close(debug);
    path->size = 0;
    return matches;
}

bool image_open_debug_file(struct image *debug, const struct image *image, const char *root,
                           const char *path)
{
    static const struct {
        const char *before, *after;
    } link_places[] = {{"", ""}, {"", ".debug/"}, {DEBUG_FOLDER, ""}};
    const char *id = image->build_id.text;
    struct buffer candidate = {0};
    GElf_Word checksum = 0;
    const char *link = dwelf_elf_gnu_debuglink(image->elf, &checksum);
    bool found = false;

    if (strlen(id) > 2) {
        buffer_printf(&candidate, "%s" DEBUG_FOLDER "/.build-id/%.2s/%s.debug", root, id, id + 2);
        found = try_debug_file(debug, image, checksum, &candidate);
    }
    for (size_t i = 0; link && !found && i < COUNT_OF(link_places); i++) {
        /* If the link has the file's own name, the first candidate would be the file itself. */
        if (i == 0 && strcmp(link, text_base_name(path)) == 0)
            continue;
        buffer_printf(&candidate, "%s%s%.*s%s%s", root, link_places[i].before,
                      (int)(text_base_name(path) - path), path, link_places[i].after, link);
        found = try_debug_file(debug, image, checksum, &candidate);
    }
    buffer_free(&candidate);
    return found;
}
