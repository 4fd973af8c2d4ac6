#include "unit.h"

#include "base/array.h"
#include "report/format/codec.h"

enum { MOST_ROWS = 300 };

static void make_values(int64_t *values, size_t rows, enum column_type type)
{
    unsigned bits = (unsigned)(next_random() % 65), nulls = (unsigned)(next_random() % 4);
    uint64_t base = next_random() >> next_random() % 64;
    bool whole = next_random() % 2;

    for (size_t i = 0; i < rows; i++) {
        values[i] = (int64_t)(base + (bits ? next_random() >> (64 - bits) : 0));
        if (type == TYPE_REAL)
            values[i] = value_from_real((double)(values[i] % 100000) / (whole ? 1 : 3));
        if (nulls == 1 ? next_random() % 5 == 0 : nulls == 2 && next_random() % 50 != 0)
            values[i] = VALUE_NULL;
    }
}

TEST(every_column_comes_back_exactly)
{
    static const enum column_type types[] = {TYPE_INTEGER, TYPE_TIME, TYPE_REAL};
    struct codec *codec = codec_create();
    struct columns decoded = {0};
    struct buffer payload = {0};
    int64_t values[MOST_ROWS];

    for (int round = 0; round < 6000; round++) {
        size_t rows = 1 + next_random() % (round % 2 ? 3 : MOST_ROWS);

        make_values(values, rows, types[round % 3]);
        payload.size = 0;
        codec_hurry(codec, round % 5 == 0);
        codec_encode_column(codec, &payload, 4, types[round % 3], values, rows);
        REQUIRE(codec_decode(codec, (const uint8_t *)buffer_text(&payload), payload.size, rows,
                             COLUMN_BIT(4) | COLUMN_BIT(5), &decoded) == DECODE_OK);
        assert_memory_equal(decoded.values[4], values, rows * sizeof *values);
        assert_true(decoded.values[5][rows - 1] == VALUE_NULL);
    }
    columns_free(&decoded);
    buffer_free(&payload);
    codec_free(codec);
}

/* Checksums catch accidental damage. This tests a file that is crafted to have valid checksums. */
TEST(a_mangled_payload_is_refused_or_decoded_safely)
{
    struct codec *codec = codec_create();
    struct columns decoded = {0};
    struct buffer payload = {0}, text = {0};
    int64_t values[MOST_ROWS];
    int refused = 0;

    buffer_printf(&text, "%300s", "text");
    for (int round = 0; round < 4000; round++) {
        payload.size = 0;
        make_values(values, MOST_ROWS, TYPE_INTEGER);
        codec_encode_column(codec, &payload, 0, TYPE_INTEGER, values, MOST_ROWS);
        codec_encode_text(codec, &payload, 0, &text);
        payload.bytes[next_random() % (round % 2 ? 12 : payload.size)] = (char)next_random();

        enum decode_result result =
            codec_decode(codec, (const uint8_t *)payload.bytes, payload.size - next_random() % 2,
                         MOST_ROWS, 1, &decoded);

        assert_int_not_equal(result, DECODE_NO_MEMORY);
        refused += result == DECODE_MALFORMED;
    }
    assert_in_range(refused, 2000, 3999);
    columns_free(&decoded);
    buffer_free(&payload);
    buffer_free(&text);
    codec_free(codec);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_column_comes_back_exactly),
        cmocka_unit_test(a_mangled_payload_is_refused_or_decoded_safely),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
