#include "unit.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "os/file.h"
#include "report/format/format.h"
#include "report/read/scan.h"
#include "report/read/stacks.h"
#include "report/write/writer.h"

enum {
    SMALL_FLUSHES = 4,
    ROWS_PER_FLUSH = 10,
};

/* The two ways to open a report. */
static const uint64_t ways[] = {REPORT_CHECKED_BYTES, 0};

static void write_rows(struct writer *writer, int flushes)
{
    struct event_stream samples = {.writer = writer, .table = TABLE_SAMPLES};
    uint32_t module = writer_module(writer, "app", NULL, NULL);
    uint32_t locations[2] = {0, writer_location(writer, module, 0, "main")};
    int64_t source[MAX_COLUMNS] = {0, 0, VALUE_NULL, 0, 0, 0, VALUE_NULL, 0, VALUE_NULL};
    char name[32];

    writer_entity(writer, TABLE_SOURCES, writer_new_key(writer), source);
    for (int flush = 0; flush < flushes; flush++) {
        snprintf(name, sizeof name, "f%d", flush);
        locations[0] = writer_location(writer, module, 0, name);
        for (int i = 0; i < ROWS_PER_FLUSH; i++) {
            int64_t row[] = {
                [SAMPLE_TIME] = flush * ROWS_PER_FLUSH + i,
                [SAMPLE_STACK] = writer_stack(writer, locations, 2),
            };

            EVENT_STREAM_ADD(&samples, 0, row);
        }
        event_stream_flush(&samples);
    }
}

static struct buffer bytes_of(int fd)
{
    struct buffer bytes = {0};
    char path[64];

    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    REQUIRE(file_read_whole(path, &bytes));
    close(fd);
    return bytes;
}

static struct buffer make_report(int flushes)
{
    struct error err;
    int fd = memfd_create("report", 0);
    struct writer *writer = writer_create(fd, "report", &err);

    REQUIRE(writer);
    write_rows(writer, flushes);
    writer_seal(writer);
    writer_free(writer);
    return bytes_of(fd);
}

struct outcome {
    bool opened, complete;
    size_t sources, samples, lost_stacks;
    struct error message; /* the error, or the first warning */
};

/* Every sample that is read must be one that was written, or say that its names are lost. */
static void check_samples(struct report *report, struct outcome *outcome)
{
    struct buffer text = {0};
    struct scan scan;
    char expected[32];

    scan_begin(&scan, report, TABLE_SAMPLES, COLUMN_BIT(SAMPLE_TIME) | COLUMN_BIT(SAMPLE_STACK));
    while (scan_next(&scan)) {
        for (size_t i = 0; i < scan.batch.rows; i++, outcome->samples++) {
            text.size = 0;
            report_stack_text(report, (uint32_t)scan.batch.values[SAMPLE_STACK][i], &text);
            snprintf(expected, sizeof expected, "main;f%d",
                     (int)scan.batch.values[SAMPLE_TIME][i] / ROWS_PER_FLUSH);
            if (strstr(buffer_text(&text), LOST_NAME))
                outcome->lost_stacks++;
            else
                assert_string_equal(buffer_text(&text), expected);
        }
    }
    scan_end(&scan);
    buffer_free(&text);
}

static struct outcome read_bytes(const void *bytes, size_t size, uint64_t way)
{
    struct outcome outcome = {0};
    int fd = memfd_create("copy", 0);
    char path[64];

    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    REQUIRE(file_write_all(fd, bytes, size));

    struct path_list files = {0};

    assert_true(path_list_add(&files, path, &outcome.message));

    struct report *report = report_open(path, &files, -1, way, &outcome.message);

    if (report) {
        check_samples(report, &outcome);
        outcome.opened = report_check(report, &outcome.message);
        outcome.sources = report_source_count(report);
        outcome.complete = report_source(report, 0)->complete;
        error_set(&outcome.message, "%s",
                  report_warning(report, 0) ? report_warning(report, 0) : "");
    }
    report_close(report);
    close(fd);
    return outcome;
}

/* How many samples lie in chunks that are wholly before `end` and don't hold `avoided`. */
static size_t intact_samples(const struct buffer *bytes, size_t end, size_t avoided)
{
    struct chunk_header header;
    size_t samples = 0;

    for (size_t offset = FILE_HEADER_BYTES, next; offset < bytes->size; offset = next) {
        REQUIRE(chunk_header_decode((const uint8_t *)bytes->bytes + offset, &header));
        next = offset + CHUNK_HEADER_BYTES + header.payload_bytes;
        if (header.table == TABLE_SAMPLES && next <= end && (avoided < offset || avoided >= next))
            samples += header.rows;
    }
    return samples;
}

static size_t first_chunk_end(const struct buffer *bytes)
{
    struct chunk_header header;

    REQUIRE(chunk_header_decode((const uint8_t *)bytes->bytes + FILE_HEADER_BYTES, &header));
    return FILE_HEADER_BYTES + CHUNK_HEADER_BYTES + header.payload_bytes;
}

TEST(a_whole_report_has_no_warning)
{
    struct buffer bytes = make_report(SMALL_FLUSHES);

    for (size_t way = 0; way < COUNT_OF(ways); way++) {
        struct outcome outcome = read_bytes(bytes.bytes, bytes.size, ways[way]);

        assert_true(outcome.opened && outcome.complete && outcome.lost_stacks == 0);
        assert_int_equal(outcome.samples, SMALL_FLUSHES * ROWS_PER_FLUSH);
        assert_string_equal(outcome.message.message, "");
    }
    buffer_free(&bytes);
}

TEST(a_cut_at_any_offset_keeps_the_chunks_before_it)
{
    struct buffer bytes = make_report(SMALL_FLUSHES);

    for (size_t size = 0; size < bytes.size; size++) {
        for (size_t way = 0; way < COUNT_OF(ways); way++) {
            struct outcome outcome = read_bytes(bytes.bytes, size, ways[way]);

            assert_int_equal(outcome.opened, size >= first_chunk_end(&bytes));
            assert_int_equal(outcome.samples, intact_samples(&bytes, size, SIZE_MAX));
            assert_false(outcome.complete || outcome.lost_stacks > 0);
            assert_non_null(
                strstr(outcome.message.message, outcome.opened ? "incomplete" : "record again"));
        }
    }
    buffer_free(&bytes);
}

TEST(a_flipped_byte_costs_one_chunk)
{
    struct buffer bytes = make_report(SMALL_FLUSHES);

    for (size_t offset = 0; offset < bytes.size; offset++) {
        size_t expected = intact_samples(&bytes, bytes.size, offset);
        char original = bytes.bytes[offset];

        bytes.bytes[offset] = (char)(original ^ 1 << offset % 8);
        for (size_t way = 0; way < COUNT_OF(ways); way++) {
            struct outcome outcome = read_bytes(bytes.bytes, bytes.size, ways[way]);

            assert_true(outcome.opened);
            assert_int_equal(outcome.samples, expected);
            /*
             * When a report is opened through its index, damage is found only in the chunks that
             * are read.
             */
            if (ways[way] > 0 || outcome.lost_stacks > 0 ||
                expected < SMALL_FLUSHES * ROWS_PER_FLUSH)
                assert_true(outcome.message.message[0] && !outcome.complete);
        }
        bytes.bytes[offset] = original;
    }
    buffer_free(&bytes);
}

TEST(checkpoints_find_what_a_scan_finds)
{
    struct buffer bytes = make_report(3000);

    for (int round = 0; round < 6; round++) {
        size_t size =
            round == 0 ? bytes.size : bytes.size / 4 + next_random() % (bytes.size / 4 * 3);

        assert_int_equal(read_bytes(bytes.bytes, size, 0).samples,
                         intact_samples(&bytes, size, SIZE_MAX));
    }
    buffer_free(&bytes);
}

TEST(joined_files_are_one_report_and_copies_count_once)
{
    struct buffer first = make_report(2), second = make_report(3), joined = {0};

    buffer_add(&joined, first.bytes, first.size);
    buffer_add(&joined, second.bytes, second.size);
    buffer_add(&joined, first.bytes, first.size);
    for (size_t way = 0; way < COUNT_OF(ways); way++) {
        struct outcome outcome = read_bytes(joined.bytes, joined.size, ways[way]);

        assert_int_equal(outcome.sources, 2);
        assert_int_equal(outcome.samples, 5 * ROWS_PER_FLUSH);
        assert_non_null(strstr(outcome.message.message, "counted once"));
    }
    buffer_free(&first);
    buffer_free(&second);
    buffer_free(&joined);
}

static void add_chunk(struct buffer *out, struct chunk_header header, const struct buffer *payload)
{
    header.payload_bytes = (uint32_t)payload->size;
    header.payload_checksum = format_checksum(payload->bytes, payload->size);
    chunk_header_encode(out, &header);
    buffer_add(out, payload->bytes, payload->size);
}

/* Replaces the header and the schema, and adds a chunk of a table that no version has yet. */
static struct buffer from_the_future(struct format_version version)
{
    struct buffer present = make_report(1), future = {0}, payload = {0}, name = {0};
    struct codec *codec = codec_create();
    struct chunk_header header;

    REQUIRE(chunk_header_decode((const uint8_t *)present.bytes + FILE_HEADER_BYTES, &header));
    buffer_add_text(&name, "weather.rain");
    codec_encode_column(codec, &payload, SCHEMA_TABLE, TYPE_INTEGER, &(int64_t){900}, 1);
    codec_encode_column(codec, &payload, SCHEMA_NAME, TYPE_TEXT, &(int64_t){(int64_t)name.size}, 1);
    codec_encode_text(codec, &payload, SCHEMA_NAME, &name);
    file_header_encode(&future, version);
    add_chunk(&future,
              (struct chunk_header){.source = header.source, .table = TABLE_SCHEMA, .rows = 1},
              &payload);
    add_chunk(&future, (struct chunk_header){.source = header.source, .table = 900, .rows = 1},
              &name);
    buffer_add(&future, present.bytes + first_chunk_end(&present),
               present.size - first_chunk_end(&present));
    buffer_free(&present);
    buffer_free(&payload);
    buffer_free(&name);
    codec_free(codec);
    return future;
}

TEST(a_newer_minor_version_opens_and_says_what_was_skipped)
{
    struct buffer bytes = from_the_future((struct format_version){FORMAT_MAJOR, FORMAT_MINOR + 5});
    struct outcome outcome = read_bytes(bytes.bytes, bytes.size, REPORT_CHECKED_BYTES);

    assert_true(outcome.complete && outcome.samples == ROWS_PER_FLUSH);
    assert_non_null(strstr(outcome.message.message, "weather.rain"));
    buffer_free(&bytes);
}

TEST(a_newer_major_version_is_refused)
{
    struct buffer bytes = from_the_future((struct format_version){FORMAT_MAJOR + 1, 0});

    for (size_t way = 0; way < COUNT_OF(ways); way++) {
        struct outcome outcome = read_bytes(bytes.bytes, bytes.size, ways[way]);

        assert_false(outcome.opened);
        assert_non_null(strstr(outcome.message.message, "newer kymoprof"));
    }
    buffer_free(&bytes);
}

TEST(a_failed_write_leaves_a_report_that_is_not_complete)
{
    struct buffer whole = make_report(SMALL_FLUSHES);
    struct rlimit original;
    struct error err;

    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &original);
    for (size_t limit = first_chunk_end(&whole); limit < whole.size - 20; limit += 17) {
        int fd = memfd_create("report", 0);

        setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit, original.rlim_max});

        struct writer *writer = writer_create(fd, "report", &err);

        REQUIRE(writer);
        write_rows(writer, SMALL_FLUSHES);
        writer_seal(writer);
        setrlimit(RLIMIT_FSIZE, &original);
        assert_int_equal(writer_failure(writer), EFBIG);
        writer_free(writer);

        struct buffer bytes = bytes_of(fd);
        struct outcome outcome = read_bytes(bytes.bytes, bytes.size, REPORT_CHECKED_BYTES);

        assert_true(outcome.opened && !outcome.complete);
        assert_int_equal(outcome.samples, intact_samples(&whole, limit, SIZE_MAX));
        buffer_free(&bytes);
    }
    buffer_free(&whole);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_whole_report_has_no_warning),
        cmocka_unit_test(a_cut_at_any_offset_keeps_the_chunks_before_it),
        cmocka_unit_test(a_flipped_byte_costs_one_chunk),
        cmocka_unit_test(checkpoints_find_what_a_scan_finds),
        cmocka_unit_test(joined_files_are_one_report_and_copies_count_once),
        cmocka_unit_test(a_newer_minor_version_opens_and_says_what_was_skipped),
        cmocka_unit_test(a_newer_major_version_is_refused),
        cmocka_unit_test(a_failed_write_leaves_a_report_that_is_not_complete),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
