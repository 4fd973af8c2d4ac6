/* Views through zoom levels, against a plain scan of the same bytes. */
#include "unit.h"

#include <sys/mman.h>
#include <unistd.h>

#include "analysis/timeline/lanes.h"
#include "report/write/writer.h"

enum { VIEWS = 12 };

struct shape {
    enum table table;
    int rows, rows_per_chunk, lanes;
    int keyed_percent, ended_percent;
    int rows_per_lane; /* if set, each lane gets this many consecutive rows, a millisecond apart */
};

static int64_t below(int64_t limit)
{
    return (int64_t)(next_random() % (uint64_t)limit);
}

/* Returns a random number between 1 and 2^bits, of any order of magnitude. */
static int64_t any_size(int bits)
{
    return 1 + below(INT64_C(1) << below(bits + 1));
}

static void fill_row(const struct shape *shape, int64_t time_ns, int64_t *row)
{
    const struct zoom_kind *kind = zoom_kind_of(shape->table);
    const struct table_schema *schema = schema_of(shape->table);

    memset(row, 0, MAX_COLUMNS * sizeof *row);
    row[kind->lane[1]] = below(shape->lanes);
    row[schema->start] = time_ns - (below(50) ? 0 : any_size(24));
    row[kind->value] = below(1000);
    if (shape->table == TABLE_COUNTERS)
        row[kind->value] = below(20) ? value_from_real((double)below(999) / 8 - 9) : VALUE_NULL;
    if (schema->duration != NO_COLUMN)
        row[schema->duration] = below(5000) ? any_size(below(100) ? 10 : 34) - 1 : VALUE_NULL;
    if (kind->weight != NO_COLUMN)
        row[kind->weight] = any_size(20);
}

struct open_row {
    int64_t key, row[MAX_COLUMNS];
};

/*
 * Writes events in bursts, starting before time 0. Some rows are first written unfinished, and most
 * of those end later.
 */
static void write_events(struct writer *writer, const struct shape *shape)
{
    const struct table_schema *schema = schema_of(shape->table);
    struct event_stream stream = {writer, shape->table};
    struct open_row open[16] = {{0}};
    int64_t time_ns = -100000, row[MAX_COLUMNS];

    for (int i = 1; i <= shape->rows; i++) {
        struct open_row *slot = &open[below(COUNT_OF(open))];

        time_ns += shape->rows_per_lane ? 1000000 : any_size(below(3000) ? 9 : 32) - 1;
        fill_row(shape, time_ns, row);
        if (shape->rows_per_lane)
            row[zoom_kind_of(shape->table)->lane[1]] = i / shape->rows_per_lane;
        if (below(100) >= shape->keyed_percent) {
            event_stream_add(&stream, 0, row, schema->column_count);
        } else {
            /* A call may end twice, because CUPTI reports it a second time. */
            for (int ends = below(100) < shape->ended_percent ? 1 + (shape->table == TABLE_CALLS)
                                                              : 0;
                 slot->key && ends > 0; ends--) {
                slot->row[schema->duration] = any_size(30);
                event_stream_add(&stream, slot->key, slot->row, schema->column_count);
            }
            slot->key = writer_new_key(writer);
            row[schema->duration] = VALUE_NULL;
            memcpy(slot->row, row, sizeof row);
            event_stream_add(&stream, slot->key, row, schema->column_count);
        }
        if (i % shape->rows_per_chunk == 0 || i == shape->rows)
            event_stream_flush(&stream);
    }
}

static int write_report(struct shape shape)
{
    struct error err;
    int fd = memfd_create("report", 0);
    struct writer *writer = writer_create(fd, "report", &err);

    REQUIRE(writer);
    writer_entity(writer, TABLE_SOURCES, writer_new_key(writer),
                  (int64_t[MAX_COLUMNS]){[SOURCE_START] = 12345, [SOURCE_END] = VALUE_NULL});
    write_events(writer, &shape);
    writer_seal(writer);
    assert_int_equal(writer_failure(writer), 0);
    writer_free(writer);
    return fd;
}

struct event {
    int64_t lane, is_unfinished, start_ns, duration_ns, weight, value;
};

struct truth {
    ARRAY(struct event) events; /* by lane, and then by start */
    const struct lanes *lanes;
    struct lanes_view view;
    size_t checked_events;
};

static int compare_lanes(const struct event *a, const struct event *b)
{
    return a->lane != b->lane ? COMPARE(a->lane, b->lane)
                              : COMPARE(a->is_unfinished, b->is_unfinished);
}

static int compare_events(const void *left, const void *right)
{
    const struct event *a = left, *b = right;

    return compare_lanes(a, b)          ? compare_lanes(a, b)
           : a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns)
                                        : COMPARE(a->value, b->value);
}

static void scan_plainly(struct truth *truth, struct report *report, enum table table)
{
    const struct zoom_kind *kind = zoom_kind_of(table);
    const struct table_schema *schema = schema_of(table);
    struct scan scan;

    scan_begin(&scan, report, table, ALL_COLUMNS);
    scan.as_stored = true;
    while (scan_next(&scan)) {
        int64_t *const *values = scan.batch.values;

        for (size_t i = 0; i < scan.batch.rows; i++) {
            int64_t length = schema->duration == NO_COLUMN ? 0 : values[schema->duration][i];
            struct event event = {values[kind->lane[1]][i], length == VALUE_NULL,
                                  values[schema->start][i], MAX(length, 0),
                                  MAX(length, 0),           values[kind->value][i]};

            event.weight = kind->weight == NO_COLUMN ? event.weight : values[kind->weight][i];
            REQUIRE(ARRAY_PUSH(&truth->events, event));
        }
    }
    scan_end(&scan);
    ARRAY_SORT(&truth->events, compare_events);
}

static void expect_cell(const struct zoom_cell *cell, const struct event *first,
                        const struct event *end, bool are_readings)
{
    const struct event *lead = first;
    int64_t total_ns = 0, end_ns = INT64_MIN;
    double low = 1e9, high = -1e9;

    for (const struct event *event = first; event < end; event++) {
        total_ns += event->weight;
        end_ns = MAX(end_ns, event->start_ns + event->duration_ns);
        if (are_readings ? event->start_ns > lead->start_ns : event->weight > lead->weight)
            lead = event;
        if (are_readings && event->value != VALUE_NULL) {
            low = MIN(low, value_to_real(event->value));
            high = MAX(high, value_to_real(event->value));
        }
    }
    assert_int_equal(cell->count, end - first);
    assert_int_equal(cell->start_ns, first->start_ns);
    assert_int_equal(cell->end_ns, end_ns);
    assert_int_equal(cell->total_ns, total_ns);
    assert_int_equal(cell->lead_start_ns, lead->start_ns);
    assert_int_equal(cell->lead_duration_ns, lead->weight);
    assert_int_equal(cell->lead_value, lead->value);
    if (are_readings)
        assert_true(low > high ? cell->low > cell->high : cell->low == low && cell->high == high);
}

static const struct event *first_of_lane(const struct truth *truth, const struct event *wanted)
{
    size_t low = 0, high = truth->events.count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (compare_lanes(&truth->events.items[middle], wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return &truth->events.items[low];
}

/* Events that start before the view and extend into it must be included too. */
static void expect_earlier(const struct zoom_cells *cells, const struct event *first,
                           const struct event *end, int64_t from_ns)
{

    for (const struct event *event = first; event < end; event++) {
        bool lasts = cells->are_readings    ? event + 1 == end
                     : event->is_unfinished ? event == first
                                            : event->start_ns + event->duration_ns >= from_ns;

        size_t i = 0;

        if (!lasts)
            continue;
        while (i < cells->all.count &&
               cells->all.items[i].end_ns < event->start_ns + event->duration_ns)
            i++;
        REQUIRE(i < cells->all.count && cells->all.items[i].start_ns <= event->start_ns);
        REQUIRE(!cells->are_readings || cells->all.items[i].lead_start_ns == event->start_ns);
    }
}

static void check_lane(void *context, size_t number, const struct zoom_cells *cells, int shift)
{
    struct truth *truth = context;
    const struct lane *lane = &truth->lanes->all.items[number];
    struct event key = {lane->key[1], lane->key[LANE_UNFINISHED]};
    const struct event *first = first_of_lane(truth, &key), *next = first;
    const struct event *end =
        first_of_lane(truth, &(struct event){key.lane, key.is_unfinished + 1});
    int64_t from_ns = zoom_tree_raw_time(lane->tree, truth->view.from_ns);
    int64_t to_ns = zoom_tree_raw_time(lane->tree, truth->view.to_ns);
    /* A view that was coarsened while it was being read has a partial bucket at each end. */
    int64_t edge = truth->view.most_cells > 0;

    assert_int_equal(lane->whole.count, end - first);
    assert_true(truth->view.is_coarser || INT64_C(1) << shift <= truth->view.bucket_ns);
    while (next < end && next->start_ns >> shift < (from_ns >> shift) + edge)
        next++;
    if (!edge)
        expect_earlier(cells, first, next, from_ns);
    for (size_t i = 0; i < cells->all.count; i++) {
        struct zoom_cell cell = cells->all.items[i];
        int64_t bucket = cell.start_ns >> shift;

        /* Events that overlap may have a cell each. */
        while (i + 1 < cells->all.count && cells->all.items[i + 1].start_ns >> shift == bucket)
            zoom_cell_merge(&cell, &cells->all.items[++i], cells->are_readings);

        if (bucket < (from_ns >> shift) + edge || bucket > (to_ns >> shift) - edge)
            continue;
        for (first = next; next < end && next->start_ns >> shift <= bucket;)
            next++;
        REQUIRE(next > first);
        expect_cell(&cell, first, next, cells->are_readings);
        truth->checked_events += (size_t)(next - first);
    }
    assert_true(next == end || next->start_ns >> shift > (to_ns >> shift) - edge);
}

static void check_view(struct truth *truth, struct lanes_view view)
{
    struct error err;

    truth->view = view;
    truth->view.take = check_lane;
    truth->view.context = truth;
    truth->checked_events = 0;
    assert_true(lanes_view(truth->lanes, &truth->view, &err));
}

/* Returns the rows that the coarsest view read, for each thousand events. */
static uint64_t check_report(int fd, enum table table)
{
    const struct filter everything = FILTER_ALL;
    struct error err;
    struct lanes lanes;
    struct truth truth = {.lanes = &lanes};
    struct report *report =
        report_open("report", &(struct path_list){0}, dup(fd), REPORT_CHECKED_BYTES, &err);

    REQUIRE(report && lanes_load(&lanes, report, &everything, &err));
    scan_plainly(&truth, report, table);
    REQUIRE(truth.events.count > 0);
    check_view(&truth, (struct lanes_view){-(INT64_C(1) << 50), INT64_C(1) << 50,
                                           .bucket_ns = INT64_C(1) << 48});
    assert_int_equal(truth.checked_events, truth.events.count);
    for (int i = 0; i < VIEWS; i++) {
        int64_t middle_ns = truth.events.items[below((int64_t)truth.events.count)].start_ns;
        int64_t reach_ns = INT64_C(1) << (8 + 3 * i + below(3));

        check_view(&truth, (struct lanes_view){middle_ns - below(reach_ns), middle_ns + reach_ns,
                                               .bucket_ns = 1 + reach_ns / any_size(12),
                                               .most_rows_read = i % 4 == 1 ? 5000 : 0,
                                               .most_cells = i % 4 == 3 ? 300 : 0});
    }

    uint64_t cost = 1000 *
                    zoom_tree_cost(lanes.trees.items[0], COARSEST_SHIFT, INT64_MIN, INT64_MAX) /
                    truth.events.count;

    free(truth.events.items);
    lanes_free(&lanes);
    report_close(report);
    return cost;
}

static uint64_t check_shape(struct shape shape)
{
    int fd = write_report(shape);
    uint64_t cost = check_report(fd, shape.table);

    close(fd);
    return cost;
}

TEST(every_table_matches_a_plain_scan)
{
    for (size_t i = 0; i < ZOOM_KIND_COUNT; i++) {
        enum table table = zoom_kinds[i].table;
        int keyed_percent = schema_of(table)->duration == NO_COLUMN ? 0 : 2;

        assert_in_range(check_shape((struct shape){table, 150000, 20000, 5, keyed_percent, 99}), 1,
                        100);
    }
}

TEST(a_single_lane_matches)
{
    check_shape((struct shape){TABLE_RANGES, 300000, 16384, 1});
}

TEST(a_counter_keeps_its_value_from_far_back)
{
    check_shape((struct shape){TABLE_COUNTERS, 60000, 10, 300});
}

TEST(a_report_cut_anywhere_matches)
{
    /* Small chunks reach the second level with few rows. */
    int fd = write_report((struct shape){TABLE_RANGES, 400000, 12, 3, 10, 99});

    assert_in_range(check_report(fd, TABLE_RANGES), 1, 50);
    for (int cut = 0; cut < 3; cut++) {
        REQUIRE(ftruncate(fd, (off_t)file_size_of(fd) * (85 + below(14)) / 100) == 0);
        check_report(fd, TABLE_RANGES);
    }
    close(fd);
}

TEST(a_damaged_report_matches)
{
    int fd = write_report((struct shape){TABLE_KERNELS, 600000, 16384, 4});

    for (int round = 0; round < 4; round++) {
        /* The last zoom chunks are in the final hundredth of the file. */
        int64_t size = (int64_t)file_size_of(fd);
        int64_t offset =
            round == 0 ? size - below(size / 200) - 2000 : size / 10 + below(size * 8 / 10);

        REQUIRE(pwrite(fd, (char[4096]){0}, round == 0 ? 1 : 4096, offset) > 0);
        check_report(fd, TABLE_KERNELS);
    }
    close(fd);
}

TEST(more_lanes_than_a_chunk_holds_match)
{
    check_shape((struct shape){TABLE_RANGES, 3000, 3000, 2000});
    check_shape((struct shape){TABLE_RANGES, 70000, 3500, 40000});
    check_shape((struct shape){TABLE_RANGES, 70000, 19000, 45000});
}

TEST(levels_that_would_save_nothing_are_left_out)
{
    int few = write_report((struct shape){TABLE_RANGES, 300000, 16384, 5000});
    int many = write_report((struct shape){TABLE_RANGES, 300000, 16384, 20000});

    assert_in_range(check_report(few, TABLE_RANGES), 1, 100);
    assert_true(file_size_of(many) < file_size_of(few) * 5 / 4);
    close(few);
    close(many);
}

TEST(lanes_that_have_fallen_quiet_are_not_held)
{
    int fd = write_report((struct shape){TABLE_RANGES, 120000, 500, 1, .rows_per_lane = 40});

    REQUIRE(ftruncate(fd, (off_t)file_size_of(fd) * 3 / 4) == 0);
    assert_in_range(check_report(fd, TABLE_RANGES), 1, 500);
    close(fd);
}

TEST(more_open_rows_than_a_chunk_holds_match)
{
    check_shape((struct shape){TABLE_RANGES, 200000, 1000, 3, 50, 60});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_table_matches_a_plain_scan),
        cmocka_unit_test(a_single_lane_matches),
        cmocka_unit_test(a_counter_keeps_its_value_from_far_back),
        cmocka_unit_test(a_report_cut_anywhere_matches),
        cmocka_unit_test(a_damaged_report_matches),
        cmocka_unit_test(more_lanes_than_a_chunk_holds_match),
        cmocka_unit_test(levels_that_would_save_nothing_are_left_out),
        cmocka_unit_test(lanes_that_have_fallen_quiet_are_not_held),
        cmocka_unit_test(more_open_rows_than_a_chunk_holds_match),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
