/* The coverage row of an import, which tells the user what was read and what was not kept. */
#ifndef KYMOPROF_IMPORT_CORE_COVERAGE_H
#define KYMOPROF_IMPORT_CORE_COVERAGE_H

#include "base/arena.h"
#include "base/array.h"
#include "base/buffer.h"
#include "base/slice.h"

struct importer;

/* From the least to the most serious. */
enum tally_kind { TALLY_OMITTED, TALLY_SKIPPED, TALLY_LOST };

struct tally {
    const char *what;
    int64_t count;
    enum tally_kind kind;
    struct buffer names; /* a few examples, as "\nfirst\nsecond\n" */
    int name_count;
};

struct import_coverage {
    const char *format, *record_noun; /* from the first file's format; the noun may be NULL */
    ARRAY(struct tally) tallies;
    struct arena arena;
    struct buffer remarks, defect;
};

/* Counts events that fit none of our tables, making the import partial. `what` is a plural noun. */
void import_skip(struct importer *importer, const char *what, int64_t count);
/* Like import_skip, for the other tool's own notices that it lost events while recording. */
void import_skip_loss(struct importer *importer, const char *what, int64_t count);
/* Counts dropped duplicates or minor details. Unlike import_skip, the import stays complete. */
void import_omit(struct importer *importer, const char *what, int64_t count);
/* Adds `name` as an example to the tally of `what`, which must exist. False if it has enough. */
bool import_name_example(struct importer *importer, const char *what, struct slice name);
/* Like import_skip and import_omit with a count of 1. `name` is shown as an example. */
void import_skip_named(struct importer *importer, const char *what, struct slice name);
void import_omit_named(struct importer *importer, const char *what, struct slice name);
/* Adds a sentence to the coverage row. */
void import_remark(struct importer *importer, const char *format, ...) PRINTF_LIKE(2);
/* Marks the source as incomplete. The first such message becomes a warning in the report. */
void import_defect(struct importer *importer, const char *format, ...) PRINTF_LIKE(2);
/* Calls import_defect for a file that is truncated. */
void import_cut(struct importer *importer);
/* Downgrades the import's failure to an import_defect, so that the rows read so far are kept. */
void import_keep_faulty(struct importer *importer);

void import_coverage_write(struct importer *importer);
void import_coverage_free(struct import_coverage *coverage);

#endif
