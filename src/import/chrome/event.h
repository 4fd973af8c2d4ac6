/* One event of a Chrome trace, parsed into the fields that the dialects (see dialects.h) use. */
#ifndef KYMOPROF_IMPORT_CHROME_EVENT_H
#define KYMOPROF_IMPORT_CHROME_EVENT_H

#include "import/read/input.h"
#include "import/read/json.h"
#include "report/format/schema.h"

enum field {
    FIELD_OTHER,
    FIELD_PHASE,
    FIELD_NAME,
    FIELD_CATEGORY,
    FIELD_PID,
    FIELD_TID,
    FIELD_TIME,
    FIELD_DURATION,
    FIELD_ID,
    FIELD_SCOPED_ID,
    FIELD_SCOPE,
    FIELD_STACK,
    FIELD_COUNTER,
    FIELD_ARGS,
    /* The fields from here on are members of "args". */
    ARG_OTHER,
    ARG_ALLOCATED,
    ARG_ALLOCATION_DETAILS,
    ARG_API,
    ARG_BEGIN_NS,
    ARG_BLOCK,
    ARG_BYTES,
    ARG_CATEGORY,
    ARG_CHANGE,
    ARG_COPY_DETAILS,
    ARG_CORRELATION,
    ARG_DATA,
    ARG_DETAIL,
    ARG_DEVICE,
    ARG_DIRECTION,
    ARG_DOMAIN,
    ARG_DURATION_NS,
    ARG_DYNAMIC_SHARED,
    ARG_END_NS,
    ARG_EXIT_STATUS,
    ARG_GRAPH_NODE,
    ARG_GRID,
    ARG_GROUP,
    ARG_HOST_PID,
    ARG_ITERATION,
    ARG_KERNEL_DETAILS,
    ARG_LABELS,
    ARG_LOST_EVENTS,
    ARG_MODEL,
    ARG_NAME,
    ARG_OWN_ITERATION,
    ARG_PID,
    ARG_QUEUE,
    ARG_RANK,
    ARG_REGISTERS,
    ARG_RESERVED,
    ARG_ROOTED,
    ARG_SHARED,
    ARG_STEP,
    ARG_STREAM,
    ARG_STYLE,
    ARG_TASK_TYPE,
    ARG_TID,
    ARG_TYPE,
    ARG_HOST_MEMORY,
    ARG_UNFINISHED,
    ARG_UNIT,
    ARG_UNTIMED,
    ARG_WEIGHT,
    ARG_WEIGHT_NS,
    FIELD_COUNT,
};

#define FIELD_BIT(field) (UINT64_C(1) << (field))
#define ALL_ARG_FIELDS (UINT64_MAX << ARG_OTHER)

enum {
    MAX_GAP_BYTES = INPUT_PADDING_BYTES - 8,
    MAX_GAPS = 1024,
    MAX_LISTED_ARGS = 64,
};

/* The text between two values, such as `, "dur": `. For a closing brace, `field` is FIELD_COUNT. */
struct gap {
    char text[MAX_GAP_BYTES];
    uint8_t size, field, key_offset, key_size;
    uint16_t first_next, sibling;
    uint16_t first_bytes; /* the low MIN(size, 16) bits are set; masks a 16-byte compare */
    uint64_t key_hash;
};

/* A member of "args". */
struct event_arg {
    struct slice key;
    struct json_value value;
    uint64_t key_hash; /* 0 if the key is not in `gaps`. A key with escapes never is. */
    enum field field;
};

/* A zeroed event is ready for event_parse. */
struct event {
    uint64_t present, taken; /* masks of FIELD_BITs: fields in the event, and fields read */
    bool has_new_layout;     /* the event may have keys that no earlier event had */
    /* Our own export wrote the file, so keys that event.c marks FOREIGN are plain arguments. */
    bool is_own_export;
    struct slice text;
    struct json_value values[FIELD_COUNT];
    int64_t start_ns, duration_ns;
    /* If `arg_count` exceeds MAX_LISTED_ARGS, this list is unusable: parse "args" again. */
    struct event_arg args[MAX_LISTED_ARGS];
    size_t arg_count;
    struct gap gaps[MAX_GAPS];
    uint16_t gap_count;
    struct slice new_key; /* the key of the gap that was parsed last */
};

enum field event_field_of(const struct event *event, struct slice key, bool in_args);
/* Fills in everything except `start_ns` and `duration_ns`. */
bool event_parse(struct event *event, struct json *reader);

/* Returns a mask of the event's fields that were never read. It may include FIELD_OTHER. */
static inline uint64_t event_untaken(const struct event *event)
{
    /* Never reported as unread: Chrome's standard fields, and two flags of our own export. */
    const uint64_t plain = ((UINT64_C(1) << FIELD_STACK) - 2) | UINT64_C(1) << FIELD_ARGS |
                           UINT64_C(1) << ARG_UNFINISHED | UINT64_C(1) << ARG_UNTIMED;

    return event->present & ~event->taken & ~plain;
}

static inline bool event_has(const struct event *event, enum field field)
{
    return event->present >> field & 1;
}

static inline struct json_value event_value(struct event *event, enum field field)
{
    event->taken |= UINT64_C(1) << field;
    return event_has(event, field) ? event->values[field] : (struct json_value){{"", 0}};
}

/* The field's text with its escapes unresolved, which is enough to compare it with a plain word. */
static inline struct slice event_raw(struct event *event, enum field field)
{
    return event_value(event, field).text;
}

static inline int64_t event_integer(struct event *event, enum field field)
{
    struct json_value value = event_value(event, field);
    int64_t integer;

    if (!event_has(event, field))
        return VALUE_NULL;
    return json_short_integer(value, &integer) ? integer : json_integer(value, VALUE_NULL);
}

#endif
