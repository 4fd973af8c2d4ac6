/* pprof's protocol buffer. It is read whole, as its tables usually follow its samples. */
#include <inttypes.h>
#include <stdio.h>

#include "base/pprof.h"
#include "base/protobuf.h"
#include "import/core/format.h"
#include "import/core/frames.h"

enum { MAX_VALUE_TYPES = 64 };

struct value_type {
    uint32_t kind, unit;
    int64_t ns_per_unit; /* 0 unless the values are times */
    bool is_count;       /* the values are counts of samples */
};

struct pprof_file {
    struct importer *importer;
    struct input *input;
    ARRAY(struct slice) strings;
    GROUPS(struct slice) messages; /* the profile's submessages, by field number and their own id */
    /* Maps a location to its first index in `frames` + 1. Its last frame is the non-inlined one. */
    struct map frames_by_location;
    ARRAY(struct imported_frame) frames;
    struct value_type types[MAX_VALUE_TYPES];
    size_t type_count;
    uint32_t thread;
};

static bool is_message_field(uint32_t number)
{
    return number <= PPROF_STRING || number == PPROF_PERIOD_TYPE;
}

static enum match match(struct slice head)
{
    struct cursor fields = protobuf_over(head);
    struct protobuf_field field;
    uint32_t seen = 0;

    while (protobuf_next(&fields, &field)) {
        if (field.number > PPROF_LAST_FIELD ||
            (is_message_field(field.number) && field.type != WIRE_BYTES))
            break;
        if (field.number == PPROF_SAMPLE_TYPE &&
            (field.bytes.size > 12 || !protobuf_find(field.bytes, PPROF_TYPE_NAME).value))
            return MATCH_NONE;
        seen |= 1u << field.number;
    }
    if (!(seen & 1u << PPROF_SAMPLE_TYPE))
        return (seen & 1u << PPROF_SAMPLE) && fields.remaining == 0 && head.size >= INPUT_HEAD_BYTES
                   ? MATCH_POSSIBLE
                   : MATCH_NONE;
    return seen & (seen - 1) ? MATCH_CERTAIN : MATCH_NONE;
}

static struct slice string_at(const struct pprof_file *profile, struct slice message,
                              uint32_t number)
{
    uint64_t index = protobuf_find(message, number).value;

    return index < profile->strings.count ? profile->strings.items[index] : slice_of("");
}

static struct slice message_with(const struct pprof_file *profile, uint32_t field, uint64_t id)
{
    const struct slice *message = GROUP_FIND(&profile->messages, field, id);

    return message && import_count_work(profile->importer, message->size) ? *message : slice_of("");
}

static bool is_well_formed(struct slice message)
{
    struct cursor fields = protobuf_over(message);
    struct protobuf_field field;

    while (protobuf_next(&fields, &field))
        continue;
    return !fields.failed;
}

static void index_tables(struct pprof_file *profile)
{
    struct importer *importer = profile->importer;
    struct cursor fields = protobuf_over(profile->input->rest);
    const char *place = profile->input->rest.bytes;
    struct protobuf_field field;

    for (; !importer->failed && protobuf_next(&fields, &field); place = (const char *)fields.next) {
        if (is_message_field(field.number) &&
            (field.type != WIRE_BYTES ||
             (field.number != PPROF_STRING && !is_well_formed(field.bytes)))) {
            input_fail_binary(profile->input, place, "malformed pprof message");
            return;
        }
        if (field.number == PPROF_STRING)
            import_allocated(importer, ARRAY_PUSH(&profile->strings, field.bytes));
        else if (field.number >= PPROF_MAPPING && field.number <= PPROF_FUNCTION)
            import_allocated(importer, GROUP_OF(&profile->messages, field.number,
                                                protobuf_find(field.bytes, PPROF_ID).value,
                                                field.bytes) != NULL);
        else if (field.number == PPROF_TIME_NS)
            importer->epoch_ns = (int64_t)field.value;
        else if (field.number == PPROF_DURATION_NS && field.value < MAX_IMPORTED_NS)
            importer->last_ns = (int64_t)field.value;
    }
    if (fields.failed && (fields.remaining > 0 || (uint8_t)*place >> 3 > PPROF_LAST_FIELD))
        input_fail_binary(profile->input, place, "malformed pprof message");
    else if (fields.failed || profile->strings.count == 0)
        import_cut(importer);
}

static void add_type(struct pprof_file *profile, struct slice message)
{
    static const struct {
        const char *unit;
        int64_t ns;
    } times[] = {{"nanoseconds", 1},
                 {"microseconds", 1000},
                 {"milliseconds", 1000000},
                 {"seconds", 1000000000}};
    struct slice name = string_at(profile, message, PPROF_TYPE_NAME),
                 unit = string_at(profile, message, PPROF_TYPE_UNIT);
    char unnamed[32];

    if (profile->type_count == MAX_VALUE_TYPES) {
        import_skip(profile->importer, "kinds of value after the first 64", 1);
        return;
    }

    struct value_type *type = &profile->types[profile->type_count++];

    snprintf(unnamed, sizeof unnamed, "value %zu", profile->type_count);
    type->is_count =
        slice_is(name, "samples") || slice_ends_with(name, "_samples") || slice_is(name, "sample");
    type->kind = import_name(profile->importer, name.size ? name : slice_of(unnamed));
    type->unit = import_name(profile->importer, type->is_count ? slice_of(UNIT_SAMPLES) : unit);
    for (size_t i = 0; i < COUNT_OF(times); i++)
        type->ns_per_unit = slice_is(unit, times[i].unit) ? times[i].ns : type->ns_per_unit;
}

static void define_frames(struct pprof_file *profile, struct slice location)
{
    struct importer *importer = profile->importer;
    struct slice mapping =
        message_with(profile, PPROF_MAPPING, protobuf_find(location, PPROF_LOCATION_MAPPING).value);
    struct slice module = string_at(profile, mapping, PPROF_MAPPING_FILE);
    size_t first = profile->frames.count;
    struct protobuf_field field;
    char address[32];

    for (struct cursor fields = protobuf_over(location); protobuf_next(&fields, &field);) {
        if (field.number != PPROF_LOCATION_LINE)
            continue;

        struct slice function = message_with(profile, PPROF_FUNCTION,
                                             protobuf_find(field.bytes, PPROF_LINE_FUNCTION).value);
        struct slice name = string_at(profile, function, PPROF_FUNCTION_NAME);
        struct imported_frame frame = import_frame_named(
            importer, name.size ? name : string_at(profile, function, PPROF_FUNCTION_SYSTEM_NAME),
            module);

        frame.file = import_name(importer, string_at(profile, function, PPROF_FUNCTION_FILE));
        frame.line = (uint32_t)(protobuf_find(field.bytes, PPROF_LINE_NUMBER).value & INT32_MAX);
        frame.inlined = true;
        import_allocated(importer, ARRAY_PUSH(&profile->frames, frame));
    }
    if (profile->frames.count == first) {
        snprintf(address, sizeof address, "0x%" PRIx64,
                 protobuf_find(location, PPROF_LOCATION_ADDRESS).value);

        struct imported_frame frame =
            import_frame_named(importer, slice_of(location.size ? address : ""), module);

        import_allocated(importer, ARRAY_PUSH(&profile->frames, frame));
    }
    if (profile->frames.count > first)
        profile->frames.items[profile->frames.count - 1].inlined = false;
}

static void add_location(struct pprof_file *profile, uint64_t id)
{
    size_t number = map_get(&profile->frames_by_location, id, 0);

    if (!number) {
        number = profile->frames.count + 1;
        import_skip(profile->importer, "locations that are used but not defined",
                    !GROUP_FIND(&profile->messages, PPROF_LOCATION, id));
        define_frames(profile, message_with(profile, PPROF_LOCATION, id));
        import_allocated(profile->importer, map_put(&profile->frames_by_location, id, 0, number));
    }
    for (size_t i = number - 1; i < profile->frames.count && !profile->importer->failed; i++) {
        import_add_frame(profile->importer, profile->frames.items[i]);
        if (!profile->frames.items[i].inlined)
            break;
    }
}

/* Adds a row for each value of a sample. A count followed by a time makes a single row. */
static void add_rows(struct pprof_file *profile, uint32_t stack, const int64_t *values)
{
    struct importer *importer = profile->importer;

    for (size_t i = 0; i < profile->type_count; i++) {
        const struct value_type *type = &profile->types[i];
        bool is_pair = type->is_count && i + 1 < profile->type_count && type[1].ns_per_unit;
        const struct value_type *timed = type + is_pair;
        int64_t *row = import_sample_row(
            importer, profile->thread, VALUE_NULL,
            type->is_count && profile->type_count == 1 ? import_word(importer, "cpu") : timed->kind,
            stack);
        bool is_zero = values[i] == 0 && values[i + is_pair] == 0;

        if (!type->ns_per_unit) {
            row[SAMPLE_WEIGHT] = values[i];
            row[SAMPLE_UNIT] = type->unit;
        }
        i += is_pair;
        if (timed->ns_per_unit)
            row[SAMPLE_WEIGHT_NS] = (int64_t)((uint64_t)values[i] * (uint64_t)timed->ns_per_unit);
        if (!is_zero)
            import_add_row(importer);
    }
}

static void add_sample(struct pprof_file *profile, struct slice sample)
{
    int64_t values[MAX_VALUE_TYPES] = {0};
    size_t value_count = 0;
    bool is_malformed = false;
    struct protobuf_field field;

    for (struct cursor fields = protobuf_over(sample); protobuf_next(&fields, &field);) {
        /* Whether or not the repeated field is packed, its bytes are a run of varints. */
        struct cursor numbers = protobuf_over(field.bytes);

        while (field.number == PPROF_SAMPLE_LOCATIONS && numbers.remaining > 0)
            add_location(profile, cursor_varint(&numbers));
        while (field.number == PPROF_SAMPLE_VALUES && numbers.remaining > 0 &&
               value_count < MAX_VALUE_TYPES)
            values[value_count++] = (int64_t)cursor_varint(&numbers);
        import_omit(profile->importer, "labels", field.number == PPROF_SAMPLE_LABEL);
        is_malformed |= numbers.failed;
    }
    if (is_malformed ||
        (value_count != profile->type_count && profile->importer->coverage.defect.size == 0))
        input_fail_binary(profile->input, sample.bytes,
                          "a pprof sample lacks a value for each type");
    add_rows(profile, import_take_stack(profile->importer), values);
    profile->importer->record_count++;
}

static void for_each(struct pprof_file *profile, uint32_t number,
                     void (*use)(struct pprof_file *, struct slice))
{
    struct protobuf_field field;

    for (struct cursor fields = protobuf_over(profile->input->rest);
         !profile->input->failed && importer_ok(profile->importer) &&
         protobuf_next(&fields, &field);) {
        if (field.number == number)
            use(profile, field.bytes);
    }
}

static void read(struct importer *importer, struct input *input)
{
    struct pprof_file profile = {.importer = importer, .input = input};

    if (!input_read_all(input))
        return;
    profile.thread = import_thread(importer, import_unknown_process(importer), VALUE_NULL);
    importer->keeps_origin = true;
    index_tables(&profile);
    for_each(&profile, PPROF_SAMPLE_TYPE, add_type);
    for_each(&profile, PPROF_SAMPLE, add_sample);
    free(profile.strings.items);
    free(profile.frames.items);
    GROUPS_FREE(&profile.messages);
    map_free(&profile.frames_by_location);
}

const struct import_format pprof_format = {
    .name = "pprof",
    .record_noun = "record",
    .tool = "pprof",
    .help = "its protocol buffer",
    .match = match,
    .read = read,
};
