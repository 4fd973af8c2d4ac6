/* We can't use libelf here: it allocates, and must not be loaded into a target. */
#include "inject/elf_file.h"

#include <elf.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SEARCH_STEP_BYTES = 64 << 10 };

static struct file_span part_of(struct file_span whole, uint64_t offset, uint64_t size)
{
    if (offset > whole.size || size > whole.size - offset)
        return (struct file_span){0};
    return (struct file_span){whole.bytes + offset, (size_t)size};
}

static bool read_item(struct file_span items, size_t index, void *item, size_t size)
{
    struct file_span bytes = part_of(items, (uint64_t)index * size, size);

    if (bytes.size > 0)
        memcpy(item, bytes.bytes, size);
    return bytes.size > 0;
}

struct file_span elf_read_at(int fd, char *memory, size_t size, uint64_t offset)
{
    /* A 32-bit process passes the offset as two words, and a 64-bit one ignores the second. */
    long count = syscall(SYS_pread64, fd, memory, size, (unsigned long)offset, 0UL);

    return (struct file_span){memory, count > 0 ? (size_t)count : 0};
}

static struct file_span load(const struct elf_file *file, uint64_t offset, uint64_t size)
{
    if (offset > file->size || size > file->size - offset)
        return (struct file_span){0};
    return elf_read_at(file->fd, file->memory + offset, (size_t)size, offset);
}

bool elf_file_holds(const struct elf_file *file, const char *bytes, size_t size)
{
    size_t step = file->size < SEARCH_STEP_BYTES ? file->size : SEARCH_STEP_BYTES;

    for (size_t offset = 0; offset < file->size && step > size; offset += step - size) {
        struct file_span part = elf_read_at(file->fd, file->memory, step, offset);

        if (memmem(part.bytes, part.size, bytes, size))
            return true;
    }
    return false;
}

static bool read_segment(const struct elf_file *file, size_t index, Elf64_Phdr *segment)
{
    Elf32_Phdr narrow;

    if (!file->is_32_bit)
        return read_item(file->segments, index, segment, sizeof *segment);
    if (!read_item(file->segments, index, &narrow, sizeof narrow))
        return false;
    *segment = (Elf64_Phdr){.p_type = narrow.p_type,
                            .p_offset = narrow.p_offset,
                            .p_vaddr = narrow.p_vaddr,
                            .p_filesz = narrow.p_filesz};
    return true;
}

bool elf_file_next_segment(const struct elf_file *file, uint32_t type, size_t *position,
                           struct file_span *segment)
{
    for (Elf64_Phdr header; read_segment(file, (*position)++, &header);) {
        if (header.p_type == type) {
            *segment = load(file, header.p_offset, header.p_filesz);
            return true;
        }
    }
    return false;
}

static bool read_dynamic(const struct elf_file *file, size_t index, Elf64_Dyn *entry)
{
    Elf32_Dyn narrow;

    if (!file->is_32_bit)
        return read_item(file->dynamic, index, entry, sizeof *entry);
    if (!read_item(file->dynamic, index, &narrow, sizeof narrow))
        return false;
    *entry = (Elf64_Dyn){narrow.d_tag, {narrow.d_un.d_val}};
    return true;
}

bool elf_file_next_dynamic(const struct elf_file *file, int64_t tag, size_t *position,
                           uint64_t *value)
{
    Elf64_Dyn entry;

    while (read_dynamic(file, (*position)++, &entry) && entry.d_tag != DT_NULL) {
        if (entry.d_tag == tag) {
            *value = entry.d_un.d_val;
            return true;
        }
    }
    return false;
}

static void find_names(struct elf_file *file)
{
    uint64_t address;
    Elf64_Phdr segment;

    if (!elf_file_next_dynamic(file, DT_STRTAB, &(size_t){0}, &address))
        return;
    for (size_t i = 0; read_segment(file, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz) {
            file->names_offset = segment.p_offset + (address - segment.p_vaddr);
            elf_file_next_dynamic(file, DT_STRSZ, &(size_t){0}, &file->names_size);
        }
    }
}

bool elf_file_open(struct elf_file *file, int fd, char *memory, size_t size)
{
    union {
        Elf32_Ehdr narrow;
        Elf64_Ehdr wide;
    } header;

    *file = (struct elf_file){.fd = fd, .memory = memory, .size = size};
    if (!read_item(load(file, 0, sizeof header), 0, &header, sizeof header) ||
        memcmp(header.wide.e_ident, ELFMAG, SELFMAG) != 0)
        return false;
    file->is_32_bit = header.wide.e_ident[EI_CLASS] == ELFCLASS32;
    file->machine = header.wide.e_machine;
    file->segments =
        file->is_32_bit
            ? load(file, header.narrow.e_phoff, header.narrow.e_phnum * sizeof(Elf32_Phdr))
            : load(file, header.wide.e_phoff, header.wide.e_phnum * sizeof(Elf64_Phdr));
    elf_file_next_segment(file, PT_DYNAMIC, &(size_t){0}, &file->dynamic);
    find_names(file);
    return true;
}

struct file_span elf_file_read_names(const struct elf_file *file, uint64_t start, size_t size)
{
    uint64_t left = start < file->names_size ? file->names_size - start : 0;
    struct file_span names = load(file, file->names_offset + start, left < size ? left : size);

    while (names.size > 0 && names.bytes[names.size - 1] != '\0')
        names.size--;
    return names;
}

static uint64_t padded(uint32_t size)
{
    return ((uint64_t)size + 3) & ~UINT64_C(3);
}

struct file_span elf_find_note(struct file_span notes, const char *owner, uint32_t type)
{
    /* 32-bit and 64-bit notes have the same header. */
    for (Elf64_Nhdr note; read_item(notes, 0, &note, sizeof note);) {
        struct file_span name = part_of(notes, sizeof note, note.n_namesz);
        uint64_t start = sizeof note + padded(note.n_namesz), end = start + padded(note.n_descsz);

        if (note.n_type == type && name.size > strlen(owner) &&
            memcmp(name.bytes, owner, strlen(owner) + 1) == 0)
            return part_of(notes, start, note.n_descsz);
        notes = part_of(notes, end, notes.size - end);
    }
    return (struct file_span){0};
}
