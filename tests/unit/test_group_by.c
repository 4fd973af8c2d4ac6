/* The group-by, against a plain loop over the groups. */
#include "base/group_by.h"
#include "unit.h"

enum { ROWS = 5000, KEY_VALUES = 20 };

struct total {
    uint64_t key[2];
    int64_t sum;
};

static void add_plainly(struct total *totals, size_t *count, struct total row)
{
    size_t i = 0;

    while (i < *count && memcmp(totals[i].key, row.key, sizeof row.key) != 0)
        i++;
    if (i == *count)
        totals[(*count)++] = row;
    else
        totals[i].sum += row.sum;
}

TEST(groups_have_their_sums_in_order_of_first_appearance)
{
    struct total expected[KEY_VALUES * KEY_VALUES], row = {{0}};
    GROUPS(struct total) by_pair = {0}, by_bytes = {0};
    size_t count = 0;

    /* The first key is (0, 0), which a zeroed index must not mistake for its cached last key. */
    for (int i = 0; i < ROWS; i++) {
        const struct total empty = {{row.key[0], row.key[1]}};
        struct total *of_pair = GROUP_OF(&by_pair, row.key[0], row.key[1], empty);
        struct total *of_bytes = GROUP_OF_BYTES(&by_bytes, row.key, sizeof row.key, empty);

        REQUIRE(of_pair && of_bytes);
        row.sum = (int64_t)(next_random() % 1000);
        of_pair->sum += row.sum;
        of_bytes->sum += row.sum;
        add_plainly(expected, &count, row);
        if (next_random() % 4 > 0)
            row.key[i % 2] = next_random() % KEY_VALUES;
    }
    assert_int_equal(by_pair.count, count);
    assert_int_equal(by_bytes.count, count);
    assert_memory_equal(by_pair.items, expected, count * sizeof *expected);
    assert_memory_equal(by_bytes.items, expected, count * sizeof *expected);
    GROUPS_FREE(&by_pair);
    GROUPS_FREE(&by_bytes);
}

TEST(finding_adds_no_group_and_follows_aliases)
{
    GROUPS(struct total) totals = {0};

    assert_null(GROUP_FIND(&totals, 1, 2));

    struct total *total = GROUP_OF(&totals, 1, 2, (struct total){.sum = 7});

    REQUIRE(total && GROUP_ALIAS(&totals, 3, 4, total));
    assert_ptr_equal(GROUP_FIND(&totals, 1, 2), total);
    assert_ptr_equal(GROUP_FIND(&totals, 3, 4), total);
    assert_null(GROUP_FIND(&totals, 2, 1));
    assert_int_equal(totals.count, 1);
    GROUPS_FREE(&totals);
    total = GROUP_OF(&totals, 1, 2, (struct total){.sum = 8});
    REQUIRE(total);
    assert_int_equal(total->sum, 8);
    GROUPS_FREE(&totals);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(groups_have_their_sums_in_order_of_first_appearance),
        cmocka_unit_test(finding_adds_no_group_and_follows_aliases),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
