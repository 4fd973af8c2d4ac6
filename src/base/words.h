/* The words of a command line that is being built. A zeroed struct is empty. */
#ifndef KYMOPROF_BASE_WORDS_H
#define KYMOPROF_BASE_WORDS_H

#include "base/array.h"
#include "base/buffer.h"

struct words {
    ARRAY(char *) all; /* a NULL follows the last */
    bool failed;       /* memory ran out */
};

void words_add(struct words *words, const char *word);
/* Adds each word of the NULL-terminated `list`. A NULL `list` adds nothing. */
void words_add_all(struct words *words, char *const *list);
/* Splits as a shell does, but expands nothing. Returns false if a quote is not closed. */
bool words_add_split(struct words *words, const char *line);
void words_free(struct words *words);

#endif
