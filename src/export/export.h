/* Writes a report in other tools' formats. The caller checks the stream for errors. */
#ifndef KYMOPROF_EXPORT_EXPORT_H
#define KYMOPROF_EXPORT_EXPORT_H

#include <stdio.h>

#include "analysis/cpu/profile.h"

/* The function name for samples that have no stack. */
#define NO_STACK "[no stack]"

struct export_request {
    struct report *report;
    const char *path; /* the path that the report was opened by */
    struct filter filter;
    FILE *out;
    bool is_new_file;          /* `out` is an empty file that allows seeking and reading */
    struct progress *progress; /* counts rows; may be NULL */
};

typedef bool export_function(const struct export_request *request, struct error *err);

export_function export_perfetto, export_chrome, export_pprof, export_folded, export_sqlite,
    export_html;

/* Adds the row counts of the tables in the mask `tables` to the progress display's total. */
void export_expect(const struct export_request *request, uint32_t tables);
/* Warns if any of these tables has rows, since the format `type` has no place for them. */
void export_warn_of_left_out(const struct export_request *request, const char *type,
                             uint32_t tables);
/* Loads the samples, and warns if there are none. Free the profile even after a failure. */
bool export_load_profile(const struct export_request *request, struct profile *profile,
                         const char *type, struct error *err);
/* Returns false, with a message, if the filter names a kind that no sample has. */
bool export_check_kind(const struct export_request *request, struct error *err);
/* Writes out `pending` if it is large or `is_last`. False once the buffer or stream has failed. */
bool export_drain(const struct export_request *request, struct buffer *pending, bool is_last);

#endif
