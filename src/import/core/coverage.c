#include "import/core/coverage.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/secrets/redaction.h"
#include "base/text.h"
#include "import/core/importer.h"
#include "report/format/losses.h"

enum { MAX_TALLIES = 64, MAX_EXAMPLES = 12 };

static void add_to_tally(struct importer *importer, const char *what, int64_t count,
                         enum tally_kind kind)
{
    struct import_coverage *coverage = &importer->coverage;

    if (count <= 0)
        return;
    for (size_t i = 0; i < coverage->tallies.count; i++) {
        struct tally *tally = &coverage->tallies.items[i];

        if (strcmp(tally->what, what) == 0 || i == MAX_TALLIES) {
            tally->count = value_add(tally->count, count);
            tally->kind = MAX(tally->kind, kind);
            return;
        }
    }
    if (coverage->tallies.count == MAX_TALLIES)
        what = "others";

    struct tally added = {arena_copy(&coverage->arena, what, strlen(what)), count, kind};

    import_allocated(importer, added.what && ARRAY_PUSH(&coverage->tallies, added));
}

void import_skip(struct importer *importer, const char *what, int64_t count)
{
    add_to_tally(importer, what, count, TALLY_SKIPPED);
}

void import_skip_loss(struct importer *importer, const char *what, int64_t count)
{
    add_to_tally(importer, what, count, TALLY_LOST);
}

void import_omit(struct importer *importer, const char *what, int64_t count)
{
    add_to_tally(importer, what, count, TALLY_OMITTED);
}

bool import_name_example(struct importer *importer, const char *what, struct slice name)
{
    for (size_t i = 0; i < importer->coverage.tallies.count; i++) {
        struct tally *tally = &importer->coverage.tallies.items[i];
        char line[128];

        if (strcmp(tally->what, what) != 0)
            continue;
        if (tally->name_count > MAX_EXAMPLES)
            return false;
        name = slice_take_until(&name, '\n');
        snprintf(line, sizeof line, "\n%.*s\n", SLICE_SHOWN(name));
        if (name.size > 0 && !strstr(buffer_text(&tally->names), line) &&
            ++tally->name_count <= MAX_EXAMPLES)
            buffer_add_text(&tally->names, line);
        return import_allocated(importer, !tally->names.failed) &&
               tally->name_count <= MAX_EXAMPLES;
    }
    return false;
}

void import_skip_named(struct importer *importer, const char *what, struct slice name)
{
    import_skip(importer, what, 1);
    import_name_example(importer, what, name);
}

void import_omit_named(struct importer *importer, const char *what, struct slice name)
{
    import_omit(importer, what, 1);
    import_name_example(importer, what, name);
}

void import_remark(struct importer *importer, const char *format, ...)
{
    struct buffer *remarks = &importer->coverage.remarks;
    struct buffer redacted = {0};
    char sentence[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    if (remarks->size >= 4 * sizeof sentence)
        return;
    /* The sentence may quote another tool's message, which may hold a command line. */
    redaction_add_message(&redacted, slice_of(sentence));
    if (import_allocated(importer, !redacted.failed) &&
        !strstr(buffer_text(remarks), buffer_text(&redacted)))
        buffer_printf(remarks, " %s.", buffer_text(&redacted));
    buffer_free(&redacted);
}

void import_defect(struct importer *importer, const char *format, ...)
{
    struct error defect;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(defect.message, sizeof defect.message, format, arguments);
    va_end(arguments);
    if (importer->coverage.defect.size == 0)
        buffer_add_text(&importer->coverage.defect, defect.message);
}

void import_cut(struct importer *importer)
{
    import_defect(importer,
                  "%s is incomplete: it is truncated, or still being written; all that it holds is "
                  "shown",
                  text_base_name(importer->path));
}

void import_keep_faulty(struct importer *importer)
{
    importer->failed = false;
    importer->coverage.defect.size = 0;
    import_defect(importer, "%s", importer->err->message);
}

static void add_examples(struct buffer *out, struct tally *tally)
{
    const char *before = ": ";

    for (struct slice rest = slice_of(buffer_text(&tally->names)); slice_skip(&rest, "\n");
         before = ", ") {
        buffer_add_text(out, before);
        redaction_add_message(out, slice_take_until(&rest, '\n'));
    }
    buffer_add_text(out, tally->name_count > MAX_EXAMPLES ? " and more" : "");
}

static void write_loss(struct importer *importer, struct tally *tally, int64_t coverage_key,
                       size_t place)
{
    static const char *const causes[] = {"omitted", "skipped", "lost"};
    static const enum loss_effect effects[] = {LOSS_MINOR, LOSS_MINOR, LOSS_RECORDING};
    struct buffer wording = {0};

    buffer_printf(&wording, "%s ({|}", tally->what);
    add_examples(&wording, tally);
    buffer_add_text(&wording, ")");

    int64_t row[] = {
        [LOSS_COLLECTOR] = import_word(importer, "import"),
        [LOSS_CAUSE] = import_word(importer, causes[tally->kind]),
        [LOSS_COUNT] = tally->count,
        [LOSS_UNIT] = import_word(importer, tally->what),
        [LOSS_EFFECT] = import_word(importer, loss_effect_name(effects[tally->kind])),
        [LOSS_WORDING] = import_word(importer, buffer_text(&wording)),
        [LOSS_COVERAGE_KEY] = coverage_key,
        [LOSS_PLACE] = (int64_t)place,
    };

    import_allocated(importer, !wording.failed);
    writer_entity(importer->writer, TABLE_LOSSES, writer_new_key(importer->writer), row);
    buffer_free(&wording);
}

/*
 * Writes a row of `losses` for each omitted tally, or for each other tally. Each row stores the
 * offset in `detail` at which its text is to be shown. Returns whether it wrote any.
 */
static bool write_losses(struct importer *importer, struct buffer *detail, int64_t coverage_key,
                         bool are_omitted)
{
    const char *heading = are_omitted ? " Not kept, as repeats or details: " : " Skipped: ";
    bool any = false;

    for (size_t i = 0; i < importer->coverage.tallies.count; i++) {
        struct tally *tally = &importer->coverage.tallies.items[i];

        if ((tally->kind == TALLY_OMITTED) == are_omitted) {
            buffer_add_text(detail, any ? ", " : heading);
            write_loss(importer, tally, coverage_key, detail->size);
            any = true;
        }
    }
    buffer_add_text(detail, any ? "." : "");
    return any;
}

void import_coverage_write(struct importer *importer)
{
    struct import_coverage *coverage = &importer->coverage;
    struct buffer detail = {0};

    buffer_printf(&detail, "%s: %s", importer->origin,
                  coverage->format ? coverage->format : "not readable");
    if (coverage->record_noun)
        buffer_printf(&detail, ", %s %s%s", text_count(importer->record_count).text,
                      coverage->record_noun, importer->record_count == 1 ? "" : "s");
    buffer_add_text(&detail, ".");
    if (coverage->defect.size > 0)
        buffer_printf(&detail, " %s.", buffer_text(&coverage->defect));

    int64_t key = writer_new_key(importer->writer);
    bool is_partial = write_losses(importer, &detail, key, false) || coverage->defect.size;

    write_losses(importer, &detail, key, true);
    buffer_add_text(&detail, buffer_text(&coverage->remarks));

    int64_t row[] = {
        [COVERAGE_PROCESS] = 0,
        [COVERAGE_COLLECTOR] = import_word(importer, "import"),
        [COVERAGE_STATUS] = import_word(importer, !coverage->format ? "unavailable"
                                                  : is_partial      ? "partial"
                                                                    : "collected"),
        [COVERAGE_DETAIL] = import_word(importer, buffer_text(&detail)),
        [COVERAGE_FORM] = FORM_WITHOUT_LOSSES,
    };

    import_allocated(importer,
                     !detail.failed && !coverage->defect.failed && !coverage->remarks.failed);
    writer_entity(importer->writer, TABLE_COVERAGE, key, row);
    buffer_free(&detail);
}

void import_coverage_free(struct import_coverage *coverage)
{
    for (size_t i = 0; i < coverage->tallies.count; i++)
        buffer_free(&coverage->tallies.items[i].names);
    free(coverage->tallies.items);
    arena_free(&coverage->arena);
    buffer_free(&coverage->remarks);
    buffer_free(&coverage->defect);
}
