#include "unit.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/file.h"
#include "report/read/args.h"
#include "report/read/scan.h"
#include "report/write/arg_cache.h"
#include "report/write/retained_state.h"
#include "report/write/writer.h"

enum { FILLER_BYTES = 800 };

static uint32_t numbered_set(struct writer *writer, int64_t number)
{
    static char filler[FILLER_BYTES];
    struct arg_list args = {0};

    memset(filler, '.', sizeof filler);
    arg_list_add_integer(&args, slice_of("number"), number);
    arg_list_add_text(&args, slice_of("filler"), (struct slice){filler, sizeof filler});

    uint32_t arg_set = writer_arg_set(writer, &args);

    arg_list_free(&args);
    return arg_set;
}

/* The number in a set from numbered_set, or -1 if the set was lost. */
static int64_t number_in(struct report *report, int64_t arg_set)
{
    struct slice set = report_args(report, arg_set);
    struct arg arg;

    REQUIRE(arg_next(&set, &arg));
    if (slice_is(arg.key, LOST_NAME))
        return -1;
    assert_string_equal(arg.key.bytes, "number");
    return arg.integer;
}

static struct writer *create_writer(int *fd)
{
    struct error err;
    struct writer *writer = writer_create(*fd = memfd_create("report", 0), "report", &err);

    REQUIRE(writer);
    return writer;
}

static void finish(struct writer *writer)
{
    writer_seal(writer);
    assert_int_equal(writer_failure(writer), 0);
    writer_free(writer);
}

static struct report *open_report(int fd)
{
    struct path_list none = {0};
    struct error err;
    struct report *report = report_open("report", &none, fd, REPORT_CHECKED_BYTES, &err);

    REQUIRE(report);
    return report;
}

static struct buffer chunks_of(int fd)
{
    struct buffer bytes = {0};
    size_t size = (size_t)file_size_of(fd) - FILE_HEADER_BYTES;

    REQUIRE(buffer_reserve(&bytes, size) && file_read_at(fd, FILE_HEADER_BYTES, bytes.bytes, size));
    bytes.size = size;
    return bytes;
}

TEST(more_sets_than_the_caches_hold_are_read_back_in_any_order)
{
    enum { COUNT = MAX_CACHED_ARG_SETS + 10 };
    struct error err;
    int fd;
    struct writer *writer = create_writer(&fd);

    for (int64_t number = 1; number <= COUNT; number++) {
        assert_int_equal(numbered_set(writer, number), number);
        if (number < 100)
            assert_int_equal(numbered_set(writer, 1), 1);
    }
    assert_int_equal(numbered_set(writer, 1), COUNT + 1); /* the cache was emptied */
    finish(writer);

    struct report *report = open_report(fd);

    for (int i = 0; i < 5000; i++) {
        int64_t arg_set = (int64_t)(next_random() % COUNT) + 1;

        assert_int_equal(number_in(report, arg_set), arg_set);
    }
    assert_true(report_check(report, &err));
    report_close(report);
}

TEST(a_damaged_chunk_costs_only_its_own_sets)
{
    struct chunk chunk = {0};
    size_t offset = 0;
    int fd;
    struct writer *writer = create_writer(&fd);

    for (int64_t number = 1; number <= 3; number++) {
        numbered_set(writer, number);
        writer_flush(writer);
    }
    finish(writer);

    struct buffer chunks = chunks_of(fd);

    while (chunk.header.table != TABLE_ARGS || chunk.header.lowest != 2)
        REQUIRE(chunk_next(&chunks, &offset, &chunk));

    char flipped = (char)~chunks.bytes[offset - 1];

    REQUIRE(pwrite(fd, &flipped, 1, (off_t)(FILE_HEADER_BYTES + offset - 1)) == 1);

    struct report *report = open_report(fd);

    assert_int_equal(number_in(report, 1), 1);
    assert_int_equal(number_in(report, 2), -1);
    assert_int_equal(number_in(report, 3), 3);
    assert_int_equal(report_find_arg_set(report, 2), 3);
    assert_non_null(report_defect(report));
    report_close(report);
    buffer_free(&chunks);
}

TEST(arguments_that_do_not_fit_are_counted)
{
    struct slice huge = {calloc(MAX_ARG_SET_BYTES, 1), MAX_ARG_SET_BYTES};
    struct arg_list args = {0};
    struct arg arg;

    arg_list_add_text(&args, slice_of("huge"), huge);
    arg_list_add_real(&args, slice_of("small"), 1.5);

    struct slice set = arg_list_finish(&args);

    assert_true(arg_next(&set, &arg) && slice_is(arg.key, "small") && arg.type == ARG_REAL);
    assert_true(arg_next(&set, &arg) && slice_is(arg.key, DROPPED_ARGS_KEY) && arg.integer == 1);
    assert_false(arg_next(&set, &arg));
    arg_list_free(&args);
    free((void *)huge.bytes);
}

TEST(a_cut_set_yields_only_whole_arguments)
{
    struct arg_list args = {0};
    struct arg arg;

    arg_list_add_text(&args, slice_of("a"), slice_of("text"));
    arg_list_add_integer(&args, slice_of("b"), -1);
    arg_list_add_real(&args, slice_of("c"), 0.5);

    struct slice whole = arg_list_finish(&args);

    for (size_t size = 0; size <= whole.size; size++) {
        struct slice set = slice_before(whole, size);
        int count = 0;

        while (arg_next(&set, &arg))
            count++;
        assert_int_equal(count, (size >= 8) + (size >= 21) + (size == 32));
    }
    arg_list_free(&args);
}

static bool add_to_store(void *store, const struct chunk *chunk)
{
    return store_add(store, chunk);
}

/* Opens the rows that --keep-last would carry into a new file, after the chunks in `fd`. */
static struct report *open_retained(int fd)
{
    int next_fd = memfd_create("next", 0);
    struct store *store = store_create(next_fd, "next", (struct store_limits){0});
    struct retained_state *retained = retained_state_create(RETAIN_FOR_NEW_FILE);
    struct buffer chunks = chunks_of(fd);
    struct chunk chunk;

    REQUIRE(store && retained);
    for (size_t offset = 0; chunk_next(&chunks, &offset, &chunk);)
        assert_true(retained_state_add(retained, &chunk));
    assert_true(retained_state_write_all(retained, add_to_store, store) && store_flush(store));
    retained_state_free(retained);
    store_free(store);
    buffer_free(&chunks);
    close(fd);
    return open_report(next_fd);
}

static struct report *record_two_ranges(int64_t last_event_ns)
{
    struct error err;
    int fd = memfd_create("report", 0);
    /* A stream's receiver may apply --keep-last. */
    struct writer *writer = writer_create_live(fd, "/dev/stdout", (struct store_limits){0}, &err);

    REQUIRE(writer);

    struct event_stream ranges = {.writer = writer, .table = TABLE_RANGES};
    int64_t ended[] = {[RANGE_START] = last_event_ns, [RANGE_ARG_SET] = numbered_set(writer, 1)};
    int64_t open[] = {[RANGE_DURATION] = VALUE_NULL, [RANGE_ARG_SET] = numbered_set(writer, 2)};

    EVENT_STREAM_ADD(&ranges, 0, ended);
    EVENT_STREAM_ADD(&ranges, writer_new_key(writer), open);
    event_stream_flush(&ranges);
    finish(writer);
    return open_retained(fd);
}

TEST(keep_last_drops_old_sets_unless_an_open_span_uses_them)
{
    struct report *soon = record_two_ranges(clock_monotonic_ns());
    struct report *later = record_two_ranges(clock_monotonic_ns() + 86400 * NS_PER_SECOND);

    assert_int_equal(number_in(soon, 1), 1);
    assert_int_equal(number_in(later, 1), -1);
    assert_int_equal(number_in(later, 2), 2);
    report_close(soon);
    report_close(later);
}

TEST(rows_of_any_width_share_a_stream)
{
    struct scan scan;
    int fd;
    struct writer *writer = create_writer(&fd);
    struct event_stream calls = {.writer = writer, .table = TABLE_CALLS};
    int64_t narrow[] = {[CALL_CORRELATION] = 5}, wide[] = {[CALL_POLLS] = 7};

    EVENT_STREAM_ADD(&calls, 0, narrow);
    EVENT_STREAM_ADD(&calls, 0, wide);
    EVENT_STREAM_ADD(&calls, 0, narrow);
    event_stream_flush(&calls);
    finish(writer);

    struct report *report = open_report(fd);
    const int64_t polls[] = {VALUE_NULL, 7, VALUE_NULL};

    scan_begin(&scan, report, TABLE_CALLS, COLUMN_BIT(CALL_POLLS));
    REQUIRE(scan_next(&scan) && scan.batch.rows == COUNT_OF(polls));
    assert_memory_equal(scan.batch.values[CALL_POLLS], polls, sizeof polls);
    scan_end(&scan);
    report_close(report);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(more_sets_than_the_caches_hold_are_read_back_in_any_order),
        cmocka_unit_test(a_damaged_chunk_costs_only_its_own_sets),
        cmocka_unit_test(arguments_that_do_not_fit_are_counted),
        cmocka_unit_test(a_cut_set_yields_only_whole_arguments),
        cmocka_unit_test(keep_last_drops_old_sets_unless_an_open_span_uses_them),
        cmocka_unit_test(rows_of_any_width_share_a_stream),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
