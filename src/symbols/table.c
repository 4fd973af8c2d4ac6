#include "symbols/table.h"

#include <stdio.h>

#include "base/map.h"
#include "base/shortage.h"
#include "base/text.h"

/* Scores the aliases of one address, so that malloc is preferred to __libc_malloc. */
static uint16_t obscurity_of(const char *name, bool is_local)
{
    size_t underscores = MIN(strspn(name, "_"), 3), size = MIN(strcspn(name, "@"), 255);
    bool is_old_version = strchr(name, '@') && !strstr(name, "@@");

    return (uint16_t)((size_t)is_local << 12 | (size_t)is_old_version << 11 | underscores << 8 |
                      size);
}

static const char *read_symbol(const struct image *image, Elf_Data *data, size_t names,
                               size_t index, GElf_Sym *symbol)
{
    if (!data || index > INT32_MAX || !gelf_getsym(data, (int)index, symbol))
        return NULL;

    const char *name = elf_strptr(image->elf, names, symbol->st_name);

    return name ? name : "";
}

static bool is_code(const struct image *image, const GElf_Sym *symbol)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    GElf_Shdr section;

    if (symbol->st_shndx == SHN_UNDEF)
        return false;
    /* Assembly often leaves its functions untyped. */
    return type == STT_FUNC || type == STT_GNU_IFUNC ||
           (type == STT_NOTYPE && GELF_ST_BIND(symbol->st_info) != STB_LOCAL &&
            gelf_getshdr(elf_getscn(image->elf, symbol->st_shndx), &section) &&
            (section.sh_flags & SHF_EXECINSTR));
}

bool symbol_table_add_image(struct symbol_table *table, const struct image *image)
{
    for (Elf_Scn *section = NULL; image->elf && (section = elf_nextscn(image->elf, section));) {
        GElf_Shdr header;
        GElf_Sym found;
        const char *name;

        if (!gelf_getshdr(section, &header) ||
            (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
            continue;

        Elf_Data *data = elf_getdata(section, NULL);

        for (size_t i = 0; (name = read_symbol(image, data, header.sh_link, i, &found)); i++) {
            if (!*name || !is_code(image, &found))
                continue;

            struct symbol symbol = {
                .address = found.st_value,
                .name = name,
                .size = (uint32_t)MIN(found.st_size, UINT32_MAX),
                .obscurity = obscurity_of(name, GELF_ST_BIND(found.st_info) == STB_LOCAL),
            };

            if (!ARRAY_PUSH(&table->symbols, symbol))
                return false;
        }
    }
    return true;
}

/* Notes which function each slot of the global offset table is bound to. */
static bool read_bindings(const struct image *image, const char *section_name, struct map *names)
{
    GElf_Shdr header, symbols_header;
    Elf_Scn *section = image_find_section(image, section_name, &header);
    Elf_Scn *symbols = section ? elf_getscn(image->elf, header.sh_link) : NULL;

    if (!symbols || !gelf_getshdr(symbols, &symbols_header))
        return true;

    Elf_Data *data = elf_getdata(section, NULL), *symbol_data = elf_getdata(symbols, NULL);
    GElf_Rela relocation;
    GElf_Sym symbol;

    for (int i = 0; data && gelf_getrela(data, i, &relocation); i++) {
        uint64_t type = GELF_R_TYPE(relocation.r_info);
        const char *name = type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT
                               ? read_symbol(image, symbol_data, symbols_header.sh_link,
                                             GELF_R_SYM(relocation.r_info), &symbol)
                               : NULL;

        if (name && *name && !map_put(names, relocation.r_offset, 0, (uintptr_t)name))
            return false;
    }
    return true;
}

/* Adds a symbol for each PLT stub. The GOT slot in its `jmp *slot(%rip)` gives the name. */
static bool add_stub_section(struct symbol_table *table, struct image_span code, size_t stub_size,
                             const struct map *names)
{
    static const uint8_t jump[] = {0xff, 0x25};
    int32_t distance;

    for (size_t start = 0; code.bytes && start + stub_size <= code.size; start += stub_size) {
        const uint8_t *found =
            memmem(code.bytes + start, stub_size - sizeof distance, jump, sizeof jump);

        if (!found)
            continue;
        memcpy(&distance, found + sizeof jump, sizeof distance);

        uint64_t next =
            code.address + (uint64_t)(found - code.bytes) + sizeof jump + sizeof distance;
        struct symbol stub = {
            .address = code.address + start,
            .name = map_get_pointer(names, next + (uint64_t)(int64_t)distance, 0),
            .size = (uint32_t)stub_size,
            .is_stub = true,
        };

        if (stub.name && !ARRAY_PUSH(&table->symbols, stub))
            return false;
    }
    return true;
}

bool symbol_table_add_stubs(struct symbol_table *table, const struct image *image)
{
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got"};
    struct map names = {0};
    bool ok = image->header.e_machine != EM_X86_64 || (read_bindings(image, ".rela.plt", &names) &&
                                                       read_bindings(image, ".rela.dyn", &names));

    for (size_t i = 0; ok && i < COUNT_OF(sections); i++) {
        GElf_Shdr header;

        if (image_find_section(image, sections[i], &header))
            ok = add_stub_section(table, image_section(image, sections[i]),
                                  header.sh_entsize == 8 ? 8 : 16, &names);
    }
    map_free(&names);
    return ok;
}

/* A line is "ADDRESS TYPE NAME", with "\t[MODULE]" after it for loaded code. */
bool symbol_table_add_kernel(struct symbol_table *table)
{
    FILE *file = fopen("/proc/kallsyms", "re");
    char line[1024], buffer[1 << 16]; /* stdio would read /proc a kilobyte at a time */
    bool ok = file && setvbuf(file, buffer, _IOFBF, sizeof buffer) == 0;

    while (ok && fgets(line, sizeof line, file)) {
        char *rest;
        struct symbol symbol = {.address = strtoull(line, &rest, 16)};

        if (strlen(rest) < 4 || !strchr("tTwW", rest[1]) || text_starts_with(rest + 3, "__pfx_"))
            continue;
        symbol.name = arena_copy(&table->names, rest + 3, strcspn(rest + 3, "\t\n"));
        ok = symbol.address != 0 && symbol.name;
        if (ok) {
            symbol.obscurity = obscurity_of(symbol.name, rest[1] == 't');
            ok = ARRAY_PUSH(&table->symbols, symbol);
        }
    }
    if (file)
        fclose(file);
    else
        shortage_check_errno();
    return ok;
}

static bool is_better_alias(const struct symbol *a, const struct symbol *b)
{
    if (!a->size != !b->size)
        return a->size;
    return a->obscurity != b->obscurity ? a->obscurity < b->obscurity
                                        : strcmp(a->name, b->name) < 0;
}

/* The kernel's list is usually in order already. */
static bool is_sorted_by_address(const struct symbol_table *table)
{
    for (size_t i = 1; i < table->symbols.count; i++) {
        if (table->symbols.items[i].address < table->symbols.items[i - 1].address)
            return false;
    }
    return true;
}

static int compare_addresses(const void *a, const void *b)
{
    return COMPARE(((const struct symbol *)a)->address, ((const struct symbol *)b)->address);
}

void symbol_table_sort(struct symbol_table *table)
{
    struct symbol *symbols = table->symbols.items;
    size_t kept = 0;

    if (!is_sorted_by_address(table))
        ARRAY_SORT(&table->symbols, compare_addresses);
    for (size_t i = 0; i < table->symbols.count; i++) {
        struct symbol *last = kept > 0 ? &symbols[kept - 1] : NULL;

        /* Keep the best alias of each address, and drop labels that lie inside a function. */
        if (last && symbols[i].address == last->address)
            *last = is_better_alias(&symbols[i], last) ? symbols[i] : *last;
        else if (!last || symbols[i].address + MAX(symbols[i].size, 1) > last->address + last->size)
            symbols[kept++] = symbols[i];
    }
    table->symbols.count = kept;
}

const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
    size_t low = ARRAY_COUNT_UP_TO(&table->symbols, struct symbol, address, address);
    const struct symbol *before = low > 0 ? &table->symbols.items[low - 1] : NULL;

    return before && (!before->size || address - before->address < before->size) ? before : NULL;
}

void symbol_table_free(struct symbol_table *table)
{
    free(table->symbols.items);
    arena_free(&table->names);
    *table = (struct symbol_table){0};
}
