/* Strings load a chunk at a time, when first needed: a report may hold millions. */
#include "base/secrets/redaction.h"
#include "report/read/reader_internal.h"

const char *report_text(const struct report *report, uint32_t name)
{
    return name ? interner_get(&report->names, name)->bytes : NULL;
}

static uint32_t intern(struct report *report, const char *bytes, size_t size)
{
    /* Allow four times the limit on stored text, because demangling adds more names. */
    if (!report_is_within(report, report->names.arena.total_bytes, 4 * report->allowance.text_bytes,
                          "much text"))
        return 0;

    uint32_t name = interner_add(&report->names, bytes, size);

    report_allocated(report, name != 0);
    return name;
}

uint32_t report_name(struct report *report, const char *text)
{
    return intern(report, text, strlen(text));
}

/* A binary search, as chunks are in id order. */
size_t chunk_list_find(const struct chunk_list *chunks, int64_t id)
{
    size_t low = 0, high = chunks->places.count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (chunks->places.items[middle].highest < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct chunk_place *find_chunk(const struct chunk_list *chunks, int64_t stored)
{
    size_t low = chunk_list_find(chunks, stored);

    if (low == chunks->places.count || chunks->places.items[low].lowest > stored)
        return NULL;
    return &chunks->places.items[low];
}

static uint32_t recall(const struct source_state *state, int64_t stored)
{
    return id_table_holds(&state->names, stored)
               ? state->names.ids[stored]
               : (uint32_t)map_get(&state->far_names, (uint64_t)stored, 0);
}

static void remember(struct report *report, struct source_state *state, int64_t stored,
                     uint32_t name)
{
    if (id_table_holds(&state->names, stored))
        state->names.ids[stored] = name;
    else if (name)
        report_allocated(report, map_put(&state->far_names, (uint64_t)stored, 0, name));
}

static void load_chunk(struct report *report, size_t source, const struct chunk_place *place)
{
    struct source_state *state = &report->sources.items[source];
    struct columns *strings = &report->string_columns;
    size_t offset = 0;

    if (!report_read_chunk(report, source, place, COLUMN_BITS(STRING_ID, STRING_TEXT), strings))
        return;

    const char *text = buffer_text(&strings->text);

    for (size_t i = 0; i < strings->rows; i++) {
        int64_t stored = strings->values[STRING_ID][i];
        uint64_t size = (uint64_t)strings->values[STRING_TEXT][i];

        if (size > strings->text.size - offset)
            return;
        remember(report, state, stored, intern(report, text + offset, size));
        offset += size;
    }
}

uint32_t report_resolve_name(struct report *report, size_t source, int64_t stored)
{
    struct source_state *state = &report->sources.items[source];

    if (stored <= 0 ||
        (!state->names.ids && !report_size_id_table(report, source, TABLE_STRINGS, &state->names)))
        return 0;
    if (!recall(state, stored)) {
        struct chunk_place *place = find_chunk(&state->chunks[TABLE_STRINGS], stored);

        if (place && !place->is_loaded) {
            place->is_loaded = true;
            load_chunk(report, source, place);
        }
    }
    if (!recall(state, stored))
        remember(report, state, stored, report_name(report, LOST_NAME));
    return recall(state, stored);
}

uint32_t report_resolve_command(struct report *report, size_t source, int64_t stored)
{
    uint32_t name = report_resolve_name(report, source, stored);

    if (!name || !report->sources.items[source].may_hold_secrets)
        return name;

    struct slice line = slice_of(report_text(report, name));
    uint32_t redacted = (uint32_t)map_get(&report->redacted_names, name, 0);
    struct buffer text = {0};

    if (redacted || !redaction_may_change(line))
        return redacted ? redacted : name;
    redaction_add_line(&text, line);
    if (report_allocated(report, !text.failed) &&
        (redacted = intern(report, text.bytes, text.size)))
        report_allocated(report, map_put(&report->redacted_names, name, 0, redacted));
    buffer_free(&text);
    return redacted;
}
