/* Parses the JSON document in pieces. A piece that runs past the input's window is parsed again. */
#include "base/text.h"
#include "import/chrome/dialects.h"
#include "import/core/format.h"

/* The first key of rocprofv3's JSON, which is no Chrome trace. */
#define ROCPROFV3_KEY "\"rocprofiler-sdk-tool\""

/* Our own export has the key "kymoprof" within this many bytes of its start. */
enum { EXPORT_MARK_BYTES = 100 };

enum piece {
    PIECE_OPENING,
    PIECE_KEY,
    PIECE_VALUE,
    PIECE_EVENT,
};

struct document {
    struct trace trace;
    struct input *input;
    struct json json;
    /* The results of parsing the last piece. */
    bool has_more;
    char bracket;
    struct slice key;
    struct json_value value;

    bool has_events;
};

static enum match match(struct slice head)
{
    struct slice text = slice_trim(head), inner = slice_trim(slice_from(text, 1));
    bool is_object =
        slice_starts_with(text, "{") && (slice_starts_with(inner, "\"") || inner.size <= 1);
    bool is_array = slice_starts_with(text, "[") &&
                    (slice_starts_with(inner, "{") || slice_is(inner, "]") || !inner.size);

    if (is_object && slice_starts_with(inner, ROCPROFV3_KEY))
        return MATCH_NONE;
    if (is_object
            ? slice_contains(text, "\"traceEvents\"") || slice_contains(text, "\"stackFrames\"")
            : is_array && slice_contains(text, "\"ph\""))
        return slice_contains(slice_before(head, EXPORT_MARK_BYTES), "{\"kymoprof\":")
                   ? MATCH_OWN_EXPORT
                   : MATCH_CERTAIN;
    return is_object || is_array ? MATCH_POSSIBLE : MATCH_NONE;
}

static inline void parse(struct document *document, enum piece piece)
{
    struct json *json = &document->json;

    if (piece == PIECE_EVENT) {
        document->has_more = json_next(json, ']') && event_parse(&document->trace.event, json);
    } else if (piece == PIECE_KEY) {
        document->has_more = json_next_key(json, &document->key);
    } else if (piece == PIECE_VALUE) {
        /* A number that ends at the window's end may be cut off, so require a byte after it. */
        if (json_value(json, &document->value) && !json_peek(json))
            json_fail(json, "expected , or }");
    } else {
        document->bracket = json_peek(json) == '{' && !document->has_events ? '{' : '[';
        json_open(json, document->bracket);
    }
}

static bool is_rest_zeros(struct input *input, const char *place)
{
    const char *end = input->rest.bytes + input->rest.size;

    while (place < end && !*place)
        place++;
    return place == end;
}

/* Returns false on a failure, and if the file ends before the piece does. */
static inline bool read_piece(struct document *document, enum piece piece)
{
    struct input *input = document->input;
    bool just_opened = document->json.just_opened;

    do {
        document->json = (struct json){input->rest.bytes, .just_opened = just_opened};
        parse(document, piece);
        if (!document->json.problem) {
            input_move_to(input, document->json.next);
            return true;
        }
        /* If only NULs follow, as a crash can leave, the file is truncated and not malformed. */
        if (!is_rest_zeros(input, document->json.next))
            return input_fail(input, document->json.next, "malformed JSON: %s",
                              document->json.problem);
    } while (!input->at_end && input_more(input));
    import_cut(document->trace.importer);
    return false;
}

static bool read_events(struct document *document)
{
    while (read_piece(document, PIECE_EVENT) && importer_ok(document->trace.importer)) {
        const char *problem, *place;

        if (!document->has_more)
            return true;
        if ((place = trace_add_event(&document->trace, &problem)))
            return input_fail(document->input, place, "%s", problem);
    }
    return false;
}

static void use_member(struct trace *trace, struct slice key, struct json_value value)
{
    int64_t since_1970_us = json_integer(value, 0);

    for (size_t i = 0; i < COUNT_OF(dialects); i++) {
        if (dialects[i]->take_member && dialects[i]->take_member(trace, key, value))
            return;
    }
    if (slice_is(key, "beginningOfTime")) {
        if (since_1970_us > 0 && since_1970_us < MAX_IMPORTED_NS / 1000)
            trace->importer->epoch_ns = since_1970_us * 1000;
    } else if (slice_is(key, "systemTraceEvents") || slice_is(key, "powerTraceAsString")) {
        import_skip(trace->importer, "embedded system traces", value.text.size > 0);
    } else if (!slice_is(key, "displayTimeUnit")) {
        import_omit_named(trace->importer, "further members of the file", key);
    }
}

static bool read_members(struct document *document)
{
    char key[32];

    while (read_piece(document, PIECE_KEY)) {
        if (!document->has_more)
            return true;

        /* Copies the key, as reading the value may move the window. */
        struct slice name = {key, MIN(document->key.size, sizeof key)};

        memcpy(key, document->key.bytes, name.size);
        if (slice_is(name, "traceEvents")) {
            document->has_events = true;
            if (!read_piece(document, PIECE_OPENING) || !read_events(document))
                return false;
        } else if (read_piece(document, PIECE_VALUE)) {
            use_member(&document->trace, name, document->value);
        } else {
            return false;
        }
    }
    return false;
}

static void check_end(struct input *input)
{
    do {
        struct json json = {input->rest.bytes};

        json_peek(&json);
        if (!is_rest_zeros(input, json.next))
            input_fail(input, json.next, "malformed JSON: there is more after the trace's end");
        input_move_to(input, input->rest.bytes + input->rest.size);
    } while (!input->at_end && input_more(input));
}

static void read(struct importer *importer, struct input *input)
{
    struct document document = {.trace.importer = importer, .input = input};
    int64_t earlier_count = importer->record_count;
    bool shows_phases = slice_contains(input->rest, "\"ph\"");

    if (read_piece(&document, PIECE_OPENING)) {
        bool is_array = document.bracket == '[';

        if (is_array ? read_events(&document) : read_members(&document))
            check_end(input);
        document.has_events |=
            is_array && (shows_phases || importer->record_count == earlier_count);
    }
    trace_end(&document.trace);
    if (input->failed)
        return;
    if (importer->coverage.defect.size > 0 && importer->record_count == 0)
        import_fail(importer, "%s is truncated before its first event; copy it again", input->path);
    else if (!document.has_events)
        import_fail(importer,
                    "%s is JSON, but not a kymoprof report or a Chrome trace: it has no "
                    "traceEvents; name the trace itself",
                    input->path);
}

/* JAX writes its trace twice: as HOST.trace.json.gz and as perfetto_trace.json.gz. */
static bool is_second_jax_trace(const char *path, const struct path_list *entries)
{
    if (strcmp(text_base_name(path), "perfetto_trace.json.gz") != 0)
        return false;
    for (size_t i = 0; i < entries->paths.count; i++) {
        if (text_ends_with(entries->paths.items[i], ".trace.json.gz"))
            return true;
    }
    return false;
}

/* Gives advice on files that we can't read, from tools that can also write Chrome traces. */
static bool explain(const char *path, struct slice head, struct error *err)
{
    if (slice_contains(slice_before(head, 100), ROCPROFV3_KEY) ||
        (slice_contains(head, "Correlation_Id") && slice_contains(head, "Start_Timestamp")) ||
        (slice_contains(head, "KernelName") && slice_contains(head, "gpu-id")))
        return advise("is output of rocprof in a format that kymoprof does not read; name the "
                      "results.json of `rocprof --hip-trace`, or a PyTorch trace",
                      path, err);
    if (slice_starts_with(head, "\n") && memchr(head.bytes, 0, head.size) &&
        (slice_contains(head, "/host:") || slice_contains(head, "/device:")))
        return advise("is an XPlane file of TensorFlow or JAX, which kymoprof does not read; name "
                      "the .trace.json.gz of the same run",
                      path, err);
    if (slice_starts_with(head, "\x80") && head.size > 1 && head.bytes[1] >= 2 &&
        head.bytes[1] <= 5)
        return advise("is a Python pickle, which kymoprof does not read; for PyTorch's memory, "
                      "name a trace that was recorded with profile_memory=True",
                      path, err);
    return slice_contains(head, "\"traceEvents\"") &&
           advise("has other text before its JSON; remove that", path, err);
}

const struct import_format chrome_format = {
    .name = "Chrome trace",
    .record_noun = "event",
    .tool = "Chrome trace JSON",
    .help = "PyTorch, TensorFlow, JAX, rocprof, clang, browsers",
    .match = match,
    .read = read,
    .is_duplicate = is_second_jax_trace,
    .explain = explain,
};
