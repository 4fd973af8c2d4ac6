/*
 * Converts a source's own times to the report's. If the source compared its clock with a reference
 * clock, the map is linear between those comparisons. Otherwise it is a plain shift.
 */
#ifndef KYMOPROF_REPORT_FORMAT_TIME_MAP_H
#define KYMOPROF_REPORT_FORMAT_TIME_MAP_H

#include "base/array.h"
#include "report/format/schema.h"

struct time_point {
    /* At `raw_ns`, the reference clock read raw_ns + offset_ns. */
    int64_t raw_ns, offset_ns;
    int64_t error_ns;
    /*
     * The slope of `offset_ns` up to the next point. The last point holds the overall slope, which
     * is used before the first point and after the last.
     */
    double drift;
};

/* A zeroed map leaves times unchanged. */
struct time_map {
    int64_t shift_ns;
    ARRAY(struct time_point) points;
};

/*
 * Call this after adding the points. Returns the largest error of a mapped time between `start_ns`
 * and `end_ns`, or VALUE_NULL if there are no points.
 */
int64_t time_map_fit(struct time_map *map, int64_t start_ns, int64_t end_ns);
/* The mapping keeps times in order. VALUE_NULL maps to itself. */
int64_t time_map_apply(const struct time_map *map, int64_t raw_ns);
/* The earliest raw time that maps to `time_ns` or later. */
int64_t time_map_invert(const struct time_map *map, int64_t time_ns);
/* Maps the starts and the ends of spans in place. `durations` may be NULL. */
void time_map_apply_all(const struct time_map *map, int64_t *starts, int64_t *durations,
                        size_t count);

/* Whether the map changes durations as well as starts. */
static inline bool time_map_stretches(const struct time_map *map)
{
    return map->points.count > 1;
}

#endif
