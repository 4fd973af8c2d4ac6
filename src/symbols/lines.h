/* Files, lines and inlined calls, from DWARF through libdw. For one thread at a time. */
#ifndef KYMOPROF_SYMBOLS_LINES_H
#define KYMOPROF_SYMBOLS_LINES_H

#include "symbols/image.h"

enum { MAX_INLINE_DEPTH = 64 };

struct line_frame {
    const char *function; /* mangled; NULL in frame 0, whose name is in the symbol table */
    const char *folder;   /* what `file` is relative to, or NULL */
    const char *file;
    int line;
};

struct line_table;

bool image_has_lines(const struct image *image);
/* Returns NULL without usable debug information. The image must outlive the table. */
struct line_table *line_table_open(struct image *image);
/* Lists the function at `address`, then the calls inlined there. Fails if memory runs out. */
bool line_table_find(struct line_table *table, uint64_t address,
                     struct line_frame frames[MAX_INLINE_DEPTH], size_t *count);
void line_table_close(struct line_table *table);

#endif
