/*
 * Spans pass through a sorter that spills to disk, so memory stays flat for a file in any order. On
 * the way out, each thread has a stack of the spans that enclose the current time, which gives the
 * depth, and a stack of the beginnings that wait for their ends.
 *
 * A beginning and its end may each have arguments, which must be merged into one set. Holding them
 * in memory until the sort would take memory that grows with the file, so they go through the
 * sorter too, in pieces. The pieces have their span's time and the sort is stable, so they come out
 * just before the span.
 */
#include "import/core/spans.h"

#include <limits.h>

#include "import/core/args.h"
#include "report/format/iteration.h"

/* An unknown duration sorts as the longest, so its span encloses others with the same start. */
#define ENDLESS INT64_MAX

enum { FORM_ARG_PIECE = SPAN_FORM_COUNT };

struct arg_piece {
    int64_t start_ns, duration_ns;
    char bytes[offsetof(struct span, form) - offsetof(struct span, id)];
    uint8_t form, size;
};

union record {
    struct span span;
    struct arg_piece piece;
};

_Static_assert(offsetof(struct arg_piece, form) == offsetof(struct span, form), "tells them apart");

struct open_span {
    struct span span;
    int64_t depth;
    uint32_t outer; /* the next entry in its stack, or in the list of free entries */
    struct buffer args;
};

/* The spans that are open on one thread, or in one domain of a thread. */
struct nest {
    ARRAY(int64_t) ends;
    uint32_t begun;
    int64_t begun_count;
};

struct candidate {
    uint32_t process;
    struct iteration_mark mark;
    int64_t start_ns, duration_ns;
};

struct spans {
    struct sorter *sorter;
    uint32_t styles[SPAN_FORM_COUNT];
    GROUPS(struct nest) nests;    /* by thread and domain */
    ARRAY(struct open_span) open; /* linked through `outer`; index 0 ends a list */
    uint32_t first_free;
    struct buffer args; /* the current span's arguments, rejoined from their pieces */
    struct map begun_by_id;

    GROUPS(struct iteration_mark) marks; /* the names that mark iterations, by name id */
    ARRAY(struct candidate) candidates;
};

struct spans *spans_create(void)
{
    return calloc(1, sizeof(struct spans));
}

static void forget_open_spans(struct spans *spans)
{
    for (size_t i = 0; i < spans->nests.count; i++)
        free(spans->nests.items[i].ends.items);
    for (size_t i = 0; i < spans->open.count; i++)
        buffer_free(&spans->open.items[i].args);
    buffer_free(&spans->args);
    spans->open.count = spans->first_free = 0;
    GROUPS_FREE(&spans->nests);
    map_free(&spans->begun_by_id);
}

void spans_free(struct spans *spans)
{
    struct error ignored;

    if (!spans)
        return;
    sorter_finish(spans->sorter, &ignored);
    forget_open_spans(spans);
    free(spans->open.items);
    free(spans->candidates.items);
    GROUPS_FREE(&spans->marks);
    free(spans);
}

void spans_note_name(struct importer *importer, uint32_t name, struct slice text)
{
    struct iteration_mark mark = iteration_mark_of(text.bytes, text.size, NULL);

    if (mark.strength > 0)
        import_allocated(importer, GROUP_OF(&importer->spans->marks, name, 0, mark) != NULL);
}

static void sort_args(struct importer *importer, int64_t start_ns)
{
    for (struct slice rest = arg_list_finish(&importer->args); rest.size > 0;) {
        union record record = {.piece = {start_ns, ENDLESS, .form = FORM_ARG_PIECE}};

        record.piece.size = (uint8_t)MIN(rest.size, sizeof record.piece.bytes);
        memcpy(record.piece.bytes, rest.bytes, record.piece.size);
        sorter_add(importer->spans->sorter, &record);
        rest = slice_from(rest, record.piece.size);
    }
}

void import_span(struct importer *importer, struct span span)
{
    struct spans *spans = importer->spans;

    /* A small sorter is faster, as touching fresh memory costs more than merging more batches. */
    if (!spans->sorter)
        spans->sorter = sorter_create(sizeof(union record), SORTER_MEMORY_BYTES / 4);
    if (span.duration_ns == VALUE_NULL || span.form >= SPAN_BEGIN)
        span.duration_ns = ENDLESS;
    if (span.start_ns == VALUE_NULL) {
        import_skip(importer, "ranges with no time", 1);
    } else if (import_allocated(importer, spans->sorter)) {
        if (span.form >= SPAN_BEGIN)
            sort_args(importer, span.start_ns);
        else if (importer->args.bytes.size > 0 || importer->args.dropped_count > 0)
            span.arg_set = import_arg_set(importer);
        sorter_add(spans->sorter, &span);
    }
    arg_list_clear(&importer->args);
}

static bool has_key(struct importer *importer, struct slice set, struct slice key)
{
    struct arg arg;
    bool found = false;

    while (!found && import_count_work(importer, sizeof arg) && arg_next(&set, &arg))
        found = slice_equals(arg.key, key);
    return found;
}

/* Merges the arguments of a beginning and its end. As in Chrome's viewer, the end's value wins. */
static uint32_t merge_args(struct importer *importer, const struct buffer *of_beginning,
                           const struct buffer *of_end)
{
    struct slice first = {of_beginning->bytes, of_beginning->size},
                 last = {of_end->bytes, of_end->size};
    struct arg arg;

    while (arg_next(&first, &arg)) {
        if (!has_key(importer, last, arg.key))
            arg_list_add(&importer->args, &arg);
    }
    while (arg_next(&last, &arg))
        arg_list_add(&importer->args, &arg);
    return import_arg_set(importer);
}

static void add_range(struct importer *importer, const struct span *span, int64_t depth)
{
    struct spans *spans = importer->spans;
    const struct iteration_mark *mark = GROUP_FIND(&spans->marks, span->name, 0);
    int64_t *row = import_row(importer, TABLE_RANGES);

    row[RANGE_THREAD] = span->thread;
    row[RANGE_START] = span->start_ns;
    row[RANGE_DURATION] = span->duration_ns == ENDLESS ? VALUE_NULL : span->duration_ns;
    row[RANGE_DEPTH] = depth;
    row[RANGE_DOMAIN] = span->domain;
    row[RANGE_NAME] = span->name;
    row[RANGE_STYLE] = spans->styles[span->form];
    row[RANGE_DETAIL] = span->detail;
    row[RANGE_ARG_SET] = span->arg_set;
    import_add_row(importer);
    if (mark && !span->is_on_device && span->form != SPAN_MARK) {
        struct candidate candidate = {importer->threads.items[span->thread].process, *mark,
                                      row[RANGE_START], row[RANGE_DURATION]};

        import_allocated(importer, ARRAY_PUSH(&spans->candidates, candidate));
    }
}

/* Returns a span's depth, after dropping the open spans that don't enclose it. */
static int64_t depth_in(struct nest *nest, int64_t start_ns, int64_t end_ns)
{
    while (nest->ends.count > 0 && (nest->ends.items[nest->ends.count - 1] <= start_ns ||
                                    nest->ends.items[nest->ends.count - 1] < end_ns))
        nest->ends.count--;
    return (int64_t)nest->ends.count + nest->begun_count;
}

/* Puts a span on top of a stack, and returns the new top. */
static uint32_t push_open(struct importer *importer, struct open_span added)
{
    struct spans *spans = importer->spans;
    uint32_t entry = spans->first_free;

    if (entry)
        spans->first_free = spans->open.items[entry].outer;
    else if (import_allocated(importer, spans->open.count < UINT32_MAX &&
                                            ARRAY_PUSH(&spans->open, (struct open_span){0})))
        entry = (uint32_t)spans->open.count - 1;
    else
        return 0;
    /* Swaps buffers: the entry gets the span's arguments, and its old buffer is reused. */
    added.args = spans->args;
    spans->args = spans->open.items[entry].args;
    spans->open.items[entry] = added;
    return entry;
}

/* Ends the span on top of a stack, writes it as a range, and returns the new top. */
static uint32_t pop_open(struct importer *importer, uint32_t entry, const struct span *end)
{
    struct spans *spans = importer->spans;
    struct open_span *open = &spans->open.items[entry];
    uint32_t outer = open->outer;

    if (!entry) {
        import_skip(importer, "ends with no beginning", 1);
        return 0;
    }
    open->span.duration_ns = value_subtract(end->start_ns, open->span.start_ns);
    open->span.arg_set = merge_args(importer, &open->args, &spans->args);
    add_range(importer, &open->span, open->depth);
    *open = (struct open_span){.outer = spans->first_free, .args = open->args};
    spans->first_free = entry;
    return outer;
}

static void pair_by_id(struct importer *importer, const struct span *span)
{
    struct map *begun = &importer->spans->begun_by_id;
    uint64_t id = (uint64_t)span->id;
    uint32_t top = (uint32_t)map_get(begun, id, 0);

    top = span->form == SPAN_FREE_BEGIN ? push_open(importer, (struct open_span){*span, 0, top})
                                        : pop_open(importer, top, span);
    if (top)
        import_allocated(importer, map_put(begun, id, 0, top));
    else
        map_remove(begun, id, 0);
}

static void place_in_nest(struct importer *importer, const struct span *span)
{
    struct nest *nest = GROUP_OF(&importer->spans->nests, span->thread,
                                 span->nests_by_domain ? span->domain : 0, (struct nest){0});
    bool is_known = span->duration_ns != ENDLESS;
    int64_t end_ns = value_add(span->start_ns, is_known ? span->duration_ns : 0);

    if (!import_allocated(importer, nest))
        return;

    int64_t depth = depth_in(nest, span->start_ns, end_ns);

    if (span->form == SPAN_BEGIN) {
        nest->begun = push_open(importer, (struct open_span){*span, depth, nest->begun});
        nest->begun_count++;
    } else if (span->form == SPAN_END) {
        nest->begun_count -= nest->begun != 0;
        nest->begun = pop_open(importer, nest->begun, span);
    } else {
        add_range(importer, span, depth);
        if (end_ns > span->start_ns)
            import_allocated(importer, ARRAY_PUSH(&nest->ends, end_ns));
    }
}

static void name_styles(struct importer *importer)
{
    static const char *const styles[SPAN_FORM_COUNT] = {
        [SPAN_NESTED] = "push",     [SPAN_FREE] = "start", [SPAN_MARK] = "mark",
        [SPAN_SUMMARY] = "summary", [SPAN_BEGIN] = "push", [SPAN_FREE_BEGIN] = "start",
    };

    for (int form = 0; form < SPAN_FORM_COUNT; form++)
        importer->spans->styles[form] = import_word(importer, styles[form]);
}

static void add_sorted_span(struct importer *importer, struct span span, span_filter *filter,
                            void *context)
{
    int64_t duration_ns = span.duration_ns;

    span.duration_ns = duration_ns == ENDLESS ? VALUE_NULL : duration_ns;
    if (filter && filter(context, &span))
        return;
    span.duration_ns = duration_ns;
    if (span.form >= SPAN_FREE_BEGIN)
        pair_by_id(importer, &span);
    else if (span.form == SPAN_FREE || span.form == SPAN_SUMMARY)
        add_range(importer, &span, 0);
    else
        place_in_nest(importer, &span);
}

void import_finish_sorter(struct importer *importer, struct sorter *sorter)
{
    struct error err;

    if (!sorter_finish(sorter, &err)) {
        resources_note(&err);
        import_fail_with(importer, &err);
    }
}

void spans_flush(struct importer *importer, span_filter *filter, void *context)
{
    struct spans *spans = importer->spans;
    const union record *next;

    if (!spans->sorter ||
        !import_allocated(importer, ARRAY_PUSH(&spans->open, (struct open_span){0})))
        return;
    name_styles(importer);
    while (importer_ok(importer) && (next = sorter_next(spans->sorter))) {
        if (next->piece.form == FORM_ARG_PIECE) {
            buffer_add(&spans->args, next->piece.bytes, next->piece.size);
        } else {
            add_sorted_span(importer, next->span, filter, context);
            spans->args.size = 0;
        }
    }
    for (size_t entry = 1; entry < spans->open.count; entry++) {
        struct open_span *unended = &spans->open.items[entry];

        if (unended->span.thread) {
            unended->span.arg_set = merge_args(importer, &unended->args, &(struct buffer){0});
            add_range(importer, &unended->span, unended->depth);
        }
    }
    forget_open_spans(spans);
    import_finish_sorter(importer, spans->sorter);
    spans->sorter = NULL;
}

void import_offer_iteration(struct importer *importer, uint32_t process, int64_t number,
                            int64_t start_ns, int64_t duration_ns)
{
    struct candidate candidate = {process, {number, INT_MAX}, start_ns, duration_ns};

    import_allocated(importer, ARRAY_PUSH(&importer->spans->candidates, candidate));
}

bool import_has_iterations(const struct importer *importer)
{
    return importer->row_counts[TABLE_ITERATIONS] > 0 || importer->spans->candidates.count > 0;
}

/* Sorts by process, then by falling `mark.strength`, then by time. */
static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    int order = COMPARE(a->process, b->process);

    order = order ? order : COMPARE(b->mark.strength, a->mark.strength);
    order = order ? order : COMPARE(a->start_ns, b->start_ns);
    return order ? order : COMPARE(b->duration_ns, a->duration_ns);
}

/* Whether two candidates are the same iteration, marked by different threads. */
static bool repeats(const struct candidate *candidate, const struct candidate *earlier)
{
    return earlier && candidate->mark.number >= 0 &&
           candidate->mark.number == earlier->mark.number &&
           candidate->start_ns < value_add(earlier->start_ns, MAX(earlier->duration_ns, 0));
}

void spans_finish(struct importer *importer)
{
    struct spans *spans = importer->spans;
    struct iteration_counter counter = {0};
    const struct candidate *earlier = NULL;

    spans_flush(importer, NULL, NULL);
    if (importer->row_counts[TABLE_ITERATIONS] > 0)
        return;
    ARRAY_SORT(&spans->candidates, compare_candidates);
    for (size_t i = 0; i < spans->candidates.count; i++) {
        const struct candidate *candidate = &spans->candidates.items[i];

        if (earlier && earlier->process != candidate->process) {
            counter = (struct iteration_counter){0};
            earlier = NULL;
        }

        int64_t number = iteration_begin(&counter, candidate->mark);

        if (iteration_counts(&counter, candidate->mark.strength) && !repeats(candidate, earlier)) {
            import_iteration(importer, candidate->process, VALUE_NULL, VALUE_NULL, number,
                             candidate->start_ns, candidate->duration_ns);
            earlier = candidate;
        }
    }
    spans->candidates.count = 0;
}
