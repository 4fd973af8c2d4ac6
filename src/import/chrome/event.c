/*
 * Parses one event. A "gap" is the text between two values, such as `, "dur": `. A tool writes only
 * a few layouts, so a tree remembers which gap has followed which, and later gaps are compared with
 * the tree instead of parsed. That saves a third of an import's time, as the processor can overlap
 * comparisons but not scans. A full tree is rebuilt, which never changes a result.
 */
#include "import/chrome/event.h"

#include "base/array.h"
#include "base/hash.h"

_Static_assert(FIELD_COUNT <= 64, "each field needs a bit");

enum { ROOT_GAP, UNREMEMBERED_GAP, FIRST_GAP };
enum { MAX_CHOICES = 12 };

struct known_key {
    const char *text;
    enum field field;
    bool is_foreign; /* in our own export, this key is only a plain argument */
};

enum { FOREIGN = true };

static const struct known_key keys[] = {
    {"ph", FIELD_PHASE},
    {"name", FIELD_NAME},
    {"cat", FIELD_CATEGORY},
    {"pid", FIELD_PID},
    {"tid", FIELD_TID},
    {"ts", FIELD_TIME},
    {"dur", FIELD_DURATION},
    {"id", FIELD_ID},
    {"id2", FIELD_SCOPED_ID},
    {"s", FIELD_SCOPE},
    {"sf", FIELD_STACK},
    {"args", FIELD_ARGS},
    /* Keys that several tools write */
    {"name", ARG_NAME},
    {"labels", ARG_LABELS},
    {"detail", ARG_DETAIL},
    {"data", ARG_DATA, FOREIGN},
    /* Kineto */
    {"correlation", ARG_CORRELATION},
    {"device", ARG_DEVICE},
    {"Device Id", ARG_DEVICE, FOREIGN},
    {"stream", ARG_STREAM},
    {"bytes", ARG_BYTES},
    {"grid", ARG_GRID},
    {"block", ARG_BLOCK},
    {"registers per thread", ARG_REGISTERS},
    {"shared memory", ARG_SHARED},
    {"graph node id", ARG_GRAPH_NODE},
    {"Bytes", ARG_CHANGE, FOREIGN},
    {"Total Allocated", ARG_ALLOCATED, FOREIGN},
    {"Total Reserved", ARG_RESERVED, FOREIGN},
    {"direction", ARG_DIRECTION, FOREIGN},
    {"size", ARG_BYTES, FOREIGN},
    /* TensorFlow */
    {"correlation_id", ARG_CORRELATION, FOREIGN},
    {"step_num", ARG_STEP, FOREIGN},
    {"kernel_details", ARG_KERNEL_DETAILS, FOREIGN},
    {"memcpy_details", ARG_COPY_DETAILS, FOREIGN},
    {"memset_details", ARG_COPY_DETAILS, FOREIGN},
    {"memalloc_details", ARG_ALLOCATION_DETAILS, FOREIGN},
    {"memfree_details", ARG_ALLOCATION_DETAILS, FOREIGN},
    {"memory_residency_details", ARG_ALLOCATION_DETAILS, FOREIGN},
    {"group_id", ARG_GROUP, FOREIGN},
    {"hlo_category", ARG_CATEGORY, FOREIGN},
    /* rocprof */
    {"BeginNs", ARG_BEGIN_NS, FOREIGN},
    {"EndNs", ARG_END_NS, FOREIGN},
    {"pid", ARG_PID},
    {"tid", ARG_TID},
    {"dev-id", ARG_DEVICE, FOREIGN},
    {"gpu-id", ARG_DEVICE, FOREIGN},
    {"stream-id", ARG_STREAM, FOREIGN},
    {"queue-id", ARG_QUEUE, FOREIGN},
    {"cid", ARG_CORRELATION, FOREIGN},
    /* Ascend */
    {"connection_id", ARG_CORRELATION, FOREIGN},
    {"level", ARG_API, FOREIGN},
    {"Task Type", ARG_TASK_TYPE, FOREIGN},
    {"Iteration ID", ARG_ITERATION, FOREIGN},
    /* Our own export */
    {"counter", FIELD_COUNTER},
    {"api", ARG_API},
    {"duration_ns", ARG_DURATION_NS},
    {"domain", ARG_DOMAIN},
    {"dynamic shared memory", ARG_DYNAMIC_SHARED},
    {"exit_status", ARG_EXIT_STATUS},
    {"host memory", ARG_HOST_MEMORY},
    {"host pid", ARG_HOST_PID},
    {"iteration", ARG_OWN_ITERATION},
    {"lost_events", ARG_LOST_EVENTS},
    {"model", ARG_MODEL},
    {"rank", ARG_RANK},
    {"rooted", ARG_ROOTED},
    {"style", ARG_STYLE},
    {"type", ARG_TYPE},
    {"unfinished", ARG_UNFINISHED},
    {"unit", ARG_UNIT},
    {"untimed", ARG_UNTIMED},
    {"weight", ARG_WEIGHT},
    {"weight_ns", ARG_WEIGHT_NS},
};

enum field event_field_of(const struct event *event, struct slice key, bool in_args)
{
    for (size_t i = 0; i < COUNT_OF(keys) && key.size > 0; i++) {
        if (keys[i].text[0] == key.bytes[0] && (keys[i].field > FIELD_ARGS) == in_args &&
            slice_is(key, keys[i].text) && !(keys[i].is_foreign && event->is_own_export))
            return keys[i].field;
    }
    return in_args ? ARG_OTHER : FIELD_OTHER;
}

/* Parses up to the next value or past the closing brace, and remembers the gap if there is room. */
static struct gap *learn_gap(struct event *event, struct gap *before, struct json *json,
                             bool in_args)
{
    const char *start = json->next;
    size_t choices = 0;
    struct slice key = {start, 0};
    bool has_key = json_next_key(json, &key);
    struct gap *gap = &event->gaps[UNREMEMBERED_GAP];

    event->has_new_layout = true;
    if (has_key)
        json_peek(json);
    for (uint16_t other = before->first_next; other; other = event->gaps[other].sibling)
        choices++;

    size_t size = (size_t)(json->next - start);

    if (before != gap && !json->problem && size <= MAX_GAP_BYTES && choices < MAX_CHOICES &&
        event->gap_count < MAX_GAPS && !memchr(key.bytes, '\\', key.size)) {
        gap = &event->gaps[event->gap_count];
        *gap = (struct gap){.size = (uint8_t)size,
                            .first_bytes = (uint16_t)((1u << MIN(size, 16)) - 1),
                            .key_offset = (uint8_t)(key.bytes - start),
                            .key_size = (uint8_t)key.size,
                            .key_hash = hash_bytes(key.bytes, key.size),
                            .sibling = before->first_next};
        memcpy(gap->text, start, size);
        before->first_next = event->gap_count++;
    }
    event->new_key = key;
    gap->field = (uint8_t)(has_key ? event_field_of(event, key, in_args) : FIELD_COUNT);
    return gap;
}

/* Whether the text at `next` matches the gap. Most gaps are too short to repay a call of memcmp. */
static ALWAYS_INLINE bool is_at(const struct gap *gap, const char *next)
{
#ifdef __SSE2__
    if (gap->first_bytes & ~json_equal_bytes(next, gap->text))
        return false;
    if (gap->size <= 16)
        return true;
    if (gap->size < 32)
        return (~json_equal_bytes(next + 16, gap->text + 16) & ((1u << (gap->size - 16)) - 1)) == 0;
#endif
    return memcmp(next, gap->text, gap->size) == 0;
}

static ALWAYS_INLINE struct gap *read_gap(struct event *event, struct gap *before,
                                          struct json *json, bool in_args)
{
    for (uint16_t next = before->first_next; next; next = event->gaps[next].sibling) {
        struct gap *gap = &event->gaps[next];

        if (is_at(gap, json->next)) {
            json->next += gap->size;
            json->just_opened = false;
            return gap;
        }
    }

    struct json copy = *json;
    struct gap *gap = learn_gap(event, before, &copy, in_args);

    *json = copy;
    return gap;
}

bool event_parse(struct event *event, struct json *reader)
{
    /* A local parser stays in registers. Copying all of `*reader` into it would stall the CPU. */
    struct json json = {reader->next};
    struct gap *gap = &event->gaps[ROOT_GAP];
    const char *args = NULL; /* the start of "args", while we are inside it */
    uint64_t present = 0;
    size_t arg_count = 0;

    if (event->gap_count == MAX_GAPS || event->gap_count == 0) {
        gap->first_next = 0;
        event->gap_count = FIRST_GAP;
    }
    for (json_open(&json, '{'); !json.problem;) {
        const char *gap_start = json.next;

        gap = read_gap(event, gap, &json, args);
        if (gap->field == FIELD_COUNT && !args)
            break;
        if (gap->field == FIELD_COUNT) {
            event->values[FIELD_ARGS] =
                (struct json_value){slice_between(args, json.next), JSON_OBJECT};
            args = NULL;
            continue;
        }
        present |= UINT64_C(1) << gap->field;
        if (gap->field == FIELD_ARGS && json_peek(&json) == '{') {
            args = json.next;
            arg_count = 0;
            json_open(&json, '{');
        } else if (args) {
            struct event_arg *arg = &event->args[arg_count++ % MAX_LISTED_ARGS];

            arg->key_hash = gap->key_hash;
            arg->key = gap == &event->gaps[UNREMEMBERED_GAP]
                           ? event->new_key
                           : (struct slice){gap_start + gap->key_offset, gap->key_size};
            arg->field = gap->field;
            json_value(&json, &arg->value);
            if (gap->field != ARG_OTHER)
                event->values[gap->field] = arg->value;
        } else {
            json_value(&json, &event->values[gap->field]);
            /* If "args" was not an object, the remembered gaps for its members don't apply. */
            if (gap->field == FIELD_ARGS)
                gap = &event->gaps[UNREMEMBERED_GAP];
        }
    }
    event->present = present;
    event->arg_count = arg_count;
    event->taken = 0;
    event->text = slice_between(reader->next, json.next);
    reader->next = json.next;
    reader->problem = json.problem;
    reader->just_opened = false;
    return !json.problem;
}
