#include "agent/mpi/weak.h"

#include <link.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/dynamic.h"
#include "agent/mpi/library.h"

#ifdef __LP64__
typedef ElfW(Rela) relocation;
#define SYMBOL_OF ELF64_R_SYM
enum { TABLE_TAG = DT_RELA, SIZE_TAG = DT_RELASZ, PLAIN_COUNT_TAG = DT_RELACOUNT };
#else
typedef ElfW(Rel) relocation;
#define SYMBOL_OF ELF32_R_SYM
enum { TABLE_TAG = DT_REL, SIZE_TAG = DT_RELSZ, PLAIN_COUNT_TAG = DT_RELCOUNT };
#endif

static const ElfW(Phdr) * segment_of(const struct dl_phdr_info *file, uint32_t type)
{
    for (size_t i = 0; i < file->dlpi_phnum; i++) {
        if (file->dlpi_phdr[i].p_type == type)
            return &file->dlpi_phdr[i];
    }
    return NULL;
}

/* The loader has made the whole pages of the RELRO segment read-only. */
static void clear(const struct dl_phdr_info *file, uintptr_t offset)
{
    const ElfW(Phdr) *guarded = segment_of(file, PT_GNU_RELRO);
    uintptr_t size = (uintptr_t)getpagesize(), page = (file->dlpi_addr + offset) & ~(size - 1);
    bool is_guarded = guarded && offset >= guarded->p_vaddr &&
                      page + size <= file->dlpi_addr + guarded->p_vaddr + guarded->p_memsz;

    if (is_guarded && syscall(SYS_mprotect, page, size, PROT_READ | PROT_WRITE) != 0)
        return;
    memset((void *)(file->dlpi_addr + offset), 0, sizeof(void *));
    if (is_guarded)
        syscall(SYS_mprotect, page, size, PROT_READ);
}

static int undo_in(struct dl_phdr_info *file, size_t size, void *unused)
{
    const ElfW(Phdr) *dynamic = segment_of(file, PT_DYNAMIC);
    const ElfW(Dyn) *entries = dynamic ? (const void *)(file->dlpi_addr + dynamic->p_vaddr) : NULL;

    (void)size, (void)unused;
    if (!entries || (dynamic_value(entries, DT_FLAGS) & DF_TEXTREL))
        return 0;

    const relocation *relocations = dynamic_table(entries, file->dlpi_addr, TABLE_TAG);
    const ElfW(Sym) *symbols = dynamic_table(entries, file->dlpi_addr, DT_SYMTAB);
    const char *names = dynamic_table(entries, file->dlpi_addr, DT_STRTAB);
    size_t count = relocations && symbols && names
                       ? dynamic_value(entries, SIZE_TAG) / sizeof *relocations
                       : 0;

    for (size_t i = dynamic_value(entries, PLAIN_COUNT_TAG); i < count; i++) {
        const ElfW(Sym) *symbol = &symbols[SYMBOL_OF(relocations[i].r_info)];
        const char *name = names + symbol->st_name;

        if (ELF64_ST_BIND(symbol->st_info) == STB_WEAK && symbol->st_shndx == SHN_UNDEF &&
            strncmp(name + (*name == 'P'), "MPI_", strlen("MPI_")) == 0 &&
            !library_find(name, NULL))
            clear(file, relocations[i].r_offset);
    }
    return 0;
}

void weak_references_undo(void)
{
    dl_iterate_phdr(undo_in, NULL);
}
