#include "unit.h"

#include "base/array.h"
#include "base/decimal.h"
#include "base/protobuf.h"
#include "import/chrome/event.h"
#include "os/sorter.h"

TEST(a_scaled_number_reads_back_exactly)
{
    for (int round = 0; round < 20000; round++) {
        int64_t value = (int64_t)next_random() >> next_random() % 64, back;
        int scale = (int)(next_random() % 19);
        struct buffer text = {0};

        decimal_add(&text, value, scale);
        assert_true(decimal_scaled(slice_of(buffer_text(&text)), scale, &back));
        assert_int_equal(back, value);
        buffer_printf(&text, "e%d", scale);
        assert_true(decimal_scaled(slice_of(buffer_text(&text)), 0, &back));
        assert_int_equal(back, value);
        buffer_free(&text);
    }
}

TEST(what_is_no_number_or_too_large_is_refused)
{
    static const char *const texts[] = {"",
                                        "-",
                                        ".",
                                        "1e",
                                        "1x",
                                        "1.2.3",
                                        "1 ",
                                        "9223372036854775.808",
                                        "18446744073709551.616",
                                        "1e400",
                                        "nan"};
    int64_t value;

    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_false(decimal_scaled(slice_of(texts[i]), 3, &value));
    assert_true(decimal_scaled(slice_of("-0.0025"), 3, &value) && value == -3);
    assert_true(decimal_integer(slice_of("18446744073709551615"), &value) && value == -1);
    assert_false(decimal_integer(slice_of("18446744073709551616"), &value));
}

TEST(numbers_are_read_as_the_c_library_reads_them)
{
    for (int round = 0; round < 50000; round++) {
        char text[20] = "";
        size_t size = 1 + next_random() % 18;
        int64_t integer;
        double real;

        for (size_t i = 0; i < size; i++)
            text[i] = (char)('0' + next_random() % 10);
        assert_true(decimal_integer(slice_of(text), &integer));
        assert_int_equal(integer, strtoll(text, NULL, 10));
        text[next_random() % size] = '.';
        assert_false(decimal_integer(slice_of(text), &integer));
        assert_true(size == 1 ||
                    (decimal_real(slice_of(text), &real) && real == strtod(text, NULL)));
        *strchr(text, '.') = "/:\xb5 "[next_random() % 4];
        assert_false(decimal_integer(slice_of(text), &integer));
    }
}

struct record {
    int64_t start, duration, order;
};

static int compare_records(const void *left, const void *right)
{
    const struct record *a = left, *b = right;
    int order = COMPARE(a->start, b->start);

    order = order ? order : COMPARE(b->duration, a->duration);
    return order ? order : COMPARE(a->order, b->order);
}

TEST(the_sorter_agrees_with_qsort_in_any_memory)
{
    static const size_t memories[] = {1, 5000, 100000, SORTER_MEMORY_BYTES};
    static struct record plain[5000];
    struct error err;

    for (size_t i = 0; i < COUNT_OF(memories) * 3; i++) {
        struct sorter *sorter = sorter_create(sizeof *plain, memories[i / 3]);
        size_t count = i % 3 == 2 ? COUNT_OF(plain) : i % 3;

        REQUIRE(sorter);
        for (size_t k = 0; k < count; k++) {
            plain[k] = (struct record){(int64_t)(next_random() % 300), (int64_t)(next_random() % 3),
                                       (int64_t)k};
            sorter_add(sorter, &plain[k]);
        }
        qsort(plain, count, sizeof *plain, compare_records);
        for (size_t k = 0; k < count; k++) {
            const struct record *next = sorter_next(sorter);

            REQUIRE(next);
            assert_memory_equal(next, &plain[k], sizeof *plain);
        }
        assert_null(sorter_next(sorter));
        assert_true(sorter_finish(sorter, &err));
    }
}

TEST(a_nested_message_of_any_length_reads_back)
{
    static const size_t sizes[] = {0, 125, 126, 127, 128, 16380, 16384, 3000000};

    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct buffer out = {0};
        size_t outer = protobuf_open(&out, 60), inner = protobuf_open(&out, 1);

        for (size_t k = 0; k < sizes[i]; k++)
            buffer_add_text(&out, "x");
        protobuf_close(&out, inner);
        protobuf_add_integer(&out, 2, -5);
        protobuf_close(&out, outer);

        struct slice message = protobuf_find((struct slice){out.bytes, out.size}, 60).bytes;

        assert_int_equal(protobuf_find(message, 1).bytes.size, sizes[i]);
        assert_int_equal(protobuf_find(message, 2).value, -5);
        buffer_free(&out);
    }
}

static void add_random_event(struct buffer *out)
{
    static const char *const members[] = {
        "\"ts\":1.5",       "\"name\": \"a\\\"\"",
        "\"other\":[1,{}]", "\"args\":{}",
        "\"args\": 7",      "\"args\": {\"name\":-1, \"x\":null}",
        "\"tid\"  :2",      "\"args\":{\"bytes\":3,\n \"ts\":4}",
    };
    static const char *const spaces[] = {"", " ", "\n    ", "\r\n\t"};

    buffer_add_text(out, "{");
    for (uint64_t count = next_random() % 5; count > 0; count--)
        buffer_printf(out, "%s%s%s", spaces[next_random() % COUNT_OF(spaces)],
                      members[next_random() % COUNT_OF(members)], count > 1 ? "," : "");
    buffer_add_text(out, next_random() % 2 ? "}" : " }");
    /* Sometimes add a fault that is visible only in the text between two values. */
    if (next_random() % 8 == 0)
        out->bytes[next_random() % out->size] = ',';
}

TEST(remembered_layouts_change_no_result)
{
    static const char padding[INPUT_PADDING_BYTES];
    static struct event remembering, fresh;

    for (int round = 0; round < 20000; round++) {
        struct buffer text = {0};

        add_random_event(&text);
        buffer_add(&text, padding, sizeof padding);

        struct json first = {text.bytes}, second = {text.bytes};

        fresh.gap_count = 0;
        assert_int_equal(event_parse(&remembering, &first), event_parse(&fresh, &second));
        assert_ptr_equal(first.next, second.next);
        for (enum field field = FIELD_PHASE; !first.problem && field < FIELD_COUNT; field++)
            assert_true(slice_equals(event_raw(&remembering, field), event_raw(&fresh, field)));
        buffer_free(&text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_scaled_number_reads_back_exactly),
        cmocka_unit_test(what_is_no_number_or_too_large_is_refused),
        cmocka_unit_test(numbers_are_read_as_the_c_library_reads_them),
        cmocka_unit_test(the_sorter_agrees_with_qsort_in_any_memory),
        cmocka_unit_test(a_nested_message_of_any_length_reads_back),
        cmocka_unit_test(remembered_layouts_change_no_result),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
