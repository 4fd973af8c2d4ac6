#include "agent/preload/libraries.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "agent/dynamic.h"
#include "agent/hooking/memory.h"

/* ld.so's list of loaded files. */
#pragma weak _r_debug

enum { MAX_LIBRARIES = 8192, MAX_NAMESPACES = 16 };

/* From glibc 2.35, the lists of dlmopen's namespaces are chained together. */
struct library_list {
    struct r_debug list;
    const struct library_list *next;
};

static uintptr_t program_header;
static char program_path[PATH_MAX];

static int note_program(struct dl_phdr_info *program, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (size_t i = 0; i < program->dlpi_phnum && !program_header; i++) {
        if (program->dlpi_phdr[i].p_type == PT_LOAD)
            program_header = program->dlpi_addr + page_of(program->dlpi_phdr[i].p_vaddr);
    }
    return 1;
}

void libraries_init(void)
{
    dl_iterate_phdr(note_program, NULL);
    /* If ld.so was run as a command, /proc/self/exe names ld.so and not the program. */
    if (readlink("/proc/self/exe", program_path, sizeof program_path - 1) < 0 ||
        strstr(program_path, "/ld-linux"))
        memcpy(program_path, "program", sizeof "program");
}

static bool list_namespace(const struct link_map *entry, void (*visit)(const struct library *))
{
    const struct link_map *earlier = NULL;
    uintptr_t known_page = 0;

    for (int count = 0; entry; earlier = entry, entry = entry->l_next) {
        if (++count > MAX_LIBRARIES ||
            !memory_can_read((uintptr_t)entry, sizeof *entry, &known_page) ||
            entry->l_prev != earlier)
            return false;
        visit(&(struct library){entry->l_addr, (uintptr_t)entry->l_ld,
                                entry == _r_debug.r_map ? program_path : entry->l_name});
    }
    return true;
}

bool libraries_list(void (*visit)(const struct library *library))
{
    const struct link_map *program = _r_debug.r_map;
    const struct library_list *first = (const void *)dynamic_value(program->l_ld, DT_DEBUG);
    const struct library_list *other = first && first->list.r_version >= 2 ? first->next : NULL;
    bool is_whole = list_namespace(program, visit);

    for (int count = 0; other && count < MAX_NAMESPACES; count++, other = other->next)
        is_whole &= list_namespace(other->list.r_map, visit);
    return is_whole;
}

static const ElfW(Ehdr) * header_at(uintptr_t address, const struct library *library)
{
    const ElfW(Ehdr) *header = (const void *)address;
    uintptr_t known_page = 0;

    if (!header || address % PAGE_BYTES != 0 ||
        !memory_can_read((uintptr_t)header, sizeof *header, &known_page) ||
        memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        !memory_can_read((uintptr_t)library_segments(header), header->e_phnum * sizeof(ElfW(Phdr)),
                         &known_page))
        return NULL;
    for (size_t i = 0; i < header->e_phnum; i++) {
        const ElfW(Phdr) *segment = &library_segments(header)[i];

        if (segment->p_type == PT_DYNAMIC && library->bias + segment->p_vaddr == library->dynamic)
            return header;
    }
    return NULL;
}

const ElfW(Ehdr) * library_header(const struct library *library)
{
    const ElfW(Dyn) *entries = (const void *)library->dynamic;
    const ElfW(Ehdr) *header =
        header_at(library->path == program_path ? program_header : library->bias, library);

    if (header || !memory_is_readable(library->dynamic))
        return header;

    /* A file linked at a fixed address has no header at `bias`. Try the page of its hash table. */
    const void *hashes = dynamic_table(entries, library->bias, DT_GNU_HASH);

    hashes = hashes ? hashes : dynamic_table(entries, library->bias, DT_HASH);
    return header_at(page_of((uintptr_t)hashes), library);
}
