#include "report/format/time_map.h"

#include <math.h>

/* No working clock drifts by more than this, so a larger drift in a file is not believed. */
#define WILDEST_DRIFT 0.1
/* The drift to assume where none could be measured: the most that NTP corrects. */
#define UNKNOWN_DRIFT 500e-6

/* The least spacing of points. Any closer, measurement errors would look like a steep drift. */
enum { LEAST_SPACING_NS = 5000000 };

static int compare_points(const void *a, const void *b)
{
    return COMPARE(((const struct time_point *)a)->raw_ns, ((const struct time_point *)b)->raw_ns);
}

static double time_between(const struct time_point *a, const struct time_point *b)
{
    return (double)b->raw_ns - (double)a->raw_ns;
}

static double drift_between(const struct time_point *a, const struct time_point *b)
{
    return ((double)b->offset_ns - (double)a->offset_ns) / time_between(a, b);
}

static void keep_sound_points(struct time_map *map)
{
    struct time_point *points = map->points.items;
    size_t kept = MIN(map->points.count, 1);

    ARRAY_SORT(&map->points, compare_points);
    for (size_t i = 1; i < map->points.count; i++) {
        if (time_between(&points[kept - 1], &points[i]) >= LEAST_SPACING_NS &&
            fabs(drift_between(&points[kept - 1], &points[i])) < WILDEST_DRIFT)
            points[kept++] = points[i];
    }
    map->points.count = kept;
}

/* Returns a point's distance from the line through its neighbours, less the measurement errors. */
static double bend_at(const struct time_point *point)
{
    double expected = drift_between(point - 1, point + 1) * time_between(point - 1, point);
    double distance =
        fabs((double)value_subtract(point->offset_ns, point[-1].offset_ns) - expected);

    return distance - (double)point->error_ns - (double)MAX(point[-1].error_ns, point[1].error_ns);
}

/*
 * Returns the error of a time that lies `distance_ns` beyond the first or last point. We extend the
 * overall slope there, so we count that slope's error, plus how far the slope of the nearest
 * segment differs from it.
 */
static double error_beyond(const struct time_map *map, const struct time_point *end,
                           const struct time_point *nearest_part, double distance_ns)
{
    const struct time_point *first = map->points.items, *last = first + map->points.count - 1;

    if (first == last)
        return (double)end->error_ns + MAX(distance_ns, 0) * UNKNOWN_DRIFT;

    double of_line = ((double)first->error_ns + (double)last->error_ns) / time_between(first, last);
    double of_part = ((double)nearest_part->error_ns + (double)nearest_part[1].error_ns) /
                     time_between(nearest_part, nearest_part + 1);
    double unexplained = fabs(nearest_part->drift - last->drift) - of_part;

    return (double)end->error_ns + MAX(distance_ns, 0) * (of_line + MAX(unexplained, 0));
}

int64_t time_map_fit(struct time_map *map, int64_t start_ns, int64_t end_ns)
{
    keep_sound_points(map);
    if (map->points.count == 0)
        return VALUE_NULL;

    struct time_point *first = map->points.items, *last = first + map->points.count - 1;
    double worst_ns = 0, bend_ns = 0;

    last->drift = first == last ? 0 : drift_between(first, last);
    for (struct time_point *point = first; point < last; point++) {
        point->drift = drift_between(point, point + 1);
        worst_ns = fmax(worst_ns, (double)point->error_ns);
        bend_ns = fmax(bend_ns, point > first ? bend_at(point) : 0);
    }
    /* The source that owns the reference clock has a single point, with no error. */
    if (first == last && first->error_ns == 0)
        return 0;
    worst_ns =
        fmax(worst_ns, error_beyond(map, first, first, (double)first->raw_ns - (double)start_ns));
    worst_ns = fmax(worst_ns, error_beyond(map, last, last - (last > first),
                                           (double)end_ns - (double)last->raw_ns));
    return (int64_t)fmin(ceil(worst_ns + bend_ns), 1e18);
}

/* Maps one time. `*hint` is the last point used, which saves a search for rows in time order. */
static int64_t apply_near(const struct time_map *map, int64_t raw_ns, size_t *hint)
{
    const struct time_point *points = map->points.items;
    size_t count = map->points.count, low = 0, high = count;

    if (raw_ns < points[*hint].raw_ns ||
        (*hint + 1 < count && raw_ns >= points[*hint + 1].raw_ns)) {
        while (high - low > 1) {
            size_t middle = low + (high - low) / 2;

            *(points[middle].raw_ns <= raw_ns ? &low : &high) = middle;
        }
        *hint = low;
    }

    const struct time_point *point = &points[*hint];
    double drift = raw_ns < point->raw_ns ? points[count - 1].drift : point->drift;
    int64_t drifted_ns = (int64_t)(drift * (double)value_subtract(raw_ns, point->raw_ns));

    return value_add(value_add(raw_ns, map->shift_ns), value_add(point->offset_ns, drifted_ns));
}

int64_t time_map_apply(const struct time_map *map, int64_t raw_ns)
{
    time_map_apply_all(map, &raw_ns, NULL, 1);
    return raw_ns;
}

void time_map_apply_all(const struct time_map *map, int64_t *starts, int64_t *durations,
                        size_t count)
{
    int64_t shift_ns =
        value_add(map->shift_ns, map->points.count > 0 ? map->points.items[0].offset_ns : 0);

    if (!time_map_stretches(map)) {
        for (size_t i = 0; i < count; i++)
            starts[i] = starts[i] == VALUE_NULL ? VALUE_NULL : value_add(starts[i], shift_ns);
        return;
    }
    for (size_t i = 0, hint = 0; i < count; i++) {
        int64_t raw_ns = starts[i];

        if (raw_ns == VALUE_NULL)
            continue;
        starts[i] = apply_near(map, raw_ns, &hint);
        if (durations && durations[i] > 0)
            durations[i] =
                value_subtract(apply_near(map, value_add(raw_ns, durations[i]), &hint), starts[i]);
    }
}

int64_t time_map_invert(const struct time_map *map, int64_t time_ns)
{
    enum { MOST_STEPS = 24 };
    int64_t raw_ns = map->points.count > 0 ? map->points.items[0].raw_ns : 0;

    /* Converges fast, as each step multiplies `left_ns` by the drift, which is far below 1. */
    for (int64_t step = 0, left_ns = 1; left_ns != 0 && step < MOST_STEPS; step++) {
        left_ns = value_subtract(time_ns, time_map_apply(map, raw_ns));
        raw_ns = value_add(raw_ns, left_ns);
    }
    if (time_map_apply(map, raw_ns) < time_ns)
        return value_add(raw_ns, 1);
    return value_subtract(raw_ns, time_map_apply(map, value_subtract(raw_ns, 1)) >= time_ns);
}
