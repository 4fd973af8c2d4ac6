/* What an import read, and what it did not keep. */
#ifndef KYMOPROF_IMPORT_COVERAGE_H
#define KYMOPROF_IMPORT_COVERAGE_H

#include "base/arena.h"
#include "base/array.h"
#include "base/buffer.h"

struct importer;

struct tally {
    const char *what;
    int64_t count;
    bool is_loss;
};

struct import_coverage {
    const char *format, *record_noun; /* of the first file; the noun may be NULL */
    ARRAY(struct tally) tallies;
    struct arena arena;
    struct buffer remarks, defect;
};

/* Counts events that no table got, which makes the import partial. `what` is a plural. */
void import_skip(struct importer *importer, const char *what, int64_t count);
/* Counts what only repeats other events, or adds to events that were kept. */
void import_omit(struct importer *importer, const char *what, int64_t count);
/* Adds a sentence. */
void import_remark(struct importer *importer, const char *format, ...) PRINTF_LIKE(2);
/* Makes the source incomplete. The first such message is a warning whenever it is opened. */
void import_defect(struct importer *importer, const char *format, ...) PRINTF_LIKE(2);
/* The defect of a file that ends early. */
void import_cut(struct importer *importer);
/* Turns the failure into the defect, so that what came before it can be written. */
void import_keep_faulty(struct importer *importer);

void import_coverage_write(struct importer *importer);
void import_coverage_free(struct import_coverage *coverage);

#endif
