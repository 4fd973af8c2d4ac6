/* A quick test that spares most texts the search for secrets, which is fifty times slower. */
#ifndef KYMOPROF_BASE_SECRETS_CLUES_H
#define KYMOPROF_BASE_SECRETS_CLUES_H

#include "base/slice.h"

/* Returns false only if no rule in this folder can find a secret in `text`. */
bool has_clue_of_secret(struct slice text);

#endif
