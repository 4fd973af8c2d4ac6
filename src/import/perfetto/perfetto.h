/* Shared by the files that import a Perfetto trace. */
#ifndef KYMOPROF_IMPORT_PERFETTO_PERFETTO_H
#define KYMOPROF_IMPORT_PERFETTO_PERFETTO_H

#include "base/interner.h"
#include "base/perfetto.h"
#include "base/protobuf.h"
#include "import/chrome/trace.h"

struct sequence {
    uint64_t generation; /* changes whenever the sequence's interned data is cleared */
    uint64_t track, clock, own_clock, own_time_ns, ns_per_unit;
    bool counts_time;
    uint32_t sample_kind;
};

struct open_slice {
    size_t text_offset;
    int64_t start_ns;
};

struct perfetto_track {
    int64_t pid, tid, device;
    uint32_t name, unit;
    /* The next three fields are used only by a counter's track. */
    int64_t multiplier;
    bool is_incremental;
    double sum;
    /* The unfinished JSON of each slice that has begun but not yet ended. */
    struct buffer text;
    ARRAY(struct open_slice) open;
};

struct reader {
    struct importer *importer;
    struct trace trace;
    GROUPS(struct sequence) sequences;
    GROUPS(struct perfetto_track) tracks;
    struct map entry_by_id, stack_by_entry, last_counts;
    struct interner entries;
    uint64_t last_generation;
    struct buffer event, word;
    struct sequence *sequence; /* the current packet's sequence */
};

static inline uint64_t number_in(struct slice message, uint32_t field)
{
    return protobuf_find(message, field).value;
}

static inline struct slice part_of(struct slice message, uint32_t field)
{
    return protobuf_find(message, field).bytes;
}

/* Returns an entry of the current sequence's interned data, or an empty slice. */
struct slice perfetto_entry(const struct reader *reader, uint32_t table, uint64_t id);

void perfetto_describe_track(struct reader *reader, struct slice descriptor);
void perfetto_add_event(struct reader *reader, struct slice event, int64_t time_ns);
void perfetto_add_sample(struct reader *reader, struct slice sample, int64_t time_ns);
/* Imports the slices that never ended. */
void perfetto_close_tracks(struct reader *reader);

#endif
