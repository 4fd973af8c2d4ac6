/* V8's .cpuprofile. A Chrome trace can embed the same JSON, so that importer does the work. */
#include "import/chrome/trace.h"
#include "import/core/format.h"

static enum match match(struct slice head)
{
    struct slice text = slice_trim(head);

    return slice_skip(&text, "{") && slice_starts_with(slice_trim(text), "\"nodes\"") &&
                   slice_contains(text, "\"callFrame\"")
               ? MATCH_CERTAIN
               : MATCH_NONE;
}

static void read(struct importer *importer, struct input *input)
{
    struct trace trace = {.importer = importer};
    struct json_value profile;

    if (!input_read_all(input))
        return;

    struct json json = {input->rest.bytes};

    if (json_value(&json, &profile))
        samples_add_v8_profile(&trace, profile, profile, true);
    else
        input_fail(input, json.next, "malformed JSON: %s",
                   *json.next ? json.problem : "it is truncated");
    trace_end(&trace);
}

const struct import_format v8_format = {
    .name = "V8 CPU profile",
    .tool = "V8",
    .help = ".cpuprofile",
    .match = match,
    .read = read,
};
