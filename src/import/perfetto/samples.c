/* Perfetto's perf samples. Each has the running total of its CPU's counter. */
#include "import/perfetto/perfetto.h"

static uint32_t build_stack(struct reader *reader, struct slice stack)
{
    ARRAY(uint64_t) frames = {0};
    struct protobuf_field field;

    for (struct cursor fields = protobuf_over(stack); protobuf_next(&fields, &field);) {
        for (struct cursor ids = protobuf_over(field.bytes);
             field.number == STACK_FRAME_ID && ids.remaining > 0;) {
            uint64_t id = cursor_varint(&ids);

            import_allocated(reader->importer, ARRAY_PUSH(&frames, id));
        }
    }
    while (frames.count > 0) {
        struct slice frame = perfetto_entry(reader, INTERNED_FRAME, frames.items[--frames.count]);
        struct slice mapping =
            perfetto_entry(reader, INTERNED_MAPPING, number_in(frame, FRAME_MAPPING_ID));
        struct slice function =
            perfetto_entry(reader, INTERNED_FUNCTION, number_in(frame, FRAME_FUNCTION_ID));
        struct slice module =
            perfetto_entry(reader, INTERNED_PATH, number_in(mapping, MAPPING_PATH));

        import_add_frame(reader->importer,
                         import_frame_named(reader->importer, part_of(function, ENTRY_TEXT),
                                            part_of(module, ENTRY_TEXT)));
    }
    free(frames.items);
    return import_take_stack(reader->importer);
}

void perfetto_add_sample(struct reader *reader, struct slice sample, int64_t time_ns)
{
    struct importer *importer = reader->importer;
    const struct sequence *sequence = reader->sequence;
    uint64_t id = number_in(sample, PERF_STACK), cpu = number_in(sample, PERF_CPU),
             count = number_in(sample, PERF_COUNT);
    uint64_t place = (uint64_t)(sequence - reader->sequences.items);
    uint32_t stack = (uint32_t)map_get(&reader->stack_by_entry, sequence->generation, id);

    if (!protobuf_find(sample, PERF_PID).number) {
        import_skip_loss(importer, "notices of lost or skipped samples", 1);
        return;
    }
    if (!stack && (stack = build_stack(reader, perfetto_entry(reader, INTERNED_STACK, id))))
        import_allocated(importer,
                         map_put(&reader->stack_by_entry, sequence->generation, id, stack));

    uint32_t process = import_process(importer, (int64_t)number_in(sample, PERF_PID));
    int64_t *row = import_sample_row(
        importer, import_thread(importer, process, (int64_t)number_in(sample, PERF_TID)), time_ns,
        sequence->sample_kind ? sequence->sample_kind : import_word(importer, "cpu"), stack);

    row[sequence->counts_time ? SAMPLE_WEIGHT_NS : SAMPLE_WEIGHT] =
        (int64_t)(count - map_get(&reader->last_counts, place, cpu));
    row[SAMPLE_UNIT] = import_word(importer, sequence->counts_time ? NULL : "events");
    import_allocated(importer, !count || map_put(&reader->last_counts, place, cpu, count));
    import_add_row(importer);
    importer->record_count++;
}
