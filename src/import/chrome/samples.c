/* A trace's samples. Each names a node of a call tree, from "stackFrames" or a V8 profile. */
#include <assert.h>

#include "base/decimal.h"
#include "base/hash.h"
#include "import/chrome/dialects.h"

struct call_node {
    struct imported_frame frame; /* its function is 0 for the root of a V8 profile */
    uint32_t parent, stack;
    bool is_defined, is_idle;
};

struct v8_profile {
    uint32_t thread;
    int64_t time_ns;
};

struct own_sample {
    uint32_t thread, kind, node, unit;
    int64_t time_ns, weight_ns, weight, rooted;
};

struct call_tree {
    GROUPS(struct call_node) nodes; /* by scope and id; node 0 is none */
    struct map profile_by_id;
    ARRAY(struct v8_profile) profiles;
    ARRAY(struct own_sample) early_samples; /* samples that came before their frames */
    struct buffer list; /* the file's "samples", held until "stackFrames" is read */
};

static bool have_tree(struct trace *trace)
{
    return !trace->importer->failed &&
           (trace->call_tree ||
            import_allocated(trace->importer,
                             (trace->call_tree = calloc(1, sizeof *trace->call_tree)) &&
                                 ARRAY_PUSH(&trace->call_tree->nodes, (struct call_node){0})));
}

/* `scope` is 0 for the nodes of "stackFrames", and otherwise the number of a V8 profile. */
static uint32_t node_of(struct trace *trace, size_t scope, struct slice id)
{
    struct call_tree *tree = trace->call_tree;

    if (id.size == 0)
        return 0;

    const struct call_node *node =
        GROUP_OF(&tree->nodes, scope, hash_bytes(id.bytes, id.size), (struct call_node){0});

    return import_allocated(trace->importer, node) ? (uint32_t)(node - tree->nodes.items) : 0;
}

static uint32_t stack_of(struct trace *trace, uint32_t innermost)
{
    struct call_node *nodes = trace->call_tree->nodes.items;
    size_t steps_left = trace->call_tree->nodes.count; /* a bad file's parents may form a cycle */

    assert(nodes);
    if (nodes[innermost].stack)
        return nodes[innermost].stack;
    for (uint32_t node = innermost; node && steps_left > 0;
         node = nodes[node].parent, steps_left--) {
        if (nodes[node].frame.function)
            import_add_frame(trace->importer, nodes[node].frame);
        else
            import_count_work(trace->importer, sizeof nodes[node].frame);
    }
    nodes[innermost].stack = import_take_stack(trace->importer);
    import_skip(trace->importer, "stacks whose frames are not given",
                innermost && !nodes[innermost].is_defined);
    return nodes[innermost].stack;
}

static uint32_t name_in(struct trace *trace, struct json_value object, const char *key)
{
    return trace_name_of(trace, json_get(object, key));
}

static uint32_t line_of(int64_t number)
{
    return number > 0 && number <= INT32_MAX ? (uint32_t)number : 0;
}

static void define_frames(struct trace *trace, struct json_value frames)
{
    struct json_value about;
    struct slice id;

    for (struct json walk = json_enter(frames);
         have_tree(trace) && json_member(&walk, &id, &about);) {
        uint32_t node = node_of(trace, 0, id),
                 parent = node_of(trace, 0, json_get(about, "parent").text);
        struct imported_frame frame = {
            .function = name_in(trace, about, "name"),
            .file = name_in(trace, about, "file"),
            .module = import_module(trace->importer,
                                    json_text(json_get(about, "category"), &trace->scratch)),
            .line = line_of(json_integer(json_get(about, "line"), 0)),
            .inlined = json_get(about, "inlined").type != JSON_ABSENT,
        };

        if (node)
            trace->call_tree->nodes.items[node] =
                (struct call_node){frame, parent, .is_defined = true};
    }
}

static void write_own_sample(struct trace *trace, const struct own_sample *sample)
{
    uint32_t stack = stack_of(trace, sample->node);
    int64_t *row =
        import_sample_row(trace->importer, sample->thread, sample->time_ns, sample->kind, stack);

    row[SAMPLE_WEIGHT_NS] = sample->weight_ns;
    row[SAMPLE_WEIGHT] = sample->weight;
    row[SAMPLE_UNIT] = sample->unit;
    row[SAMPLE_ROOTED] = sample->rooted;
    import_add_row(trace->importer);
}

static void add_own_sample(struct trace *trace, uint32_t thread, int64_t count)
{
    struct event *event = &trace->event;
    struct call_tree *tree = trace->call_tree;
    struct own_sample sample = {.thread = thread, .time_ns = event->start_ns};

    sample.kind = trace_name(trace, FIELD_NAME);
    sample.kind = sample.kind ? sample.kind : import_word(trace->importer, "cpu");
    sample.node = node_of(trace, 0, event_raw(event, FIELD_STACK));
    sample.unit = trace_name(trace, ARG_UNIT);
    sample.weight_ns = event_integer(event, ARG_WEIGHT_NS);
    sample.weight = event_integer(event, ARG_WEIGHT);
    sample.rooted = event_integer(event, ARG_ROOTED);
    if (sample.weight_ns == VALUE_NULL && sample.weight == VALUE_NULL) {
        sample.weight = count;
        sample.unit = import_word(trace->importer, UNIT_SAMPLES);
    }
    if (sample.node && !tree->nodes.items[sample.node].is_defined)
        import_allocated(trace->importer, ARRAY_PUSH(&tree->early_samples, sample));
    else
        write_own_sample(trace, &sample);
}

static void add_list(struct trace *trace, struct json_value samples)
{
    struct event *event = &trace->event;
    struct json_value sample;

    for (struct json walk = json_enter(samples);
         have_tree(trace) && json_element(&walk, &sample);) {
        struct json fields = {sample.text.bytes};

        event->start_ns = VALUE_NULL;
        if (sample.type != JSON_OBJECT || !event_parse(event, &fields))
            continue;
        decimal_scaled(event_raw(event, FIELD_TIME), MICROSECONDS, &event->start_ns);
        trace->importer->record_count++;
        add_own_sample(trace, trace_thread(trace), json_integer(json_get(sample, "weight"), 1));
    }
}

static void define_v8_node(struct trace *trace, size_t scope, struct json_value about)
{
    struct json_value call = json_get(about, "callFrame"), child;
    struct slice function = json_get(call, "functionName").text;
    uint32_t node = node_of(trace, scope, json_get(about, "id").text);
    uint32_t parent = node_of(trace, scope, json_get(about, "parent").text);
    struct imported_frame frame = {
        .function = function.size == 0             ? import_word(trace->importer, "(anonymous)")
                    : slice_is(function, "(root)") ? 0
                                                   : name_in(trace, call, "functionName"),
        .file = name_in(trace, call, "url"),
        .line = line_of(value_add(json_integer(json_get(call, "lineNumber"), -1), 1)),
    };

    if (!node)
        return;
    trace->call_tree->nodes.items[node].frame = frame;
    trace->call_tree->nodes.items[node].is_defined = true;
    trace->call_tree->nodes.items[node].is_idle = slice_is(function, "(idle)");
    if (parent)
        trace->call_tree->nodes.items[node].parent = parent;
    for (struct json walk = json_enter(json_get(about, "children")); json_element(&walk, &child);) {
        uint32_t below = node_of(trace, scope, child.text);

        if (below)
            trace->call_tree->nodes.items[below].parent = node;
    }
}

static void add_v8_samples(struct trace *trace, size_t scope, struct json_value ids,
                           struct json_value deltas)
{
    struct importer *importer = trace->importer;
    struct v8_profile *profile = &trace->call_tree->profiles.items[scope - 1];
    uint32_t cpu = import_word(importer, "cpu"), wait = import_word(importer, "wait");
    struct json delta_walk = json_enter(deltas);
    struct json_value id, delta;

    for (struct json walk = json_enter(ids); !importer->failed && json_element(&walk, &id);) {
        uint32_t node = node_of(trace, scope, id.text), stack = stack_of(trace, node);
        int64_t delta_ns = 0;

        if (json_element(&delta_walk, &delta))
            decimal_scaled(delta.text, MICROSECONDS, &delta_ns);
        profile->time_ns = value_add(profile->time_ns, delta_ns);

        /* We stamp a wait sample with its interval's start, but a CPU sample with its end. */
        bool is_idle = trace->call_tree->nodes.items[node].is_idle;
        int64_t time_ns = value_subtract(profile->time_ns, is_idle ? MAX(delta_ns, 0) : 0);

        import_sample_row(importer, profile->thread, time_ns, is_idle ? wait : cpu,
                          stack)[SAMPLE_WEIGHT_NS] = MAX(delta_ns, 0);
        import_add_row(importer);
    }
}

/* Finds or adds a V8 profile. The thread is its first event's, as chunks come on another thread. */
static size_t find_profile(struct trace *trace, bool is_new)
{
    struct call_tree *tree = trace->call_tree;
    struct slice id = event_raw(&trace->event, FIELD_ID);
    uint64_t process = trace_process(trace), key = hash_bytes(id.bytes, id.size);
    size_t scope = is_new ? 0 : map_get(&tree->profile_by_id, process, key);
    struct v8_profile added = {trace_thread(trace), trace->event.start_ns};

    if (scope)
        return scope;
    return import_allocated(trace->importer,
                            ARRAY_PUSH(&tree->profiles, added) &&
                                map_put(&tree->profile_by_id, process, key, tree->profiles.count))
               ? tree->profiles.count
               : 0;
}

void samples_add_v8_profile(struct trace *trace, struct json_value data, struct json_value profile,
                            bool is_new)
{
    struct json_value timing = json_get(profile, "timeDeltas").type ? profile : data, node;
    size_t scope = have_tree(trace) ? find_profile(trace, is_new) : 0;

    if (!scope)
        return;
    assert(trace->call_tree->profiles.items);
    decimal_scaled(json_get(timing, "startTime").text, MICROSECONDS,
                   &trace->call_tree->profiles.items[scope - 1].time_ns);
    for (struct json walk = json_enter(json_get(profile, "nodes")); json_element(&walk, &node);)
        define_v8_node(trace, scope, node);
    add_v8_samples(trace, scope, json_get(profile, "samples"), json_get(timing, "timeDeltas"));
}

static bool take_event(struct trace *trace, enum span_form form)
{
    struct event *event = &trace->event;
    struct slice name = event_raw(event, FIELD_NAME);
    bool is_new = slice_is(name, "Profile") || slice_is(name, "CpuProfile");

    if (form == SPAN_MARK && event_has(event, ARG_DATA) &&
        (is_new || slice_is(name, "ProfileChunk"))) {
        samples_add_v8_profile(trace, event_value(event, ARG_DATA),
                               json_get(event->values[ARG_DATA], "cpuProfile"), is_new);
        return true;
    }
    if (!slice_is(event_raw(event, FIELD_PHASE), "P"))
        return false;
    if (have_tree(trace))
        add_own_sample(trace, trace_thread(trace), 1);
    return true;
}

static bool take_member(struct trace *trace, struct slice key, struct json_value value)
{
    static const char padding[INPUT_PADDING_BYTES];

    if (slice_is(key, "stackFrames")) {
        define_frames(trace, value);
        return true;
    }
    if (!slice_is(key, "samples") || value.type != JSON_ARRAY || !have_tree(trace) ||
        trace->call_tree->list.size > 0)
        return false;
    buffer_add(&trace->call_tree->list, value.text.bytes, value.text.size);
    buffer_add(&trace->call_tree->list, padding, sizeof padding);
    return true;
}

/* Writes the samples that were held back because they came before "stackFrames". */
static void end(struct trace *trace)
{
    struct call_tree *tree = trace->call_tree;

    if (!tree)
        return;
    if (tree->list.size > 0 && !tree->list.failed)
        add_list(trace, (struct json_value){{tree->list.bytes, tree->list.size}, JSON_ARRAY});
    for (size_t i = 0; !trace->importer->failed && i < tree->early_samples.count; i++)
        write_own_sample(trace, &tree->early_samples.items[i]);
    buffer_free(&tree->list);
    free(tree->early_samples.items);
    GROUPS_FREE(&tree->nodes);
    free(tree->profiles.items);
    map_free(&tree->profile_by_id);
    free(tree);
}

const struct dialect samples_dialect = {
    .take_member = take_member,
    .take_event = take_event,
    .end = end,
};
