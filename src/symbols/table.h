/* Function symbols, sorted by address. A zeroed table is empty. */
#ifndef KYMOPROF_SYMBOLS_TABLE_H
#define KYMOPROF_SYMBOLS_TABLE_H

#include "base/arena.h"
#include "base/array.h"
#include "symbols/image.h"

struct symbol {
    uint64_t address;
    const char *name;   /* mangled */
    uint32_t size;      /* 0 where the file doesn't say */
    uint16_t obscurity; /* of several names for one address, the least obscure is kept */
    bool is_stub;       /* a PLT entry that leads to `name` */
};

struct symbol_table {
    ARRAY(struct symbol) symbols;
    struct arena names;
};

/* Names point into the image, which must outlive the table. */
bool symbol_table_add_image(struct symbol_table *table, const struct image *image);
bool symbol_table_add_stubs(struct symbol_table *table, const struct image *image);
/* Reads /proc/kallsyms. Returns false if the Linux kernel hides its addresses. */
bool symbol_table_add_kernel(struct symbol_table *table);
void symbol_table_sort(struct symbol_table *table);
/* Returns the last symbol at or before `address`, if it covers `address` or has no size. */
const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address);
void symbol_table_free(struct symbol_table *table);

#endif
