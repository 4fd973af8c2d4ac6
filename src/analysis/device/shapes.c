#include "analysis/device/shapes.h"

#include <math.h>

#include "base/hash.h"

#define NO_SHAPE UINT64_MAX

struct shape_reader {
    struct shapes *shapes;
    struct report *report;
    const struct filter *filter;
    struct device_list devices;
    struct map activities;
    struct map measured; /* by process and correlation: the shape's number, or NO_SHAPE */
    GROUPS(struct metric_meaning) meanings; /* by name and unit */
};

/* Finds or adds a shape. Returns its number, or 0 when memory runs out. */
static uint32_t find_shape(struct shape_reader *reader, const struct shape_key *key)
{
    const struct shape *shape = GROUP_OF_BYTES(
        &reader->shapes->all, key, sizeof *key,
        (struct shape){*key, report_text(reader->report, key->name), .longest_ns = -1});

    return shape ? (uint32_t)GROUP_NUMBER(&reader->shapes->all, shape) : 0;
}

static void list_measured(struct shape_reader *reader)
{
    struct events rows = events_of(reader->report, reader->filter, TABLE_KERNEL_METRICS,
                                   COLUMN_BITS(METRIC_PROCESS, METRIC_CORRELATION));

    while (events_next(&rows))
        report_allocated(reader->report,
                         events_value(&rows, METRIC_CORRELATION) == VALUE_NULL ||
                             map_put(&reader->measured,
                                     (uint64_t)events_value(&rows, METRIC_PROCESS),
                                     (uint64_t)events_value(&rows, METRIC_CORRELATION), NO_SHAPE));
}

static struct shape_key key_of(struct shape_reader *reader, const struct work *kernel)
{
    size_t place = device_place(&reader->devices, kernel->source, kernel->device);
    struct shape_key key = {
        .name = function_name_demangled(reader->report, kernel->name),
        .activity = kernel_activity(reader->report, &reader->activities, kernel->name,
                                    events_id(&kernel->rows, KERNEL_TYPE)),
    };
    int32_t geometry[GEOMETRY_COUNT];

    if (place != NO_PLACE) {
        key.device_name = reader->devices.all.items[place].name_id;
        key.gpu = reader->devices.all.items[place].limits;
    }
    for (int i = 0; i < GEOMETRY_COUNT; i++) {
        int64_t value = events_value(&kernel->rows, geometry_columns[i]);

        geometry[i] = value >= 0 && value <= INT32_MAX ? (int32_t)value : -1;
    }
    _Static_assert(sizeof key - offsetof(struct shape_key, grid) == sizeof geometry,
                   "in the same order");
    memcpy((char *)&key + offsetof(struct shape_key, grid), geometry, sizeof geometry);
    return key;
}

static void add_steady_time(const struct shape_reader *reader, struct shape *shape,
                            const struct work *kernel)
{
    struct listed_device device = {kernel->source, kernel->device};
    enum phase phase = PHASE_STEADY;

    /* Some tools give no start times. */
    if (span_is_timed(kernel->start_ns, kernel->duration_ns)) {
        phase = phase_of(reader->shapes->phases, &device, kernel->process, kernel->start_ns,
                         kernel->duration_ns);
        if (phase == PHASE_WARM_UP ||
            kernel->start_ns + kernel->duration_ns > reader->filter->to_ns)
            return;
    }
    value_add_to(&shape->steady_ns, kernel->duration_ns);
    if (phase == PHASE_OUTLIER)
        value_add_to(&shape->outlier_ns, kernel->duration_ns);
    if (kernel->duration_ns > shape->longest_ns) {
        shape->longest_ns = kernel->duration_ns;
        shape->longest_start_ns = kernel->start_ns;
        shape->longest_source = kernel->source;
        shape->longest_process = kernel->process;
        shape->longest_device = kernel->device;
    }
}

static bool add_launch(struct shape_reader *reader, const struct work *kernel)
{
    struct shape_key key = key_of(reader, kernel);
    uint32_t number = find_shape(reader, &key);

    if (!number)
        return false;

    struct shape *shape = &reader->shapes->all.items[number - 1];

    shape->launches++;
    if (kernel->duration_ns >= 0) {
        shape->timed_launches++;
        value_add_to(&shape->total_ns, kernel->duration_ns);
        if (reader->shapes->phases)
            add_steady_time(reader, shape, kernel);
    }
    if (map_get(&reader->measured, kernel->process, (uint64_t)kernel->correlation) != NO_SHAPE)
        return true;
    shape->measured_launches++;
    return map_put(&reader->measured, kernel->process, (uint64_t)kernel->correlation, number);
}

/*
 * Returns the number of the shape that a metric belongs to. For PyTorch, the row identifies its
 * kernel only by name, in the column `section`.
 */
static uint64_t shape_of_metric(struct shape_reader *reader, const struct events *row)
{
    struct shape_key key = {.grid = {-1, -1, -1}, {-1, -1, -1}, -1, -1, -1};

    if (events_value(row, METRIC_CORRELATION) != VALUE_NULL)
        return map_get(&reader->measured, (uint64_t)events_value(row, METRIC_PROCESS),
                       (uint64_t)events_value(row, METRIC_CORRELATION));
    key.name = function_name_demangled(reader->report, events_id(row, METRIC_SECTION));
    return find_shape(reader, &key);
}

static bool add_metric(struct shape_reader *reader, const struct events *row)
{
    uint32_t name = events_id(row, METRIC_NAME), unit = events_id(row, METRIC_UNIT);
    const struct metric_meaning *meaning = GROUP_OF(
        &reader->meanings, name, unit,
        metric_meaning_of(report_text(reader->report, name), report_text(reader->report, unit)));
    uint64_t number = shape_of_metric(reader, row);

    if (!meaning || !number)
        return false;
    if (number == NO_SHAPE || meaning->fact == METRIC_FACT_COUNT ||
        events_value(row, METRIC_VALUE) == VALUE_NULL)
        return true;

    struct shape *shape = &reader->shapes->all.items[number - 1];

    if (!shape->facts) {
        if (!(shape->facts = arena_allocate(&reader->shapes->arena, sizeof *shape->facts)))
            return false;
        memset(shape->facts, 0, sizeof *shape->facts);
    }
    shape->facts->sums[meaning->fact] +=
        meaning->scale * value_to_real(events_value(row, METRIC_VALUE));
    shape->facts->counts[meaning->fact]++;
    if (events_value(row, METRIC_CORRELATION) == VALUE_NULL)
        shape->launches = shape->measured_launches =
            MAX(shape->launches, shape->facts->counts[meaning->fact]);
    return true;
}

static int compare_shapes(const void *left, const void *right)
{
    const struct shape *a = left, *b = right;
    int order = COMPARE(b->measured_launches > 0, a->measured_launches > 0);

    order = order ? order : COMPARE(b->total_ns, a->total_ns);
    order = order ? order : summary_compare_text(a->name, b->name);
    return order
               ? order
               : memcmp(&a->key.gpu, &b->key.gpu, sizeof a->key - offsetof(struct shape_key, gpu));
}

void shapes_load(struct shapes *shapes, struct report *report, const struct filter *filter)
{
    struct shape_reader reader = {shapes, report, filter};
    struct work work = work_of(report, filter, GEOMETRY_BITS | COLUMN_BIT(KERNEL_TYPE));

    device_list_load(&reader.devices, report, NULL, 0);
    list_measured(&reader);
    work.wants_transfers = false;
    while (work_next(&work))
        report_allocated(report, add_launch(&reader, &work));
    for (struct events rows =
             events_of(report, filter, TABLE_KERNEL_METRICS, ~COLUMN_BIT(COLUMN_KEY));
         events_next(&rows);)
        report_allocated(report, add_metric(&reader, &rows));
    ARRAY_SORT(&shapes->all, compare_shapes);
    device_list_free(&reader.devices);
    map_free(&reader.activities);
    map_free(&reader.measured);
    GROUPS_FREE(&reader.meanings);
}

void shapes_free(struct shapes *shapes)
{
    GROUPS_FREE(&shapes->all);
    arena_free(&shapes->arena);
}

static uint64_t hash_name(const struct report *report, uint32_t name)
{
    const char *text = report_text(report, name);

    return text ? hash_bytes(text, strlen(text)) : 0;
}

int64_t shape_id(const struct shape *shape, const struct report *report)
{
    struct shape_key key = shape->key;
    uint64_t names = hash_pair(hash_name(report, key.name), hash_name(report, key.device_name));

    /* Hash the names' text and not their ids, as ids differ each time that a report is opened. */
    key.name = key.device_name = 0;
    return (int64_t)(hash_pair(names, hash_bytes(&key, sizeof key)) >> 12) + 1;
}

double shape_fact(const struct shape *shape, enum metric_fact fact)
{
    return shape->facts && shape->facts->counts[fact]
               ? shape->facts->sums[fact] / (double)shape->facts->counts[fact]
               : NAN;
}

static double product_of(const int32_t sizes[3])
{
    return sizes[0] > 0 && sizes[1] > 0 && sizes[2] > 0 ? 1.0 * sizes[0] * sizes[1] * sizes[2]
                                                        : NAN;
}

/* Sets `blocks_per_sm` and `sm_limiter` from the tightest limit. The first wins a tie. */
static void name_limiter(struct shape_fit *fit, const double allowed[LIMITER_COUNT])
{
    static const char *const names[LIMITER_COUNT] = {"warps", "registers", "shared memory",
                                                     "blocks"};

    for (int limiter = 0; limiter < LIMITER_COUNT; limiter++) {
        if (!isnan(allowed[limiter]) && !(allowed[limiter] >= fit->blocks_per_sm)) {
            fit->blocks_per_sm = allowed[limiter];
            fit->sm_limiter = names[limiter];
        }
    }
}

struct shape_fit shape_fit(const struct shape *shape)
{
    const struct shape_key *key = &shape->key;
    struct shape_fit fit = {product_of(key->grid), product_of(key->block), NAN,
                            shape_fact(shape, FACT_WAVES),
                            shape_fact(shape, FACT_THEORETICAL_PERCENT)};
    int64_t shared_bytes = key->static_shared_bytes < 0 ? -1
                                                        : (int64_t)key->static_shared_bytes +
                                                              MAX(key->dynamic_shared_bytes, 0);
    struct occupancy occupancy;
    bool is_computed =
        fit.threads <= INT32_MAX &&
        occupancy_of(&key->gpu, (int64_t)fit.threads, key->registers, shared_bytes, &occupancy) &&
        occupancy.blocks > 0;
    double allowed[LIMITER_COUNT];

    for (unsigned limiter = 0; limiter < LIMITER_COUNT; limiter++)
        allowed[limiter] = is_computed ? (double)occupancy.allowed_blocks[limiter]
                                       : shape_fact(shape, FACT_ALLOWED_BLOCKS + limiter);
    name_limiter(&fit, allowed);
    if (is_computed) {
        fit.theoretical_percent = 100.0 * (double)occupancy.warps / key->gpu.warps;
        fit.waves = key->gpu.sm_count ? fit.blocks / fit.blocks_per_sm / key->gpu.sm_count : NAN;
    }
    fit.grid_percent = fit.theoretical_percent * (fit.waves > 1 ? 1 : fit.waves);
    fit.limiter = fit.waves < 1 || fit.blocks < key->gpu.sm_count ? "grid" : fit.sm_limiter;

    double lanes = fit.threads / (WARP_THREADS * ceil(fit.threads / WARP_THREADS));

    fit.used_percent = fmin(fit.grid_percent, shape_fact(shape, FACT_ACHIEVED_PERCENT)) *
                       (isnan(lanes) ? 1 : lanes);
    return fit;
}
