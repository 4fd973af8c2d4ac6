/* The packets and sequences of a Perfetto trace. */
#include "import/perfetto/perfetto.h"

#include "import/core/format.h"

/* Clock ids from this one on are private to a sequence. */
enum { FIRST_OWN_CLOCK = 64 };

static enum match match(struct slice head)
{
    struct cursor packets = protobuf_over(head);
    struct protobuf_field packet;
    size_t count = 0;

    while (protobuf_next(&packets, &packet)) {
        if (packet.number != PERFETTO_PACKET || packet.type != WIRE_BYTES)
            break;
        count += protobuf_find(packet.bytes, PACKET_SEQUENCE).value != 0 ||
                 protobuf_find(packet.bytes, PACKET_TRACK).number;
    }
    /*
     * A packet starts with '\n', so text can look like a packet. If only one packet is found, it
     * must therefore end exactly where `head` ends.
     */
    return count > 1 || (count == 1 && !packets.failed && packets.remaining == 0) ? MATCH_CERTAIN
                                                                                  : MATCH_NONE;
}

static void intern_entries(struct reader *reader, struct slice interned)
{
    struct protobuf_field entry;

    for (struct cursor fields = protobuf_over(interned); protobuf_next(&fields, &entry);) {
        uint32_t id = interner_add(&reader->entries, entry.bytes.bytes, entry.bytes.size);

        if (entry.number == INTERNED_CATEGORY &&
            slice_is(part_of(entry.bytes, ENTRY_TEXT), OWN_EXPORT_CATEGORY))
            reader->trace.event.is_own_export = true;
        import_allocated(reader->importer,
                         id && map_put(&reader->entry_by_id,
                                       reader->sequence->generation << 16 ^ entry.number,
                                       number_in(entry.bytes, ENTRY_ID), id));
    }
}

struct slice perfetto_entry(const struct reader *reader, uint32_t table, uint64_t id)
{
    return import_interned(
        reader->importer, &reader->entries,
        map_get(&reader->entry_by_id, reader->sequence->generation << 16 ^ table, id));
}

static void read_defaults(struct reader *reader, struct slice defaults)
{
    struct sequence *sequence = reader->sequence;
    struct slice timebase = part_of(part_of(defaults, DEFAULTS_SAMPLE), PERF_DEFAULTS_TIMEBASE);

    sequence->clock = number_in(defaults, PACKET_CLOCK);
    sequence->track = number_in(part_of(defaults, DEFAULTS_EVENT), EVENT_TRACK);
    sequence->counts_time = number_in(timebase, TIMEBASE_COUNTER) == TIMEBASE_CPU_CLOCK;
    sequence->sample_kind = import_name(reader->importer, part_of(timebase, TIMEBASE_NAME));
}

/* Perfetto's SDK gives times as increments of a private clock. A snapshot sets that clock. */
static void read_snapshot(struct sequence *sequence, struct slice snapshot)
{
    struct protobuf_field clock;

    for (struct cursor fields = protobuf_over(snapshot); protobuf_next(&fields, &clock);) {
        if (clock.number == SNAPSHOT_CLOCK && number_in(clock.bytes, CLOCK_FIELD_IS_INCREMENTAL)) {
            sequence->own_clock = number_in(clock.bytes, CLOCK_FIELD_ID);
            sequence->ns_per_unit = MAX(number_in(clock.bytes, CLOCK_FIELD_NS_PER_UNIT), 1);
            sequence->own_time_ns =
                number_in(clock.bytes, CLOCK_FIELD_TIME) * sequence->ns_per_unit;
        }
    }
}

static int64_t time_of(struct sequence *sequence, struct slice packet)
{
    struct protobuf_field own = protobuf_find(packet, PACKET_CLOCK);
    uint64_t clock = own.number ? own.value : sequence->clock,
             time = number_in(packet, PACKET_TIME);

    if (clock < FIRST_OWN_CLOCK || !sequence->own_clock)
        return (int64_t)time;
    if (clock != sequence->own_clock)
        return (int64_t)(time * sequence->ns_per_unit);
    return (int64_t)(sequence->own_time_ns += time * sequence->ns_per_unit);
}

static bool select_sequence(struct reader *reader, struct slice packet)
{
    reader->sequence = GROUP_OF(&reader->sequences, number_in(packet, PACKET_SEQUENCE), 0,
                                (struct sequence){.counts_time = true});
    if (!import_allocated(reader->importer, reader->sequence))
        return false;
    if (!reader->sequence->generation || (number_in(packet, PACKET_FLAGS) & SEQUENCE_CLEARED))
        reader->sequence->generation = ++reader->last_generation;
    return true;
}

/* Returns false if the packet is malformed. */
static bool read_packet(struct reader *reader, struct slice packet)
{
    struct cursor fields = protobuf_over(packet);
    struct protobuf_field field, content = {0};
    bool has_content = false;

    if (!select_sequence(reader, packet))
        return true;

    int64_t time_ns = time_of(reader->sequence, packet);

    while (protobuf_next(&fields, &field)) {
        if (field.number == PACKET_INTERNED)
            intern_entries(reader, field.bytes);
        else if (field.number == PACKET_DEFAULTS)
            read_defaults(reader, field.bytes);
        else if (field.number == PACKET_CLOCK_SNAPSHOT)
            read_snapshot(reader->sequence, field.bytes);
        else if (field.number == PACKET_TRACK)
            perfetto_describe_track(reader, field.bytes);
        else if (field.type == WIRE_BYTES && !has_content)
            content = field;
        has_content |= field.number == PACKET_EVENT || field.number == PACKET_SAMPLE;
    }
    if (content.number == PACKET_EVENT)
        perfetto_add_event(reader, content.bytes, time_ns);
    else if (content.number == PACKET_SAMPLE)
        perfetto_add_sample(reader, content.bytes, time_ns);
    else if (content.number)
        import_skip(reader->importer,
                    content.number == PACKET_COMPRESSED
                        ? "compressed packets"
                        : "packets of other kinds, such as ftrace's",
                    1);
    return !fields.failed;
}

static void read_packets(struct reader *reader, struct input *input)
{
    while (importer_ok(reader->importer) && !input->failed &&
           (input->rest.size > 0 || !input->at_end)) {
        struct cursor fields = protobuf_over(input->rest);
        struct protobuf_field packet;
        bool starts_well =
            input->rest.size == 0 || input->rest.bytes[0] == (PERFETTO_PACKET << 3 | WIRE_BYTES);
        bool is_whole = starts_well && protobuf_next(&fields, &packet);

        if (!starts_well || (is_whole && !read_packet(reader, packet.bytes))) {
            input_fail_binary(input, input->rest.bytes, "malformed Perfetto packet");
        } else if (is_whole) {
            input_move_to(input, (const char *)fields.next);
        } else if (input->at_end) {
            import_cut(reader->importer);
            return;
        } else {
            input_more(input);
        }
    }
}

static void read(struct importer *importer, struct input *input)
{
    struct reader reader = {importer, {importer}};

    read_packets(&reader, input);
    perfetto_close_tracks(&reader);
    trace_end(&reader.trace);
    GROUPS_FREE(&reader.sequences);
    GROUPS_FREE(&reader.tracks);
    map_free(&reader.entry_by_id);
    map_free(&reader.stack_by_entry);
    map_free(&reader.last_counts);
    interner_free(&reader.entries);
    buffer_free(&reader.event);
    buffer_free(&reader.word);
}

const struct import_format perfetto_format = {
    .name = "Perfetto trace",
    .record_noun = "event",
    .tool = "Perfetto",
    .help = "track events and samples",
    .match = match,
    .read = read,
};
