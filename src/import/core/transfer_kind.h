/* Translates other tools' descriptions of a transfer into our `kind` and `host_memory`. */
#ifndef KYMOPROF_IMPORT_CORE_TRANSFER_KIND_H
#define KYMOPROF_IMPORT_CORE_TRANSFER_KIND_H

#include <stdint.h>

#include "base/slice.h"

/* Finds the kind in a name such as "Memcpy HtoD (Pageable -> Device)" or "MemcpyD2H". */
const char *transfer_kind_in(struct slice name);
/* Returns our kind for a value of CUPTI's enum CUpti_ActivityMemcpyKind. */
const char *transfer_kind_numbered(int64_t number);
/* Finds `host_memory` in text such as "Pageable -> Device". Returns NULL if the text has none. */
const char *host_memory_in(struct slice text);

#endif
