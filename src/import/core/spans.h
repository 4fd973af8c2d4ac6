/* Sorts spans by time, pairs beginnings with ends, finds depths and recognises iterations. */
#ifndef KYMOPROF_IMPORT_CORE_SPANS_H
#define KYMOPROF_IMPORT_CORE_SPANS_H

#include "import/core/importer.h"
#include "os/sorter.h"

enum span_form {
    SPAN_NESTED,
    SPAN_FREE, /* need not nest within the other spans of its thread */
    SPAN_MARK,
    SPAN_SUMMARY, /* a sum of times drawn as a span, as in clang's -ftime-trace */
    SPAN_BEGIN,
    SPAN_END,
    SPAN_FREE_BEGIN, /* matched with its SPAN_FREE_END by `id` */
    SPAN_FREE_END,
    SPAN_FORM_COUNT,
};

struct span {
    int64_t start_ns, duration_ns; /* the duration is VALUE_NULL if unfinished */
    int64_t id;
    uint32_t thread, name, domain, detail, arg_set;
    uint8_t form;
    bool nests_by_domain; /* the depth counts only spans of the same domain, as in NVTX */
    bool is_on_device;    /* if set, the span is never taken for an iteration */
    uint8_t note;         /* free for the format's reader; see NOTE_* in chrome/trace.h */
};

/* Returns true if it consumed the span, so that no range is written for it. */
typedef bool span_filter(void *context, struct span *span);

struct spans *spans_create(void);
void spans_free(struct spans *spans);

/* Adds a span with the arguments in `importer->args`. A begin/end pair's arguments are merged. */
void import_span(struct importer *importer, struct span span);
/* Turns the spans so far into rows. `filter` may be NULL. */
void spans_flush(struct importer *importer, span_filter *filter, void *context);
/* Like sorter_finish, but a failure fails the import. */
void import_finish_sorter(struct importer *importer, struct sorter *sorter);
/* Flushes the spans, and writes the recognised iterations unless the files gave their own. */
void spans_finish(struct importer *importer);
/* import_name calls this once for each new name, to find the names that mark iterations. */
void spans_note_name(struct importer *importer, uint32_t name, struct slice text);
/* Offers a range that the file marks as an iteration. It wins over those recognised by name. */
void import_offer_iteration(struct importer *importer, uint32_t process, int64_t number,
                            int64_t start_ns, int64_t duration_ns);
/* Whether any iteration has been written, or is waiting for spans_finish. */
bool import_has_iterations(const struct importer *importer);

#endif
