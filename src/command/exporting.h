/* Exporting a report to a file or to standard output, for `export`, `nsys` and `msprof`. */
#ifndef KYMOPROF_COMMAND_EXPORTING_H
#define KYMOPROF_COMMAND_EXPORTING_H

#include "export/export.h"

struct exporter {
    const char *name, *help;
    export_function *write;
    bool is_binary, keeps_coverage;
};

struct export_job {
    const struct exporter *exporter;
    const char *input;
    const char *output; /* NULL or "-" for standard output */
    bool overwrites;
    struct filter filter;
};

/* An entry with no name ends the list. */
extern const struct exporter exporters[];

const char *exporter_name_at(int index);
const struct exporter *exporter_find(const char *name, struct error *err);
/* Opens the input, exports it, and prints its warnings. */
bool export_job_run(const struct export_job *job, struct error *err);

#endif
