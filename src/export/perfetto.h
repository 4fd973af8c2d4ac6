/* Shared by the files that write a Perfetto trace. The trace is one sequence of packets. */
#ifndef KYMOPROF_EXPORT_PERFETTO_H
#define KYMOPROF_EXPORT_PERFETTO_H

#include "base/group_by.h"
#include "base/perfetto.h"
#include "base/protobuf.h"
#include "export/timeline.h"

struct lane {
    uint64_t uuid;
    ARRAY(int64_t) ends; /* the end times of the open slices */
};

/* Slices on a track must nest, so overlapping slices go to extra tracks, which we call lanes. */
struct track_lanes {
    ARRAY(struct lane) all;
    size_t next_probed;
};

struct perfetto {
    const struct export_request *request;
    struct timeline timeline;
    struct buffer out, interned, text;
    uint64_t last_uuid;
    struct map uuids;
    GROUPS(struct track_lanes) lanes; /* by parent track, enum owner and stream */
    struct interner words;            /* categories, and the names of arguments */
    struct map is_interned;           /* the interned entries already written, by table and id */
    struct map frame_ids;
    int64_t sampled_amount;
    uint32_t samples_unit; /* the id of the name UNIT_SAMPLES */
};

size_t perfetto_open_packet(struct perfetto *perfetto);
/* Ends a packet, adding the strings and stacks that were interned for it. */
void perfetto_close_packet(struct perfetto *perfetto, size_t packet);

/* These return a track's uuid, and write its descriptor on first use. Call them between packets. */
uint64_t perfetto_thread_track(struct perfetto *perfetto, uint32_t thread);
uint64_t perfetto_span_track(struct perfetto *perfetto, const struct timeline_span *span);
uint64_t perfetto_counter_track(struct perfetto *perfetto, const struct events *row);
void perfetto_free_tracks(struct perfetto *perfetto);

#endif
