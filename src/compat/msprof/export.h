/* Writes the files of `msprof --export=on`. */
#ifndef KYMOPROF_COMPAT_MSPROF_EXPORT_H
#define KYMOPROF_COMPAT_MSPROF_EXPORT_H

#include <stdint.h>

#include "base/error.h"

/* The prefix of the files that we export, so that an import never mistakes them for msprof's. */
#define MSPROF_EXPORT_PREFIX "kymoprof_"

struct msprof_choice {
    int64_t model, iteration; /* the iteration to export; VALUE_NULL for the whole run */
    bool as_database, has_json_summaries;
};

/* Exports a capture, a file, or every capture and report in a folder. */
bool msprof_export(const char *path, const struct msprof_choice *choice, struct error *err);

#endif
