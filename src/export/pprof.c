/* pprof's gzipped protocol buffer, with a sample for each stack and a column for each kind. */
#define ZLIB_CONST
#include <zlib.h>

#include "base/interner.h"
#include "base/map.h"
#include "base/pprof.h"
#include "base/protobuf.h"
#include "export/export.h"

enum {
    COMPRESS_BYTES = 64 << 10,
    GZIP_WINDOW_BITS = 16 + MAX_WBITS,
    MAX_KINDS = 32,
    MAX_INLINED = 256,
};

struct pprof {
    const struct export_request *request;
    struct report *report;
    z_stream gzip;
    struct buffer out;
    struct interner strings, locations;
    struct map functions, mappings;
    ARRAY(uint32_t) path;
    size_t column_count;
    bool failed;
};

static void compress_pending(struct pprof *pprof, bool is_last)
{
    unsigned char packed[COMPRESS_BYTES];

    if (pprof->out.failed || (pprof->out.size < COMPRESS_BYTES && !is_last))
        return;
    pprof->gzip.next_in = (const Bytef *)pprof->out.bytes;
    pprof->gzip.avail_in = (uInt)pprof->out.size;
    do {
        pprof->gzip.next_out = packed;
        pprof->gzip.avail_out = sizeof packed;
        deflate(&pprof->gzip, is_last ? Z_FINISH : Z_NO_FLUSH);
        fwrite(packed, 1, sizeof packed - pprof->gzip.avail_out, pprof->request->out);
    } while (pprof->gzip.avail_out == 0);
    pprof->out.size = 0;
}

/* The *_of functions may write to `out`, so don't call them while a protobuf message is open. */
static int64_t string_of(struct pprof *pprof, const char *text)
{
    size_t known = pprof->strings.entries.count;
    uint32_t id = interner_add(&pprof->strings, text ? text : "", text ? strlen(text) : 0);

    pprof->failed |= !id;
    if (id > known)
        protobuf_add_text(&pprof->out, PPROF_STRING, text ? text : "");
    return (int64_t)id - 1;
}

static int64_t function_of(struct pprof *pprof, const struct frame *frame)
{
    int64_t id = (int64_t)map_get(&pprof->functions, frame->function, frame->file);

    if (id)
        return id;
    id = (int64_t)pprof->functions.count + 1;
    pprof->failed |= !map_put(&pprof->functions, frame->function, frame->file, (uint64_t)id);

    int64_t name =
        string_of(pprof, frame->function ? report_text(pprof->report, frame->function) : NO_STACK);
    int64_t file = string_of(pprof, report_text(pprof->report, frame->file));
    size_t function = protobuf_open(&pprof->out, PPROF_FUNCTION);

    protobuf_add_integer(&pprof->out, PPROF_ID, id);
    protobuf_add_integer(&pprof->out, PPROF_FUNCTION_NAME, name);
    protobuf_add_integer(&pprof->out, PPROF_FUNCTION_FILE, file);
    protobuf_close(&pprof->out, function);
    return id;
}

/* Each mapping claims to have all its symbols, so that pprof does not look for the binary. */
static int64_t mapping_of(struct pprof *pprof, uint32_t module)
{
    int64_t id = (int64_t)map_get(&pprof->mappings, module, 0);

    if (id)
        return id;
    id = (int64_t)pprof->mappings.count + 1;
    pprof->failed |= !map_put(&pprof->mappings, module, 0, (uint64_t)id);

    int64_t file = string_of(pprof, report_text(pprof->report, module));
    size_t mapping = protobuf_open(&pprof->out, PPROF_MAPPING);

    protobuf_add_integer(&pprof->out, PPROF_ID, id);
    protobuf_add_integer(&pprof->out, PPROF_MAPPING_FILE, file);
    for (uint32_t field = PPROF_MAPPING_HAS_FUNCTIONS; field <= PPROF_MAPPING_HAS_INLINES; field++)
        protobuf_add_integer(&pprof->out, field, true);
    protobuf_close(&pprof->out, mapping);
    return id;
}

/* Makes one location of a frame and the frames that it is inlined into. Moves `node` past them. */
static uint32_t take_location(struct pprof *pprof, uint32_t *node)
{
    struct frame frames[MAX_INLINED];
    int64_t functions[MAX_INLINED];
    size_t count = 0, known = pprof->locations.entries.count;

    do {
        frames[count] = *report_stack_frame(pprof->report, *node);
        *node = report_stack_parent(pprof->report, *node);
    } while (frames[count++].inlined && *node && count < MAX_INLINED);

    uint32_t id = interner_add(&pprof->locations, frames, count * sizeof *frames);

    pprof->failed |= !id;
    if (id <= known)
        return id;
    for (size_t i = 0; i < count; i++)
        functions[i] = function_of(pprof, &frames[i]);

    int64_t mapping = mapping_of(pprof, frames[count - 1].module);
    size_t location = protobuf_open(&pprof->out, PPROF_LOCATION);

    protobuf_add_integer(&pprof->out, PPROF_ID, id);
    protobuf_add_integer(&pprof->out, PPROF_LOCATION_MAPPING, mapping);
    for (size_t i = 0; i < count; i++) {
        size_t line = protobuf_open(&pprof->out, PPROF_LOCATION_LINE);

        protobuf_add_integer(&pprof->out, PPROF_LINE_FUNCTION, functions[i]);
        protobuf_add_integer(&pprof->out, PPROF_LINE_NUMBER, frames[i].line);
        protobuf_close(&pprof->out, line);
    }
    protobuf_close(&pprof->out, location);
    return id;
}

/* Whether pprof gets a column with this kind's sample counts, apart from any column of weights. */
static bool has_count_column(const struct sample_kind *kind, bool is_first)
{
    return kind->measure == MEASURE_SAMPLES ||
           (kind->counts_samples && (is_first || kind->measure == MEASURE_TIME));
}

static void add_sample(struct pprof *pprof, const struct profile *profile, uint32_t stack,
                       size_t first_column)
{
    const struct stack_weight *weight = &profile->by_stack[stack];
    bool has_count = has_count_column(&profile->kind, first_column == 0);
    size_t amount_column = first_column + (has_count && profile->kind.measure != MEASURE_SAMPLES);

    pprof->path.count = 0;
    do {
        uint32_t location = take_location(pprof, &stack);

        pprof->failed |= !ARRAY_PUSH(&pprof->path, location);
    } while (stack);

    size_t sample = protobuf_open(&pprof->out, PPROF_SAMPLE),
           list = protobuf_open(&pprof->out, PPROF_SAMPLE_LOCATIONS);

    for (size_t i = 0; i < pprof->path.count; i++)
        buffer_add_varint(&pprof->out, pprof->path.items[i]);
    protobuf_close(&pprof->out, list);
    list = protobuf_open(&pprof->out, PPROF_SAMPLE_VALUES);
    for (size_t column = 0; column < pprof->column_count; column++)
        buffer_add_varint(&pprof->out, (uint64_t)(column == amount_column  ? weight->amount
                                                  : column == first_column ? weight->samples
                                                                           : 0));
    protobuf_close(&pprof->out, list);
    protobuf_close(&pprof->out, sample);
    compress_pending(pprof, false);
}

/* Returns the index of the column's name in the string table. */
static int64_t add_column(struct pprof *pprof, const char *name, const char *unit)
{
    int64_t name_string = string_of(pprof, name), unit_string = string_of(pprof, unit);
    size_t type = protobuf_open(&pprof->out, PPROF_SAMPLE_TYPE);

    protobuf_add_integer(&pprof->out, PPROF_TYPE_NAME, name_string);
    protobuf_add_integer(&pprof->out, PPROF_TYPE_UNIT, unit_string);
    protobuf_close(&pprof->out, type);
    pprof->column_count++;
    return name_string;
}

static int64_t add_columns(struct pprof *pprof, const struct sample_kind *kind)
{
    const char *name = kind->name ? report_text(pprof->report, kind->name) : "value";
    bool is_first = pprof->column_count == 0;

    if (kind->measure == MEASURE_SAMPLES)
        return add_column(pprof, strcmp(name, "cpu") == 0 ? "samples" : name, "count");
    if (has_count_column(kind, is_first)) {
        struct buffer counted = {0};

        buffer_printf(&counted, "%s%ssamples", is_first ? "" : name, is_first ? "" : "_");
        add_column(pprof, buffer_text(&counted), "count");
        report_free_text(pprof->report, &counted);
    }
    return add_column(pprof, name,
                      kind->measure == MEASURE_TIME ? "nanoseconds"
                                                    : report_text(pprof->report, kind->unit));
}

static void add_stacks(struct pprof *pprof, const struct profile *profile, size_t first_column)
{
    for (uint32_t stack = 0; stack <= profile->stack_count && !pprof->failed; stack++) {
        if (!stack_weight_is_empty(&profile->by_stack[stack]))
            add_sample(pprof, profile, stack, first_column);
    }
}

static void add_times(struct pprof *pprof)
{
    const struct report_source *first = report_source(pprof->report, 0);
    const struct filter *filter = &pprof->request->filter;
    int64_t start_ns = MAX(filter->from_ns, 0), end_ns = 0;

    for (size_t source = 0; source < report_source_count(pprof->report); source++)
        end_ns = MAX(end_ns, MIN(report_source(pprof->report, source)->end_ns, filter->to_ns));
    if (first->collected_at_ns != VALUE_NULL)
        protobuf_add_integer(
            &pprof->out, PPROF_TIME_NS,
            value_add(value_subtract(first->collected_at_ns, first->start_ns), start_ns));
    protobuf_add_integer(&pprof->out, PPROF_DURATION_NS, MAX(end_ns - start_ns, 0));
}

/* Writes the chosen kind as pprof's default column. Without --kind, the other kinds follow. */
static bool add_kinds(struct pprof *pprof, const struct profile *chosen, struct error *err)
{
    struct filter filter = pprof->request->filter;
    size_t count = filter.kind ? 0 : MIN(chosen->kinds.count, MAX_KINDS),
           first_columns[MAX_KINDS] = {0};
    bool ok = true;

    string_of(pprof, "");
    protobuf_add_integer(&pprof->out, PPROF_DEFAULT_SAMPLE_TYPE, add_columns(pprof, &chosen->kind));
    for (size_t i = 0; i < count; i++) {
        const struct sample_kind *kind = &chosen->kinds.items[i];

        if (kind->name && kind->name != chosen->kind.name) {
            first_columns[i] = pprof->column_count;
            add_columns(pprof, kind);
        }
    }
    if (count > 0 && count < chosen->kinds.count)
        report_warn(pprof->report,
                    "only the first %d kinds of samples are written; --kind chooses one",
                    MAX_KINDS);
    add_times(pprof);
    add_stacks(pprof, chosen, 0);
    for (size_t i = 0; ok && i < count; i++) {
        struct profile other;

        if (first_columns[i] == 0)
            continue;
        filter.kind = report_text(pprof->report, chosen->kinds.items[i].name);
        if ((ok = profile_load(&other, pprof->report, &filter, err)))
            add_stacks(pprof, &other, first_columns[i]);
        profile_free(&other);
    }
    return ok;
}

bool export_pprof(const struct export_request *request, struct error *err)
{
    struct pprof pprof = {request, request->report};
    struct profile profile;
    bool ok = export_load_profile(request, &profile, "pprof", err) &&
              (deflateInit2(&pprof.gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
                            MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK ||
               error_no_memory(err)) &&
              add_kinds(&pprof, &profile, err) &&
              ((!pprof.failed && !pprof.out.failed) || error_no_memory(err));

    if (ok)
        compress_pending(&pprof, true);
    deflateEnd(&pprof.gzip);
    profile_free(&profile);
    buffer_free(&pprof.out);
    interner_free(&pprof.strings);
    interner_free(&pprof.locations);
    map_free(&pprof.functions);
    map_free(&pprof.mappings);
    free(pprof.path.items);
    return ok;
}
