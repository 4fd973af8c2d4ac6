/*
 * The CPU profiles of gperftools, which pprof calls legacy. They are machine words: a header of
 * 0, 3, 0, the period in microseconds and 0; records of a count, a depth and that many addresses;
 * a record of 0, 1, 0; and then the text of /proc/self/maps. They have no symbols.
 */
#include <inttypes.h>
#include <stdio.h>

#include "base/decimal.h"
#include "base/intervals.h"
#include "base/protobuf.h"
#include "import/core/format.h"
#include "import/core/frames.h"

enum {
    PERIOD_WORD = 3,
    HEADER_WORDS = 5,
    WORDS_BEFORE_PATH = 4, /* permissions, offset, device and inode */
};

struct legacy_profile {
    struct importer *importer;
    unsigned word_bytes;
    struct intervals mappings; /* address ranges; each `value` is a module id */
};

static unsigned word_bytes_of(struct slice head)
{
    for (unsigned size = 8; size >= 4; size /= 2) {
        struct cursor words = protobuf_over(head);
        uint64_t count = cursor_unsigned(&words, size), depth = cursor_unsigned(&words, size);

        if (count == 0 && depth == 3 && cursor_unsigned(&words, size) == 0 &&
            cursor_unsigned(&words, size) > 0)
            return size;
    }
    return 0;
}

static enum match match(struct slice head)
{
    return word_bytes_of(head) ? MATCH_CERTAIN : MATCH_NONE;
}

/* Returns false at the closing record. A truncated file also gives false, and fails the cursor. */
static bool next_record(struct cursor *words, unsigned word_bytes, uint64_t *count,
                        struct cursor *addresses)
{
    *count = cursor_unsigned(words, word_bytes);

    uint64_t depth = cursor_unsigned(words, word_bytes), size = MIN(depth, UINT32_MAX) * word_bytes;

    *addresses = cursor_over(cursor_bytes(words, size), (size_t)size);
    return !words->failed && *count != 0;
}

static void read_mappings(struct legacy_profile *profile, struct slice text)
{
    for (uint64_t highest_end = 0; text.size > 0;) {
        struct slice line = slice_take_line(&text), range = slice_take_word(&line);
        struct interval mapping = {0};

        if (!hexadecimal_integer(slice_take_until(&range, '-'), &mapping.start) ||
            !hexadecimal_integer(range, &mapping.end) || mapping.start >= mapping.end)
            continue;
        for (int i = 0; i < WORDS_BEFORE_PATH; i++)
            slice_take_word(&line);
        mapping.value = import_module(profile->importer, slice_trim(line));
        /* Counts toward the work limit: inserting out of order shifts the later mappings. */
        if (mapping.start < highest_end &&
            !import_count_work(profile->importer, profile->mappings.sorted.count * sizeof mapping))
            return;
        highest_end = MAX(highest_end, mapping.end);
        import_allocated(profile->importer, intervals_put(&profile->mappings, mapping));
    }
}

static uint32_t stack_of(struct legacy_profile *profile, struct cursor addresses)
{
    while (addresses.remaining > 0) {
        uint64_t address = cursor_unsigned(&addresses, profile->word_bytes);
        const struct interval *mapping = intervals_find(&profile->mappings, address);
        char name[24];

        snprintf(name, sizeof name, "0x%" PRIx64, address);
        import_add_frame(profile->importer,
                         (struct imported_frame){.function = import_word(profile->importer, name),
                                                 .module = mapping ? (uint32_t)mapping->value : 0});
    }
    return import_take_stack(profile->importer);
}

static void read(struct importer *importer, struct input *input)
{
    struct legacy_profile profile = {.importer = importer,
                                     .word_bytes = word_bytes_of(input->rest)};

    if (!input_read_all(input))
        return;

    struct cursor records = protobuf_over(input->rest), addresses;
    uint32_t thread = import_thread(importer, import_unknown_process(importer), VALUE_NULL);
    uint64_t header[HEADER_WORDS], count;

    for (int i = 0; i < HEADER_WORDS; i++)
        header[i] = cursor_unsigned(&records, profile.word_bytes);

    struct cursor rest = records;

    while (next_record(&rest, profile.word_bytes, &count, &addresses))
        continue;
    if (rest.failed)
        import_cut(importer);
    read_mappings(&profile, (struct slice){(const char *)rest.next, rest.remaining});
    while (importer_ok(importer) && next_record(&records, profile.word_bytes, &count, &addresses)) {
        int64_t *row = import_sample_row(importer, thread, VALUE_NULL, import_word(importer, "cpu"),
                                         stack_of(&profile, addresses));

        row[SAMPLE_WEIGHT_NS] = (int64_t)(count * header[PERIOD_WORD] * 1000);
        row[SAMPLE_WEIGHT] = (int64_t)count;
        row[SAMPLE_UNIT] = import_word(importer, UNIT_SAMPLES);
        import_add_row(importer);
        importer->record_count++;
    }
    import_remark(importer, "This format has no names; `pprof -proto PROGRAM FILE` adds them");
    intervals_free(&profile.mappings);
}

const struct import_format gperftools_format = {
    .name = "gperftools CPU profile",
    .record_noun = "record",
    .tool = "gperftools",
    .help = "its CPU profile",
    .match = match,
    .read = read,
};
