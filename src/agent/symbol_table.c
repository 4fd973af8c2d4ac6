#include "agent/symbol_table.h"

#include "agent/dynamic.h"

static bool defines(const struct symbol_table *table, uint32_t index, const char *name)
{
    return symbol_names_match(table->names + table->symbols[index].st_name, name) &&
           table->symbols[index].st_shndx != SHN_UNDEF &&
           (table->versions ? table->versions[index] & HIDDEN_VERSION : 0) == table->wanted_hiding;
}

static uint32_t find_by_gnu_hash(const struct symbol_table *table, const char *name)
{
    uint32_t bucket_count = table->gnu_hash[0], first = table->gnu_hash[1], hash = 5381;
    const uint32_t *buckets = table->gnu_hash + 4 + table->gnu_hash[2] * (sizeof(uintptr_t) / 4);

    for (const char *next = name; *next; next++)
        hash = hash * 33 + (uint8_t)*next;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
        uint32_t chained = buckets[bucket_count + index - first];

        if ((chained | 1) == (hash | 1) && defines(table, index, name))
            return index;
        if (chained & 1)
            break;
    }
    return 0;
}

static uint32_t find_by_old_hash(const struct symbol_table *table, const char *name)
{
    uint32_t bucket_count = table->old_hash[0], hash = 0;
    const uint32_t *buckets = table->old_hash + 2;

    for (const char *next = name; *next; next++) {
        hash = (hash << 4) + (uint8_t)*next;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }

    uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0;

    while (index && !defines(table, index, name))
        index = buckets[bucket_count + index];
    return index;
}

uint32_t symbol_index(const struct symbol_table *table, const char *name)
{
    if (!table->symbols || !table->names)
        return 0;
    return table->gnu_hash   ? find_by_gnu_hash(table, name)
           : table->old_hash ? find_by_old_hash(table, name)
                             : 0;
}

uintptr_t symbol_address(const struct symbol_table *table, const char *name)
{
    uint32_t index = symbol_index(table, name);

    if (!index)
        return 0;

    uintptr_t address = table->bias + table->symbols[index].st_value;

    /* Call an IFUNC's resolver. On Arm it takes the processor's features, for which we pass 0. */
    return ELF64_ST_TYPE(table->symbols[index].st_info) == STT_GNU_IFUNC
               ? ((uintptr_t(*)(uint64_t))address)(0)
               : address;
}

struct symbol_table symbol_table_of(const struct link_map *library)
{
    return (struct symbol_table){
        library->l_addr,
        dynamic_table(library->l_ld, library->l_addr, DT_SYMTAB),
        dynamic_table(library->l_ld, library->l_addr, DT_STRTAB),
        dynamic_table(library->l_ld, library->l_addr, DT_VERSYM),
        dynamic_table(library->l_ld, library->l_addr, DT_GNU_HASH),
        dynamic_table(library->l_ld, library->l_addr, DT_HASH),
    };
}
