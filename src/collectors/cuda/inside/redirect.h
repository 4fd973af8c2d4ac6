/* Redirects the program's calls of CUPTI's functions to our hooks. */
#ifndef KYMOPROF_COLLECTORS_CUDA_INSIDE_REDIRECT_H
#define KYMOPROF_COLLECTORS_CUDA_INSIDE_REDIRECT_H

#include "collectors/cuda/inside/library.h"

struct redirection {
    const char *name;
    uintptr_t original; /* 0 if this CUPTI lacks it */
    uintptr_t hook;
};

/* `list` ends with a NULL name, and must stay valid. False if the system forbids redirection. */
bool redirect_cupti(const struct redirection *list);
/* Redirects the calls of libraries that were loaded later. Only Windows needs it. */
void redirect_new_files(void);
/* Whether a loaded file imports `function`. Skips the files whose names contain `ignored`. */
bool some_file_imports(const char *function, const char *ignored);

#endif
