/*
 * Reads and changes a loaded file through its dynamic section. Reading calls nothing in libc, which
 * may still be starting.
 */
#ifndef KYMOPROF_AGENT_DYNAMIC_H
#define KYMOPROF_AGENT_DYNAMIC_H

#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The relocations that name no symbol come first, and PLAIN_COUNT_TAG counts them. */
#ifdef __LP64__
typedef ElfW(Rela) relocation;
#define RELOCATION_SYMBOL ELF64_R_SYM
enum {
    RELOCATIONS_TAG = DT_RELA,
    RELOCATIONS_SIZE_TAG = DT_RELASZ,
    PLAIN_COUNT_TAG = DT_RELACOUNT
};
#else
typedef ElfW(Rel) relocation;
#define RELOCATION_SYMBOL ELF32_R_SYM
enum { RELOCATIONS_TAG = DT_REL, RELOCATIONS_SIZE_TAG = DT_RELSZ, PLAIN_COUNT_TAG = DT_RELCOUNT };
#endif

/* Returns the file's dynamic section, or NULL if it has none. */
static inline const ElfW(Dyn) * dynamic_entries(const struct dl_phdr_info *file)
{
    for (size_t i = 0; i < file->dlpi_phnum; i++) {
        if (file->dlpi_phdr[i].p_type == PT_DYNAMIC)
            return (const void *)(file->dlpi_addr + file->dlpi_phdr[i].p_vaddr);
    }
    return NULL;
}

/* Returns the value of the entry with this tag. Returns 0 if it is absent or `entries` is NULL. */
static inline uintptr_t dynamic_value(const ElfW(Dyn) * entries, long tag)
{
    for (const ElfW(Dyn) *entry = entries; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    }
    return 0;
}

/* Returns the table that a tag points to. Adds `bias` if ld.so didn't (in a read-only section). */
static inline const void *dynamic_table(const ElfW(Dyn) * entries, uintptr_t bias, long tag)
{
    uintptr_t address = dynamic_value(entries, tag);

    return (const void *)(address && address < bias ? address + bias : address);
}

/* A pointer in a loaded file, such as a GOT entry, that ld.so sets to another file's symbol. */
struct import {
    const char *name;
    uintptr_t offset;
    bool is_weak;
};

enum import_scope { WITHOUT_PLT, WITH_PLT };

typedef void import_visitor(const struct dl_phdr_info *file, struct import import, void *context);

static inline void dynamic_visit_imports(const struct dl_phdr_info *file, enum import_scope scope,
                                         import_visitor *visit, void *context)
{
    const ElfW(Dyn) *entries = dynamic_entries(file);
    const ElfW(Sym) *symbols = dynamic_table(entries, file->dlpi_addr, DT_SYMTAB);
    const char *names = dynamic_table(entries, file->dlpi_addr, DT_STRTAB);

    for (unsigned is_plt = 0; symbols && names && is_plt <= scope; is_plt++) {
        const relocation *all =
            dynamic_table(entries, file->dlpi_addr, is_plt ? DT_JMPREL : RELOCATIONS_TAG);
        size_t count =
            dynamic_value(entries, is_plt ? DT_PLTRELSZ : RELOCATIONS_SIZE_TAG) / sizeof *all;

        for (size_t i = is_plt ? 0 : dynamic_value(entries, PLAIN_COUNT_TAG); all && i < count;
             i++) {
            const ElfW(Sym) *symbol = &symbols[RELOCATION_SYMBOL(all[i].r_info)];

            if (symbol != symbols && symbol->st_shndx == SHN_UNDEF)
                visit(file,
                      (struct import){names + symbol->st_name, all[i].r_offset,
                                      ELF64_ST_BIND(symbol->st_info) == STB_WEAK},
                      context);
        }
    }
}

/* Reads the address that an import is bound to. The word may be unaligned. */
static inline uintptr_t import_value(const struct dl_phdr_info *file, struct import import)
{
    uintptr_t value;

    __builtin_memcpy(&value, (const void *)(file->dlpi_addr + import.offset), sizeof value);
    return value;
}

/* Returns the protection of the page at `offset`, or 0. RELRO's whole pages are read-only. */
static inline int dynamic_protection(const struct dl_phdr_info *file, uintptr_t offset,
                                     uintptr_t page_bytes)
{
    int protection = 0;

    for (size_t i = 0; i < file->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &file->dlpi_phdr[i];
        uintptr_t end = segment->p_vaddr + segment->p_memsz;

        if (offset < segment->p_vaddr || offset >= end)
            continue;
        if (segment->p_type == PT_GNU_RELRO && offset < (end & ~(page_bytes - 1)))
            return PROT_READ;
        if (segment->p_type == PT_LOAD)
            protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                         (segment->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return protection;
}

/* Overwrites the pointer at `offset` in a loaded file. Other threads may be reading it. */
static inline bool dynamic_store(const struct dl_phdr_info *file, uintptr_t offset, uintptr_t value)
{
    uintptr_t size = (uintptr_t)getpagesize(), page = (file->dlpi_addr + offset) & ~(size - 1);
    int protection = dynamic_protection(file, offset, size);
    bool is_guarded = !(protection & PROT_WRITE);

    if (!protection || offset % sizeof value != 0 ||
        (is_guarded && syscall(SYS_mprotect, page, size, protection | PROT_WRITE) != 0))
        return false;
    *(volatile uintptr_t *)(file->dlpi_addr + offset) = value;
    if (is_guarded)
        syscall(SYS_mprotect, page, size, protection);
    return true;
}

#endif
