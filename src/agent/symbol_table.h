/* Looks up names in a loaded file's dynamic symbols, without libc, which may still be starting. */
#ifndef KYMOPROF_AGENT_SYMBOL_TABLE_H
#define KYMOPROF_AGENT_SYMBOL_TABLE_H

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

enum { HIDDEN_VERSION = 0x8000 };

struct symbol_table {
    uintptr_t bias;
    const ElfW(Sym) * symbols;
    const char *names;
    const uint16_t *versions;
    const uint32_t *gnu_hash, *old_hash;
    uint16_t wanted_hiding; /* 0 finds a symbol's default version; HIDDEN_VERSION an older one */
};

/* Compares without strcmp, which a sanitizer that is still starting would intercept. */
static inline bool symbol_names_match(const char *a, const char *b)
{
    for (; *a && *a == *b; a++)
        b++;
    return *a == *b;
}

struct symbol_table symbol_table_of(const struct link_map *library);
/* These two return 0 if the file does not define the name. */
uint32_t symbol_index(const struct symbol_table *table, const char *name);
uintptr_t symbol_address(const struct symbol_table *table, const char *name);

#endif
